//! One `source` of an Application: a chart, a kustomization or a folder.

use std::path::{Path, PathBuf};

use globset::Glob;
use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::{patch_objects, read_text, to_yaml};

use super::{Argo, KINDS, Pending, is_for_argo, makes_applications, sources};
use crate::import::objects::{
    as_set, at_path, deletion, deletion_of, given, is_empty, items, name, spelt, text, unknown_keys,
};
use crate::import::repository::{is_chart, is_kustomization, joined, objects_in, parts, relative, walk};
use crate::programs::HELM;

/// The keys of `kustomize` that mean the same in a kustomization.
const TRANSFORMERS: [&str; 6] =
    ["namespace", "namePrefix", "nameSuffix", "commonLabels", "commonAnnotations", "replicas"];

impl Argo<'_> {
    /// The keys that say what to read. There are none if it holds nothing but Applications.
    pub(super) fn source(
        &mut self,
        source: &Value,
        pending: &Pending,
        gaps: &mut Vec<String>,
    ) -> Result<Option<Value>, Problem> {
        let (url, revision) = (text(&source["repoURL"]), spelt(&source["targetRevision"]));
        if !source["plugin"].is_null() {
            return Err(Problem::error("a plugin builds it").hint("add a source whose `command` prints its manifests"));
        }
        if let Some(chart) = given(&source["chart"]) {
            // Argo CD writes a registry with no scheme.
            let place = match url.starts_with("http") {
                true => json!({"chart": chart, "repository": url, "version": revision}),
                false => {
                    let registry = url.trim_start_matches("oci://").trim_end_matches('/');
                    json!({"chart": format!("oci://{registry}/{chart}"), "version": revision})
                }
            };
            return Ok(Some(self.helm(place, source, None, pending, gaps)));
        }
        if url.starts_with("oci://") && !source["helm"].is_null() {
            return Ok(Some(self.helm(json!({"chart": url, "version": revision}), source, None, pending, gaps)));
        }
        let Some(folder) = self.local(source, text(&source["path"])) else {
            if !source["helm"].is_null() || url.starts_with("oci://") {
                let hint = "copy it here or push it to a registry as a chart, and add a source for it";
                return Err(Problem::error("it is a chart in another git repository, or an OCI artifact").hint(hint));
            }
            gaps.extend(unknown_keys(&source["kustomize"], "kustomize.", &["patches", "version"]));
            gaps.extend(unknown_keys(&source["directory"], "directory.", &["recurse"]));
            if source["directory"]["recurse"] != true && source["kustomize"].is_null() {
                let name = name(&pending.object);
                self.draft.note(format!("{name}: unless its folder is a kustomization, windlass also reads the subfolders, and Argo CD does not"));
            }
            let path =
                Some(relative(&joined(Path::new("/"), text(&source["path"])), Path::new("/"))).filter(|it| it != ".");
            let reference = (revision != "HEAD").then_some(revision);
            return Ok(Some(
                json!({"git": url, "ref": reference, "path": path, "patches": source["kustomize"]["patches"]}),
            ));
        };
        let (mut settings, objects) = if is_chart(&folder) {
            let settings =
                self.helm(json!({"chart": self.repository.name(&folder)}), source, Some(&folder), pending, gaps);
            if !makes_applications(&folder) {
                return Ok(Some(settings));
            }
            let objects = self.render(&folder, &settings)?;
            (settings, objects)
        } else if is_kustomization(&folder) {
            self.kustomization(&folder, &source["kustomize"], pending, gaps)?
        } else {
            self.directory(&folder, &source["directory"])?
        };
        let has_own = objects.is_empty() || !objects.iter().all(is_for_argo);
        if objects.iter().any(is_for_argo) {
            let left_out = deletion(json!({"group": "argoproj.io", "kind": KINDS.join("|")}));
            settings["patches"] = items(&settings["patches"]).iter().cloned().chain([left_out]).collect();
        }
        self.enqueue(objects, pending);
        Ok(has_own.then_some(settings))
    }

    /// Where a source's path is, if the source follows this repository.
    fn local(&mut self, source: &Value, path: &str) -> Option<PathBuf> {
        let (url, path) = (text(&source["repoURL"]), joined(&self.repository.root, path));
        // A fork or a mirror has another URL, and the same folders.
        if !self.repository.is_cloned_from(url)
            && path.exists()
            && path != self.repository.root
            && self.own_urls.insert(url.into())
        {
            let url = windlass_model::secrecy::url::masked(url);
            self.draft.note(format!("{url} is taken for this repository, as its folders are here"));
        }
        let head = std::fs::read_to_string(self.repository.checkout.join(".git/HEAD")).unwrap_or_default();
        let branch = head.trim().trim_start_matches("ref: refs/heads/");
        let is_current = ["", "HEAD", "main", "master", branch].contains(&&*spelt(&source["targetRevision"]));
        (is_current && (self.repository.is_cloned_from(url) || self.own_urls.contains(url))).then_some(path)
    }

    /// Adds the release and the values to a chart's keys.
    fn helm(
        &mut self,
        mut settings: Value,
        source: &Value,
        folder: Option<&Path>,
        pending: &Pending,
        gaps: &mut Vec<String>,
    ) -> Value {
        let helm = &source["helm"];
        let known =
            ["releaseName", "valueFiles", "ignoreMissingValueFiles", "values", "valuesObject", "parameters", "version"];
        gaps.extend(unknown_keys(helm, "helm.", &known));
        let mut values = Vec::new();
        for file in items(&helm["valueFiles"]).iter().map(text) {
            let found = match file.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
                Some((alias, path)) => sources(&pending.object)
                    .iter()
                    .find(|it| it["ref"] == alias)
                    .and_then(|lender| self.local(lender, path)),
                None if file.contains("://") => None,
                None => folder
                    .map(|folder| joined(if file.starts_with('/') { &self.repository.root } else { folder }, file)),
            };
            match found {
                Some(path) if !path.exists() && helm["ignoreMissingValueFiles"] == true => {}
                Some(path) => values.push(self.repository.name(&path).into()),
                // Helm reads the chart's own anyway.
                None if file == "values.yaml" => {}
                None => {
                    let copy = format!("values/{}/{}", name(&pending.object), file.rsplit('/').next().unwrap_or(file));
                    gaps.push(format!("copy its values file {file} to {copy}, as it is not in this repository"));
                    values.push(copy.into());
                }
            }
        }
        match (&helm["valuesObject"], read_text("`helm.values`", text(&helm["values"]))) {
            (object, _) if !is_empty(object) => values.push(object.clone()),
            (_, Ok(documents)) => values.extend(documents),
            (_, Err(error)) => gaps.push(format!("`helm.values` is not YAML: {}", error.message)),
        }
        for parameter in items(&helm["parameters"]) {
            let (path, value) = (text(&parameter["name"]), spelt(&parameter["value"]));
            let typed = if parameter["forceString"] == true { value.as_str().into() } else { as_set(&value) };
            match at_path(path, typed).filter(|_| !value.contains("ARGOCD_")) {
                Some(set) => values.push(set),
                None => gaps.push(format!(
                    "add the parameter `{path}` to `values`: it names a list's item, or a variable of Argo CD"
                )),
            }
        }
        settings["release"] = given(&helm["releaseName"]).unwrap_or(name(&pending.object)).into();
        settings["values"] = values.into();
        settings
    }

    /// The objects of a chart that makes Applications.
    fn render(&self, folder: &Path, settings: &Value) -> Result<Vec<Value>, Problem> {
        let unwritable = |error| Problem::error(format!("cannot write a temporary file: {error}"));
        let scratch = tempfile::tempdir().map_err(unwritable)?;
        let mut flags = Vec::new();
        for (position, values) in items(&settings["values"]).iter().enumerate() {
            let file =
                values.as_str().map_or(scratch.path().join(position.to_string()), |it| self.repository.here.join(it));
            if !values.is_string() {
                std::fs::write(&file, to_yaml(values)).map_err(unwritable)?;
            }
            flags.push(format!("--values={}", file.display()));
        }
        let arguments = ["template"].into_iter().chain(flags.iter().map(String::as_str)).chain([
            "--",
            text(&settings["release"]),
            ".",
        ]);
        self.repository.run(&HELM, &arguments.collect::<Vec<_>>(), folder)
    }

    fn kustomization(
        &self,
        folder: &Path,
        options: &Value,
        pending: &Pending,
        gaps: &mut Vec<String>,
    ) -> Result<(Value, Vec<Value>), Problem> {
        gaps.extend(unknown_keys(
            options,
            "kustomize.",
            &[&TRANSFORMERS[..], &["images", "patches", "components", "version"]].concat(),
        ));
        let components: Vec<_> = items(&options["components"]).iter().map(|it| joined(folder, text(it))).collect();
        let mut objects = self.repository.read(folder, &components)?;
        let mut patches = items(&options["patches"]).to_vec();
        patches.iter().try_for_each(|patch| patch_objects(patch, &mut objects).map(drop))?;
        let mut transformers: Value = TRANSFORMERS.iter().map(|key| (*key, options[key].clone())).collect();
        transformers["images"] = items(&options["images"]).iter().map(|it| image(text(it))).collect();
        let namespace = given(&pending.object["spec"]["destination"]["namespace"]);
        patches.extend(self.repository.transform(&mut objects, transformers, namespace)?.into_iter().flatten());
        let components: Vec<_> = components.iter().map(|it| self.repository.name(it)).collect();
        Ok((json!({"path": self.repository.name(folder), "components": components, "patches": patches}), objects))
    }

    /// A source reads all below its folder, so patches take out what Argo CD does not read.
    fn directory(&self, folder: &Path, options: &Value) -> Result<(Value, Vec<Value>), Problem> {
        let is_read = |file: &Path| {
            let path = relative(file, folder);
            let fits = |key: &str| Some(Glob::new(given(&options[key])?).ok()?.compile_matcher().is_match(&path));
            (options["recurse"] == true || !path.contains('/'))
                && fits("include") != Some(false)
                && fits("exclude") != Some(true)
        };
        if walk(folder)
            .flatten()
            .any(|it| it.path().extension().is_some_and(|it| it == "jsonnet") && is_read(it.path()))
        {
            return Err(Problem::error("it is written in Jsonnet").hint("add a source whose `command` runs jsonnet"));
        }
        let (mut objects, mut others) = (Vec::new(), Vec::new());
        for part in parts(folder)? {
            if part.is_file() && is_read(&part) {
                objects.extend(objects_in(&part)?);
            } else {
                others.extend(self.repository.read(&part, &[])?.iter().map(deletion_of));
            }
        }
        if objects.iter().any(|object| others.contains(&deletion_of(object))) {
            let hint = "add a source for each file that Argo CD reads";
            return Err(Problem::error("files that it does not read have objects of the same names").hint(hint));
        }
        Ok((json!({"path": self.repository.name(folder), "patches": others}), objects))
    }
}

/// `[old=]new[:tag][@digest]`, as an item of a kustomization's `images`.
fn image(written: &str) -> Value {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (new, tag) = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((new, ""));
    json!({"name": old.unwrap_or(new), "newName": new, "newTag": tag, "digest": digest})
}
