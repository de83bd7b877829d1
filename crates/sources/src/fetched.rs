//! The resources of `url` and `git` sources.

use std::path::PathBuf;

use windlass_model::Problem;
use windlass_stack::{Batch, Extent, Git, Reading, Source, Strictness};

use crate::remote::public;
use crate::sops::Mac;
use crate::{Context, files, text};

pub(crate) async fn read_url(url: &str, source: &Source, context: &Context) -> Reading {
    let name = public(url);
    let fetched = async { context.remotes()?.url(url, source.name.as_deref()).await }.await;
    let parsed = context.parse(fetched.and_then(|fetched| text::open(&fetched.path, &name)));
    context.resources(&name, parsed, Strictness::Required, Mac::Check).await
}

pub(crate) async fn read_git(git: &Git, source: &Source, context: &Context) -> Vec<Batch> {
    let mut batches = match git_path(git, source, context).await {
        Ok(path) => files::read(&path, source, context).await,
        Err(problem) => vec![Batch { reading: problem.into(), ..Batch::default() }],
    };
    // None of it lies in a path that the user can give.
    batches.iter_mut().for_each(|batch| batch.selected = context.root.extent != Extent::Narrowed);
    batches
}

/// Where a `git` source's path is in the cache.
pub(crate) async fn git_path(git: &Git, source: &Source, context: &Context) -> Result<PathBuf, Problem> {
    let checkout = check_out(&git.url, git.reference.as_deref(), source.name.as_deref(), context).await?;
    Ok(checkout.join(git.path.as_deref().unwrap_or_default()).components().collect())
}

/// The real path of a repository's files, which messages call by the repository's address from now on.
pub(crate) async fn check_out(
    url: &str,
    reference: Option<&str>,
    name: Option<&str>,
    context: &Context,
) -> Result<PathBuf, Problem> {
    context.admit_repository(url)?;
    let fetched = context.remotes()?.git(url, reference, name).await?;
    let checkout = fetched.path.canonicalize().unwrap_or(fetched.path);
    context.root.add_repository(&checkout, public(url));
    Ok(checkout)
}
