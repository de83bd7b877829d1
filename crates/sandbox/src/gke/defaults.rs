//! What the service fills in. Each of these is a permanent difference to a client that compares naively.

use serde_json::json;

use super::Alternative;
use super::fields::Fields;
use super::kinds::Role;
use super::message;
use super::resource::Resource;
use super::state::State;
use super::versions::Version;

const INHERITED_VCENTER: [&str; 7] =
    ["address", "caCertData", "cluster", "datacenter", "datastore", "folder", "resourcePool"];

/// From this minor version on, a new VMware cluster is an advanced one.
const ADVANCED_FROM: u32 = 33;

/// Fills in a resource's unset fields. `before` is the resource before an update.
pub(super) fn fill(state: &State, resource: &mut Resource, before: Option<&Resource>) {
    let (kind, platform) = (resource.kind, resource.kind.platform);
    let owner = state.owner(resource);
    let mut defaults: Vec<_> = kind.defaults.iter().map(|(path, value)| ((*path).to_owned(), json!(value))).collect();

    if kind.role == Role::Pool && state.has(Alternative::NoPoolDefaults) {
        defaults.clear();
    }
    resource.shows_bundles |= kind.role == Role::Admin && state.has(Alternative::AlwaysPlatformConfig);
    let version = match kind.role {
        Role::Admin => before.map(Resource::version).or(platform.versions.last().copied()),
        Role::Pool if message::has_field(kind.schema, platform.version_field) => owner.map(Resource::version),
        Role::Pool | Role::User => None,
    };
    defaults.push((platform.version_field.to_owned(), json!(version)));

    if let Some(admin) = owner.filter(|_| kind.role == Role::User) {
        let paths = INHERITED_VCENTER.iter().map(|field| format!("vcenter.{field}"));
        defaults.extend(paths.map(|path| (path.clone(), admin.spec.at(&path).clone())));
    }
    for (path, value) in defaults {
        if !resource.spec.has(&path) {
            resource.spec.put(&path, value);
        }
    }
    let is_advanced = before.is_none() && Version::of(resource).is_some_and(|version| version.minor >= ADVANCED_FROM);
    if is_advanced && message::has_field(kind.schema, "enableAdvancedCluster") {
        resource.spec.put("enableAdvancedCluster", json!(true));
    }
    for key in platform.annotations {
        // The key has dots, so it is no path.
        resource.spec["annotations"][key] = json!("gkeonprem.googleapis.com");
    }
}
