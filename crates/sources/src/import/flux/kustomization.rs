//! A Kustomization as a source.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::patch_objects;

use super::{Flux, Pending, Place, is_flux, is_kind, key_of, namespace};
use crate::import::draft::{CREDENTIALS, Source};
use crate::import::objects::{deletion, given, group, is_empty, items, name, text, unknown_keys};
use crate::import::repository::{joined, relative};

/// The keys that are carried over, or that only steer the controller.
const KNOWN: [&str; 21] = [
    "path",
    "sourceRef",
    "dependsOn",
    "components",
    "ignoreMissingComponents",
    "patches",
    "postBuild",
    "prune",
    "wait",
    "healthChecks",
    "healthCheckExprs",
    "targetNamespace",
    "namePrefix",
    "nameSuffix",
    "images",
    "commonMetadata",
    "decryption",
    "interval",
    "retryInterval",
    "timeout",
    "deletionPolicy",
];

/// The kinds that live on in the sources that are made of them.
const CONVERTED: [&str; 7] = [
    "Kustomization",
    "HelmRelease",
    "GitRepository",
    "HelmRepository",
    "OCIRepository",
    "HelmChart",
    "ArtifactGenerator",
];

impl Flux<'_> {
    /// Adds its source, and takes note of what it applies. Returns what the source lacks.
    pub(super) fn kustomization(&mut self, pending: &Pending) -> Result<Vec<String>, Problem> {
        let (object, spec) = (&pending.object, &pending.object["spec"]);
        if !spec["kubeConfig"].is_null() {
            return Err(Problem::error("it is for another cluster").hint("add that to `clusters`, and a source for it"));
        }
        let mut gaps = [pending.gaps.clone(), unknown_keys(spec, "spec.", &KNOWN)].concat();
        let part_of = [pending.part_of.clone(), Vec::from_iter((!pending.is_implied).then(|| key_of(object)))].concat();
        gaps.extend(items(&spec["healthCheckExprs"]).iter().filter_map(|check| self.health(check)));
        let needs = self.needs_of(pending);
        let mut variables = self.variables(pending);
        let mut patches = items(&spec["patches"]).to_vec();

        let mut settings = match self.place(&spec["sourceRef"], text(&spec["path"]), object)? {
            Place::Elsewhere(mut settings) => {
                let path = joined(Path::new("/"), text(&settings["path"]));
                let component = |it: &Value| relative(&joined(&path, text(it)), Path::new("/"));
                settings["components"] = items(&spec["components"]).iter().map(component).collect();
                let set = ["namePrefix", "nameSuffix", "images", "commonMetadata"]
                    .into_iter()
                    .filter(|it| !is_empty(&spec[it]));
                gaps.extend(set.map(|key| format!("`spec.{key}` is not carried over for another repository")));
                self.draft.note(format!(
                    "{} is in another repository, whose files were not searched for Flux's objects",
                    key_of(object)
                ));
                settings
            }
            Place::Here(path) => {
                let components = items(&spec["components"]).iter().map(|it| joined(&path, text(it)));
                let components: Vec<_> =
                    components.filter(|it| spec["ignoreMissingComponents"] != true || it.exists()).collect();
                let mut objects = self.repository.read(&path, &components)?;
                let left_out = deletions(&objects);
                patches = self.patch(&mut objects, spec)?;
                patches.splice(0..0, left_out);

                // Flux counts a Kustomization as ready without what lies below it, unless it has `wait`.
                let inherited = Pending {
                    folder: path.clone(),
                    needs: needs.clone(),
                    keep: spec["prune"] != true,
                    ..Pending::default()
                };
                let has_own = objects.iter().any(|it| !is_flux(it) && !is_of_flux(it));
                for mut found in objects {
                    let failures = self.substitute(&mut found, &mut variables);
                    let mut next = Pending { object: found.clone(), part_of: part_of.clone(), ..inherited.clone() };
                    if is_kind(&found, "Kustomization") {
                        next.part_of.retain(|_| spec["wait"] == true);
                        self.waiting.push_back(Pending { gaps: failures, ..next });
                    } else if is_kind(&found, "HelmRelease") {
                        self.releases.push(Pending { gaps: failures, ..next });
                    } else if is_flux(&found) && !CONVERTED.contains(&text(&found["kind"])) {
                        self.draft.note(format!("Flux's objects of the kind {} are left out", text(&found["kind"])));
                    } else {
                        gaps.extend(failures);
                    }
                    if is_flux(&found) && found["spec"]["url"].is_string() && !found["spec"]["secretRef"].is_null() {
                        self.draft.note(CREDENTIALS);
                    }
                    if is_flux(&found) || matches!(text(&found["kind"]), "ConfigMap" | "Secret") {
                        self.known.insert(key_of(&found), found);
                    }
                }
                if !has_own {
                    return Ok(gaps);
                }
                let components: Vec<_> = components.iter().map(|it| self.repository.name(it)).collect();
                json!({"path": self.repository.name(&path), "components": components})
            }
        };
        settings["namespace"] = spec["targetNamespace"].clone();
        settings["substitute"] = json!(variables.is_on.then_some(true));
        settings["wait"] = json!((spec["wait"] != true && is_empty(&spec["healthChecks"])).then_some(false));
        settings["prune"] = json!((spec["prune"] != true).then_some(false));
        settings["patches"] = patches.into();
        settings["vars"] = self.vars_for(&settings, variables.layers);
        let names = vec![name(object).to_owned(), format!("{}-{}", namespace(object), name(object))];
        self.draft.add(Source { names, settings, part_of, needs });
        Ok(gaps.into_iter().collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Adds an entry of `healthCheckExprs` to `health`, or says why not.
    fn health(&mut self, check: &Value) -> Option<String> {
        let kind = format!("{}.{}", text(&check["kind"]), group(check)).trim_end_matches('.').to_owned();
        let ready = match given(&check["inProgress"]) {
            Some(busy) => format!("!({}) && ({})", busy.trim(), text(&check["current"]).trim()),
            None => text(&check["current"]).trim().to_owned(),
        };
        let row = json!({"kind": kind, "ready": ready, "failed": given(&check["failed"]).unwrap_or("false").trim()});
        match self.draft.health.iter().find(|other| other["kind"] == kind) {
            Some(other) => (*other != row).then(|| format!("`health` has other conditions for {kind} already")),
            None => {
                self.draft.health.push(row);
                None
            }
        }
    }

    /// Does to the objects what the Kustomization says. Returns the patches that do so to those that stay in the source.
    fn patch(&self, objects: &mut Vec<Value>, spec: &Value) -> Result<Vec<Value>, Problem> {
        let mut needed = Vec::new();
        for patch in items(&spec["patches"]) {
            if patch_objects(patch, objects)?.iter().any(|matched| !is_controlled(matched)) {
                needed.push(patch.clone());
            }
        }
        let settings = json!({
            "namespace": spec["targetNamespace"],
            "namePrefix": spec["namePrefix"],
            "nameSuffix": spec["nameSuffix"],
            "images": spec["images"],
        });
        let each = self.repository.transform(objects, settings, given(&spec["targetNamespace"]))?;
        needed.extend(
            each.into_iter().zip(&*objects).filter(|(_, it)| !is_controlled(it)).filter_map(|(patch, _)| patch),
        );
        needed.extend(common_metadata(spec));
        Ok(needed)
    }
}

/// A patch for `commonMetadata`.
pub(super) fn common_metadata(spec: &Value) -> Option<Value> {
    (!is_empty(&spec["commonMetadata"])).then(|| json!({"target": {}, "patch": {"metadata": spec["commonMetadata"]}}))
}

/// Whether `flux install` made it.
fn is_of_flux(object: &Value) -> bool {
    object["metadata"]["labels"]["app.kubernetes.io/part-of"] == "flux"
}

/// Whether it is an object for Flux, or a part of Flux itself. Flux's Namespace may hold the users' objects too.
fn is_controlled(object: &Value) -> bool {
    is_flux(object) || (is_of_flux(object) && object["kind"] != "Namespace")
}

/// The patches that leave those out.
fn deletions(objects: &[Value]) -> Vec<Value> {
    let parts = objects.iter().filter(|it| is_controlled(it) && !is_flux(it));
    let kinds = Vec::from_iter(parts.map(|it| text(&it["kind"])).collect::<BTreeSet<_>>()).join("|");
    let parts = (!kinds.is_empty()).then(|| json!({"kind": kinds, "labelSelector": "app.kubernetes.io/part-of=flux"}));
    let objects = objects.iter().any(is_flux).then(|| json!({"group": ".*.fluxcd.io"}));
    objects.into_iter().chain(parts).map(deletion).collect()
}
