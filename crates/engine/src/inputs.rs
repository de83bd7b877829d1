//! Finishes a template from the values of what it refers to.

use std::sync::Arc;

use windlass_model::{Marked, Problem, Reference, Resource, Selector};

use crate::{Graph, Input, Reader, TargetId};

/// The target that an input is on, and what to read there.
pub(crate) fn source(graph: &Graph, input: &Input) -> (TargetId, Selector) {
    match input {
        Input::Node(node) => {
            let address = &graph.nodes[*node].resource.address;
            (graph.nodes[*node].target, Selector { group: Some(address.group.clone()), ..address.into() })
        }
        Input::Live(target, selector) => (*target, selector.clone()),
    }
}

/// The live value of an input, which must exist.
pub(crate) async fn read(reader: &dyn Reader, selector: &Selector, reference: &Reference) -> Result<Marked, Problem> {
    let value = reader.read(selector).await.and_then(|found| {
        found.ok_or_else(|| {
            Problem::error(format!("{} does not exist", reference.selector))
                .hint("create it first, or declare it in this stack")
        })
    });
    value.map_err(|problem| problem.at(reference.location.clone()))
}

/// The node's resource with its body resolved from one value for each input. All that is written passes here.
pub(crate) fn resolve(
    graph: &Graph,
    node: usize,
    values: Vec<Result<Marked, Problem>>,
) -> Result<Arc<Resource>, Vec<Problem>> {
    let node = &graph.nodes[node];
    let resource = match &node.template {
        None => node.resource.clone(),
        Some(template) => {
            let Resource { address, origin, .. } = &*node.resource;
            let values: Result<Vec<_>, _> = values.into_iter().collect();
            let body = values.map_err(|problem| vec![problem]).and_then(|values| template.resolver.resolve(&values));
            let about = |problems: Vec<Problem>| Vec::from_iter(problems.into_iter().map(|it| it.about(address)));
            Arc::new(Resource {
                address: address.clone(),
                body: Arc::new(body.map_err(about)?),
                origin: origin.clone(),
            })
        }
    };
    resource.check_placeholders().map_err(|problem| vec![problem])?;
    Ok(resource)
}

/// Each of the node's inputs with the reference that it answers.
pub(crate) fn of(graph: &Graph, node: usize) -> impl Iterator<Item = (&Input, &Reference)> {
    graph.nodes[node].template.iter().flat_map(|template| template.inputs.iter().zip(template.resolver.references()))
}
