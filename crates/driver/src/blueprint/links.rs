//! Finds what each resource refers to and waits for.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use windlass_engine::{Dependency, Input, Node, TargetId, Until};
use windlass_model::{Code, Phase, Problem, Reach, Reference, Resource, Selector};

use super::{Entries, restart};

/// Each suggestion compares a wrong address with every right one, so only the first few mistakes get one.
const SUGGESTIONS: usize = 10;

/// Fills in the inputs of the nodes' templates, and returns every dependency, declared or implied.
pub(super) fn link(
    entries: &Entries,
    nodes: &mut [Node],
    depends_on: &[Vec<Reference>],
    problems: &mut Vec<Problem>,
) -> Vec<Dependency> {
    let index = Index::new(entries, nodes);
    let mut dependencies = implied(nodes);
    let machines = index.machines_by_target();
    let mut templates = Vec::new();
    for (dependant, (node, depends_on)) in nodes.iter().zip(depends_on).enumerate() {
        let report = |problem: Problem| problem.about(&node.resource.address);
        let mut waits_for = machines.get(&node.target).cloned().unwrap_or_default();
        for reference in depends_on.iter().filter(|reference| !reference.selector.has_glob()) {
            match index.declared(node, reference) {
                // A source may depend on one of its own resources, meaning that the rest of it does.
                Ok(on) => waits_for.extend((on != dependant).then_some(on)),
                Err(problem) => problems.push(report(problem)),
            }
        }
        let is_declared = |selector: &Selector| !index.matches(node, selector).is_empty();
        let template = restart::with_restart_on(node, is_declared).map_err(|problem| problems.push(problem));
        if let Some(mut template) = template.ok().flatten().or_else(|| node.template.clone()) {
            for reference in template.resolver.references() {
                match index.input(node, reference) {
                    Ok(input) => template.inputs.push(input),
                    Err(problem) => problems.push(report(problem)),
                }
            }
            waits_for.extend(template.inputs.iter().flat_map(|input| match input {
                Input::Node(on) => vec![*on],
                Input::Live(target, _) => machines.get(target).cloned().unwrap_or_default(),
            }));
            templates.push((dependant, template));
        }
        dependencies.extend(waits_for.into_iter().map(|on| Dependency { dependant, on, until: Until::Ready }));
    }
    for (node, template) in templates {
        nodes[node].template = Some(template);
    }
    dependencies
}

/// Of some nodes by cluster, those that a selector can mean as seen from `node`. Without a prefix, that leaves out the
/// other sites.
pub(super) fn in_sight<'a>(
    by_cluster: &'a BTreeMap<Option<&'a str>, Vec<usize>>,
    node: &'a Node,
    selector: &'a Selector,
) -> impl Iterator<Item = usize> {
    let only = match &selector.cluster {
        Some(_) if selector.has_glob() => None,
        prefix => prefix.as_deref().or(node.site.as_deref()),
    };
    let groups: Vec<_> = match only {
        Some(cluster) => [None, Some(cluster)].iter().filter_map(|cluster| by_cluster.get(cluster)).collect(),
        None => by_cluster.values().collect(),
    };
    groups.into_iter().flatten().copied()
}

/// The dependencies that providers know of, which need no annotation.
fn implied(nodes: &[Node]) -> Vec<Dependency> {
    let (mut targets, mut sources) = (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::<_, Vec<usize>>::new());
    for (number, node) in nodes.iter().enumerate() {
        targets.entry(node.target).or_default().push(number);
        for source in node.sources.iter().filter(|_| node.target != TargetId::Platform) {
            sources.entry((node.target, source)).or_default().push(number);
        }
    }
    let among = |members: &[usize], find: &dyn Fn(&[&Resource]) -> Vec<Dependency>| -> Vec<Dependency> {
        let resources: Vec<_> = members.iter().map(|&member| &*nodes[member].resource).collect();
        let renumber =
            |found: Dependency| Dependency { dependant: members[found.dependant], on: members[found.on], ..found };
        find(&resources).into_iter().map(renumber).collect()
    };
    let on_targets = targets.iter().flat_map(|(&target, members)| match target {
        TargetId::Platform => among(members, &windlass_google::implied_dependencies),
        TargetId::Cluster(_) => among(members, &windlass_kubernetes::implied_dependencies),
    });
    let in_sources = sources.values().flat_map(|members| {
        let is_shared = |position: usize| nodes[members[position]].sources.len() > 1;
        among(members, &|resources| windlass_kubernetes::release_order(resources, &is_shared))
    });
    on_targets.chain(in_sources).collect()
}

/// The nodes, by name and by cluster.
struct Index<'a> {
    entries: &'a Entries,
    nodes: &'a [Node],
    by_name: HashMap<&'a str, BTreeMap<Option<&'a str>, Vec<usize>>>,
    unknown_addresses: Cell<usize>,
}

impl<'a> Index<'a> {
    fn new(entries: &'a Entries, nodes: &'a [Node]) -> Self {
        let mut by_name: HashMap<_, BTreeMap<_, Vec<_>>> = HashMap::new();
        for (number, Node { resource, .. }) in nodes.iter().enumerate() {
            let namesakes = by_name.entry(resource.address.name.as_str()).or_default();
            namesakes.entry(resource.address.cluster.as_deref()).or_default().push(number);
        }
        Self { entries, nodes, by_name, unknown_addresses: Cell::new(0) }
    }

    /// For each cluster that the stack makes, the nodes of that cluster and its pools.
    fn machines_by_target(&self) -> HashMap<TargetId, Vec<usize>> {
        let mut machines: HashMap<_, Vec<_>> = HashMap::new();
        for (number, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.target == TargetId::Platform) {
            for position in self.entries.made_from(&windlass_google::cluster_of(&node.resource.address)) {
                machines.entry(TargetId::Cluster(position)).or_default().push(number);
            }
        }
        machines
    }

    /// The nodes that a selector names as seen from `node`: without a prefix, those on its own cluster come first, and
    /// without a namespace, its own namespace is tried too.
    fn matches(&self, node: &Node, selector: &Selector) -> Vec<usize> {
        let Some(named) = self.by_name.get(selector.name.as_str()) else { return Vec::new() };
        let in_own_scope =
            Selector { scope: selector.scope.clone().or(node.resource.address.scope.clone()), ..selector.clone() };
        let is_named = |&other: &usize| {
            [selector, &in_own_scope].iter().any(|one| one.matches(&self.nodes[other].resource.address))
        };
        let mut found: Vec<_> = in_sight(named, node, selector).filter(is_named).collect();
        // Of the nodes with one name, the object is meant. Failing that it is the hook's earliest run for its own
        // source, which comes after that, and its latest for another.
        let precedence = |&other: &usize| {
            let Node { resource, sources, .. } = &self.nodes[other];
            let run = |phase: Phase| (!phase.is_in_graph(), (phase == Phase::Before) != (*sources == node.sources));
            (resource.address.without_task(), resource.address.phase().map(run))
        };
        if found.len() > 1 {
            found.sort_by_cached_key(precedence);
            found.dedup_by_key(|other| self.nodes[*other].resource.address.without_task());
        }
        found
    }

    fn declared(&self, node: &Node, reference: &Reference) -> Result<usize, Problem> {
        let selector = &reference.selector;
        let problem = match self.matches(node, selector)[..] {
            [only] => return Ok(only),
            [] => {
                let earlier = self.unknown_addresses.replace(self.unknown_addresses.get() + 1);
                let candidates = if earlier < SUGGESTIONS { self.nodes } else { &[] };
                let addresses: Vec<_> = candidates.iter().map(|node| node.resource.address.to_string()).collect();
                let hint = match windlass_catalog::nearest(&selector.to_string(), addresses.iter().map(String::as_str))
                {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "declare it, or use `lookup` for a resource that something else manages".into(),
                };
                Problem::error(format!("{selector} is not in this stack")).code(Code::UnknownReference).hint(hint)
            }
            [first, ..] => Problem::error(format!("{selector} names more than one resource"))
                .hint(format!("write it in full, such as `{}`", self.nodes[first].resource.address)),
        };
        Err(problem.at(reference.location.clone()))
    }

    fn input(&self, node: &Node, reference: &Reference) -> Result<Input, Problem> {
        let selector = &reference.selector;
        // A lookup of something that this stack makes would otherwise race with making it.
        if reference.reach == Reach::Stack || !self.matches(node, selector).is_empty() {
            return self.declared(node, reference).map(Input::Node);
        }
        if windlass_google::is_kind(&selector.kind)
            && selector.group.as_ref().is_none_or(|group| group == windlass_google::GROUP)
        {
            return Ok(Input::Live(TargetId::Platform, selector.clone()));
        }
        let target = self.entries.target(selector.cluster.as_deref().or(node.site.as_deref()));
        target.map(|target| Input::Live(target, selector.clone())).ok_or_else(|| {
            Problem::error(format!("{selector} names no cluster of this stack"))
                .hint("put an entry of `clusters` in front, as in `shop-1:Kind/name`")
                .at(reference.location.clone())
        })
    }
}
