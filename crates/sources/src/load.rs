//! From a path to a stack: finds its root, reads its settings, and hands the loader the documents of each source.

use std::collections::{BTreeSet, HashMap};

use windlass_catalog::KubeVersion;
use windlass_model::Problem;
use windlass_stack::{
    Batch, Document, Extent, Input, LoadOptions, Loaded, Loader, Root, SettingsFiles, Source, Stack, Strictness,
};
use windlass_swamp::{MARKER_FILE, Repository, Runnable};

use crate::context::OnObjects;
use crate::sops::Mac;
use crate::{Cluster, Context, blocking, chart, command, fetched, files, import, root, stray, text};

/// A stack that is read but for its charts, which need to know their clusters. The rest of it says how to reach those.
pub struct Unrendered {
    loader: Loader,
    context: Context,
    options: LoadOptions,
}

/// Reads a stack with no cluster, and reports every problem in one run.
pub async fn load(options: &LoadOptions) -> Loaded {
    match read(options).await {
        Ok(unrendered) => unrendered.render(async |_| Some(Cluster::empty(KubeVersion::default()))).await,
        Err(problem) => problem.into(),
    }
}

/// Reads all that needs no cluster. It runs the stack's commands, and dropping it stops them.
pub async fn read(options: &LoadOptions) -> Result<Unrendered, Problem> {
    Unrendered::read(options, |_| None).await
}

impl Unrendered {
    /// [`read`], for a caller with work to begin meanwhile. `prepare` gets the settings before any source is read, and
    /// what it returns is called whenever the stack shows itself to have Kubernetes objects.
    pub async fn read(options: &LoadOptions, prepare: impl FnOnce(&Stack) -> OnObjects) -> Result<Self, Problem> {
        let (loader, context) = read_sources(options, prepare).await.map_err(|mut problem| {
            stray::scrub(std::slice::from_mut(&mut problem), options);
            problem
        })?;
        Ok(Self { loader, context, options: options.clone() })
    }

    /// The settings, and the documents so far.
    pub fn so_far(&mut self) -> (&Stack, &[Document]) {
        self.loader.so_far()
    }

    /// Whether anything so far stops the run.
    pub fn has_errors(&self) -> bool {
        self.loader.has_errors()
    }

    /// The entries of `clusters` that some chart is for.
    pub fn sites_with_charts(&self) -> BTreeSet<String> {
        let charts = self.loader.sources().iter().filter(|source| matches!(source.input, Input::Chart(_)));
        charts.filter_map(|source| source.cluster.clone()).collect()
    }

    /// The definitions and GKE On-Prem resources, for running their methods one at a time.
    pub fn into_repository(self) -> Result<Repository, Vec<Problem>> {
        self.loader.unconverted().and_then(|stack| Repository::new(stack, &self.options)).map_err(|mut problems| {
            stray::scrub(&mut problems, &self.options);
            problems
        })
    }

    /// Completes the stack. `cluster_of` is asked once for each entry that has charts, and may leave them out.
    pub async fn render(mut self, cluster_of: impl AsyncFn(Option<&str>) -> Option<Cluster>) -> Loaded {
        Box::pin(chart::render_all(&mut self.loader, &self.context, cluster_of)).await;
        let mut loaded = self.loader.finish();
        loaded.problems.extend(self.context.unpinned());
        loaded.problems.extend(import::unsubstituted(&loaded.stack, &loaded.documents));
        stray::scrub(&mut loaded.problems, &self.options);
        loaded
    }
}

/// Finds a swamp definition by its name, or a GKE On-Prem resource by its address.
pub async fn find_runnable(
    options: &LoadOptions,
    target: &str,
    method: &str,
    inputs: &[(String, windlass_swamp::Input)],
) -> Result<Runnable, Vec<Problem>> {
    read(options).await.map_err(|problem| vec![problem])?.into_repository()?.find(target, method, inputs)
}

async fn read_sources(
    options: &LoadOptions,
    prepare: impl FnOnce(&Stack) -> OnObjects,
) -> Result<(Loader, Context), Problem> {
    let mut context = Context::new(root::find(&options.path)?, options);
    context.check_bounds()?;
    let mut loader = read_settings(options, &context).await;
    if !loader.has_errors() {
        context.on_objects = prepare(loader.so_far().0);
    }
    // Twenty clusters that share a folder or a command read it once, and the last of them takes the original.
    let reads: Vec<_> =
        loader.sources().iter().map(|source| (source.input.clone(), source.components.clone())).collect();
    let mut kept = HashMap::new();
    for (source, read) in reads.iter().enumerate() {
        context.root.budget.check()?;
        if matches!(&read.0, Input::Path(path) if loader.sources()[source].optional && files::is_missing(path)) {
            continue;
        }
        let batches = match kept.remove(read) {
            None if is_repository_without_models(&read.0, &context.root) => Some(Vec::new()),
            Some(batches) => Some(batches),
            None => fetch(&loader.sources()[source], &context).await,
        };
        let Some(batches) = batches else { continue };
        if reads[source + 1..].contains(read) {
            kept.insert(read, batches.clone());
        }
        loader.take(source, batches);
    }
    Ok((loader, context))
}

/// Git keeps no empty folder, and a workflow may need no definition.
fn is_repository_without_models(input: &Input, root: &Root) -> bool {
    let is_repository = root.config.is_none() && root.folder.join(MARKER_FILE).exists();
    is_repository && matches!(input, Input::Path(path) if files::is_missing(path))
}

pub(crate) async fn read_settings(options: &LoadOptions, context: &Context) -> Loader {
    let files = settings_files(options, context).await;
    let read_named = |path: &std::path::Path| {
        let name = context.root.name(path);
        blocking::wait(|| context.read_values(path, &name)).unwrap_or_else(Into::into)
    };
    Loader::new(context.root.clone(), options, files, &read_named, windlass_swamp::convert)
}

async fn settings_files(options: &LoadOptions, context: &Context) -> SettingsFiles {
    let root = &context.root;
    let config = root.config.as_ref().map(|path| context.parse(text::open(path, &root.name(path))));
    let mut variables = Vec::new();
    for path in &options.var_files {
        let name = path.to_string_lossy().into_owned();
        variables.push((name.clone(), context.read_values(path, &name).await));
    }
    SettingsFiles { config: config.unwrap_or_default(), variables }
}

/// A chart gives nothing yet.
async fn fetch(source: &Source, context: &Context) -> Option<Vec<Batch>> {
    let reading = match &source.input {
        Input::Path(path) => return Some(files::read(path, source, context).await),
        Input::Git(git) => return Some(fetched::read_git(git, source, context).await),
        Input::Url(url) => fetched::read_url(url, source, context).await,
        Input::Command(command, timeout) => command::read_repeatably(command, *timeout, context).await,
        Input::Chart(_) => return None,
        Input::Stdin => {
            context.resources(text::STDIN, context.parse(text::stdin()), Strictness::Required, Mac::Check).await
        }
    };
    Some(vec![Batch { reading, selected: context.root.extent != Extent::Narrowed, ..Batch::default() }])
}
