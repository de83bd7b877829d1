//! Gets the files of one commit. The `git` program fetches, since it has the user's credentials and proxies.
//!
//! It does not check out. The files are written here, so that no filter, hook or setting of line ends can run or change
//! the digest, and so that their size is known before any is written.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;
use windlass_model::Problem;

use super::address::scrub;
use super::public;
use crate::cache::{ENTRY_BYTES, ENTRY_FILES, too_large};
use crate::process::Run;

const TIMEOUT: Duration = Duration::from_secs(600);
/// Inside a git hook, these point at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];
/// `ext::` addresses run a command, and maintenance would outlive the fetch.
const SETTINGS: [&str; 3] = ["protocol.ext.allow=never", "maintenance.auto=false", "core.hooksPath=/dev/null"];

/// What is not available becomes a broken link, so that reading it is an error and not an empty source. Its target is
/// part of the digest.
const UNAVAILABLE: &str = "/dev/null/a submodule, or a link that leaves the repository";

/// Puts the files of `reference` in `into`, and returns its commit. A relative `url` starts at `base`.
pub(super) async fn check_out(url: &str, reference: Option<&str>, base: &Path, into: &Path) -> Result<String, Problem> {
    let wanted = wanted(reference)?;
    let repository = Repository { folder: into.with_file_name("repository"), base };
    let fetched = async {
        let commit = repository.fetch(url, wanted, 1).await?;
        repository.write(&commit, into).await.map(|()| commit)
    };
    fetched.await.map_err(|problem| unfetched(problem, url, wanted))
}

/// A reference that git cannot take for an option or a refspec.
pub(super) fn wanted(reference: Option<&str>) -> Result<&str, Problem> {
    let wanted = reference.unwrap_or("HEAD");
    if wanted.is_empty() || wanted.starts_with(['-', '+', '^']) || wanted.contains([':', '*', ' ']) {
        return Err(Problem::error(format!("`{wanted}` is not a branch, a tag or a commit")).hint("correct the `ref`"));
    }
    Ok(wanted)
}

/// What git said, without the address's credentials.
pub(super) fn unfetched(Problem { message, hint, .. }: Problem, url: &str, wanted: &str) -> Problem {
    let usual = "check the address and the `ref`, and that `git ls-remote` reaches it with no prompt";
    Problem::error(format!("cannot fetch {wanted} of {}: {}", public(url), scrub(&message, url)))
        .hint(hint.as_deref().unwrap_or(usual))
}

fn unfit(cause: impl std::fmt::Display) -> Problem {
    Problem::error(cause).hint("use another repository, or keep a copy of the files in the stack")
}

/// A bare repository of our own.
pub(super) struct Repository<'a> {
    pub folder: PathBuf,
    pub base: &'a Path,
}

/// One line of `git ls-tree`.
struct Entry<'a> {
    mode: &'a str,
    object: &'a str,
    /// A submodule has none.
    size: Option<usize>,
    path: &'a Path,
}

impl Repository<'_> {
    pub fn git(&self, arguments: &[&str]) -> Run {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let run = Run::new("git", settings.chain(arguments.iter().copied())).folder(self.base).timeout(TIMEOUT);
        let run = REPOSITORY_VARIABLES.into_iter().fold(run, Run::without_env);
        run.env("GIT_DIR", &self.folder).env("GIT_TERMINAL_PROMPT", "0")
    }

    /// Fetches a commit, with `depth` generations if the server can tell them apart, and returns its hash.
    pub async fn fetch(&self, url: &str, wanted: &str, depth: usize) -> Result<String, Problem> {
        self.git(&["init", "--quiet", "--bare", "--template="]).output().await?;
        let is_commit = wanted.len() >= 7 && wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut name = "FETCH_HEAD";
        // Not every server gives a single commit, and none gives one by the start of its name.
        match self.download(&[&format!("--depth={depth}"), "--", url, wanted]).await {
            Err(Problem { hint: None, .. }) if is_commit => {
                self.download(&["--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await?;
                name = wanted;
            }
            Err(Problem { hint: None, .. }) => self.download(&["--", url, wanted]).await?,
            done => done?,
        }
        let commit = self.git(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]).output().await;
        let commit = commit.map_err(|_| Problem::error("the repository has no such commit"))?;
        Ok(String::from_utf8_lossy(&commit.stdout).trim().to_owned())
    }

    /// git has no limit of its own on what it fetches, so it is stopped when its folder has grown too large.
    async fn download(&self, arguments: &[&str]) -> Result<(), Problem> {
        let size = || {
            let files = WalkDir::new(&self.folder).into_iter();
            files.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum::<u64>()
        };
        let excess = async {
            while size() <= ENTRY_BYTES as u64 {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        let fetch = self.git(&[&["fetch", "--quiet", "--no-tags"], arguments].concat());
        tokio::select! {
            output = fetch.output() => output.map(drop),
            () = excess => Err(unfit(too_large(ENTRY_BYTES))),
        }
    }

    pub async fn write(&self, commit: &str, into: &Path) -> Result<(), Problem> {
        let listing = self.git(&["ls-tree", "-r", "-z", "--long", "--full-tree", commit]).output().await?.stdout;
        let entries: Option<Vec<_>> =
            listing.split(|&byte| byte == 0).filter(|line| !line.is_empty()).map(Entry::parse).collect();
        let entries = entries.ok_or_else(|| unfit("it has a path that leads out of its folder"))?;
        if entries.len() > ENTRY_FILES {
            return Err(unfit(format!("it has more than the limit of {ENTRY_FILES} files")));
        }
        if entries.iter().filter_map(|entry| entry.size).fold(0, usize::saturating_add) > ENTRY_BYTES {
            return Err(unfit(too_large(ENTRY_BYTES)));
        }
        let names: String =
            entries.iter().filter(|entry| entry.size.is_some()).map(|entry| format!("{}\n", entry.object)).collect();
        let reader = self.git(&["cat-file", "--batch="]).stdin(names).limit(ENTRY_BYTES + 2 * ENTRY_FILES);
        write_files(&entries, &reader.output().await?.stdout, into).map_err(unfit)
    }
}

impl<'a> Entry<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
        let fields: Vec<_> = std::str::from_utf8(fields).ok()?.split_whitespace().collect();
        let [mode, _, object, size] = fields[..] else { return None };
        let path = Path::new(OsStr::from_bytes(&path[1..]));
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        stays_inside.then_some(Self { mode, object, size: size.parse().ok(), path })
    }
}

/// `contents` has each entry's bytes between two line ends.
fn write_files(entries: &[Entry], mut contents: &[u8], into: &Path) -> io::Result<()> {
    fs::create_dir(into)?;
    // Every folder is made before any link, and nothing is replaced, so nothing is written through a link.
    let mut links = Vec::new();
    for entry in entries {
        let path = into.join(entry.path);
        fs::create_dir_all(path.parent().unwrap_or(into))?;
        let Some(size) = entry.size else {
            links.push((path, OsStr::new(UNAVAILABLE)));
            continue;
        };
        let content = &contents.split_off(..size + 2).ok_or(io::ErrorKind::UnexpectedEof)?[1..=size];
        match entry.mode {
            "120000" => links.push((path, OsStr::from_bytes(content))),
            _ => File::create_new(path)?.write_all(content)?,
        }
    }
    links.iter().try_for_each(|(path, target)| symlink(target, path))?;
    let root = into.canonicalize()?;
    for (path, _) in links.iter().filter(|(path, _)| !path.canonicalize().is_ok_and(|real| real.starts_with(&root))) {
        fs::remove_file(path)?;
        symlink(UNAVAILABLE, path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_leaves_the_folder_is_refused() {
        let entry = |path: &str| Entry::parse(format!("100644 blob 1f  2\t{path}").as_bytes()).is_some();
        assert!(entry("a/b c.yaml") && !entry("../a") && !entry("a/../../b") && !entry("/a"));
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        let scratch = tempfile::tempdir().unwrap();
        let entry = |mode, path| Entry { mode, object: "", size: Some(2), path: Path::new(path) };
        let entries = [entry("120000", "up"), entry("100644", "up/planted")];
        assert!(write_files(&entries, b"\n..\n\nhi\n", &scratch.path().join("files")).is_err());
        assert!(!scratch.path().join("planted").exists());
    }
}
