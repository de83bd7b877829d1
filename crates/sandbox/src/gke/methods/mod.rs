//! What each method does. The API's methods are a few verbs, which mean the same for every kind.

mod create;
mod iam;
mod launch;
mod locations;
mod operations;
mod read;
mod remove;
mod update;
mod version_config;

use serde_json::Value;

use super::call::Call;
use super::name::Name;
use super::state::State;
use super::status::{Code, Status};

pub(super) enum Handler {
    Read(fn(&State, &Call) -> Result<Value, Status>),
    Write(fn(&mut State, &Call) -> Result<Written, Status>),
}

pub(super) struct Written {
    pub reply: Value,
    /// What the request changed. One that only validates changes nothing.
    pub changed: Option<Name>,
    /// The operation that it started.
    pub operation: Option<Name>,
}

impl Written {
    fn at_once(changed: &Name, reply: Value) -> Self {
        Self { reply, changed: Some(changed.clone()), operation: None }
    }
}

pub(super) fn handler(call: &Call) -> Result<Handler, Status> {
    use Handler::{Read, Write};
    Ok(match (call.collection.as_str(), call.verb.as_str()) {
        ("locations", "get") => Read(locations::get),
        ("locations", "list") => Read(locations::list),
        ("operations", "get") => Read(operations::get),
        ("operations", "list") => Read(operations::list),
        ("operations", "cancel") => Write(operations::cancel),
        ("operations", "delete") => Write(operations::delete),
        (_, "get") => Read(read::get),
        (_, "list") => Read(read::list),
        (_, "create") => Write(create::create),
        (_, "enroll") => Write(create::enroll),
        (_, "patch") => Write(update::patch),
        (_, "delete") => Write(remove::delete),
        (_, "unenroll") => Write(remove::unenroll),
        (_, "queryVersionConfig") => Read(version_config::query),
        (_, "getIamPolicy") => Read(iam::get_policy),
        (_, "setIamPolicy") => Write(iam::set_policy),
        (_, "testIamPermissions") => Read(iam::test_permissions),
        _ => return Err(Status::new(Code::Unimplemented, format!("the emulator does not serve {}", call.method))),
    })
}
