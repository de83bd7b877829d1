//! Follows a ref of a repository, for the agent. It keeps the files of one commit.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;
use windlass_model::secrecy::url::masked;
use windlass_model::{Code, Problem};

use super::git::{self, Repository};
use super::public;

const ANCESTORS: usize = 100;
const POLL_TIMEOUT: Duration = Duration::from_secs(60);
/// git's own helper would outlive a poll that we gave up on.
const GIVE_UP_ON_SILENCE: [&str; 4] = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=30"];
/// Each fetch adds to the repository, so after this many it is begun again.
const FETCHES_PER_REPOSITORY: usize = 50;

/// A branch, a tag or a commit of a repository.
pub struct Branch {
    url: String,
    wanted: String,
    /// Where a relative `url` starts.
    base: PathBuf,
    workplace: Workplace,
    /// What the server said of the ref before the last fetch.
    advertised: Option<Vec<u8>>,
    fetches: usize,
}

/// The commit that a [`Branch`] is at.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// Its full hash.
    pub commit: String,
    /// The hashes of its recent ancestors, newest first.
    pub ancestors: Vec<String>,
    /// The first line of its message.
    pub subject: String,
    /// The real path of its files until the next checkout, or why they could not be written.
    pub folder: Result<PathBuf, Problem>,
}

impl Branch {
    /// Checks the address and the reference, and takes a folder in `cache`. It fetches nothing yet.
    pub fn new(url: &str, reference: Option<&str>, cache: &Path) -> Result<Self, Problem> {
        // Such a password cannot be told from the path, so it could not be kept out of messages.
        let has_loose_password = url.split_once("://").is_some_and(|(_, rest)| {
            let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
            (!authority.is_empty() && path.contains('@')) || (authority.contains('@') && Url::parse(url).is_err())
        });
        if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) || has_loose_password {
            return Err(Problem::error("--repo is not the address of a repository")
                .hint("give a URL or a path; in a password write `/` as %2F, `?` as %3F and `#` as %23, and in a path `@` as %40"));
        }
        let wanted = git::wanted(reference)?.to_owned();
        let unusable = |error| {
            Problem::error(format!("cannot keep a checkout in {}: {error}", cache.display()))
                .hint("set WINDLASS_HOME to a folder that can be written")
        };
        let (base, workplace) = (std::env::current_dir().map_err(unusable)?, Workplace::take(cache).map_err(unusable)?);
        Ok(Self { url: url.to_owned(), wanted, base, workplace, advertised: None, fetches: 0 })
    }

    /// The address, without its credentials.
    pub fn address(&self) -> String {
        masked(&public(&self.url)).into_owned()
    }

    /// Asks the server, and checks the ref out if it has moved. After an error, the last checkout is still there.
    pub async fn poll(&mut self) -> Result<Option<Checkout>, Problem> {
        let polled = self.try_poll().await;
        polled.map_err(|problem| git::unfetched(problem, &self.url, &self.wanted).code(Code::UnreadableSource))
    }

    async fn try_poll(&mut self) -> Result<Option<Checkout>, Problem> {
        let repository = Repository { folder: self.workplace.0.join("repository"), base: &self.base };
        let list = [&GIVE_UP_ON_SILENCE[..], &["ls-remote", "--", &self.url, &self.wanted]].concat();
        let advertised = tokio::time::timeout(POLL_TIMEOUT, repository.git(&list).output()).await;
        let advertised = advertised.map_err(|_| Problem::error("the server does not answer"))??.stdout;
        if self.advertised.as_ref() == Some(&advertised) {
            return Ok(None);
        }
        // The count stays at zero if the fetch fails, as that may leave git's locks behind.
        let fetches = std::mem::take(&mut self.fetches) % FETCHES_PER_REPOSITORY;
        if fetches == 0 {
            remove(&repository.folder).map_err(Problem::error)?;
        }
        let commit = repository.fetch(&self.url, &self.wanted, ANCESTORS + 1).await?;
        // git tells the server only of what a ref holds, so this makes the next fetch a small one.
        repository.git(&["update-ref", "refs/followed", &commit]).output().await?;
        let most = format!("--max-count={}", ANCESTORS + 1);
        let log = repository
            .git(&["rev-list", "--topo-order", &most, "--format=oneline", &commit, "--"])
            .output()
            .await?
            .stdout;
        let log = String::from_utf8_lossy(&log);
        let mut lines = log.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
        let subject = lines.next().unwrap_or_default().1.to_owned();
        let ancestors = lines.map(|(hash, _)| hash.to_owned()).collect();

        let files = self.workplace.0.join("files");
        let write = async {
            remove(&files).map_err(Problem::error)?;
            repository.write(&commit, &files).await
        };
        let unwritten = |problem: Problem| {
            let message = format!("cannot check out {commit}: {}", problem.message);
            Problem { message, hint: None, ..problem }.code(Code::UnreadableSource)
        };
        let folder = write.await.map(|()| files).map_err(unwritten);
        // A disk that is full now may have room at the next poll.
        self.advertised = folder.is_ok().then_some(advertised);
        self.fetches = fetches + 1;
        Ok(Some(Checkout { commit, ancestors, subject, folder }))
    }
}

/// A numbered folder that is ours while we hold its lock. The next agent reuses that of one that was killed.
struct Workplace(PathBuf, #[expect(dead_code, reason = "it holds the lock")] File);

impl Workplace {
    fn take(cache: &Path) -> io::Result<Self> {
        // A private repository's files are for this user only.
        let all = cache.join("checkouts");
        DirBuilder::new().recursive(true).mode(0o700).create(&all)?;
        let all = all.canonicalize()?;
        let mut number = 0;
        loop {
            let lock = File::create(all.join(format!("{number}.lock")))?;
            match lock.try_lock() {
                Ok(()) => {
                    let folder = all.join(number.to_string());
                    remove(&folder)?;
                    return fs::create_dir(&folder).map(|()| Self(folder, lock));
                }
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for Workplace {
    fn drop(&mut self) {
        _ = remove(&self.0);
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
