//! The git commit that a stack's files are from.

use std::path::Path;
use std::process::Stdio;

use serde::{Deserialize, Serialize};

const ANCESTORS: usize = 100;

/// A git commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Commit {
    /// Its full hash.
    pub id: String,
    /// The hashes of its recent ancestors, newest first.
    pub ancestors: Vec<String>,
    /// When it was made, in seconds.
    pub time: Option<i64>,
    /// Whether the files have changes that it lacks.
    pub is_dirty: bool,
    /// Whether the checkout lacks some of its ancestors.
    pub is_shallow: bool,
}

impl Commit {
    /// The commit that a folder is at, if it is in a checkout.
    pub(super) async fn of(folder: &Path) -> Option<Self> {
        let most = format!("--max-count={}", ANCESTORS + 1);
        let log = git(folder, &["rev-list", "--timestamp", "--topo-order", &most, "HEAD", "--"]).await?;
        let (status, shallow) = tokio::join!(
            git(folder, &["status", "--porcelain", "--", "."]),
            git(folder, &["rev-parse", "--is-shallow-repository"])
        );
        let mut commits = log.lines().filter_map(|line| line.split_once(' '));
        let (time, id) = commits.next()?;
        Some(Self {
            id: id.to_owned(),
            ancestors: commits.map(|(_, id)| id.to_owned()).collect(),
            time: time.parse().ok(),
            is_dirty: !status?.is_empty(),
            is_shallow: shallow.is_some_and(|answer| answer.trim() == "true"),
        })
    }

    /// Whether the checkout knows this commit to be an ancestor of the other.
    pub(super) async fn precedes(&self, other: &str, folder: &Path) -> bool {
        // The other comes from a cluster, where anyone may have edited it.
        let is_hash = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        self.id != other
            && !self.ancestors.iter().any(|ancestor| ancestor == other)
            && is_hash(&self.id)
            && is_hash(other)
            && git(folder, &["merge-base", "--is-ancestor", &self.id, other]).await.is_some()
    }
}

async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = tokio::process::Command::new("git");
    git.arg("--no-optional-locks").args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let output = git.output().await.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
