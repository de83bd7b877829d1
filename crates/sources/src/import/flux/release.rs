//! A HelmRelease as a chart source.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::read_text;

use super::kustomization::common_metadata;
use super::{Flux, Pending, Place, key_of, namespace};
use crate::import::draft::Source;
use crate::import::objects::{as_set, at_path, given, is_empty, items, name, spelt, text, unknown_keys};
use crate::import::repository::joined;

/// The keys that are carried over, or that only steer the controller.
const KNOWN: [&str; 19] = [
    "chart",
    "chartRef",
    "releaseName",
    "targetNamespace",
    "dependsOn",
    "values",
    "valuesFrom",
    "postRenderers",
    "commonMetadata",
    "install",
    "upgrade",
    "rollback",
    "uninstall",
    "test",
    "interval",
    "timeout",
    "maxHistory",
    "storageNamespace",
    "driftDetection",
];

/// The settings below those that change what is applied.
const LOST: [&str; 4] =
    ["/install/disableHooks", "/upgrade/disableHooks", "/install/skipCRDs", "/driftDetection/ignore"];

impl Flux<'_> {
    /// Adds its source, and returns what that lacks.
    pub(super) fn release(&mut self, pending: &Pending) -> Result<Vec<String>, Problem> {
        let (object, spec) = (&pending.object, &pending.object["spec"]);
        if !spec["kubeConfig"].is_null() {
            return Err(Problem::error("it is for another cluster").hint("add that to `clusters`, and a source for it"));
        }
        let mut gaps = [pending.gaps.clone(), unknown_keys(spec, "spec.", &KNOWN)].concat();
        let lost = LOST.iter().filter(|key| spec.pointer(key).is_some_and(|it| *it != false));
        let lost = lost.chain((spec["install"]["crds"] == "Skip").then_some(&"/install/crds"));
        gaps.extend(lost.map(|key| format!("`spec{}` has no counterpart", key.replace('/', "."))));

        let (mut settings, mut values) = self.chart(object, &mut gaps)?;
        let target = given(&spec["targetNamespace"]);
        let by_default = target.map_or(name(object).to_owned(), |target| format!("{target}-{}", name(object)));
        settings["release"] = given(&spec["releaseName"]).map_or(by_default, str::to_owned).into();
        settings["namespace"] = target.unwrap_or(namespace(object)).into();
        settings["create-namespace"] = json!((spec["install"]["createNamespace"] == true).then_some(true));
        settings["wait"] = json!((spec["install"]["disableWait"] == true).then_some(false));
        settings["prune"] = json!(pending.keep.then_some(false));

        // A single value wins over `values`, and a whole file does not.
        let (single, whole): (Vec<_>, Vec<_>) =
            items(&spec["valuesFrom"]).iter().partition(|it| !is_empty(&it["targetPath"]));
        values.extend(whole.into_iter().filter_map(|it| self.values_from(it, pending, &mut gaps)));
        values.extend((!is_empty(&spec["values"])).then(|| spec["values"].clone()));
        values.extend(single.into_iter().filter_map(|it| self.values_from(it, pending, &mut gaps)));
        settings["values"] = values.into();

        let renderers = items(&spec["postRenderers"]).iter().map(|renderer| &renderer["kustomize"]);
        gaps.extend(renderers.clone().flat_map(|it| unknown_keys(it, "spec.postRenderers.kustomize.", &["patches"])));
        settings["patches"] =
            renderers.flat_map(|it| items(&it["patches"])).cloned().chain(common_metadata(spec)).collect();
        settings["vars"] = self.vars_for(&settings, Vec::new());

        let names = [
            name(object).into(),
            format!("{}-chart", name(object)),
            format!("{}-{}-chart", namespace(object), name(object)),
        ];
        let part_of = [pending.part_of.clone(), vec![key_of(object)]].concat();
        let needs = self.needs_of(pending);
        self.draft.add(Source { names: names.into(), settings, part_of, needs });
        Ok(gaps)
    }

    /// The keys that say where the chart is, and the files of values that come with it.
    fn chart(&self, release: &Value, gaps: &mut Vec<String>) -> Result<(Value, Vec<Value>), Problem> {
        let find = |reference: &Value, from: &Value| {
            let missing = format!("its {} {} was not found", text(&reference["kind"]), text(&reference["name"]));
            self.find(reference, from).ok_or(Problem::error(missing))
        };
        let reference = &release["spec"]["chartRef"];
        let (holder, spec) = match given(&reference["kind"]) {
            None => (release, &release["spec"]["chart"]["spec"]),
            Some(_) => find(reference, release).map(|found| (found, &found["spec"]))?,
        };
        if holder["kind"] == "OCIRepository" {
            let version = ["semver", "tag"].iter().map(|key| spelt(&spec["ref"][key])).find(|it| !it.is_empty());
            gaps.extend(
                given(&spec["ref"]["digest"])
                    .map(|_| "its digest is not carried over: `windlass lock` pins one".into()),
            );
            // A tag cannot hold the `+` of a version.
            let version = version.filter(|it| it != "latest").map(|it| it.replace('_', "+"));
            return Ok((json!({"chart": spec["url"], "version": version}), Vec::new()));
        }
        let (source, chart) = (&spec["sourceRef"], text(&spec["chart"]));
        if source["kind"] == "HelmRepository" {
            let (url, version) = (text(&find(source, holder)?["spec"]["url"]), spelt(&spec["version"]));
            gaps.extend((!is_empty(&spec["valuesFiles"])).then(|| "`valuesFiles` lie inside a remote chart".into()));
            let settings = match url.starts_with("oci://") {
                true => json!({"chart": format!("{}/{chart}", url.trim_end_matches('/')), "version": version}),
                false => json!({"chart": chart, "repository": url, "version": version}),
            };
            return Ok((settings, Vec::new()));
        }
        match self.place(source, chart, holder)? {
            Place::Here(folder) => {
                let file = |it: &Value| self.repository.name(&joined(&self.repository.root, text(it))).into();
                Ok((
                    json!({"chart": self.repository.name(&folder)}),
                    items(&spec["valuesFiles"]).iter().map(file).collect(),
                ))
            }
            Place::Elsewhere(_) => Err(Problem::error("its chart is in another git repository")
                .hint("copy the chart here or push it to a registry, and add a source for it")),
        }
    }

    /// An item of `values`. For one that cannot be found it is a file that is not there, so that no run goes without it.
    fn values_from(&mut self, reference: &Value, pending: &Pending, gaps: &mut Vec<String>) -> Option<Value> {
        let found = self.find(reference, &pending.object).cloned().unwrap_or_default();
        if found.is_null() && reference["optional"] == true {
            return None;
        }
        let (key, is_secret) = (given(&reference["valuesKey"]).unwrap_or("values.yaml"), reference["kind"] == "Secret");
        let encoded = || String::from_utf8(STANDARD.decode(text(&found["data"][key]).replace('\n', "")).ok()?).ok();
        let content = if is_secret {
            given(&found["stringData"][key]).map(str::to_owned).or_else(encoded)
        } else {
            given(&found["data"][key]).map(str::to_owned)
        };
        let is_readable = !is_secret && found["sops"].is_null();
        let values = match given(&reference["targetPath"]) {
            Some(path) if is_readable => content.and_then(|content| at_path(path, as_set(&content))),
            Some(path) => {
                self.file_of(&found, &pending.folder).and_then(|file| at_path(path, self.defer(key, &file).into()))
            }
            None => {
                let values = content.and_then(|it| read_text(key, &it).ok()?.pop()).filter(Value::is_object);
                // The file that a generator read stays the one to edit.
                let file =
                    values.as_ref().and_then(|values| self.repository.file_with(|it| it == values, &pending.folder));
                file.map(Value::from).or(values.filter(|_| is_readable))
            }
        };
        Some(values.unwrap_or_else(|| {
            let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
            let file = format!("values/{name}.yaml");
            gaps.push(format!("write {file} with the values that it takes from `{key}` in the {kind} {name}"));
            file.into()
        }))
    }
}
