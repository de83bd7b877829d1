//! Joins the sources' documents into one list: an object that is declared twice is one node, and a hook is a node for
//! each phase in which it may run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use windlass_engine::{Coverage, Node, TargetId};
use windlass_model::{Address, Code, FieldPath, Part, Problem, Reference, Resource, Task};
use windlass_stack::{Document, Stack};

/// A node, with what its document or documents say that it waits for.
pub(super) struct Declaration {
    pub node: Node,
    pub depends_on: Vec<Reference>,
    /// The sources that declare it, by position in the stack's.
    pub copies: Vec<usize>,
}

/// The nodes, in the order of their documents, with the hooks last.
pub(super) fn join(stack: &Stack, read: Vec<(Node, &Document)>, problems: &mut Vec<Problem>) -> Vec<Declaration> {
    let (mut joined, mut names) = (Vec::<Declaration>::with_capacity(read.len()), Names::default());
    let mut hooks: BTreeMap<_, Vec<Declaration>> = BTreeMap::new();
    // The keys are borrowed, since half a million addresses would take as much memory as their nodes.
    let resources: Vec<_> = read.iter().map(|(node, _)| node.resource.clone()).collect();
    let (mut seen, source_of) = (HashMap::<&Address, usize>::new(), stack.source_finder());
    for ((node, document), resource) in read.into_iter().zip(&resources) {
        let sources = vec![names.of(node.target, document)];
        let copy = source_of(document);
        let node = Node { sources, wait: copy.is_none_or(|copy| stack.sources[copy].wait), ..node };
        let next = Declaration { node, depends_on: document.depends_on.clone(), copies: Vec::from_iter(copy) };
        if windlass_kubernetes::is_hook(&resource.body.value) {
            hooks.entry((next.node.target, document.source)).or_default().push(next);
        } else if let Some(&first) = seen.get(&resource.address) {
            problems.extend(joined[first].merge(next).err());
        } else {
            seen.insert(&resource.address, joined.len());
            joined.push(next);
        }
    }
    let mut taken = HashSet::new();
    for hooks in hooks.into_values() {
        let tasks = windlass_kubernetes::tasks_of(&Vec::from_iter(hooks.iter().map(|hook| &*hook.node.resource)));
        for (hook, tasks) in hooks.iter().zip(tasks) {
            joined.extend(tasks.into_iter().map(|task| hook.as_task(task, &mut taken)));
        }
    }
    joined
}

impl Declaration {
    /// Takes in another declaration of the same resource, if it says the same.
    fn merge(&mut self, other: Self) -> Result<(), Problem> {
        let inputs = |node: &Node| node.template.as_ref().map(|template| template.resolver.sources());
        let (node, twin) = (&mut self.node, other.node);
        if node.resource.body != twin.resource.body || node.site != twin.site || inputs(node) != inputs(&twin) {
            return Err(duplicate(&node.resource, &twin.resource));
        }
        // One source may depend on the other, which needs the resource first.
        self.depends_on.retain(|wait| other.depends_on.iter().any(|also| also.selector == wait.selector));
        node.sources.extend(twin.sources);
        node.sources.dedup();
        node.wait |= twin.wait;
        self.copies.extend(other.copies);
        if twin.coverage == Coverage::Selected {
            node.coverage = Coverage::Selected;
        }
        Ok(())
    }

    fn as_task(&self, mut task: Task, taken: &mut HashSet<Address>) -> Self {
        let address = |task: &Task| self.node.resource.address.clone().for_task(task.clone());
        // Two sources may have the very same hook, and each runs its own.
        while !taken.insert(address(&task)) {
            task.id.push('+');
        }
        let resource = Arc::new(Resource { address: address(&task), ..Resource::clone(&self.node.resource) });
        Self {
            node: Node { resource, ..self.node.clone() },
            depends_on: self.depends_on.clone(),
            copies: self.copies.clone(),
        }
    }
}

/// A name for each source that no other source of its target has, and that stays when others are added.
#[derive(Default)]
struct Names(HashMap<TargetId, HashMap<usize, String>>);

impl Names {
    fn of(&mut self, target: TargetId, document: &Document) -> String {
        let names = self.0.entry(target).or_default();
        if let Some(name) = names.get(&document.source) {
            return name.clone();
        }
        let plain = document.origin.provenance().map_or("source", |provenance| provenance.source_name());
        let is_free = |name: &String| !names.values().any(|other| other == name);
        let numbered = (2..=names.len() + 1).map(|number| format!("{plain} ({number})"));
        let name = std::iter::once(plain.to_owned()).chain(numbered).find(is_free).unwrap_or_default();
        names.insert(document.source, name.clone());
        name
    }
}

fn duplicate(first: &Resource, second: &Resource) -> Problem {
    let place = |resource: &Resource| resource.origin.locate(&FieldPath::keys(["metadata", "name"]), Part::Value);
    let hint = match place(first) {
        Some(there) if Some(&there) != place(second).as_ref() => {
            format!("it is also at {}:{}; make the two the same, or remove or rename one", there.file, there.line)
        }
        _ => "two sources or two clusters read this document; narrow one, or put `cluster.name` in the name".into(),
    };
    second.blame(Problem::error("it is defined twice, in different ways").code(Code::Duplicate).hint(hint))
}
