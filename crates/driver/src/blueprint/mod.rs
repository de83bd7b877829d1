//! A stack's documents as a graph of resources, before anything is connected.

mod barriers;
mod entries;
mod identify;
mod links;
mod narrowing;
pub(crate) mod restart;
mod sources;

use std::sync::Arc;

use windlass_engine::{Node, Order, TargetId};
use windlass_model::{Address, Failure, Problem, Resource};
use windlass_stack::{Document, Stack};

pub(crate) use self::entries::Entries;
pub(crate) use self::identify::{Scopes, is_google, step_of};
pub use self::narrowing::Narrowing;
pub(crate) use self::narrowing::unmatched;
use crate::files::stop_at_errors;

/// The resources of a stack and the order between them.
pub(crate) struct Blueprint {
    pub nodes: Vec<Node>,
    pub order: Order,
}

impl Blueprint {
    /// Turns the stack's documents into nodes, each with its address and its place. Warnings are added to `problems`.
    pub fn build(
        stack: &Stack,
        documents: Vec<Document>,
        scopes: &Scopes,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Failure> {
        let (nodes, order) = Self::build_partial(stack, documents, scopes, problems);
        stop_at_errors(problems)?;
        Ok(Self { nodes, order })
    }

    /// As much as can be drawn despite the errors that are added to `problems`.
    pub fn build_partial(
        stack: &Stack,
        documents: Vec<Document>,
        scopes: &Scopes,
        problems: &mut Vec<Problem>,
    ) -> (Vec<Node>, Order) {
        let entries = Entries::new(&stack.clusters);
        let declarations = identify::nodes(stack, &entries, documents, scopes, problems);
        let barriers = barriers::of(stack, &declarations, problems);
        let (mut nodes, depends_on): (Vec<_>, Vec<_>) =
            declarations.into_iter().map(|it| (it.node, it.depends_on)).unzip();
        let dependencies = links::link(&entries, &mut nodes, &depends_on, problems);
        let order = Order::new(&resources(&nodes), dependencies, barriers).map_err(|cycles| problems.extend(cycles));
        (nodes, order.unwrap_or_default())
    }
}

pub(crate) fn resources(nodes: &[Node]) -> Vec<&Resource> {
    nodes.iter().map(|node| Arc::as_ref(&node.resource)).collect()
}

/// Where a resource lives.
pub(crate) fn target_of(entries: &Entries, address: &Address) -> Option<TargetId> {
    if address.group == windlass_google::GROUP {
        Some(TargetId::Platform)
    } else {
        entries.target(address.cluster.as_deref())
    }
}
