//! From a path to a stack: finds its root, reads its settings, and hands the loader the documents of each source.

use std::collections::HashMap;

use windlass_engine::Problem;
use windlass_stack::{Batch, Extent, Input, LoadOptions, Loaded, Loader, Runnable, SettingsFiles, Source, Strictness};

use crate::sops::Mac;
use crate::{Context, blocking, command, fetched, files, import, root, stray, text};

/// Reads a stack, and reports every problem in one run. It runs the stack's commands, and dropping it stops them.
pub async fn load(options: &LoadOptions) -> Loaded {
    let mut loaded = read(options).await.map_or_else(Loaded::from, |(loader, context)| {
        let mut loaded = loader.finish();
        loaded.problems.extend(context.unpinned());
        loaded
    });
    loaded.problems.extend(import::unsubstituted(&loaded.stack));
    stray::scrub(&mut loaded.problems, options);
    loaded
}

/// Finds a swamp definition by its name, or a GKE On-Prem resource by its address.
pub async fn find_runnable(
    options: &LoadOptions,
    target: &str,
    method: &str,
    inputs: &[(String, String)],
) -> Result<Runnable, Vec<Problem>> {
    let loader = read(options).await.map(|(loader, _)| loader).map_err(|problem| vec![problem]);
    loader.and_then(|loader| windlass_stack::find_runnable(loader, target, method, inputs)).map_err(|mut problems| {
        stray::scrub(&mut problems, options);
        problems
    })
}

async fn read(options: &LoadOptions) -> Result<(Loader, Context), Problem> {
    let context = Context::new(root::find(&options.path)?, options);
    let mut loader = read_settings(options, &context).await;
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
            Some(batches) => batches,
            None => fetch(&loader.sources()[source], &context).await,
        };
        if reads[source + 1..].contains(read) {
            kept.insert(read, batches.clone());
        }
        loader.take(source, batches);
    }
    Ok((loader, context))
}

pub(crate) async fn read_settings(options: &LoadOptions, context: &Context) -> Loader {
    let files = settings_files(options, context).await;
    let read_named = |path: &std::path::Path| {
        let name = context.root.name(path);
        blocking::wait(|| context.read_values(path, &name)).unwrap_or_else(Into::into)
    };
    Loader::new(context.root.clone(), options, files, &read_named)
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

async fn fetch(source: &Source, context: &Context) -> Vec<Batch> {
    let reading = match &source.input {
        Input::Path(path) => return files::read(path, source, context).await,
        Input::Git(git) => return fetched::read_git(git, source, context).await,
        Input::Url(url) => fetched::read_url(url, source, context).await,
        Input::Command(command, timeout) => command::read_repeatably(command, *timeout, context).await,
        Input::Chart(_) => {
            Problem::error("this release cannot read such a source").hint("use `path` or `command`").into()
        }
        Input::Stdin => {
            context.resources(text::STDIN, context.parse(text::stdin()), Strictness::Required, Mac::Check).await
        }
    };
    vec![Batch { reading, selected: context.root.extent != Extent::Narrowed, ..Batch::default() }]
}
