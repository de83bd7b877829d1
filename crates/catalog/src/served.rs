//! Which built-in kinds each Kubernetes minor serves.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::model::Gvk;

/// A Kubernetes minor, from 1.17 on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KubeVersion(u32);

/// Text that names no supported minor.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a Kubernetes version from 1.17 on; write it like `1.34`")]
pub struct InvalidKubeVersion(String);

/// Whether a minor serves a built-in kind in one API version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    /// With the server's default flags.
    Served,
    /// Only if the server's `--runtime-config` turns it on.
    OffByDefault,
    /// From this later minor on.
    Since(KubeVersion),
    /// Not from this minor on.
    RemovedIn(KubeVersion),
}

impl KubeVersion {
    /// The oldest supported minor.
    pub const OLDEST: Self = Self(17);
    /// The newest minor with a built-in description.
    pub const NEWEST: Self = Self(34);
    /// The minors with a built-in description, oldest first.
    pub const BUILT_IN: [Self; 3] = [Self::OLDEST, Self(21), Self::NEWEST];

    /// The version 1.`minor`, or the oldest supported one if that is later.
    pub fn from_minor(minor: u32) -> Self {
        Self(minor).max(Self::OLDEST)
    }

    /// The 34 of 1.34.
    pub fn minor(self) -> u32 {
        self.0
    }

    /// The built-in description that fields are checked against: the oldest that is at least as new, so that no
    /// field of this minor is unknown to it.
    pub fn schema_version(self) -> Self {
        Self::BUILT_IN.into_iter().find(|built_in| *built_in >= self).unwrap_or(Self::NEWEST)
    }

    /// Whether this minor serves the kind. `None` means that Kubernetes itself never had it.
    pub fn availability(self, api_version: &str, kind: &str) -> Option<Availability> {
        let row = ROWS.iter().find(|row| row.api_version == api_version && row.kinds.contains(&kind))?;
        Some(row.availability(self))
    }

    /// Whether this minor serves the built-in kind with default flags.
    pub fn serves(self, api_version: &str, kind: &str) -> bool {
        self.availability(api_version, kind) == Some(Availability::Served)
    }

    /// Every built-in kind that any minor has had, with whether this one serves it. Stable versions come first.
    pub fn kinds(self) -> impl Iterator<Item = (Gvk, Availability)> {
        ROWS.iter().flat_map(move |row| {
            row.kinds.iter().map(move |kind| (Gvk::new(row.api_version, kind), row.availability(self)))
        })
    }
}

impl Default for KubeVersion {
    fn default() -> Self {
        Self::NEWEST
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// Reads `1.34`, `v1.34.3`, `1.31.100-gke.136` and `1.28+`.
impl FromStr for KubeVersion {
    type Err = InvalidKubeVersion;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let after_major = text.trim().trim_start_matches('v').strip_prefix("1.");
        let minor = after_major.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor.map(Self).filter(|version| *version >= Self::OLDEST).ok_or_else(|| InvalidKubeVersion(text.to_owned()))
    }
}

/// One line of `served.txt`, whose head explains the columns.
struct Row {
    api_version: &'static str,
    since: u32,
    off_from: Option<u32>,
    removed: Option<u32>,
    kinds: Vec<&'static str>,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let lines = include_str!("../data/served.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(Row::parse).collect()
});

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let api_version = words.next()?;
        let mut minor = || words.next()?.parse().ok();
        Some(Self { api_version, since: minor()?, off_from: minor(), removed: minor(), kinds: words.collect() })
    }

    fn availability(&self, KubeVersion(minor): KubeVersion) -> Availability {
        match self.removed {
            Some(removed) if minor >= removed => Availability::RemovedIn(KubeVersion(removed)),
            _ if minor < self.since => Availability::Since(KubeVersion(self.since)),
            _ if self.off_from.is_some_and(|off_from| minor >= off_from) => Availability::OffByDefault,
            _ => Availability::Served,
        }
    }
}
