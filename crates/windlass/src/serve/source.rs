//! What the agent follows: a folder, or a ref of a repository.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use windlass_driver::{Commit, Home, PlanOptions};
use windlass_model::{Code, Problem};
use windlass_sources::{Branch, Checkout};

use super::folder::Listing;

pub struct Source {
    /// How people are told of it. It holds no credential.
    pub name: String,
    /// The stack's folder, within what is followed.
    path: PathBuf,
    kind: Kind,
}

enum Kind {
    Folder(PathBuf, Option<Result<Listing, Problem>>),
    Branch(Box<Branch>, Option<Checkout>),
}

impl Source {
    /// The stack at `path`, which may read all of `root`.
    pub fn folder(root: Option<PathBuf>, path: PathBuf) -> Result<Self, Problem> {
        let real = |folder: &Path| {
            folder.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
                Problem::error(format!("{} is not a folder", windlass_stack::public_address(&folder.to_string_lossy())))
                    .hint("give the stack's folder, or a repository with --repo")
            })
        };
        let (stack, root) = (real(&path)?, root.unwrap_or(path));
        let path = stack.strip_prefix(real(&root)?).map(Path::to_owned).map_err(|_| {
            Problem::error(format!("{} is not inside {}", stack.display(), root.display())).hint("correct --root")
        })?;
        Ok(Self { name: stack.display().to_string(), path, kind: Kind::Folder(root, None) })
    }

    /// The stack at `path` in a repository.
    pub fn branch(url: &str, reference: Option<&str>, path: PathBuf) -> Result<Self, Problem> {
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Problem::error(format!("{} is not a place in a repository", path.display()))
                .hint("with --repo, give the stack's folder from the repository's root, such as deploy/shops"));
        }
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let branch = Branch::new(url, reference, Home::find()?.cache())?;
        let mut name = format!("{} of {}", reference.unwrap_or("the default branch"), branch.address());
        if !path.as_os_str().is_empty() {
            name = format!("{} in {name}", path.display());
        }
        Ok(Self { name, path, kind: Kind::Branch(Box::new(branch), None) })
    }

    pub fn usual_poll(&self) -> Duration {
        Duration::from_secs(if matches!(self.kind, Kind::Folder(..)) { 2 } else { 15 })
    }

    /// Whether there are other files than before. It fails if the git server is away, and the last files then stand.
    pub async fn poll(&mut self) -> Result<bool, Problem> {
        match &mut self.kind {
            Kind::Folder(root, last) => {
                let listing = match Listing::of(root) {
                    Ok(now) if matches!(&*last, Some(Ok(last)) if *last == now) => return Ok(false),
                    Ok(now) => now.at_rest(root).await,
                    Err(problem) => Err(problem),
                };
                let is_new = listing.is_ok() || !matches!(last, Some(Err(_)));
                *last = Some(listing);
                Ok(is_new)
            }
            Kind::Branch(branch, last) => {
                let Some(checkout) = branch.poll().await? else { return Ok(false) };
                let is_same = |last: &Checkout| last.commit == checkout.commit && last.folder == checkout.folder;
                let is_new = !last.as_ref().is_some_and(is_same);
                *last = Some(checkout);
                Ok(is_new)
            }
        }
    }

    /// The commit that is followed.
    pub fn checkout(&self) -> Option<&Checkout> {
        match &self.kind {
            Kind::Folder(..) => None,
            Kind::Branch(_, checkout) => checkout.as_ref(),
        }
    }

    /// The options with the present files filled in. There are none before the first fetch.
    pub fn locate(&self, options: &PlanOptions) -> Option<Result<PlanOptions, Problem>> {
        let folder = match &self.kind {
            Kind::Folder(_, listing) => listing.as_ref()?.as_ref().map(|listing| &listing.folder),
            Kind::Branch(_, checkout) => checkout.as_ref()?.folder.as_ref(),
        };
        Some(folder.map_err(Clone::clone).and_then(|folder| {
            let mut options = options.clone();
            options.files.path = folder.components().chain(self.path.components()).collect();
            options.files.confinement.get_or_insert_default().folder = folder.clone();
            options.commit = self.checkout().map(|it| Commit {
                id: it.commit.clone(),
                ancestors: it.ancestors.clone(),
                ..Commit::default()
            });
            if !options.files.path.is_dir() {
                let missing = Problem::error(format!("there is no folder {}", self.path.display()));
                return Err(missing.code(Code::UnreadableSource));
            }
            Ok(options)
        }))
    }

    /// Whether the files are still those of the last poll. A checkout is ours alone.
    pub fn is_unchanged(&self) -> bool {
        match &self.kind {
            Kind::Folder(root, Some(Ok(last))) => Listing::of(root).is_ok_and(|now| now == *last),
            Kind::Folder(..) | Kind::Branch(..) => true,
        }
    }
}
