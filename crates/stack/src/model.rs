//! What a [`Loader`](crate::Loader) takes and gives.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use windlass_model::{
    Ignore, Labels, Location, Marked, Origin, Problem, Reference, Resolve, RolloutPolicy, Safeguards, Selector,
};

/// What to read, and the settings from the command line.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// A folder, a file, or `-` for standard input. Empty means the current folder.
    pub path: PathBuf,
    /// `--stack`, which wins over the name in the file.
    pub name: Option<String>,
    /// Whether `name` is only `WINDLASS_STACK`, which must agree with the file.
    pub name_is_from_environment: bool,
    /// `-n`, which must agree with the file.
    pub namespace: Option<String>,
    /// Each `--var`, as name and text.
    pub vars: Vec<(String, String)>,
    /// Each `--var-file`. A later one wins.
    pub var_files: Vec<PathBuf>,
    /// `--project`, which must agree with the file.
    pub project: Option<String>,
    /// Whether `project` is only the environment's default, which the file wins over.
    pub project_is_from_environment: bool,
    /// `--location`, which must agree with the file.
    pub location: Option<String>,
    /// Read `windlass.yaml` and no source.
    pub config_only: bool,
    /// The folder for programs, remote sources and rendered charts.
    pub cache: Option<PathBuf>,
    /// The bounds on what the files may read and run, if there are any.
    pub confinement: Option<crate::Confinement>,
}

/// As much of a stack as could be read. If any problem is an error it is incomplete, and must not be planned.
pub struct Loaded {
    /// The settings.
    pub stack: Stack,
    /// The resources, by source, then cluster, then file name. Those of charts come last.
    pub documents: Vec<Document>,
    /// Every error and warning.
    pub problems: Vec<Problem>,
}

impl From<Problem> for Loaded {
    fn from(problem: Problem) -> Self {
        Self { stack: Stack::default(), documents: Vec::new(), problems: vec![problem] }
    }
}

/// A stack's settings.
#[derive(Clone, Default)]
pub struct Stack {
    /// Its name, which is valid if present.
    pub name: Option<String>,
    /// The folder of `windlass.yaml`, or else the folder that was read. Absolute.
    pub root: PathBuf,
    /// The namespace from the file or from `-n`.
    pub namespace: Option<String>,
    /// The default Google project.
    pub project: Option<String>,
    /// The default Google location.
    pub location: Option<String>,
    /// Whether `windlass.yaml` itself names a Google project, as opposed to a flag or the environment.
    pub names_google: bool,
    /// The entries of `clusters`, as ordered in the file.
    pub clusters: Vec<ClusterEntry>,
    /// Each copy of an entry of `sources` that is turned on.
    pub sources: Vec<SourceEntry>,
    /// What it protects, and what of it could not be read.
    pub safeguards: Safeguards,
    /// The fields that it leaves to others.
    pub ignore: Vec<Ignore>,
    /// Whether `drift` is `revert`, so that an apply removes the fields that people add.
    pub reverts_drift: bool,
    /// The entries of `health`.
    pub health: Vec<crate::HealthCheck>,
    /// The setting `rollout`, and the entries that are on hold.
    pub rollout: RolloutPolicy,
    /// How much of the stack the user asked for.
    pub extent: Extent,
}

impl Stack {
    /// Gives the position in `sources` of the copy that a document came from.
    pub fn source_finder(&self) -> impl Fn(&Document) -> Option<usize> {
        let key = |(position, it): (usize, &SourceEntry)| ((it.index, it.cluster.clone()), position);
        let positions: HashMap<_, _> = self.sources.iter().enumerate().map(key).collect();
        move |Document { source, cluster, .. }| {
            positions.get(&(*source, None)).or_else(|| positions.get(&(*source, cluster.clone()))).copied()
        }
    }
}

/// How much of a stack a path stands for, which decides whether it may be pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// All of it.
    #[default]
    Whole,
    /// A path below a `windlass.yaml`. Everything is loaded, and [`Document::selected`] says what lies in the path.
    Narrowed,
    /// One file with no `windlass.yaml` above it, or standard input.
    Fragment,
}

/// One entry of `clusters`.
#[derive(Clone, Debug, Default)]
pub struct ClusterEntry {
    /// Its key, which prefixes the addresses of its objects.
    pub name: String,
    /// The GKE On-Prem cluster behind it.
    pub from: Option<Selector>,
    /// The kubeconfig context that reaches it.
    pub context: Option<String>,
    /// The UID that its `kube-system` Namespace must have.
    pub uid: Option<String>,
    /// The name that it had before.
    pub renamed_from: Option<String>,
    /// What patterns such as `ring=canary` choose it by.
    pub labels: Labels,
    /// Where it is written.
    pub location: Option<Location>,
}

/// One entry of `sources`, for one of its clusters.
#[derive(Clone, Debug)]
pub struct SourceEntry {
    /// The entry's position in `sources`.
    pub index: usize,
    /// The cluster that it asked for.
    pub cluster: Option<String>,
    /// Its `name`.
    pub name: Option<String>,
    /// The local file or folder that it reads. Absolute.
    pub path: Option<PathBuf>,
    /// Whether it replaces `${VAR}`.
    pub substitute: bool,
    /// Whether a run waits for its resources to be ready.
    pub wait: bool,
    /// The copies that its `depends-on` names, by position in [`Stack::sources`].
    pub after: Vec<usize>,
}

/// One resource, for one cluster.
#[derive(Clone)]
pub struct Document {
    /// It has an `apiVersion` and a `kind`, and a Secret's values are marked. What needs `ref` or `lookup` is unknown,
    /// and holds the text of its expression.
    pub body: Arc<Marked>,
    /// Where it is written.
    pub origin: Origin,
    /// The entry that this copy is for. An object has one whenever the stack has `clusters`, and a GKE On-Prem
    /// resource only if its source has `cluster`.
    pub cluster: Option<String>,
    /// Its source's default namespace.
    pub namespace: Option<String>,
    /// The position of its source in `sources`.
    pub source: usize,
    /// What its source's `depends-on` and its own annotation name.
    pub depends_on: Vec<Reference>,
    /// Gives the body once references have values, if it has any.
    pub template: Option<Arc<dyn Resolve>>,
    /// Whether it lies in the path that the user gave.
    pub selected: bool,
}
