//! Flux: each Kustomization is followed to its objects, as its controller would, and becomes a source.

mod kustomization;
mod release;
mod unsubstituted;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_model::Problem;

pub(crate) use self::unsubstituted::unsubstituted;
use super::draft::Draft;
use super::objects::{given, group, items, name, text};
use super::repository::{Repository, Written, is_kustomization, joined, parts, relative};

/// Flux's own namespace, and its name for the repository that it was bootstrapped from.
const FLUX_SYSTEM: &str = "flux-system";

/// The import of one cluster.
struct Flux<'a> {
    repository: &'a Repository,
    draft: &'a mut Draft,
    /// The objects so far that others may name, by [`key`].
    known: HashMap<String, Value>,
    waiting: VecDeque<Pending>,
    releases: Vec<Pending>,
    /// For each variable whose value only a later run knows, the item of `vars` that gives it.
    deferred: BTreeMap<String, Value>,
    /// What each Kustomization or HelmRelease waits for.
    needs: BTreeMap<String, Vec<String>>,
}

/// A Kustomization or a HelmRelease, with what it has from the Kustomizations above it.
#[derive(Clone, Default)]
struct Pending {
    object: Value,
    /// The folder that it was found in.
    folder: PathBuf,
    part_of: Vec<String>,
    needs: Vec<String>,
    keep: bool,
    gaps: Vec<String>,
    /// Whether it only stands for the folder that the import starts from.
    is_implied: bool,
}

/// Where a Kustomization's path, or a chart's, lies.
enum Place {
    Here(PathBuf),
    /// The keys of a `git` source.
    Elsewhere(Value),
}

pub(super) fn import(start: &Path, written: &[Written], repository: &Repository, draft: &mut Draft) {
    let starts = starts(start, written, repository);
    // Folders whose Kustomizations have the same names are those of different clusters.
    let names = |folder: &PathBuf| -> BTreeSet<_> {
        written
            .iter()
            .filter(|it| is_kind(&it.value, "Kustomization") && it.file.starts_with(folder))
            .map(|it| key_of(&it.value))
            .collect()
    };
    let names: Vec<_> = starts.iter().map(names).collect();
    let are_clusters =
        names.iter().map(BTreeSet::len).sum::<usize>() > names.iter().flatten().collect::<BTreeSet<_>>().len();
    let mut reached = HashSet::new();
    for folders in starts.chunks(if are_clusters { 1 } else { starts.len().max(1) }) {
        draft.cluster = folders[0].file_name().filter(|_| are_clusters).map(|it| it.to_string_lossy().into_owned());
        let mut flux = Flux {
            repository,
            draft,
            known: HashMap::new(),
            waiting: folders.iter().flat_map(|folder| first(folder, written, repository)).collect(),
            releases: Vec::new(),
            deferred: BTreeMap::new(),
            needs: BTreeMap::new(),
        };
        flux.follow();
        reached.extend(
            flux.known.into_values().map(|object| (text(&object["kind"]).to_owned(), name(&object).to_owned())),
        );
    }
    draft.cluster = None;
    for Written { value, file } in written.iter().filter(|it| is_kind(&it.value, "Kustomization")) {
        if !reached.contains(&("Kustomization".into(), name(value).into())) && !name(value).contains("${") {
            let file = repository.name(file);
            draft.note(format!("the Kustomization {} in {file} is left out, as nothing leads to it", name(value)));
        }
    }
}

/// The folder that Flux's paths start from. That is not the repository's root if only a part is pushed to a registry.
pub(super) fn base(written: &[Written], root: &Path) -> PathBuf {
    let kustomizations: Vec<_> = written.iter().filter(|it| is_kind(&it.value, "Kustomization")).collect();
    let found = |base: &&Path| {
        let own = kustomizations.iter().map(|it| &it.value["spec"]).filter(|it| it["sourceRef"]["name"] == FLUX_SYSTEM);
        own.filter(|spec| joined(base, text(&spec["path"])).exists()).count()
    };
    // Of those that fit equally well, the last is the topmost.
    let folders = kustomizations.iter().take(1).flat_map(|it| it.file.ancestors().skip(1));
    folders.filter(|folder| folder.starts_with(root)).max_by_key(found).unwrap_or(root).to_owned()
}

/// The topmost folders with Kustomizations. Flux would be bootstrapped on each, and find the rest from there.
fn starts(start: &Path, written: &[Written], repository: &Repository) -> Vec<PathBuf> {
    let kustomizations: Vec<_> = written.iter().filter(|it| is_kind(&it.value, "Kustomization")).collect();
    if kustomizations.is_empty() || start.is_file() {
        let has_any = !kustomizations.is_empty() || written.iter().any(|it| is_kind(&it.value, "HelmRelease"));
        return Vec::from_iter(has_any.then(|| start.to_owned()));
    }
    let targets: Vec<_> = kustomizations.iter().map(|it| (target(it, repository), &it.file)).collect();
    let is_reached =
        |file: &Path| targets.iter().any(|(target, from)| file.starts_with(target) && !from.starts_with(target));
    let folder = |it: &&Written| {
        let parent = it.file.parent()?;
        let is_bootstrap = parent.ends_with(FLUX_SYSTEM) && name(&it.value) == FLUX_SYSTEM && parent != start;
        Some(if is_bootstrap { parent.parent()? } else { parent }.to_owned())
    };
    let folders: BTreeSet<_> = kustomizations.iter().filter(|it| !is_reached(&it.file)).filter_map(folder).collect();
    // A kustomization above them gathers them, and may give them their namespace.
    let gatherer = |folder: PathBuf| {
        let above = folder.ancestors().skip(1).take_while(|it| it.starts_with(start) && is_kustomization(it));
        above.last().map_or(folder.clone(), Path::to_owned)
    };
    let folders: BTreeSet<_> = folders.into_iter().map(gatherer).collect();
    let least = folders.iter().map(|folder| folder.components().count()).min();
    folders.into_iter().filter(|folder| Some(folder.components().count()) == least).collect()
}

fn target(kustomization: &Written, repository: &Repository) -> PathBuf {
    joined(&repository.root, text(&kustomization.value["spec"]["path"]))
}

/// The Kustomization that applies a starting folder: Flux's own if the folder has it, or else an implied one.
fn first(start: &Path, written: &[Written], repository: &Repository) -> Vec<Pending> {
    let inside = || written.iter().filter(|it| it.file.starts_with(start));
    let kustomizations = || inside().filter(|it| is_kind(&it.value, "Kustomization"));
    let is_own =
        |it: &&Written| it.value["spec"]["sourceRef"]["name"] == FLUX_SYSTEM && target(it, repository) == start;
    if let Some(own) = kustomizations().find(is_own) {
        return vec![Pending { object: own.value.clone(), ..Pending::default() }];
    }
    let implied = |path: &Path| {
        let spec = json!({"path": relative(path, &repository.root), "sourceRef": {"name": FLUX_SYSTEM}, "prune": true, "wait": true});
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Pending { object: json!({"metadata": {"name": name}, "spec": spec}), is_implied: true, ..Pending::default() }
    };
    // Read as a whole, the folder would give the objects of its own Kustomizations a second time.
    let targets: Vec<_> =
        kustomizations().map(|it| target(it, repository)).filter(|it| it.starts_with(start)).collect();
    if targets.is_empty() || is_kustomization(start) {
        return vec![implied(start)];
    }
    // A kustomization that nothing names is some overlay's base, and a repository's root has all kinds of files.
    let is_applied = |part: &PathBuf| match part.is_dir() || start == repository.root {
        true => kustomizations().any(|it| it.file.starts_with(part)),
        false => true,
    };
    let parts = parts(start).unwrap_or_default().into_iter();
    let parts = parts.filter(|part| !targets.iter().any(|it| it != start && part.starts_with(it)));
    parts.filter(is_applied).map(|part| implied(&part)).collect()
}

impl Flux<'_> {
    fn follow(&mut self) {
        let mut followed = HashSet::new();
        // What a Kustomization names may come from any other, so those that lack nothing go first.
        while let Some(next) = self.waiting.remove(self.waiting.iter().position(|it| self.can_read(it)).unwrap_or(0)) {
            if next.is_implied || followed.insert(key_of(&next.object)) {
                let outcome = self.kustomization(&next);
                if !next.is_implied || outcome.as_ref().map_or(true, |gaps| !gaps.is_empty()) {
                    self.draft.account(&title(&next), outcome);
                }
            }
        }
        for release in std::mem::take(&mut self.releases) {
            let outcome = self.release(&release);
            self.draft.account(&title(&release), outcome);
        }
        for (user, needs) in &self.needs {
            for need in needs.iter().filter(|need| !self.known.contains_key(*need)) {
                self.draft.note(format!("{user} depends on {need}, which was not found"));
            }
        }
    }

    fn can_read(&self, Pending { object, .. }: &Pending) -> bool {
        let from = items(&object["spec"]["postBuild"]["substituteFrom"]);
        from.iter().all(|it| self.find(it, object).is_some())
            && self.place(&object["spec"]["sourceRef"], text(&object["spec"]["path"]), object).is_ok()
    }

    /// What a reference in an object names.
    fn find(&self, reference: &Value, from: &Value) -> Option<&Value> {
        let key = key(text(&reference["kind"]), reference, from);
        // kustomize adds a hash to a generated name, and to its uses only once `targetNamespace` has brought them together.
        let is_generated = |(other, _): &(&String, &Value)| {
            let hash = other.strip_prefix(&key).and_then(|rest| rest.strip_prefix('-'));
            hash.is_some_and(|hash| hash.len() == 10 && hash.chars().all(|c| "2456789bcdfghkmt".contains(c)))
        };
        self.known.get(&key).or_else(|| self.known.iter().find(is_generated).map(|(_, object)| object))
    }

    /// The keys of what an object's `dependsOn` names, and what it inherits.
    fn needs_of(&mut self, pending: &Pending) -> Vec<String> {
        let object = &pending.object;
        let own = items(&object["spec"]["dependsOn"]).iter().map(|it| key(text(&object["kind"]), it, object));
        let own: Vec<_> = own.collect();
        self.needs.insert(key_of(object), own.clone());
        [own, pending.needs.clone()].concat()
    }

    /// Where a path in one of Flux's sources lies.
    fn place(&self, source: &Value, path: &str, from: &Value) -> Result<Place, Problem> {
        let (kind, source_name) = (given(&source["kind"]).unwrap_or("GitRepository"), text(&source["name"]));
        let path = relative(&joined(Path::new("/"), path), Path::new("/"));
        if kind == "ExternalArtifact" {
            return self.in_artifact(source_name, &path);
        }
        let own = self.known.get(&format!("GitRepository {FLUX_SYSTEM}/{FLUX_SYSTEM}")).map(|it| &it["spec"]["url"]);
        match self.find(source, from).map(|found| &found["spec"]) {
            _ if source_name == FLUX_SYSTEM => Ok(Place::Here(joined(&self.repository.root, &path))),
            None => Err(Problem::error(format!("its {kind} {source_name} was not found"))),
            Some(_) if kind != "GitRepository" => {
                Err(Problem::error(format!("windlass reads no manifests from a {kind}")))
            }
            Some(spec) if spec["ref"]["semver"].is_string() => Err(Problem::error(format!(
                "its GitRepository {source_name} follows a range of tags, and `ref` takes one"
            ))),
            Some(spec) => {
                let pinned = ["commit", "name", "tag"].iter().find_map(|key| given(&spec["ref"][key]));
                if pinned.is_none() && (own == Some(&spec["url"]) || self.repository.is_cloned_from(text(&spec["url"])))
                {
                    return Ok(Place::Here(joined(&self.repository.root, &path)));
                }
                let reference = pinned.or(given(&spec["ref"]["branch"]));
                Ok(Place::Elsewhere(
                    json!({"git": spec["url"], "ref": reference, "path": (path != ".").then_some(path)}),
                ))
            }
        }
    }

    /// Follows an ArtifactGenerator's `copy` back to where it copies a folder from.
    fn in_artifact(&self, artifact: &str, path: &str) -> Result<Place, Problem> {
        for generator in self.known.values().filter(|it| it["kind"] == "ArtifactGenerator") {
            let artifacts = items(&generator["spec"]["artifacts"]).iter().filter(|it| it["name"] == artifact);
            for copy in artifacts.flat_map(|it| items(&it["copy"])) {
                let to = joined(Path::new("/"), text(&copy["to"]).trim_start_matches("@artifact"));
                let Ok(rest) = joined(Path::new("/"), path).strip_prefix(to).map(Path::to_owned) else { continue };
                let from = text(&copy["from"]).trim_end_matches("**").strip_prefix('@').filter(|it| it.ends_with('/'));
                let from = from.and_then(|it| it.split_once('/'));
                let Some((alias, folder)) = from.filter(|(_, folder)| !folder.contains('*')) else { continue };
                let source = items(&generator["spec"]["sources"]).iter().find(|it| it["alias"] == alias);
                if let Some(source) = source.filter(|it| it["kind"] != "ExternalArtifact") {
                    return self.place(source, &Path::new(folder).join(rest).to_string_lossy(), generator);
                }
            }
        }
        Err(Problem::error(format!("no ArtifactGenerator copies a whole folder to {path} in the artifact {artifact}")))
    }
}

fn is_flux(object: &Value) -> bool {
    group(object).ends_with(".fluxcd.io")
}

fn is_kind(object: &Value, kind: &str) -> bool {
    is_flux(object) && object["kind"] == kind
}

fn namespace(object: &Value) -> &str {
    given(&object["metadata"]["namespace"]).unwrap_or(FLUX_SYSTEM)
}

/// `Kind namespace/name`, for a reference in an object.
fn key(kind: &str, reference: &Value, from: &Value) -> String {
    format!("{kind} {}/{}", given(&reference["namespace"]).unwrap_or(namespace(from)), text(&reference["name"]))
}

fn key_of(object: &Value) -> String {
    key(text(&object["kind"]), &object["metadata"], object)
}

fn title(pending: &Pending) -> String {
    if pending.is_implied { text(&pending.object["spec"]["path"]).to_owned() } else { key_of(&pending.object) }
}
