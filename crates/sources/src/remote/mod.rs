//! Sources that are fetched. Each is pinned by the lock, and kept in the cache under its digest.

mod address;
mod follow;
mod git;
pub mod http;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;
use windlass_input::FILE_BYTES;
use windlass_model::Problem;
pub(crate) use windlass_stack::public_address as public;

pub use self::follow::{Branch, Checkout};
use crate::cache::{Cache, digest_of};
use crate::lock::{self, LOCK_FILE, Pin, Pins, Request};

/// Which pins to resolve again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Update {
    /// None.
    #[default]
    Nothing,
    /// All.
    Everything,
    /// Those of the sources with these names or addresses.
    Only(Vec<String>),
}

/// Something to fetch.
pub struct Remote<'a> {
    /// `url`, `git` or `chart`.
    pub kind: &'a str,
    /// Its address, which may have credentials.
    pub location: &'a str,
    /// The ref or the range of versions.
    pub requested: Option<&'a str>,
    /// The `name` of the source that needs it.
    pub name: Option<&'a str>,
}

/// Something in the cache.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// The file or the folder, which must not be changed.
    pub path: PathBuf,
    /// Its commit or its version.
    pub version: Option<String>,
    /// The digest of its content.
    pub digest: String,
}

/// One entry of the lock, and what `windlass lock` did to it.
#[derive(Debug, Serialize)]
pub struct Locked {
    /// What the stack asks for.
    #[serde(flatten)]
    pub request: Request,
    /// What it is pinned to, or was if it is removed.
    #[serde(flatten)]
    pub pin: Pin,
    /// `added`, `updated`, `removed` or `unchanged`.
    pub change: &'static str,
}

type Slot = Arc<OnceCell<Result<Fetched, Problem>>>;

/// The remote sources of one run. Each is fetched at most once, however many clusters use it.
pub struct Remotes {
    folder: PathBuf,
    cache: Cache,
    pins: Pins,
    update: Update,
    fetched: Mutex<BTreeMap<Request, Slot>>,
    /// What `update` has turned out to cover.
    updated: Mutex<BTreeSet<Request>>,
    /// The words of [`Update::Only`] that name something.
    recognised: Mutex<BTreeSet<String>>,
}

impl Remotes {
    /// Reads the lock in a stack's folder, if there is one.
    pub fn open(folder: &Path, cache: &Path, update: Update) -> Result<Self, Problem> {
        let pins = match lock::read(&folder.join(LOCK_FILE)) {
            Err(_) if update == Update::Everything => Pins::new(),
            read => read?,
        };
        let (folder, cache) = (folder.to_owned(), Cache::new(cache.join("sources")));
        Ok(Self {
            folder,
            cache,
            pins,
            update,
            fetched: Mutex::default(),
            updated: Mutex::default(),
            recognised: Mutex::default(),
        })
    }

    /// The file at a URL.
    pub async fn url(&self, url: &str, name: Option<&str>) -> Result<Fetched, Problem> {
        let remote = Remote { kind: "url", location: url, requested: None, name };
        self.get(&remote, |_, into| async move { http::download(url, &into, FILE_BYTES).await.map(|()| None) }).await
    }

    /// The files of a repository at a branch, a tag or a commit, or else at its default branch.
    pub async fn git(&self, url: &str, reference: Option<&str>, name: Option<&str>) -> Result<Fetched, Problem> {
        let remote = Remote { kind: "git", location: url, requested: reference, name };
        let fetch = |pinned: Option<String>, into: PathBuf| async move {
            git::check_out(url, pinned.as_deref().or(reference), &self.folder, &into).await.map(Some)
        };
        self.get(&remote, fetch).await
    }

    /// Finds something in the cache, or has `fetch` get it.
    ///
    /// `fetch` is given the pinned version, if there is one, and the path at which to create a file or a folder. It
    /// may use the folder above that path as it likes, and returns the version that it got.
    pub async fn get<F: Future<Output = Result<Option<String>, Problem>>>(
        &self,
        remote: &Remote<'_>,
        fetch: impl FnOnce(Option<String>, PathBuf) -> F,
    ) -> Result<Fetched, Problem> {
        let (source, requested) = (public(remote.location), remote.requested.map(str::to_owned));
        let request = Request { kind: remote.kind.to_owned(), source, requested };
        let is_updated = match &self.update {
            Update::Only(words) => {
                let is_meant =
                    |word: &&String| remote.name == Some(word.as_str()) || address::is_called(&request.source, word);
                let meant: Vec<_> = words.iter().filter(is_meant).cloned().collect();
                self.recognised.lock().extend(meant.clone());
                !meant.is_empty()
            }
            update => *update == Update::Everything,
        };
        if is_updated && self.updated.lock().insert(request.clone()) {
            // A source that is not being updated may have asked for the same thing first.
            self.fetched.lock().remove(&request);
        }
        let slot = Arc::clone(self.fetched.lock().entry(request.clone()).or_default());
        slot.get_or_init(|| self.fetch(&request, self.pins.get(&request).filter(|_| !is_updated), fetch)).await.clone()
    }

    async fn fetch<F: Future<Output = Result<Option<String>, Problem>>>(
        &self,
        request: &Request,
        pin: Option<&Pin>,
        fetch: impl FnOnce(Option<String>, PathBuf) -> F,
    ) -> Result<Fetched, Problem> {
        if let Some((path, pin)) = pin.and_then(|pin| Some((self.cache.find(&pin.digest)?, pin.clone()))) {
            return Ok(Fetched { path, version: pin.version, digest: pin.digest });
        }
        let unkept = |error| Problem::error(format!("cannot put {} in the cache: {error}", request.source));
        let scratch = self.cache.scratch().map_err(unkept)?;
        let into = scratch.path().join("fetched");
        let version = fetch(pin.and_then(|pin| pin.version.clone()), into.clone()).await?;
        let digest = digest_of(&into).map_err(unkept)?;
        if let Some(pin) = pin.filter(|pin| pin.digest != digest) {
            let Request { source, .. } = request;
            return Err(Problem::error(format!(
                "{source} has the digest {digest}, but {LOCK_FILE} pins {}",
                pin.digest
            ))
            .hint(format!("its content has changed; if that is expected, run `windlass lock --update={source}`")));
        }
        Ok(Fetched { path: self.cache.keep(&into, &digest).map_err(unkept)?, version, digest })
    }

    fn used(&self) -> Pins {
        let pin = |slot: &Slot| {
            let Fetched { version, digest, .. } = slot.get()?.clone().ok()?;
            Some(Pin { version, digest })
        };
        self.fetched.lock().iter().filter_map(|(request, slot)| Some((request.clone(), pin(slot)?))).collect()
    }

    /// One for each source that was fetched with no pin.
    pub fn warnings(&self) -> Vec<Problem> {
        let unpinned = self.used().into_keys().filter(|request| !self.pins.contains_key(request));
        let warn = |request: Request| {
            Problem::warning(format!(
                "{} is not pinned, so each run fetches it and may get other files",
                request.source
            ))
            .hint(format!("run `windlass lock`, and commit {LOCK_FILE}"))
        };
        unpinned.map(warn).collect()
    }

    /// Writes the lock anew, with all that was fetched and nothing else.
    pub fn save(&self) -> Result<Vec<Locked>, Problem> {
        if let Update::Only(words) = &self.update
            && let Some(word) = words.iter().find(|word| !self.recognised.lock().contains(*word))
        {
            return Err(Problem::error(format!("no remote source is called `{}`", public(word)))
                .hint("give a source's `name`, its address, or the last part of its address"));
        }
        let (used, path) = (self.used(), self.folder.join(LOCK_FILE));
        if !used.is_empty() || path.exists() {
            lock::write(&path, &used)?;
        }
        let change = |request: &Request, pin: &Pin| match (self.pins.get(request), used.contains_key(request)) {
            (_, false) => "removed",
            (None, _) => "added",
            (Some(old), _) if old == pin => "unchanged",
            (Some(_), _) => "updated",
        };
        let all: Pins = self.pins.clone().into_iter().chain(used.clone()).collect();
        Ok(all.into_iter().map(|(request, pin)| Locked { change: change(&request, &pin), request, pin }).collect())
    }
}
