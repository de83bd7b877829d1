//! Reading and writing one object.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_transport::{Method, Request, StatusCode, header};

use crate::{ApiResource, Client, Error, ObjectRef};

/// The name under which windlass owns fields.
pub const FIELD_MANAGER: &str = "windlass";

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// How to write.
#[derive(Debug, Clone, Copy)]
pub struct WriteOptions<'a> {
    /// Who owns the fields that are set. [`FIELD_MANAGER`] by default.
    pub field_manager: &'a str,
    /// Have the server judge the write and store nothing.
    pub dry_run: bool,
    /// Take fields from other managers. Only an apply can.
    pub force: bool,
    /// Ask for only the `metadata` of the result.
    pub metadata_only: bool,
}

impl Default for WriteOptions<'_> {
    fn default() -> Self {
        Self { field_manager: FIELD_MANAGER, dry_run: false, force: false, metadata_only: false }
    }
}

/// The result of a write.
#[derive(Debug, Clone)]
pub struct Written {
    /// The object as the server has it, or would have it.
    pub object: Value,
    /// Whether the server answered 201. Old servers do not for an apply.
    pub created: bool,
    /// The server's warnings.
    pub warnings: Vec<String>,
}

/// The kinds of patch, apart from an apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchType {
    /// A list of operations (RFC 6902).
    Json,
    /// A partial object whose lists replace (RFC 7386).
    Merge,
    /// A partial object whose lists merge by key. Built-in kinds only.
    Strategic,
}

/// What happens to the objects that a deleted object owns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum Propagation {
    /// They are deleted afterwards.
    #[default]
    Background,
    /// They are deleted first.
    Foreground,
    /// They stay.
    Orphan,
}

/// How to delete.
#[derive(Debug, Clone, Copy, Default)]
pub struct DeleteOptions<'a> {
    /// Fail with 409 if the object was re-created.
    pub uid: Option<&'a str>,
    /// Fail with 409 if the object has changed.
    pub resource_version: Option<&'a str>,
    /// Always sent, since some kinds orphan by default.
    pub propagation: Propagation,
    /// Overrides the object's own grace period.
    pub grace_period_seconds: Option<u32>,
    /// Have the server judge the deletion and do nothing.
    pub dry_run: bool,
    /// Nobody else makes an object of this name, so the request may be sent again if its reply is lost.
    pub is_private: bool,
}

impl DeleteOptions<'_> {
    /// For the caller's own records.
    pub fn private() -> Self {
        Self { is_private: true, ..Self::default() }
    }
}

/// The result of a deletion.
#[derive(Debug, Clone)]
pub enum Deletion {
    /// The object is gone, or was already.
    Gone,
    /// The server returned the object, which may still be there, held by a finalizer or a grace period.
    Started(Value),
}

impl Client {
    /// Reads an object. `None` means that the API server said it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, object: ObjectRef<'_>) -> Result<Option<T>, Error> {
        found(self.fetch(Request::get(object.path()?)).await)
    }

    /// Like [`get`](Self::get), asking for only the object's `metadata`.
    pub async fn get_metadata<T: DeserializeOwned>(&self, object: ObjectRef<'_>) -> Result<Option<T>, Error> {
        found(self.fetch(Request::get(object.path()?).header(header::ACCEPT, METADATA_ONLY)).await)
    }

    /// Server-side apply. It is repeated after a lost reply; if the body names a `resourceVersion`, that can end in
    /// a 409 for which [`Error::may_have_been_done`] holds.
    pub async fn apply(
        &self,
        object: ObjectRef<'_>,
        body: &impl Serialize,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        let request = Request::new(Method::PATCH, object.path()?)
            .queries(options.force.then_some(("force", "true")))
            .body("application/apply-patch+yaml", json_that_is_yaml(body)?);
        self.write(request.repeatable(true), options).await
    }

    /// Patches an object. A JSON patch is repeated after a lost reply only if it names the `resourceVersion`.
    pub async fn patch(
        &self,
        object: ObjectRef<'_>,
        patch_type: PatchType,
        patch: &Value,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        let guarded = || patch.as_array().into_iter().flatten().any(|step| step["path"] == "/metadata/resourceVersion");
        let (content_type, repeatable) = match patch_type {
            PatchType::Json => ("application/json-patch+json", guarded()),
            PatchType::Merge => ("application/merge-patch+json", true),
            PatchType::Strategic => ("application/strategic-merge-patch+json", true),
        };
        let request = Request::new(Method::PATCH, object.path()?).json_as(content_type, patch);
        self.write(request.repeatable(repeatable), options).await
    }

    /// Creates an object. It is never repeated after a lost reply: see [`Error::may_have_been_done`].
    pub async fn create(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        body: &impl Serialize,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        self.write(Request::new(Method::POST, resource.path(namespace)?).json(body), options).await
    }

    /// Replaces an object. It is repeated after a lost reply, as [`apply`](Self::apply) is.
    pub async fn replace(
        &self,
        object: ObjectRef<'_>,
        body: &impl Serialize,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        self.write(Request::new(Method::PUT, object.path()?).json(body).repeatable(true), options).await
    }

    /// Deletes an object. It is repeated after a lost reply only if a precondition protects a successor.
    pub async fn delete(&self, object: ObjectRef<'_>, options: DeleteOptions<'_>) -> Result<Deletion, Error> {
        // When there is a body the server ignores the query, so the dry run has to be asked for in it.
        let body = json!({
            "propagationPolicy": options.propagation,
            "gracePeriodSeconds": options.grace_period_seconds,
            "preconditions": {"uid": options.uid, "resourceVersion": options.resource_version},
            "dryRun": options.dry_run.then_some(["All"]),
        });
        let repeatable = options.dry_run || options.is_private || options.uid.or(options.resource_version).is_some();
        let request = Request::new(Method::DELETE, object.path()?).json(&body).repeatable(repeatable);
        let reply = found(self.fetch::<Value>(request).await)?;
        Ok(reply.filter(|reply| reply["kind"] != "Status").map_or(Deletion::Gone, Deletion::Started))
    }

    async fn write(&self, request: Request, options: WriteOptions<'_>) -> Result<Written, Error> {
        let mut request = request.query("fieldManager", options.field_manager);
        if options.dry_run {
            request = request.query("dryRun", "All").repeatable(true);
        }
        if options.metadata_only {
            request = request.header(header::ACCEPT, METADATA_ONLY);
        }
        let response = self.send(request).await?;
        let created = response.status == StatusCode::CREATED;
        Ok(Written { object: self.parse(&response.body)?, created, warnings: response.warnings() })
    }
}

fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves unescaped.
fn json_that_is_yaml(body: &impl Serialize) -> Result<String, windlass_transport::Error> {
    let json = serde_json::to_string(body).map_err(|error| windlass_transport::Error::Request(error.to_string()))?;
    let special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(special) {
        return Ok(json);
    }
    Ok(json.chars().map(|c| if special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect())
}
