//! The entries of `clusters`, indexed, since a fleet has thousands and every resource asks for its own.

use std::collections::HashMap;
use std::ops::Deref;

use windlass_engine::TargetId;
use windlass_model::{Address, Selector};
use windlass_stack::ClusterEntry;

/// The entries, in the order of the file.
#[derive(Clone)]
pub(crate) struct Entries {
    all: Vec<ClusterEntry>,
    by_name: HashMap<String, usize>,
    /// By the name of the cluster that they are made from.
    by_host: HashMap<String, Vec<usize>>,
}

impl Entries {
    pub fn new(entries: &[ClusterEntry]) -> Self {
        let (mut by_name, mut by_host) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (position, entry) in entries.iter().enumerate() {
            by_name.entry(entry.name.clone()).or_insert(position);
            if let Some(Selector { name, .. }) = &entry.from {
                by_host.entry(name.clone()).or_default().push(position);
            }
        }
        Self { all: entries.to_vec(), by_name, by_host }
    }

    /// The cluster with this entry, or the only cluster of a stack without entries.
    pub fn target(&self, entry: Option<&str>) -> Option<TargetId> {
        match entry {
            Some(name) => self.by_name.get(name).copied().map(TargetId::Cluster),
            None => self.all.is_empty().then_some(TargetId::Cluster(0)),
        }
    }

    /// The positions of the entries that are made from a GKE On-Prem cluster.
    pub fn made_from<'a>(&'a self, cluster: &'a Address) -> impl Iterator<Item = usize> {
        let namesakes = self.by_host.get(&cluster.name).into_iter().flatten().copied();
        namesakes.filter(|&position| self.all[position].from.as_ref().is_some_and(|from| from.matches(cluster)))
    }

    /// The entry that a resource belongs to by its address: an object's cluster, or the entry made from a cluster or
    /// its pool.
    pub fn site_of<'a>(&'a self, address: &'a Address) -> Option<&'a str> {
        if address.group != windlass_google::GROUP {
            return address.cluster.as_deref();
        }
        let position = self.made_from(&windlass_google::cluster_of(address)).next();
        Some(&self.all[position?].name)
    }
}

impl Deref for Entries {
    type Target = [ClusterEntry];

    fn deref(&self) -> &[ClusterEntry] {
        &self.all
    }
}

impl<'a> IntoIterator for &'a Entries {
    type Item = &'a ClusterEntry;
    type IntoIter = std::slice::Iter<'a, ClusterEntry>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.iter()
    }
}
