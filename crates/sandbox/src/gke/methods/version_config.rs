//! `queryVersionConfig`.

use serde_json::{Value, json};

use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::Kind;
use crate::gke::message;
use crate::gke::name::Name;
use crate::gke::resource::Resource;
use crate::gke::state::State;
use crate::gke::status::Status;
use crate::gke::versions::{self, Dependency, Version};

/// The versions that a cluster can be upgraded to, or that an admin cluster can create one at, or else all of them.
pub(super) fn query(state: &State, call: &Call) -> Result<Value, Status> {
    let kind = call.kind()?;
    if call.query.has("upgradeConfig") && call.query.has("createConfig") {
        return Err(Status::invalid("upgradeConfig", "only one of createConfig and upgradeConfig may be set"));
    }
    let cluster = named(state, call, "upgradeConfig.clusterName", kind.collection)?;
    let admin = match cluster {
        Some(cluster) => state.owner(cluster),
        None => admin_to_create_on(state, call, kind)?,
    };
    let offered = Version::all(kind.platform).filter(|version| match cluster.and_then(Version::of) {
        Some(current) => version.is_one_upgrade_from(current),
        None => !admin.is_some_and(|admin| version.is_too_old_for(state, admin)),
    });
    let describe = |version: Version| {
        let dependants = cluster.into_iter().flat_map(|cluster| state.dependants(&cluster.name));
        let dependencies = versions::dependencies(state, kind, version, admin, dependants);
        json!({
            "version": version.text,
            "isInstalled": admin.is_none_or(|admin| admin.bundles.contains(version.text)),
            "hasDependencies": !dependencies.is_empty(),
            "dependencies": dependencies.iter().map(render).collect::<Value>(),
        })
    };
    Ok(message::encode(&call.response_schema, &json!({"versions": offered.map(describe).collect::<Value>()})))
}

fn admin_to_create_on<'a>(state: &'a State, call: &Call, kind: &Kind) -> Result<Option<&'a Resource>, Status> {
    match call.query.text("createConfig.adminClusterMembership") {
        "" => named(state, call, "createConfig.adminClusterName", kind.platform.admin_collection),
        membership => {
            state.admin_with_membership(kind, membership).map(Some).ok_or_else(|| Status::not_found(membership))
        }
    }
}

fn named<'a>(state: &'a State, call: &Call, parameter: &str, collection: &str) -> Result<Option<&'a Resource>, Status> {
    let Some(name) = call.query.at(parameter).as_str().map(Name::new) else { return Ok(None) };
    if name.collection() != collection {
        return Err(Status::invalid(parameter, format!("must be of the form projects/P/locations/L/{collection}/ID")));
    }
    state.get(&state.canonical(&name)).map(Some)
}

fn render(Dependency { resource, current, target }: &Dependency) -> Value {
    json!({
        "resourceName": resource.name,
        "membership": resource.membership,
        "currentVersion": current.text,
        "targetVersion": target.text,
    })
}
