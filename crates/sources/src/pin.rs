//! `windlass lock`: fetches all that a stack's sources need from elsewhere, and pins it. Nothing is run or rendered.

use std::path::Path;

use windlass_model::Problem;
use windlass_stack::{Extent, Input, LoadOptions, Source};

use crate::remote::{Locked, Update};
use crate::{Context, fetched, kustomize, load, root, stray};

/// Writes `windlass.lock`, and returns its entries. Any error leaves the file as it was.
pub async fn lock(options: &LoadOptions, update: Update) -> Result<Vec<Locked>, Vec<Problem>> {
    pin_all(options, update).await.map_err(|mut problems| {
        stray::scrub(&mut problems, options);
        problems
    })
}

async fn pin_all(options: &LoadOptions, update: Update) -> Result<Vec<Locked>, Vec<Problem>> {
    let root = root::find(&options.path).map_err(|problem| vec![problem])?;
    if root.extent == Extent::Fragment {
        return Err(vec![Problem::error("one file has no lock of its own").hint("give a stack's folder")]);
    }
    let context = Context::new(root, options).updating(update);
    let loader = load::read_settings(options, &context).await;
    if loader.has_errors() {
        return Err(loader.finish().problems);
    }
    let remotes = context.remotes().map_err(|problem| vec![problem])?;
    let mut problems = Vec::new();
    for source in loader.sources() {
        let problem = pin(source, &context).await.err().map(|problem| problem.at(source.location.clone()));
        problems.extend(problem.filter(|problem| !problems.contains(problem)));
    }
    if problems.is_empty() { remotes.save().map_err(|problem| vec![problem]) } else { Err(problems) }
}

async fn pin(source: &Source, context: &Context) -> Result<(), Problem> {
    match &source.input {
        Input::Path(path) if source.optional && crate::files::is_missing(path) => Ok(()),
        Input::Path(path) => pin_bases(path, source, context).await,
        Input::Git(git) => pin_bases(&fetched::git_path(git, source, context).await?, source, context).await,
        Input::Url(url) => context.remotes()?.url(url, source.name.as_deref()).await.map(drop),
        Input::Chart(chart) => crate::chart::pin(chart, source, context).await,
        Input::Command(..) | Input::Stdin => Ok(()),
    }
}

/// Pins what the kustomizations at a path take from elsewhere.
async fn pin_bases(path: &Path, source: &Source, context: &Context) -> Result<(), Problem> {
    for target in kustomize::targets(path, source, context)? {
        kustomize::Inputs::gather(&target, context).await?;
    }
    Ok(())
}
