//! The order in which one cluster's objects are written.

use std::collections::HashMap;

use windlass_engine::{Dependency, Until};
use windlass_model::{Address, Resource};

use crate::kinds::{self, ADMISSION, AGGREGATION, GroupKind, Id, references};

/// Where a resource comes in the order of writing. Lower steps are written first.
pub fn step(Resource { address, .. }: &Resource) -> u8 {
    match (address.group.as_str(), address.kind.as_str()) {
        _ if kinds::is_namespace(address) || kinds::is_definition(address) => 1,
        ("", "Service") | ("networking.k8s.io", "Ingress") | ("autoscaling", _) => 3,
        _ if kinds::pod_spec_keys(address).is_some() => 3,
        (ADMISSION | AGGREGATION, _) => 4,
        _ if kinds::is_built_in(address) => 2,
        _ => 5,
    }
}

/// What one cluster's resources wait for without being told to: an object for its Namespace and its CRD, and for the
/// objects that it names.
pub fn implied_dependencies(resources: &[&Resource]) -> Vec<Dependency> {
    let mut positions = HashMap::with_capacity(resources.len());
    let mut definitions = HashMap::new();
    for (position, Resource { address, body, .. }) in resources.iter().copied().enumerate() {
        positions.insert(address.clone().on(None), position);
        if kinds::is_definition(address) {
            definitions.extend(kinds::defined_kind(&body.value).map(|kind| (kind, position)));
        }
    }
    let mut dependencies = Vec::new();
    for (dependant, resource) in resources.iter().enumerate() {
        let namespace =
            resource.address.scope.as_deref().and_then(|name| positions.get(&kinds::namespace_address(name)));
        let required = namespace.into_iter().chain(definitions.get(&GroupKind::of(&resource.address)));
        dependencies.extend(required.map(|&on| Dependency { dependant, on, until: Until::Written }));
        let named = named_objects(resource).into_iter().filter_map(|address| positions.get(&address));
        dependencies.extend(named.map(|&on| Dependency { dependant, on, until: Until::PreferablyWritten }));
    }
    dependencies
}

/// The objects that a resource needs by name, with no cluster prefix.
pub(crate) fn named_objects(Resource { address, body, .. }: &Resource) -> Vec<Address> {
    let needs = references::needed_by(Id::of(address), &body.value);
    let mut named: Vec<_> = needs.into_iter().map(|reference| reference.to.address()).collect();
    named.sort();
    named.dedup();
    named
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};
    use windlass_model::{Marked, Origin};

    use super::*;

    /// A resource in the namespace `shop`, unless its kind has none.
    pub(crate) fn resource(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Resource {
        (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
        rest["metadata"]["name"] = name.into();
        let mut body = Marked::from(rest);
        let namespaced = !matches!(kind, "Namespace" | "CustomResourceDefinition");
        let address = crate::identify(&mut body, "shop", namespaced).unwrap();
        Resource { address, body: body.into(), origin: Origin::default() }
    }

    pub(crate) fn printed(resources: &[Resource], find: fn(&[&Resource]) -> Vec<Dependency>) -> Vec<String> {
        let name = |position: usize| &resources[position].address.name;
        let found = find(&resources.iter().collect::<Vec<_>>());
        found.iter().map(|edge| format!("{} > {} {:?}", name(edge.dependant), name(edge.on), edge.until)).collect()
    }

    #[test]
    fn objects_wait_for_their_namespace_their_definition_and_what_they_name() {
        let pod = json!({"containers": [{"envFrom": [{"secretRef": {"name": "key"}}, {"secretRef": {"name": "x"}}]}]});
        let definition = json!({"spec": {"group": "example.com", "names": {"kind": "Cactus"}}});
        let resources = [
            resource("example.com/v1", "Cactus", "saguaro", json!({})),
            resource("apps/v1", "Deployment", "web", json!({"spec": {"template": {"spec": pod}}})),
            resource("v1", "Secret", "key", json!({})),
            resource("v1", "Namespace", "shop", json!({})),
            resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "cacti", definition),
        ];
        let expected = [
            "saguaro > shop Written",
            "saguaro > cacti Written",
            "web > shop Written",
            "web > key PreferablyWritten",
            "key > shop Written",
        ];
        assert_eq!(printed(&resources, implied_dependencies), expected);
        assert_eq!(resources.each_ref().map(step), [5, 3, 2, 1, 1]);
    }
}
