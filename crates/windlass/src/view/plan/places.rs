//! Says in a few words on which clusters something happens.

use std::collections::HashSet;

use crate::view::text::{one_line, some_of};

const MOST_NAMED: usize = 6;

/// The clusters of a plan.
#[derive(Default)]
pub struct Places<'a> {
    pub all: Vec<&'a str>,
    /// Whether nothing is to be left out.
    pub full: bool,
}

impl Places<'_> {
    /// Such as `on shop-1`, `on 2 clusters (a, b)` or `on 199 clusters (all but shop-7)`.
    pub fn describe(&self, clusters: &[&str]) -> Option<String> {
        let names = match (clusters, self.all.len().checked_sub(clusters.len())) {
            ([], _) => return None,
            ([only], _) => return Some(format!("on {}", one_line(only))),
            _ if clusters.len() <= MOST_NAMED || self.full => clusters.join(", "),
            (_, Some(0)) => return Some(format!("on {} clusters", clusters.len())),
            (_, Some(1..=MOST_NAMED)) => {
                let own: HashSet<_> = clusters.iter().copied().collect();
                let others: Vec<_> = self.all.iter().copied().filter(|name| !own.contains(name)).collect();
                format!("all but {}", others.join(", "))
            }
            _ => some_of(clusters, MOST_NAMED / 2),
        };
        Some(format!("on {} clusters ({})", clusters.len(), one_line(&names)))
    }
}
