//! One lifecycle method at a time, with no plan and no stack.

mod arguments;
mod lifecycle;
mod queries;

use std::fmt;
use std::str::FromStr;

use serde_json::{Map, Value};
use windlass_catalog::{nearest, snake_case};
use windlass_engine::{Events, Turn, WriteError};
use windlass_model::{Marked, Problem, Resource, Selector};

use self::arguments::Arguments;
use crate::client::Client;
use crate::document::Document;
use crate::kind::Tier;
use crate::name::Name;

/// The seventh model, which can only be read. Its `metadata.name` is a region.
pub const LOCATION: &str = "Location";
/// Stands in for a name where only its collection matters.
const ANY: &str = "any";

/// What can be done to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Make it, unless it exists.
    Create,
    /// Read it.
    Get,
    /// Read everything of its kind beside it.
    List,
    /// Bring it in line with its file.
    Update,
    /// Delete it.
    Delete,
    /// Read it, and note if it is gone.
    Sync,
    /// Register one that exists on the premises.
    Enroll,
    /// Unregister it and leave it running.
    Unenroll,
    /// List the versions that it can be created at or upgraded to.
    QueryVersionConfig,
    /// Read who may use it.
    GetIamPolicy,
    /// Set who may use it.
    SetIamPolicy,
    /// Ask what the caller may do with it.
    TestIamPermissions,
}

/// Each method, with its name here and in the API.
const METHODS: [(Method, &str, &str); 12] = [
    (Method::Create, "create", "create"),
    (Method::Get, "get", "get"),
    (Method::List, "list", "list"),
    (Method::Update, "update", "patch"),
    (Method::Delete, "delete", "delete"),
    (Method::Sync, "sync", "get"),
    (Method::Enroll, "enroll", "enroll"),
    (Method::Unenroll, "unenroll", "unenroll"),
    (Method::QueryVersionConfig, "query_version_config", "queryVersionConfig"),
    (Method::GetIamPolicy, "get_iam_policy", "getIamPolicy"),
    (Method::SetIamPolicy, "set_iam_policy", "setIamPolicy"),
    (Method::TestIamPermissions, "test_iam_permissions", "testIamPermissions"),
];

impl Method {
    /// Its name, such as `query_version_config`.
    pub fn name(self) -> &'static str {
        METHODS[self as usize].1
    }

    /// Whether it sends the resource's `spec`, and so needs a file.
    pub fn sends_spec(self) -> bool {
        matches!(self, Self::Create | Self::Update)
    }

    /// What is wrong with a resource as the input of this method.
    pub fn check(self, resource: &Resource) -> Vec<Problem> {
        if self.sends_spec() { crate::check::check_all(&[resource], self == Self::Update) } else { Vec::new() }
    }

    /// The names of the arguments that it may be given for a kind, or why the kind does not have it.
    pub fn arguments(self, kind: &str) -> Result<Vec<String>, Problem> {
        let mut names = vec!["identifier".to_owned()];
        let Some(kind) = crate::kind::Kind::named(kind) else {
            return self.require_among(LOCATION, Self::reads_locations).map(|()| names);
        };
        self.require_among(kind.name, |method| kind.method(method.in_api()).is_some())?;
        let own: &[&str] = if self == Self::Update { &["waitForReady", "allowDataLoss"] } else { &["waitForReady"] };
        names.extend(
            own.iter().filter(|_| self.is_lifecycle()).map(|name| name.to_string()).chain([kind.id_parameter()]),
        );
        if let Some(operation) = kind.method(self.in_api()) {
            let parameters = operation.parameters.iter().filter(|it| it.location != windlass_catalog::Location::Path);
            names.extend(parameters.filter_map(|it| it.name.split('.').next()).map(str::to_owned));
            let body = operation.body_schema().filter(|_| !self.sends_spec());
            names.extend(body.iter().flat_map(|body| body.fields()).map(|(name, _)| name.to_owned()));
        }
        Ok(names)
    }

    fn reads_locations(self) -> bool {
        matches!(self, Self::Get | Self::List | Self::Sync)
    }

    /// Whether its result describes the resource itself.
    pub fn gives_state(self) -> bool {
        matches!(self, Self::Get | Self::Sync) || self.is_lifecycle()
    }

    fn is_lifecycle(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Delete | Self::Enroll | Self::Unenroll)
    }

    fn in_api(self) -> &'static str {
        METHODS[self as usize].2
    }

    fn require_among(self, kind: &str, is_offered: impl Fn(Method) -> bool) -> Result<(), Problem> {
        if is_offered(self) {
            return Ok(());
        }
        let offered: Vec<_> =
            METHODS.iter().filter(|(method, ..)| is_offered(*method)).map(|(_, name, _)| *name).collect();
        Err(Problem::error(format!("a {kind} has no method `{self}`")).hint(format!("it has {}", offered.join(", "))))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Method {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (wanted, names) = (snake_case(&text.replace('-', "_")), METHODS.map(|(_, name, _)| name));
        METHODS.iter().find(|(_, name, _)| *name == wanted).map(|(method, ..)| *method).ok_or_else(|| {
            let hint = nearest(&wanted, names).map(|name| format!("did you mean `{name}`?"));
            Problem::error(format!("there is no method `{text}`"))
                .hint(hint.unwrap_or(format!("the methods are {}", names.join(", "))))
        })
    }
}

/// One use of a method.
pub struct Invocation<'a> {
    /// The resource. Only `create` and `update` need its `spec`, and its name may be empty where it is not needed.
    pub resource: &'a Resource,
    /// What to do.
    pub method: Method,
    /// Such as `waitForReady` and `identifier`. Text is read as the type that the argument has.
    pub arguments: Map<String, Value>,
    /// The names of arguments that serve the file's expressions too, so that the method need not know them.
    pub inputs: &'a [String],
    /// The journal, the signal to stop and the timeout.
    pub turn: &'a Turn,
    /// Where progress and warnings go.
    pub events: &'a Events,
}

/// What a method gave.
#[derive(Debug)]
pub struct Reply {
    /// The full name of the resource that it was about.
    pub resource: String,
    /// The resource or the service's answer, with its secret parts marked.
    pub value: Marked,
    /// The operation that goes on, if it was not waited for.
    pub operation: Option<String>,
}

/// The full name of a cluster, a pool or a location, such as `projects/P/locations/L/vmwareClusters/C`.
pub fn full_name(resource: &Resource) -> Result<String, Problem> {
    match resource.address.kind.as_str() {
        LOCATION => queries::location_name(resource, None),
        _ => Ok(Document::named(resource)?.1.to_string()),
    }
}

impl Client {
    /// Runs one method. A write waits for what is already running, and is never repeated blindly.
    pub async fn invoke(&self, invocation: Invocation<'_>) -> Result<Reply, WriteError> {
        let Invocation { resource, method, arguments, inputs, turn, events } = invocation;
        let mut arguments = Arguments::new(arguments, inputs);
        let identifier = arguments.text("identifier")?;
        if resource.address.kind == LOCATION {
            let read = queries::location(self, resource, method, identifier, arguments);
            return Ok(turn.stop.run_until_cancelled(read).await.ok_or(WriteError::Interrupted(None))??);
        }
        let document = Document::of(resource).ok_or_else(|| crate::name::unknown_kind(&resource.address.kind))?;
        method.require_among(document.kind.name, |method| document.kind.method(method.in_api()).is_some())?;
        let identifier = identifier.or(arguments.text(&document.kind.id_parameter())?);
        let name = subject(document, method, identifier)?;
        let mut reply = if method.is_lifecycle() {
            lifecycle::Lifecycle::new(self, events, turn, document, &name).run(method, arguments).await?
        } else {
            let query = queries::ask(self, events, document, &name, method, arguments);
            turn.stop
                .run_until_cancelled(query)
                .await
                .ok_or(WriteError::Interrupted(None))?
                .map_err(|it| it.about(&name.address()))?
        };
        if method.gives_state() {
            let in_body = |path: windlass_model::FieldPath| windlass_model::FieldPath(path.0[1..].to_vec());
            reply.value.secret.extend(document.secret_fields().map(in_body));
        }
        Ok(reply)
    }
}

/// The resource itself, or the one that `identifier` names: in full, or by a short name beside it.
fn subject(document: Document, method: Method, identifier: Option<String>) -> Result<Name, Problem> {
    let (kind, defaults) = (document.kind, document.defaults());
    let mut selector = Selector::from(&document.resource.address);
    match identifier {
        Some(full) if full.contains('/') => {
            return Name::parse(&full).filter(|name| name.kind == kind).ok_or_else(|| {
                Problem::error(format!("`{full}` is not the name of a {}", kind.name))
                    .hint("give a short name, or a full one that starts with projects/")
            });
        }
        Some(short) => selector.name = short,
        None if selector.name.is_empty() && method == Method::List => selector.name = ANY.into(),
        None if selector.name.is_empty() => {
            return Err(
                Problem::error(format!("nothing says which {} is meant", kind.name)).hint("add identifier=NAME")
            );
        }
        None => {}
    }
    if kind.tier == Tier::Pool && selector.scope.is_none() {
        return Err(
            Problem::error("nothing says which cluster the pool is in").hint("set `parent`, or give a full name")
        );
    }
    match defaults.location {
        None if method == Method::List && kind.tier != Tier::Pool => Name::anywhere(&selector, &defaults),
        _ => Name::selected(&selector, &defaults),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_is_found_by_either_spelling_of_its_name() {
        for (method, name, _) in METHODS {
            assert_eq!((method.name(), name.parse()), (name, Ok(method)));
        }
        assert_eq!("queryVersionConfig".parse(), Ok(Method::QueryVersionConfig));
        assert_eq!("unenrol".parse::<Method>().unwrap_err().hint.unwrap(), "did you mean `unenroll`?");
    }
}
