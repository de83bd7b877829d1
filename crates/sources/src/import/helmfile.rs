//! A helmfile: each release becomes a chart source.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::read_text;

use super::draft::{CREDENTIALS, Draft, Source};
use super::objects::{as_set, at_path, entries, given, items, spelt, text, unknown_keys};
use super::repository::{Repository, is_chart, joined, output, walk};
use crate::read_file;

const NAMES: [&str; 4] = ["helmfile.yaml", "helmfile.yml", "helmfile.yaml.gotmpl", "helmfile.d"];

/// The keys of a file that only helmfile can work out.
const DYNAMIC: [&str; 4] = ["bases", "helmfiles", "environments", "templates"];

/// The keys of a release that are carried over, or that only steer Helm.
const KNOWN: [&str; 26] = [
    "name",
    "chart",
    "version",
    "namespace",
    "createNamespace",
    "kubeContext",
    "installed",
    "condition",
    "needs",
    "values",
    "secrets",
    "set",
    "setString",
    "strategicMergePatches",
    "jsonPatches",
    "wait",
    "waitForJobs",
    "timeout",
    "atomic",
    "cleanupOnFail",
    "historyMax",
    "labels",
    "missingFileHandler",
    "disableValidation",
    "disableValidationOnInstall",
    "inherit",
];

/// The words by which a template may get at a secret, which must not end up in the new file.
const READS_SECRETS: [&str; 7] = ["secrets:", "env ", "Env ", "xec ", "ref+", "fetchSecretValue", "expandSecretRefs"];

/// The helmfile that a path is, or that a folder has.
pub(super) fn at(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return if path.ends_with("helmfile.d") {
            Some(path.into())
        } else {
            NAMES.iter().map(|it| path.join(it)).find(|it| it.exists())
        };
    }
    let has_releases =
        || read_file(path, &mut Vec::new()).is_ok_and(|all| all.iter().any(|it| it["releases"].is_array()));
    let name = path.file_name()?.to_string_lossy();
    (name.starts_with("helmfile") || name.ends_with(".gotmpl") || has_releases()).then(|| path.to_owned())
}

struct Helmfile<'a> {
    path: &'a Path,
    repository: &'a Repository,
    /// The states again, with their files of values expanded. There are none if that could show a secret.
    embedded: OnceCell<Vec<Value>>,
}

pub(super) fn import(path: &Path, repository: &Repository, draft: &mut Draft) -> Result<(), Problem> {
    let helmfile = Helmfile { path, repository, embedded: OnceCell::new() };
    let states = helmfile.states()?;
    let releases =
        || states.iter().flat_map(|state| items(&state["releases"]).iter().map(move |release| (state, release)));
    for (number, state) in states.iter().enumerate() {
        for (position, release) in items(&state["releases"]).iter().enumerate() {
            let context = [release, state, &state["helmDefaults"]].iter().find_map(|it| given(&it["kubeContext"]));
            draft.cluster = context.map(str::to_owned);
            let (name, mut gaps) = (text(&release["name"]), unknown_keys(release, "", &KNOWN));
            let outcome = helmfile.settings(state, (number, position), &mut gaps).map(|settings| {
                let namespace = text(&settings["namespace"]).to_owned();
                // `needs` has `[[context/]namespace/]name`.
                let need = |written: &Value| match text(written).rsplit('/').collect::<Vec<_>>()[..] {
                    [name, namespace, ..] => format!("{namespace}/{name}"),
                    _ if releases().filter(|(_, it)| it["name"] == *written).count() == 1 => text(written).to_owned(),
                    _ => format!("{namespace}/{}", text(written)),
                };
                let needs = items(&release["needs"]).iter().map(need).collect();
                let names = vec![name.to_owned(), format!("{namespace}-{name}")];
                draft.add(Source {
                    names,
                    settings,
                    part_of: vec![name.to_owned(), format!("{namespace}/{name}")],
                    needs,
                });
                gaps
            });
            draft.account(&format!("the release {name}"), outcome);
        }
        if items(&state["repositories"]).iter().any(|it| given(&it["username"]).is_some()) {
            draft.note(CREDENTIALS);
        }
        if !items(&state["hooks"]).is_empty() {
            draft.note("the helmfile's `hooks` are not carried over: run them before or after windlass");
        }
    }
    if helmfile.embedded.get().is_some_and(|states| !states.is_empty()) {
        draft.note("the values from templates are written out as they are now, and no longer follow those files");
    }
    Ok(())
}

impl Helmfile<'_> {
    fn folder(&self) -> &Path {
        if self.path.is_dir() { self.path } else { self.path.parent().unwrap_or(self.path) }
    }

    /// The file, or each that it includes, with templates expanded.
    fn states(&self) -> Result<Vec<Value>, Problem> {
        let is_template = self.path.is_dir() || std::fs::read_to_string(self.path).is_ok_and(|it| it.contains("{{"));
        if !is_template {
            let states = read_file(self.path, &mut Vec::new())?;
            if states.len() < 2 && !states.iter().flat_map(entries).any(|(key, _)| DYNAMIC.contains(&key.as_str())) {
                return Ok(states);
            }
        }
        self.build(&[])
    }

    fn build(&self, flags: &[&str]) -> Result<Vec<Value>, Problem> {
        let file = format!("--file={}", self.path.display());
        let printed =
            output(Path::new("helmfile"), &[&[&*file, "build"], flags].concat(), self.folder()).map_err(|cause| {
                let message =
                    format!("only helmfile can expand {}: {}", self.repository.name(self.path), cause.message);
                Problem { message, ..cause }
            })?;
        // Only a comment above each state says which folder its paths start from.
        let state = |part: &str| {
            let (path, text) = part.split_once('\n').unwrap_or_default();
            let mut state =
                read_text("helmfile's output", text)?.into_iter().find(Value::is_object).unwrap_or_default();
            state["filepath"] = path.trim().into();
            Ok(state)
        };
        printed.split("\n#  Source: ").skip(1).map(state).collect()
    }

    fn embedded(&self) -> &[Value] {
        self.embedded.get_or_init(|| {
            let is_state_or_template = |file: &Path| {
                file == self.path || file.extension().is_some_and(|it| it == "gotmpl") || self.path.is_dir()
            };
            let texts = walk(self.folder()).flatten().filter(|it| is_state_or_template(it.path()));
            let mut texts = texts.filter_map(|it| std::fs::read_to_string(it.path()).ok());
            let is_safe = !texts.any(|text| READS_SECRETS.iter().any(|word| text.contains(word)));
            let states = if is_safe { self.build(&["--embed-values"]).unwrap_or_default() } else { Vec::new() };
            let has_secrets = |state: &Value| state.to_string().contains("\"secrets\":");
            if states.iter().any(has_secrets) { Vec::new() } else { states }
        })
    }

    /// `at` is the position of the state, and that of the release in it.
    fn settings(&self, state: &Value, at: (usize, usize), gaps: &mut Vec<String>) -> Result<Value, Problem> {
        let release = &state["releases"][at.1];
        let folder = self.folder_of(state);
        let file = |path: &str| if path.starts_with('/') { PathBuf::from(path) } else { joined(&folder, path) };
        let (chart, version) = (text(&release["chart"]), spelt(&release["version"]));
        let (alias, name) = chart.split_once('/').unwrap_or_default();
        let mut settings = match items(&state["repositories"]).iter().find(|it| it["name"] == alias) {
            Some(it) if it["oci"] == true || text(&it["url"]).starts_with("oci://") => {
                let registry = text(&it["url"]).trim_start_matches("oci://").trim_end_matches('/');
                json!({"chart": format!("oci://{registry}/{name}"), "version": version})
            }
            Some(it) if text(&it["url"]).starts_with("http") => {
                json!({"chart": name, "repository": it["url"], "version": version})
            }
            None if chart.starts_with("oci://") => json!({"chart": chart, "version": version}),
            None if chart.is_empty() => return Err(Problem::error("it has no `chart`")),
            None if is_chart(&file(chart)) || file(chart).is_file() => {
                json!({"chart": self.repository.name(&file(chart))})
            }
            // helmfile makes a chart of any folder of manifests.
            None if file(chart).is_dir() => json!({"path": self.repository.name(&file(chart))}),
            _ => {
                return Err(Problem::error(format!(
                    "its chart {chart} is neither here nor in a repository that windlass reads"
                )));
            }
        };
        let setting = |key: &str| [&release[key], &state["helmDefaults"][key]].into_iter().find_map(Value::as_bool);
        let is_off = |condition: &str| {
            state["renderedvalues"].pointer(&format!("/{}", condition.replace('.', "/"))) != Some(&json!(true))
        };
        let is_off = release["installed"] == false || given(&release["condition"]).is_some_and(is_off);
        settings["namespace"] = json!(given(&state["namespace"]).or(given(&release["namespace"])));
        settings["create-namespace"] =
            json!((settings["namespace"].is_string() && setting("createNamespace") != Some(false)).then_some(true));
        settings["when"] = json!(is_off.then_some(false));
        settings["wait"] = json!((setting("wait") != Some(true) && setting("atomic") != Some(true)).then_some(false));
        settings["patches"] = self.patches(release, &file);
        if settings["path"].is_null() {
            settings["release"] = release["name"].clone();
            settings["values"] = self.values(release, at, &file, gaps);
        }
        Ok(settings)
    }

    /// The folder that a state's paths start from.
    fn folder_of(&self, state: &Value) -> PathBuf {
        let named = given(&state["filepath"]).map(|path| self.folder().join(path)).filter(|path| path.exists());
        named.and_then(|path| Some(path.canonicalize().ok()?.parent()?.to_owned())).unwrap_or(self.folder().to_owned())
    }

    fn values(
        &self,
        release: &Value,
        at: (usize, usize),
        file: &dyn Fn(&str) -> PathBuf,
        gaps: &mut Vec<String>,
    ) -> Value {
        let mut values = Vec::new();
        let is_optional = given(&release["missingFileHandler"]).is_some_and(|it| it != "Error");
        let is_there = |item: &&Value| !is_optional || item.as_str().is_none_or(|path| file(path).exists());
        for (position, item) in items(&release["values"])
            .iter()
            .filter(is_there)
            .chain(items(&release["secrets"]).iter().filter(is_there))
            .enumerate()
        {
            values.push(match item.as_str() {
                Some(path) if path.ends_with(".gotmpl") => {
                    let expanded = self.embedded().get(at.0).map(|state| &state["releases"][at.1]["values"][position]);
                    expanded.filter(|it| it.is_object()).cloned().unwrap_or_else(|| {
                        let plain = self.repository.name(&file(path.trim_end_matches(".gotmpl")));
                        gaps.push(format!("write {plain} from the template {path}, as `helmfile write-values` does; it may hold secrets"));
                        plain.into()
                    })
                }
                Some(path) => self.repository.name(&file(path)).into(),
                None => item.clone(),
            });
        }
        for (key, item) in
            ["set", "setString"].into_iter().flat_map(|key| items(&release[key]).iter().map(move |it| (key, it)))
        {
            let typed = |value: &Value| if key == "set" { as_set(&spelt(value)) } else { spelt(value).into() };
            let value =
                item["values"].as_array().map_or(typed(&item["value"]), |list| list.iter().map(typed).collect());
            match at_path(text(&item["name"]), value).filter(|_| given(&item["file"]).is_none()) {
                Some(set) => values.push(set),
                None => {
                    gaps.push(format!("add `{}` to `values`: it names a list's item, or a file", text(&item["name"])))
                }
            }
        }
        if Value::from(values.clone()).to_string().contains("\"ref+") {
            gaps.push("windlass does not look up `ref+` values: replace each with `${{ secret(env.NAME) }}`".into());
        }
        values.into()
    }

    fn patches(&self, release: &Value, file: &dyn Fn(&str) -> PathBuf) -> Value {
        let merge = |patch: &Value| match patch.as_str() {
            Some(path) => json!({"path": self.repository.name(&file(path))}),
            None => json!({"patch": patch}),
        };
        items(&release["strategicMergePatches"])
            .iter()
            .map(merge)
            .chain(items(&release["jsonPatches"]).iter().cloned())
            .collect()
    }
}
