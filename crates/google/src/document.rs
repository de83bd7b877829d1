//! The document that describes one resource: `metadata`, `spec`, `options` and `enroll`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use windlass_catalog::Fault;
use windlass_engine::{Dependency, Until};
use windlass_model::{Address, FieldPath, Marked, Problem, Resource, Step};

use crate::kind::{ADMIN_MEMBERSHIP, CONTROL_PLANE_ONLY, GROUP, Kind, LOAD_BALANCER, Tier};
use crate::live::Live;
use crate::marks;
use crate::name::{Defaults, Membership, Name, may_be_same_project, segment, unknown_kind};
use crate::spec::{at, put};

/// Gives a document's address, and fills in `metadata.project` and `metadata.location` where they are known.
pub fn identify(body: &mut Marked, defaults: &Defaults) -> Result<Address, Problem> {
    let written = body.value["kind"].as_str().unwrap_or_default();
    let kind = Kind::named(written).filter(|kind| kind.name == written).ok_or_else(|| unknown_kind(written))?;
    let name = identity_field(body, "name")?
        .ok_or_else(|| Problem::error(format!("this {} has no name", kind.name)).hint("set `metadata.name`"))?;
    let parent = match (kind.tier, identity_field(body, "parent")?) {
        (Tier::Pool, None) => {
            let problem = Problem::error(format!("the {} `{name}` does not name its cluster", kind.name));
            return Err(problem.hint(format!("set `metadata.parent` to the name of a {}", kind.at(Tier::User).name)));
        }
        (Tier::Admin | Tier::User, Some(_)) => {
            return Err(Problem::error(format!("a {} has no parent", kind.name)).hint("remove `metadata.parent`"));
        }
        (_, parent) => parent,
    };
    for (key, default) in [("project", &defaults.project), ("location", &defaults.location)] {
        if let Some(value) = identity_field(body, key)?.or_else(|| default.clone()) {
            body.value["metadata"][key] = value.into();
        }
    }
    Ok(Address::new(GROUP, kind.name, parent.as_deref(), &name))
}

/// As much of a document as says where a live resource is.
pub fn bare_document(live: &Value) -> Value {
    let place = live["name"].as_str().and_then(Name::parse).map(|name| name.place);
    json!({"metadata": place.map(|place| json!({"project": place.project, "location": place.location}))})
}

fn identity_field(body: &Marked, key: &str) -> Result<Option<String>, Problem> {
    let path = FieldPath::keys(["metadata", key]);
    if body.has_unknown_at(&path) || body.has_secret_at(&path) {
        return Err(Problem::error(format!("`{path}` cannot come from a secret or from another resource"))
            .hint("write it out, or take it from a variable"));
    }
    match &body.value["metadata"][key] {
        Value::Null => Ok(None),
        Value::String(text) => segment(key, text).map(Some),
        Value::Number(number) if key == "project" => Ok(Some(number.to_string())),
        _ => Err(Problem::error(format!("`{path}` must be a string")).hint("put the value in quotes")),
    }
}

/// What the files imply: a pool waits for its cluster, and a cluster for the admin cluster that its membership names.
/// Pools that balance load go before the others, since they must keep up with their cluster.
pub fn implied_dependencies(resources: &[&Resource]) -> Vec<Dependency> {
    let documents = || resources.iter().enumerate().filter_map(|(index, it)| Some((index, Document::of(it)?)));
    let positions: HashMap<_, _> = documents().map(|(index, it)| (&it.resource.address, index)).collect();
    let admins: Vec<_> = documents().filter(|(_, it)| it.kind.tier == Tier::Admin).collect();
    let above = |document: Document| match document.kind.tier {
        Tier::Admin => None,
        Tier::User => admins.iter().find(|(_, admin)| admin.administers(document)).map(|(index, _)| *index),
        Tier::Pool => positions.get(&document.parent_address()?).copied(),
    };
    let mut balancers: HashMap<_, Vec<_>> = HashMap::new();
    for (index, pool) in documents().filter(|(_, it)| it.balances_load(None)) {
        balancers.entry(pool.parent_address()).or_default().push(index);
    }
    let mut dependencies = Vec::new();
    for (dependant, document) in documents() {
        dependencies.extend(above(document).map(|on| Dependency { dependant, on, until: Until::Ready }));
        if document.kind.tier == Tier::Pool && !document.balances_load(None) {
            let first = balancers.get(&document.parent_address()).into_iter().flatten();
            dependencies.extend(first.map(|&on| Dependency { dependant, on, until: Until::PreferablyWritten }));
        }
    }
    dependencies
}

/// A resource of one of the six kinds.
#[derive(Clone, Copy)]
pub(crate) struct Document<'a> {
    pub resource: &'a Resource,
    pub kind: &'static Kind,
}

impl<'a> Document<'a> {
    pub fn of(resource: &'a Resource) -> Option<Self> {
        Kind::named(&resource.address.kind)
            .filter(|_| resource.address.group == GROUP)
            .map(|kind| Self { resource, kind })
    }

    /// The document with its full name, which needs a project and a location.
    pub fn named(resource: &'a Resource) -> Result<(Self, Name), Problem> {
        let document = Self::of(resource).ok_or_else(|| resource.blame(unknown_kind(&resource.address.kind)))?;
        let name = Name::selected(&(&resource.address).into(), &document.defaults());
        Ok((document, name.map_err(|problem| resource.blame(problem))?))
    }

    /// Its own project and location.
    pub fn defaults(self) -> Defaults {
        defaults_of(self.resource)
    }

    pub fn spec(self) -> &'a Value {
        &self.resource.body.value["spec"]
    }

    pub fn options(self) -> &'a Value {
        &self.resource.body.value["options"]
    }

    /// The body of the enroll request. A bare `enroll:` counts, since a pool's request needs no fields.
    pub fn enroll(self) -> Option<&'a Value> {
        self.resource.body.value.get("enroll")
    }

    /// The fields of that request. A user cluster's admin cluster may be named in `spec` instead.
    pub fn enroll_request(self) -> Map<String, Value> {
        let mut request = self.enroll().and_then(Value::as_object).cloned().unwrap_or_default();
        if self.kind.tier == Tier::User {
            request.entry(ADMIN_MEMBERSHIP).or_insert_with(|| self.admin_membership().clone());
        }
        request
    }

    /// The version in the file, unless it is not known yet.
    pub fn version(self) -> Option<&'a str> {
        self.known(&spec_path(self.kind.version_field?))?.as_str()
    }

    /// Whether the file gives a version, known yet or not.
    pub fn is_pinned(self) -> bool {
        self.kind.version_field.is_some_and(|field| !self.spec()[field].is_null() && self.spec()[field] != "")
    }

    /// The version in the file, if the live resource has another.
    pub fn upgrades(self, live: Live) -> Option<&'a str> {
        self.version().filter(|version| !version.is_empty() && live.version(self.kind) != Some(version))
    }

    /// Whether a pool is to run its cluster's load balancer.
    pub fn balances_load(self, live: Option<Live>) -> bool {
        self.flag(LOAD_BALANCER, live)
    }

    /// Whether the user, and not windlass, has a cluster's upgrades leave its pools as they are.
    pub fn spares_pools(self, live: Live) -> bool {
        self.flag(CONTROL_PLANE_ONLY, Some(live))
    }

    /// What a flag will be: what the file says, or else what someone else has set.
    fn flag(self, field: &str, live: Option<Live>) -> bool {
        let is_theirs = |live: Live| live.marks().is_ok_and(|marks| at(&marks.spec, field).is_null());
        at(self.spec(), field)
            .as_bool()
            .unwrap_or_else(|| live.is_some_and(|it| *at(it.0, field) == true && is_theirs(it)))
    }

    /// Whether `spec` describes the whole resource, as one that `export` wrote does.
    pub fn is_complete(self) -> bool {
        self.spec().is_object()
            && (self.kind.tier == Tier::Pool || self.spec().get("networkConfig").is_some())
            && self.kind.schema().check(self.spec()).iter().all(|finding| finding.fault != Fault::Missing)
    }

    /// The value at a path, unless it is absent, or not known yet, or secret.
    pub fn known(self, path: &FieldPath) -> Option<&'a Value> {
        let body = &self.resource.body;
        path.get(&body.value).filter(|_| !body.has_unknown_at(path) && !body.has_secret_at(path))
    }

    /// The secret parts of the `spec`. A list counts whole, since the live one may be in another order.
    pub fn secret_fields(self) -> impl Iterator<Item = FieldPath> + use<'a> {
        let up_to_list = |path: &FieldPath| {
            FieldPath(path.0.iter().take_while(|step| matches!(step, Step::Key(_))).cloned().collect())
        };
        self.resource.body.secret.iter().map(up_to_list).filter(|path| path.0.first() == Some(&"spec".into()))
    }

    /// The body that the file asks for.
    pub fn wanted(self) -> Value {
        let mut spec = self.kind.settable(self.spec());
        let keep = &self.resource.body.value["metadata"]["annotations"][marks::KEEP];
        if *keep == true || *keep == "true" {
            put(&mut spec, &format!("annotations.{}", marks::KEEP), "true".into());
        }
        spec
    }

    pub fn parent_address(self) -> Option<Address> {
        let address = &self.resource.address;
        let parent = Address::new(GROUP, self.kind.at(Tier::User).name, None, address.scope.as_deref()?);
        Some(parent.on(address.cluster.as_deref()))
    }

    /// A user cluster's admin cluster.
    pub fn admin_membership(self) -> &'a Value {
        self.spec().get(ADMIN_MEMBERSHIP).unwrap_or(&self.resource.body.value["enroll"][ADMIN_MEMBERSHIP])
    }

    /// Whether this admin cluster is the one that a user cluster names. A new one's membership takes its name.
    pub fn administers(self, user: Document) -> bool {
        let wanted = user.admin_membership();
        let is_namesake = |membership: Membership| {
            membership.id == self.resource.address.name
                && self.defaults().project.is_none_or(|project| may_be_same_project(&project, membership.project))
        };
        self.kind == user.kind.at(Tier::Admin)
            && match self.enroll() {
                Some(enroll) => Membership::same(&enroll["membership"], wanted),
                None => Membership::of(wanted).is_some_and(is_namesake),
            }
    }
}

/// The place in a document of a dotted field of its `spec`.
pub(crate) fn spec_path(dotted: &str) -> FieldPath {
    FieldPath::keys(["spec"].into_iter().chain(dotted.split('.')))
}

/// The project and location in a document's `metadata`.
pub(crate) fn defaults_of(resource: &Resource) -> Defaults {
    let field = |key: &str| match &resource.body.value["metadata"][key] {
        Value::Number(number) => Some(number.to_string()),
        other => other.as_str().map(str::to_owned),
    };
    Defaults { project: field("project"), location: field("location") }
}
