//! The places where a stack's resources live: its clusters, and the API that makes them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::Provider;

/// Which of a stack's targets. The platform sorts first, as it is written first and pruned last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TargetId {
    /// The API that makes clusters.
    Platform,
    /// A cluster, by its position in the stack's `clusters`.
    Cluster(usize),
}

impl TargetId {
    /// Whether it holds objects, and so is written step by step.
    pub fn is_cluster(self) -> bool {
        matches!(self, Self::Cluster(_))
    }
}

/// Somewhere that resources live.
#[derive(Clone)]
pub struct Target {
    /// Its API.
    pub provider: Arc<dyn Provider>,
    /// The entry of `clusters` that it is. The run goes on without a site that cannot be reached.
    pub site: Option<String>,
    /// The node that makes it, if the stack declares its own cluster.
    pub host: Option<usize>,
    /// Whether the way to it leads through the platform's API.
    pub is_behind_platform: bool,
    /// How many of its resources may be written at once.
    pub parallel: usize,
    /// Whether this run covers it. One that it does not is only read, for references.
    pub selected: bool,
}

/// One value for each of a stack's targets.
#[derive(Clone, Debug)]
pub struct ByTarget<T> {
    /// The platform's.
    pub platform: T,
    /// Each cluster's.
    pub clusters: Vec<T>,
}

impl<T> ByTarget<T> {
    /// Every target, in order.
    pub fn ids(&self) -> impl Iterator<Item = TargetId> + Clone + use<T> {
        [TargetId::Platform].into_iter().chain((0..self.clusters.len()).map(TargetId::Cluster))
    }

    /// Every value, in the order of the targets.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.platform].into_iter().chain(&self.clusters)
    }

    /// Another value for each target, made from its id.
    pub fn by_id<U>(&self, make: impl Fn(TargetId) -> U) -> ByTarget<U> {
        ByTarget { platform: make(TargetId::Platform), clusters: self.ids().skip(1).map(make).collect() }
    }

    /// Another value for each target.
    pub fn map<U>(&self, make: impl Fn(&T) -> U) -> ByTarget<U> {
        ByTarget { platform: make(&self.platform), clusters: self.clusters.iter().map(make).collect() }
    }
}

impl<T> Index<TargetId> for ByTarget<T> {
    type Output = T;

    fn index(&self, target: TargetId) -> &T {
        match target {
            TargetId::Platform => &self.platform,
            TargetId::Cluster(position) => &self.clusters[position],
        }
    }
}

impl<T> IndexMut<TargetId> for ByTarget<T> {
    fn index_mut(&mut self, target: TargetId) -> &mut T {
        match target {
            TargetId::Platform => &mut self.platform,
            TargetId::Cluster(position) => &mut self.clusters[position],
        }
    }
}
