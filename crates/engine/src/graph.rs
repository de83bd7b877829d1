//! A stack as the engine sees it: targets, resources, and the order between them.

use std::sync::Arc;

use petgraph::algo::{has_path_connecting, tarjan_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use windlass_model::{Code, Problem, Resolve, Resource, Selector};

use crate::{Barrier, ByTarget, Dependency, Target, TargetId, Until};

/// One declared resource.
#[derive(Clone)]
pub struct Node {
    /// The resource. With a template, the parts that refer to others are unknown here.
    pub resource: Arc<Resource>,
    /// Where it lives.
    pub target: TargetId,
    /// The entry of `clusters` that it belongs to.
    pub site: Option<String>,
    /// Its place in its target's order of writing.
    pub step: u8,
    /// How to finish its body.
    pub template: Option<Template>,
    /// Whether this run covers it.
    pub coverage: Coverage,
    /// The names of the sources that declare it.
    pub sources: Vec<String>,
    /// Whether a run waits for it to be ready even if nothing else does.
    pub wait: bool,
}

/// Whether a narrowed run covers a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It does.
    Selected,
    /// Something selected depends on it: it is created if it is missing, and otherwise left alone.
    Prerequisite,
    /// It does not.
    Outside,
}

/// A body that refers to other resources.
#[derive(Clone)]
pub struct Template {
    /// Makes the body.
    pub resolver: Arc<dyn Resolve>,
    /// Where each of the resolver's references leads.
    pub inputs: Vec<Input>,
}

/// Where a reference leads.
#[derive(Clone, Debug)]
pub enum Input {
    /// To a node of the graph.
    Node(usize),
    /// To a live resource on a target.
    Live(TargetId, Selector),
}

/// The order between a list of resources, known to have no cycle.
///
/// Its vertices are the resources and, numbered after them, the barriers. A barrier waits for one group and is waited
/// for by another, which takes an edge for each resource and not one for each pair.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// For each vertex, what it waits for, with barriers first.
    edges: Vec<Vec<Dependency>>,
    /// Every vertex, after all that it waits for.
    vertices: Vec<usize>,
    barriers: Vec<Barrier>,
}

impl Order {
    /// Orders the resources, or reports each cycle.
    pub fn new(
        resources: &[&Resource],
        mut dependencies: Vec<Dependency>,
        barriers: Vec<Barrier>,
    ) -> Result<Self, Vec<Problem>> {
        let size = resources.len() + barriers.len();
        for (&Barrier { ref dependants, ref on, until }, barrier) in barriers.iter().zip(resources.len()..) {
            dependencies.extend(dependants.iter().map(|&dependant| Dependency { dependant, on: barrier, until }));
            dependencies.extend(on.iter().map(|&on| Dependency { dependant: barrier, on, until }));
        }
        // Of several dependencies between two resources, the strongest stands.
        dependencies.sort_unstable_by(|a, b| b.cmp(a));
        dependencies.dedup_by_key(|dependency| (dependency.dependant, dependency.on));
        let mut sorted = components(size, &dependencies);
        if sorted.len() < size {
            dependencies = without_optional_cycles(size, dependencies, &sorted);
            sorted = components(size, &dependencies);
        }
        let mut waits = vec![Vec::new(); size];
        dependencies.sort_unstable_by(|a, b| b.cmp(a));
        for dependency in dependencies {
            waits[dependency.dependant].push(dependency);
        }
        let is_cycle = |group: &&Vec<usize>| group.len() > 1 || waits[group[0]].iter().any(|wait| wait.on == group[0]);
        let cycles: Vec<_> = sorted.iter().filter(is_cycle).map(|group| cycle(group, &waits, resources)).collect();
        if cycles.is_empty() { Ok(Self { edges: waits, vertices: sorted.concat(), barriers }) } else { Err(cycles) }
    }

    /// The resources that a resource waits for one by one.
    pub fn waits(&self, node: usize) -> &[Dependency] {
        let edges = &self.edges[node];
        &edges[edges.partition_point(|edge| edge.on >= self.resources())..]
    }

    /// Every resource, after all that it waits for.
    pub fn sorted(&self) -> Vec<usize> {
        self.vertices.iter().copied().filter(|&vertex| vertex < self.resources()).collect()
    }

    /// Every dependency between two resources.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> + '_ {
        (0..self.resources()).flat_map(|node| self.waits(node)).copied()
    }

    /// The rest of the order.
    pub fn barriers(&self) -> &[Barrier] {
        &self.barriers
    }

    /// Every resource and barrier, after all that it waits for.
    pub fn vertices(&self) -> &[usize] {
        &self.vertices
    }

    /// All that a resource or a barrier waits for.
    pub fn edges(&self, vertex: usize) -> &[Dependency] {
        &self.edges[vertex]
    }

    fn resources(&self) -> usize {
        self.edges.len() - self.barriers.len()
    }
}

fn digraph<'a>(size: usize, dependencies: impl IntoIterator<Item = &'a Dependency>) -> DiGraph<(), ()> {
    let mut graph = DiGraph::with_capacity(size, 0);
    for _ in 0..size {
        graph.add_node(());
    }
    graph.extend_with_edges(
        dependencies.into_iter().map(|edge| (NodeIndex::new(edge.dependant), NodeIndex::new(edge.on))),
    );
    graph
}

/// Groups of resources that wait for each other, each after the groups that it waits for.
fn components(size: usize, dependencies: &[Dependency]) -> Vec<Vec<usize>> {
    let groups = tarjan_scc(&digraph(size, dependencies));
    groups.into_iter().map(|group| group.into_iter().map(NodeIndex::index).collect()).collect()
}

fn without_optional_cycles(size: usize, dependencies: Vec<Dependency>, groups: &[Vec<usize>]) -> Vec<Dependency> {
    let mut group_of = vec![0; size];
    for (number, group) in groups.iter().enumerate() {
        group.iter().for_each(|&node| group_of[node] = number);
    }
    let (doubtful, mut kept): (Vec<_>, Vec<_>) = dependencies
        .into_iter()
        .partition(|edge| edge.until == Until::PreferablyWritten && group_of[edge.dependant] == group_of[edge.on]);
    let mut graph = digraph(size, &kept);
    for edge in doubtful {
        let (from, to) = (NodeIndex::new(edge.dependant), NodeIndex::new(edge.on));
        if !has_path_connecting(&graph, to, from, None) {
            graph.add_edge(from, to, ());
            kept.push(edge);
        }
    }
    kept
}

fn cycle(group: &[usize], waits: &[Vec<Dependency>], resources: &[&Resource]) -> Problem {
    let mut trail = vec![group.iter().copied().min().unwrap_or_default()];
    while let Some(next) = waits[trail[trail.len() - 1]].iter().map(|wait| wait.on).find(|on| group.contains(on)) {
        let seen_at = trail.iter().position(|&node| node == next);
        if let Some(start) = seen_at {
            trail.drain(..start);
            break;
        }
        trail.push(next);
    }
    trail.retain(|&vertex| vertex < resources.len());
    trail.push(trail[0]);
    let names: Vec<_> = trail.iter().map(|&node| resources[node].address.to_string()).collect();
    let problem = Problem::error(format!("dependency cycle: {}", names.join(" → ")))
        .code(Code::DependencyCycle)
        .hint("remove one of the references or `depends-on` entries between them");
    resources[trail[0]].blame(problem)
}

/// Everything that the planner and the executor work on.
#[derive(Clone)]
pub struct Graph {
    /// Where resources live.
    pub targets: ByTarget<Target>,
    /// The declared resources.
    pub nodes: Vec<Node>,
    /// The order between the nodes. It includes each template's inputs and each target's host.
    pub order: Order,
}

impl Graph {
    /// The positions of each target's nodes.
    pub fn nodes_by_target(&self) -> ByTarget<Vec<usize>> {
        let mut nodes = self.targets.map(|_| Vec::new());
        self.nodes.iter().enumerate().for_each(|(position, node)| nodes[node.target].push(position));
        nodes
    }

    /// All that the files put on a target, tasks included.
    pub fn declared(&self, target: TargetId) -> Vec<Arc<Resource>> {
        self.nodes.iter().filter(|node| node.target == target).map(|node| node.resource.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use windlass_model::{Address, Marked, Origin};

    fn order(size: usize, edges: &[(usize, usize, Until)]) -> Result<Order, Vec<Problem>> {
        let resource = |n: usize| Resource {
            address: Address::new("", "Thing", None, &n.to_string()),
            body: Marked::default().into(),
            origin: Origin::default(),
        };
        let resources: Vec<_> = (0..size).map(resource).collect();
        let edges = edges.iter().map(|&(dependant, on, until)| Dependency { dependant, on, until }).collect();
        Order::new(&resources.iter().collect::<Vec<_>>(), edges, Vec::new())
    }

    #[test]
    fn a_cycle_is_reported_with_its_members() {
        let problems = order(4, &[(0, 1, Until::Ready), (1, 2, Until::Written), (2, 1, Until::Ready)]).unwrap_err();
        assert_eq!(problems[0].message, "dependency cycle: Thing/1 → Thing/2 → Thing/1");
        let problems = order(1, &[(0, 0, Until::Ready)]).unwrap_err();
        assert_eq!(problems[0].message, "dependency cycle: Thing/0 → Thing/0");
    }

    #[test]
    fn a_preference_gives_way_to_a_requirement() {
        let order = order(2, &[(0, 1, Until::PreferablyWritten), (1, 0, Until::Ready)]).unwrap();
        assert_eq!(order.sorted(), [0, 1]);
    }
}
