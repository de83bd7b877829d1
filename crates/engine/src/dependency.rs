//! What waits for what.

use serde::{Deserialize, Serialize};

/// One resource that waits for another, both by their position in a list. If the other fails, this one is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dependency {
    /// The resource that waits.
    pub dependant: usize,
    /// The resource that it waits for.
    pub on: usize,
    /// What it waits for.
    pub until: Until,
}

/// Many resources that wait for many others, as one source does for another. It stands for a dependency between each pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Barrier {
    /// The resources that wait.
    pub dependants: Vec<usize>,
    /// Those that they wait for.
    pub on: Vec<usize>,
    /// What they wait for.
    pub until: Until,
}

/// What a dependant waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Until {
    /// The other is written, as a workload waits for its ConfigMap. Dropped if it would close a cycle.
    PreferablyWritten,
    /// The other is written, as an object waits for its Namespace.
    // The first release stored two more kinds of wait, both for hooks that are no longer run from its snapshots.
    #[serde(alias = "ready-unless-new", alias = "ready-on-upgrade")]
    Written,
    /// The other is ready, even under `--no-wait`.
    Ready,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_waits_that_the_first_release_stored_are_read() {
        let stored = r#"["preferably-written", "written", "ready", "ready-unless-new", "ready-on-upgrade"]"#;
        let expected = [Until::PreferablyWritten, Until::Written, Until::Ready, Until::Written, Until::Written];
        assert_eq!(serde_json::from_str::<Vec<Until>>(stored).unwrap(), expected);
    }
}
