//! What the service fills in. Each of these is a permanent difference to a client that compares naively.

use serde_json::json;

use super::fields::Fields;
use super::kinds::Role;
use super::message;
use super::resource::Resource;
use super::state::State;

const INHERITED_VCENTER: [&str; 7] =
    ["address", "caCertData", "cluster", "datacenter", "datastore", "folder", "resourcePool"];

/// Fills in a resource's unset fields. `before` is the resource before an update.
pub(super) fn fill(state: &State, resource: &mut Resource, before: Option<&Resource>) {
    let (kind, platform) = (resource.kind, resource.kind.platform);
    let owner = state.owner(resource);
    let mut defaults: Vec<_> = kind.defaults.iter().map(|(path, value)| ((*path).to_owned(), json!(value))).collect();

    resource.follows_cluster |= kind.role == Role::Pool && resource.version().is_empty();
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
    // The key has dots, so it is no path.
    resource.spec["annotations"][format!("{}managed-by", platform.annotation_prefix)] =
        json!("gkeonprem.googleapis.com");
}
