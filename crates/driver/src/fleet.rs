//! The targets of one stack: Google's API and each cluster.

mod head_start;
mod past;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{ByTarget, Coverage, Graph, Input, Node, Provider, Target, TargetId};
use windlass_google::{Defaults, OnPrem};
use windlass_kubernetes::{HealthCondition, HealthRule};
use windlass_model::{Address, Failure, Ignore, Problem, Selector};
use windlass_stack::{ClusterEntry, Document, HealthCheck, Stack};

use self::head_start::HeadStart;
use crate::blueprint::{Blueprint, Entries, Narrowing, Scopes, is_google};
use crate::files::{defaults_of, name_of};
use crate::site::{Route, Site};
use crate::{Session, SiteName};

/// Writes to Google mostly wait for operations, so many more can be under way than there are requests in flight.
const OPERATIONS_AT_ONCE: usize = 256;

/// How the clusters' providers behave.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClusterOptions {
    pub thorough: bool,
    pub without_lock: bool,
    pub is_rollback: bool,
}

pub(crate) struct Fleet {
    pub session: Arc<Session>,
    pub name: String,
    pub entries: Entries,
    pub defaults: Defaults,
    ignore: Vec<Ignore>,
    /// Whether the stack has to do with Google even when it declares nothing there.
    pub names_google: bool,
    /// Whether it is known to have no `clusters` and no objects, so that the kubeconfig's cluster is not its own.
    is_google_only: bool,
    pub sites: Vec<Arc<Site>>,
    head_start: Arc<HeadStart>,
}

impl Fleet {
    /// Connects to nothing yet. `bodies` are the stack's resources, which may say where its clusters are.
    pub fn new(
        session: &Arc<Session>,
        stack: &Stack,
        bodies: &[&Value],
        cluster_options: ClusterOptions,
    ) -> Result<Self, Failure> {
        let name = name_of(stack)?;
        check_context_flags(session, &stack.clusters)?;
        let health: Vec<_> = stack.health.iter().map(health_rule).collect();
        let names: Arc<[String]> = stack.clusters.iter().map(|entry| entry.name.clone()).collect();
        let hosts = Hosts::new(bodies.iter().copied());
        let site = |entry: Option<&ClusterEntry>| {
            let settings = windlass_kubernetes::ClusterSettings {
                stack: name.clone(),
                namespace: stack.namespace.clone().unwrap_or_else(|| "default".into()),
                entry: entry.map(|entry| entry.name.clone()),
                former_entry: entry.and_then(|entry| entry.renamed_from.clone()),
                entries: names.clone(),
                expected_uid: entry.and_then(|entry| entry.uid.clone()).filter(|_| session.settings.sandbox.is_none()),
                namespace_is_given: stack.namespace.is_some(),
                ignore: stack.ignore.clone(),
                protect: stack.safeguards.protect.clone(),
                reverts_drift: stack.reverts_drift,
                health: health.clone(),
                read_yaml: windlass_stack::read_text,
                is_rollback: cluster_options.is_rollback,
                thorough: cluster_options.thorough,
                locking: !cluster_options.without_lock,
                events: session.settings.events.clone(),
            };
            Site::new(session, route(session, stack, &hosts, entry), settings)
        };
        let sites = if stack.clusters.is_empty() {
            vec![site(None)]
        } else {
            stack.clusters.iter().map(Some).map(site).collect()
        };
        let names_google = stack.names_google || stack.clusters.iter().any(uses_gateway);
        Ok(Self {
            session: session.clone(),
            name,
            entries: Entries::new(&stack.clusters),
            defaults: defaults_of(stack),
            ignore: stack.ignore.clone(),
            names_google,
            is_google_only: stack.clusters.is_empty()
                && !bodies.is_empty()
                && bodies.iter().all(|body| is_google(body)),
            sites,
            head_start: Arc::default(),
        })
    }

    pub fn site(&self, target: TargetId) -> Option<&Arc<Site>> {
        match target {
            TargetId::Platform => None,
            TargetId::Cluster(position) => self.sites.get(position),
        }
    }

    pub fn site_named(&self, name: &SiteName) -> Option<&Arc<Site>> {
        self.site(self.entries.target(name.as_deref())?)
    }

    /// A site's cluster, connecting if need be.
    pub async fn cluster(&self, name: &SiteName) -> Result<Arc<windlass_kubernetes::Cluster>, Problem> {
        self.site_named(name).ok_or_else(|| Problem::error("the stack has no such cluster"))?.cluster().await
    }

    /// Whether each of the stack's kinds lives in namespaces, asking the clusters about those that only they know.
    pub async fn scopes(&self, documents: &[Document], narrowing: &Narrowing) -> Result<Scopes, Problem> {
        let mut scopes = Scopes::offline(documents, &windlass_catalog::Catalog::builtin());
        let covers = narrowing.covers_site(&self.entries);
        let objects = documents.iter().filter(|document| covers(document.cluster.as_deref()));
        let questions: BTreeSet<_> = objects
            .filter_map(|object| {
                Some((self.entries.target(object.cluster.as_deref())?, scopes.unknown(&object.body.value)?))
            })
            .collect();
        let ask = async |(target, (group, kind)): &(TargetId, (String, String))| {
            self.site(*target)?.is_namespaced(group, kind).await
        };
        for ((_, (group, kind)), answer) in questions.iter().zip(join_all(questions.iter().map(ask)).await) {
            answer.inspect(|&namespaced| scopes.learn(group, kind, namespaced));
        }
        Ok(scopes)
    }

    /// The blueprint with its providers. A target that holds no covered resource is selected only if the run may prune it.
    pub async fn graph(
        &self,
        Blueprint { nodes, order }: Blueprint,
        pruning: Option<&Narrowing>,
    ) -> Result<Graph, Problem> {
        self.head_start.finish().await;
        let occupied: HashSet<_> = nodes.iter().map(|node| node.target).collect();
        let covered = || nodes.iter().filter(|node| node.coverage != Coverage::Outside);
        let needed: HashSet<_> = covered().map(|node| node.target).collect();
        let (has_nodes, is_needed) = (|target| occupied.contains(&target), |target| needed.contains(&target));
        let is_read = |node: &Node| {
            node.template
                .iter()
                .flat_map(|t| &t.inputs)
                .any(|input| matches!(input, Input::Live(TargetId::Platform, _)))
        };
        let uses_google = has_nodes(TargetId::Platform) || self.names_google;
        // Asking for the client would start the sandbox's emulator, which a stack of plain manifests may not need.
        let client = match uses_google || nodes.iter().any(is_read) {
            true => self.session.google().await?.clone(),
            false => windlass_google::Client::new(windlass_google::ClientSettings::default()),
        };
        let settings = windlass_google::OnPremSettings {
            stack: self.name.clone(),
            defaults: self.defaults.clone(),
            ignore: self.ignore.clone(),
            events: self.session.settings.events.clone(),
        };
        let platform = Target {
            provider: Arc::new(OnPrem::new(client, settings).narrowed_to(self.clusters_at_stake(&nodes, pruning))),
            site: None,
            host: None,
            is_behind_platform: false,
            parallel: OPERATIONS_AT_ONCE,
            selected: is_needed(TargetId::Platform)
                || (uses_google && pruning.is_some_and(|part| part.reaches_google(&self.entries))),
        };
        let mut hosts = vec![None; self.sites.len()];
        for (number, node) in nodes.iter().enumerate().filter(|(_, node)| node.target == TargetId::Platform) {
            for position in self.entries.made_from(&node.resource.address) {
                hosts[position].get_or_insert(number);
            }
        }
        let (mut clusters, reaches) = (Vec::new(), pruning.map(|part| part.reaches_cluster(&self.entries)));
        for (position, site) in self.sites.iter().enumerate() {
            let id = TargetId::Cluster(position);
            let is_meant = site.entry().is_some() || has_nodes(id) || !has_nodes(TargetId::Platform);
            clusters.push(Target {
                provider: site.clone() as Arc<dyn Provider>,
                site: site.entry().map(str::to_owned),
                host: hosts[position],
                is_behind_platform: site.gateway().is_some(),
                parallel: self.session.parallel(),
                selected: is_needed(id) || (is_meant && reaches.as_ref().is_some_and(|reaches| reaches(site.entry()))),
            });
        }
        Ok(Graph { targets: ByTarget { platform, clusters }, nodes, order })
    }

    /// The GKE On-Prem clusters in which the run may change or prune something; `None` if that is any of them.
    fn clusters_at_stake(&self, nodes: &[Node], pruning: Option<&Narrowing>) -> Option<HashSet<Address>> {
        if pruning.is_some_and(|part| part.clusters.is_empty()) {
            return None;
        }
        let covers = pruning.map(|part| part.covers_site(&self.entries));
        let may_prune = |site: Option<&str>| covers.as_ref().is_some_and(|covers| covers(site));
        let declared = nodes.iter().filter(|node| node.target == TargetId::Platform);
        let declared = declared.filter(|node| node.coverage != Coverage::Outside || may_prune(node.site.as_deref()));
        let hosts = self.entries.iter().filter(|entry| may_prune(Some(&entry.name))).flat_map(|entry| &entry.from);
        let hosts = hosts.filter_map(windlass_google::OnPrem::address_of);
        Some(declared.map(|node| windlass_google::cluster_of(&node.resource.address)).chain(hosts).collect())
    }

    /// Where a run goes, as a plan's heading names it.
    pub fn heading(&self, graph: &Graph) -> String {
        let place = |node: &Node| {
            let metadata = &node.resource.body.value["metadata"];
            Some(format!("projects/{}/locations/{}", metadata["project"].as_str()?, metadata["location"].as_str()?))
        };
        let mut places: Vec<_> = graph
            .nodes
            .iter()
            .filter(|node| node.target == TargetId::Platform)
            .filter_map(place)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let covered: Vec<_> =
            self.sites.iter().zip(&graph.targets.clusters).filter(|(_, target)| target.selected).collect();
        match covered[..] {
            [(site, target)] if target.host.is_none() => places.extend(site.label().map(str::to_owned)),
            [] | [_] => {}
            _ => places.push(format!("{} clusters", covered.len())),
        }
        places.join(", ") + if self.session.settings.sandbox.is_some() { " (sandbox)" } else { "" }
    }

    /// The entry that a live resource belongs to.
    pub fn site_of<'a>(&'a self, graph: &'a Graph, address: &'a Address) -> Option<&'a str> {
        let declared = || graph.nodes.iter().find(|node| node.resource.address == *address)?.site.as_deref();
        self.entries.site_of(address).or_else(|| (address.group == windlass_google::GROUP).then(declared)?)
    }
}

fn health_rule(HealthCheck { kind, ready, failed }: &HealthCheck) -> HealthRule {
    let condition =
        |text: &String| HealthCondition { text: text.clone(), holds: Arc::new(windlass_stack::object_test(text)) };
    HealthRule { kind: kind.clone(), ready: condition(ready), failed: failed.as_ref().map(condition) }
}

/// The GKE On-Prem resources among a stack's documents, by name.
#[derive(Default)]
pub(crate) struct Hosts<'a>(HashMap<&'a str, Vec<&'a Value>>);

impl<'a> Hosts<'a> {
    pub fn new(bodies: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut hosts = Self::default();
        for body in bodies.into_iter().filter(|body| is_google(body)) {
            hosts.0.entry(body["metadata"]["name"].as_str().unwrap_or_default()).or_default().push(body);
        }
        hosts
    }

    /// The document of the cluster that an entry is made from.
    pub fn get(&self, from: &Selector) -> Option<&'a Value> {
        let is_it = |body: &&Value| body["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case(&from.kind));
        self.0.get(from.name.as_str())?.iter().copied().find(is_it)
    }
}

pub(crate) fn route(session: &Session, stack: &Stack, hosts: &Hosts, entry: Option<&ClusterEntry>) -> Route {
    let overridden =
        |entry: &ClusterEntry| session.settings.entry_contexts.iter().rfind(|(name, _)| *name == entry.name);
    let context =
        entry.and_then(|entry| overridden(entry).map(|(_, context)| context.clone()).or(entry.context.clone()));
    let host = entry.and_then(|entry| entry.from.clone()).map(|from| {
        let declared = hosts.get(&from);
        let own = |key: &str| declared.and_then(|body| body["metadata"][key].as_str()).map(str::to_owned);
        (
            from,
            Defaults {
                project: own("project").or(stack.project.clone()),
                location: own("location").or(stack.location.clone()),
            },
        )
    });
    Route { context, host }
}

/// Refuses connection flags that would be ignored, or would send every entry to one cluster.
fn check_context_flags(session: &Session, entries: &[ClusterEntry]) -> Result<(), Problem> {
    let settings = &session.settings;
    if let Some((name, _)) =
        settings.entry_contexts.iter().find(|(name, _)| !entries.iter().any(|entry| entry.name == *name))
    {
        return Err(Problem::error(format!("--context names the entry `{name}`, which `clusters` does not have")));
    }
    let is_routed = |entry: &ClusterEntry| entry.context.is_some() || entry.from.is_some();
    let is_ignored = entries.len() > 1 || entries.iter().any(is_routed);
    match (&settings.kubernetes.context, &settings.kubernetes.server) {
        (Some(context), _) if is_ignored => {
            Err(Problem::error("--context does not say which entry of `clusters` it is for")
                .hint(format!("write it as --context {}={context}", entries[0].name)))
        }
        (_, Some(_)) if entries.len() > 1 => {
            Err(Problem::error("--server would send every entry of `clusters` to one cluster")
                .hint("give each entry a `context` instead"))
        }
        (_, Some(_)) if settings.entry_contexts.is_empty() && entries.iter().any(uses_gateway) => {
            Err(Problem::error("--server does not apply to a cluster that is reached through Connect Gateway")
                .hint("give its entry a `context`"))
        }
        _ => Ok(()),
    }
}

fn uses_gateway(entry: &ClusterEntry) -> bool {
    entry.from.is_some() && entry.context.is_none()
}
