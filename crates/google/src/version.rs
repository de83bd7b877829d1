//! Versions such as `1.32.100-gke.106`, and the rules between them that need no request.

use std::fmt;

use windlass_model::Problem;

use crate::kind::Platform;

/// The numbering jumps from this minor version to [`AFTER_THE_JUMP`].
const BEFORE_THE_JUMP: u32 = 16;
const AFTER_THE_JUMP: u32 = 28;
/// How many minor versions a pool may trail its cluster by.
const WIDEST_SKEW: u32 = 2;

/// A release, ordered by its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version<'a> {
    pub minor: u32,
    patch: u32,
    build: u32,
    pub text: &'a str,
}

impl fmt::Display for Version<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl<'a> Version<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (release, build) = text.split_once("-gke.").unwrap_or((text, "0"));
        let (minor, patch) = release.strip_prefix("1.")?.split_once('.')?;
        Some(Self {
            minor: minor.parse::<u8>().ok()?.into(),
            patch: patch.parse().ok()?,
            build: build.parse().ok()?,
            text,
        })
    }

    /// Its minor and patch numbers, which the guides' rules go by.
    pub fn release(self) -> (u32, u32) {
        (self.minor, self.patch)
    }

    /// Whether an admin cluster must be at this version before its user clusters can.
    pub fn needs_admin_first(self, platform: Platform) -> bool {
        self.minor >= if platform == Platform::Vmware { 31 } else { 30 }
    }

    /// The minor versions after `older`'s, up to and including this one's.
    fn minors_since(self, older: Version) -> impl Iterator<Item = u32> + use<> {
        (older.minor + 1..=self.minor).filter(|minor| *minor <= BEFORE_THE_JUMP || *minor >= AFTER_THE_JUMP)
    }

    /// Whether a cluster needs more than one upgrade to get here.
    pub fn is_out_of_reach_of(self, current: Version) -> bool {
        self.minors_since(current).count() > 1
    }

    /// The upgrades that lead here, each to the newest known release of its minor version.
    pub fn path_from(self, current: Version, known: &[Version]) -> Vec<String> {
        let stop = |minor: u32| match known.iter().filter(|version| version.minor == minor).max() {
            _ if minor == self.minor => self.to_string(),
            Some(newest) => newest.to_string(),
            None => format!("1.{minor}"),
        };
        self.minors_since(current).map(stop).collect()
    }

    /// Checks a pool at this version against its cluster.
    pub fn fits_cluster(self, cluster: Version) -> Result<(), Problem> {
        if self > cluster {
            return Err(Problem::error(format!("a pool cannot be at {self} while its cluster is at {cluster}"))
                .hint("upgrade the cluster too; one apply does both, in order"));
        }
        if cluster.minors_since(self).count() > WIDEST_SKEW as usize {
            return Err(Problem::error(format!(
                "{self} is more than {WIDEST_SKEW} minor versions behind the cluster's {cluster}"
            ))
            .hint("upgrade the pool first"));
        }
        Ok(())
    }

    /// Checks a user cluster at this version against its admin cluster. Finer rules are the service's to state.
    pub fn fits_admin(self, admin: Version, platform: Platform) -> Result<(), Problem> {
        let leads =
            if platform == Platform::Vmware { self.release() > admin.release() } else { self.minor > admin.minor };
        if leads && self.needs_admin_first(platform) {
            return Err(Problem::error(format!(
                "a user cluster cannot be at {self} while its admin cluster is at {admin}"
            ))
            .hint("upgrade the admin cluster too; one apply does both, in order"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version<'_> {
        Version::parse(text).unwrap()
    }

    #[test]
    fn releases_are_ordered_by_number() {
        assert!(version("1.31.200-gke.58") > version("1.31.100-gke.136") && version("1.16.10") > version("1.16.9"));
        assert!(["1.32", "latest", "1.32.x", "1.4294967295.0"].iter().all(|text| Version::parse(text).is_none()));
    }

    #[test]
    fn the_path_steps_over_the_gap_in_the_numbering() {
        assert!(!version("1.28.0-gke.1").is_out_of_reach_of(version("1.16.5")));
        let known = [version("1.28.0-gke.1"), version("1.28.100-gke.2")];
        let path = version("1.30.0-gke.9").path_from(version("1.16.5"), &known);
        assert_eq!(path, ["1.28.100-gke.2", "1.29", "1.30.0-gke.9"]);
    }

    #[test]
    fn a_pool_trails_by_at_most_two_and_never_leads() {
        let fits = |pool| version(pool).fits_cluster(version("1.29.0")).is_ok();
        assert!(fits("1.29.0") && fits("1.16.0") && !fits("1.15.0") && !fits("1.29.100"));
    }
}
