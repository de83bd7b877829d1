//! `create` and `enroll`.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{Written, launch, locations};
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::{Kind, Machines, Role};
use crate::gke::name::Name;
use crate::gke::operation::{Action, Operation, Outcome};
use crate::gke::resource::{ClusterState, Resource};
use crate::gke::state::State;
use crate::gke::status::{Code, Status};
use crate::gke::versions::Version;
use crate::gke::{Alternative, addresses, defaults, message, validation};

pub(super) fn create(state: &mut State, call: &Call) -> Result<Written, Status> {
    let kind = call.kind()?;
    create_as(state, call, &call.name, call.query.text(&kind.id_parameter()))
}

pub(super) fn create_as(state: &mut State, call: &Call, parent: &Name, id: &str) -> Result<Written, Status> {
    let kind = call.kind()?;
    let mut resource = Resource::new(free_name(state, kind, parent, id)?, kind, call.settable_fields(), call.now);
    let admin_membership = resource.spec.text("adminClusterMembership");
    resource.admin_cluster = state.admin_with_membership(kind, admin_membership).map(|admin| admin.name.clone());
    resource.membership = new_membership(state, &resource);
    let bundle = launch::take_required_bundle(&mut resource)?;
    let outcome = launch::judge(state, call, &mut resource, None)?;
    check_owner(state, &resource)?;
    if !call.validate_only() {
        state.unenrolled.retain(|name, _| *name != resource.name && name.parent() != resource.name);
    }
    let operation = Operation::new(&resource, Action::Create, outcome, call.now, call.operation_time);
    launch::start(state, call, resource, Operation { bundle, ..operation })
}

pub(super) fn enroll(state: &mut State, call: &Call) -> Result<Written, Status> {
    let (kind, request) = (call.kind()?, &call.body);
    message::check_required(&format!("Enroll{}Request", kind.schema), request)?;
    validation::check_formats(request, "", "")?;
    let name = free_name(state, kind, &call.name, request.text(&kind.id_parameter()))?;
    let mut resource = Resource::new(name, kind, json!({}), call.now);
    if request.has("localName") {
        request.text("localName").clone_into(&mut resource.local_name);
    }
    match kind.role {
        Role::Admin => resource.membership = Some(free_membership(state, request.text("membership"))?),
        Role::User => {
            let membership = Name::new(request.text("adminClusterMembership"));
            let unseen = || call.name.child(kind.platform.admin_collection, membership.id());
            let admin = state.admin_with_membership(kind, membership.as_str());
            resource.admin_cluster = Some(admin.map_or_else(unseen, |admin| admin.name.clone()));
            resource.membership = new_membership(state, &resource);
        }
        Role::Pool => check_owner(state, &resource)?,
    }
    match state.unenrolled.get(&resource.name) {
        Some(known) => {
            resource.spec = known.spec.clone();
            if !state.has(Alternative::KeptAnnotations) {
                resource.spec.put("annotations", Value::Null);
            }
            resource.invented = known.invented;
            resource.bundles = known.bundles.clone();
            resource.shows_bundles = known.shows_bundles;
        }
        None => invent(state, &mut resource)?,
    }
    resource.spec.put("adminClusterMembership", request.at("adminClusterMembership").clone());
    defaults::fill(state, &mut resource, None);
    if !call.validate_only() {
        state.unenrolled.remove(&resource.name);
    }
    let operation = Operation::new(&resource, Action::Enroll, Outcome::Succeeds, call.now, call.operation_time);
    launch::start(state, call, resource, operation)
}

/// Makes up what would be found on the premises: a small, valid resource that is as new as it can be.
fn invent(state: &State, resource: &mut Resource) -> Result<(), Status> {
    let (kind, platform) = (resource.kind, resource.kind.platform);
    resource.spec =
        serde_json::from_str(kind.found_by_enroll).map_err(|error| Status::new(Code::Internal, error.to_string()))?;
    resource.invented = true;
    match (kind.role, &kind.machines) {
        (Role::Admin, _) => {
            resource.bundles = platform.versions.iter().map(|text| (*text).to_owned()).collect();
            resource.shows_bundles = true;
        }
        (Role::User, _) => {
            let version = state.owner(resource).and_then(Version::of).or_else(|| Version::all(platform).last());
            resource.spec.put(platform.version_field, json!(version.map(|version| version.text)));
        }
        (Role::Pool, Machines::Physical { config }) => {
            let cluster = resource.name.cluster();
            let taken: Vec<_> = state.pools(&cluster).flat_map(addresses::own_hosts).map(|host| host.address).collect();
            let mut candidates = (Ipv4Addr::new(198, 51, 100, 1)..).map(|address| address.to_string());
            let address = candidates.find(|address| !taken.contains(address));
            resource.spec.put(config, json!({"nodeConfigs": [{"nodeIp": address}]}));
        }
        (Role::Pool, Machines::Virtual { .. }) => {}
    }
    Ok(())
}

fn free_name(state: &State, kind: &Kind, parent: &Name, id: &str) -> Result<Name, Status> {
    locations::check(state, parent)?;
    if kind.role == Role::Pool {
        state.get(parent)?;
    }
    validation::check_id(kind, id)?;
    let name = parent.child(kind.collection, id);
    match state.find(&name) {
        Some(_) => Err(Status::new(Code::AlreadyExists, format!("Resource '{name}' already exists"))),
        None => Ok(name),
    }
}

fn free_membership(state: &State, membership: &str) -> Result<Name, Status> {
    match state.resources().find(|cluster| cluster.membership.as_ref().is_some_and(|own| own.is(membership))) {
        Some(holder) => Err(Status::new(Code::AlreadyExists, format!("{membership} belongs to {}", holder.name))),
        None => Ok(Name::new(membership)),
    }
}

/// A cluster's membership has the cluster's region and id, with a suffix where another cluster already has those.
fn new_membership(state: &State, cluster: &Resource) -> Option<Name> {
    let location = if state.has(Alternative::GlobalMemberships) { "global" } else { cluster.name.location_id() };
    let plain = format!("projects/{}/locations/{location}/memberships/{}", cluster.name.project(), cluster.name.id());
    let suffixed = || Name::new(format!("{plain}-{:.8}", cluster.uid));
    (cluster.kind.role != Role::Pool).then(|| free_membership(state, &plain).unwrap_or_else(|_| suffixed()))
}

/// A user cluster is made by its admin cluster, and a pool by its user cluster, which must therefore be up.
fn check_owner(state: &State, resource: &Resource) -> Result<(), Status> {
    match state.owner(resource) {
        None if resource.kind.role == Role::User && !state.has(Alternative::UnknownAdmins) => {
            Err(Status::precondition(format!(
                "no admin cluster has the membership {}; create or enroll it first",
                resource.spec.text("adminClusterMembership")
            )))
        }
        Some(owner) if !owner.deployed || owner.state == ClusterState::Provisioning => {
            Err(Status::precondition(format!("{} is not running; wait for it, or repair it", owner.name)))
        }
        _ => Ok(()),
    }
}
