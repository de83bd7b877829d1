//! What each parameter of an operation's task is for. The metadata and the running task both read this.

use std::collections::BTreeMap;

use windlass_catalog::{Family, Method, Node, OperationRef, Parameter, snake_case};

use super::original;

#[derive(Clone, Copy, Debug)]
pub enum Role<'a> {
    /// A path or query parameter, named in snake case.
    Argument(&'a Parameter),
    /// One field of the body, named in lower case.
    Field(&'a str, Node<'a>),
    /// The whole body.
    Body,
    /// Declared by the original task, and never sent.
    Ignored,
}

pub fn roles(operation: OperationRef<'_>) -> BTreeMap<String, Role<'_>> {
    let mut roles = BTreeMap::new();
    // Of two roles for one name, the later wins.
    if operation.api.family() == Family::Kubernetes {
        roles.extend(original::declared_names(&operation.id).into_iter().map(|name| (name, Role::Ignored)));
        let body = operation.body_schema().filter(|_| operation.method != Method::Delete);
        let fields = body.into_iter().flat_map(Node::fields);
        roles.extend(fields.map(|(name, schema)| (name.to_lowercase(), Role::Field(name, schema))));
    }
    let arguments = operation.operation.parameters.iter();
    roles.extend(arguments.map(|parameter| (snake_case(&parameter.name), Role::Argument(parameter))));
    if operation.body.is_some() {
        roles.insert("body".into(), Role::Body);
    }
    roles
}
