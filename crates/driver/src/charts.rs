//! Tells each chart about the cluster that it goes to.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_catalog::KubeVersion;
use windlass_engine::TargetId;
use windlass_model::Selector;
use windlass_sources::Unrendered;
use windlass_stack::{Document, Loaded, Stack};

use crate::blueprint::{Narrowing, is_google};
use crate::fleet::{Fleet, Hosts};

/// Until 1.28, GKE On-Prem numbered its releases this far behind Kubernetes.
const OLD_NUMBERING: u32 = 11;

impl Fleet {
    /// Completes a stack with its charts, of which a narrowed run renders only the copies that it needs.
    pub async fn render(&self, mut unrendered: Unrendered, narrowing: &Narrowing) -> Loaded {
        let is_sandbox = self.session.settings.sandbox.is_some();
        let with_charts = unrendered.sites_with_charts();
        let (stack, documents) = unrendered.so_far();
        let needed = needed_sites(stack, documents, narrowing);
        let is_left_out =
            |site: Option<&str>| site.is_some_and(|site| with_charts.contains(site) && !needed.contains(site));
        // The sandbox's clusters run one version, whatever their files say.
        let hosts = Hosts::new(documents.iter().map(|document| &document.body.value));
        let version = |from: Option<&Selector>| declared_version(hosts.get(from.filter(|_| !is_sandbox)?)?);
        let versions: Vec<_> = stack.clusters.iter().map(|entry| version(entry.from.as_ref())).collect();
        let cluster_of = async |entry: Option<&str>| {
            match self.entries.target(entry).filter(|_| !is_left_out(entry)) {
                Some(TargetId::Cluster(at)) => {
                    Some(self.sites[at].for_charts(versions.get(at).copied().flatten().unwrap_or_default()).await)
                }
                // The loader refuses the objects of a source that names none of several clusters.
                _ => entry.is_none().then(|| windlass_sources::Cluster::empty(KubeVersion::default())),
            }
        };
        let mut loaded = unrendered.render(cluster_of).await;
        // The other objects there may refer to those of the charts.
        loaded.documents.retain(|it| is_google(&it.body.value) || !is_left_out(it.cluster.as_deref()));
        loaded
    }
}

/// The sites that a run covers, and those that these refer to or wait for.
fn needed_sites(stack: &Stack, documents: &[Document], narrowing: &Narrowing) -> BTreeSet<String> {
    let names = || stack.clusters.iter().map(|entry| &entry.name);
    let reaches = narrowing.reaches_cluster(&stack.clusters);
    let mut needed: BTreeSet<_> = names().filter(|name| reaches(Some(name))).cloned().collect();
    while needed.len() < stack.clusters.len() {
        let counts = |site: &Option<String>| site.as_ref().is_none_or(|site| needed.contains(site));
        let documents = documents.iter().filter(|it| counts(&it.cluster) || is_google(&it.body.value));
        let elsewhere: Vec<_> = documents.flat_map(selectors).filter(|selector| selector.cluster.is_some()).collect();
        let awaited = stack.sources.iter().filter(|source| counts(&source.cluster)).flat_map(|source| &source.after);
        let awaited: BTreeSet<_> = awaited.filter_map(|&position| stack.sources[position].cluster.as_ref()).collect();
        let is_named =
            |name: &&String| awaited.contains(name) || elsewhere.iter().any(|it| it.matches_cluster(Some(name)));
        let more: Vec<_> = names().filter(is_named).filter(|name| !needed.contains(*name)).cloned().collect();
        if more.is_empty() {
            break;
        }
        needed.extend(more);
    }
    needed
}

fn selectors(document: &Document) -> impl Iterator<Item = &Selector> {
    let referred = document.template.iter().flat_map(|template| template.references());
    document.depends_on.iter().chain(referred).map(|reference| &reference.selector)
}

/// The version of Kubernetes that a GKE On-Prem cluster in the files will run.
fn declared_version(cluster: &Value) -> Option<KubeVersion> {
    let version = ["onPremVersion", "bareMetalVersion"].iter().find_map(|key| cluster["spec"][key].as_str())?;
    let minor: u32 = version.split('.').nth(1)?.parse().ok()?;
    Some(KubeVersion::from_minor(if minor < 28 { minor + OLD_NUMBERING } else { minor }))
}
