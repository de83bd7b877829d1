//! A resource as it is sent to one particular server.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use windlass_catalog::formats::is_base64;
use windlass_kube_client::{ApiResource, Discovery, ObjectRef};
use windlass_kube_convert::convert;
use windlass_model::{Address, FieldPath, FieldPattern, Ignore, KEEP, Marked, Part, Problem, Resource, Step, digest};

use crate::json::{self, items};
use crate::kinds;
use crate::marks::Mark;
use crate::normalise::normalise;
use crate::secrecy::{SecretPath, shown};
use crate::{ClusterSettings, rejection};

pub(crate) struct Desired<'r> {
    pub resource: &'r Resource,
    /// The address with the scope that the server gives the kind, which the files could only guess.
    pub key: Address,
    pub api: ApiResource,
    /// The document to send, without our marks.
    pub body: Marked,
    /// The digest of that, masked.
    pub digest: String,
    /// The parts that the digest cannot vouch for: secrets, and URLs with a password.
    pub hidden: Vec<FieldPath>,
    pub mark: Mark,
    /// The fields that `ignore:` leaves to others.
    pub ignored: Vec<FieldPattern>,
    pub warnings: Vec<Problem>,
}

impl<'r> Desired<'r> {
    /// Prepares a resource for a server. `None` if the server serves neither its version nor a successor.
    pub fn served(
        resource: &'r Resource,
        discovery: &Discovery,
        settings: &ClusterSettings,
    ) -> Result<Option<Self>, Problem> {
        let at_version = |problem| resource.locate(problem, &FieldPath::keys(["apiVersion"]), Part::Value);
        let is_served = |api_version: &str, kind: &str| !matches!(discovery.find(api_version, kind), Ok(None));
        let converted = convert(&resource.body.value, is_served).map_err(|error| {
            let field = rejection::field_path(error.field().unwrap_or("apiVersion"), &resource.body.value);
            resource.locate(Problem::error(&error).hint(error.hint()), &field, Part::Value)
        })?;
        let warnings = converted.iter().map(|converted| {
            at_version(
                Problem::warning(converted.warning())
                    .hint("`windlass render --kube-version` prints the converted file"),
            )
        });
        let warnings = warnings.collect();
        let body = converted
            .map_or_else(|| Marked::clone(&resource.body), |converted| carry_marks(&resource.body, converted.object));
        let found = discovery.find(body.value["apiVersion"].as_str().unwrap_or_default(), &resource.address.kind);
        let api = found
            .map_err(|failure| at_version(Problem::error(failure).hint("check its APIService, then try again")))?;
        api.map(|api| Ok(Self { warnings, ..Self::prepare(resource, body, api, settings)? })).transpose()
    }

    /// Prepares a resource whose version is not served yet, to be looked up in another one.
    pub fn through(resource: &'r Resource, api: &ApiResource, settings: &ClusterSettings) -> Result<Self, Problem> {
        Self::prepare(resource, Marked::clone(&resource.body), api, settings)
    }

    fn prepare(
        resource: &'r Resource,
        mut body: Marked,
        api: &ApiResource,
        settings: &ClusterSettings,
    ) -> Result<Self, Problem> {
        let key = scoped(&resource.address, api, &settings.namespace);
        match &key.scope {
            Some(namespace) => json::set(&mut body.value, &["metadata", "namespace"], namespace.as_str()),
            None => drop(json::remove(&mut body.value, &["metadata", "namespace"])),
        }
        if kinds::is_secret(&key) {
            check_secret(resource)?;
            fold_string_data(&mut body);
        }
        if kinds::is_built_in(&key) {
            normalise(&mut body, &key);
        }
        let hidden = body.hidden();
        let digest =
            if hidden.is_empty() && body.unknown.is_empty() { digest(&body.value) } else { digest(&body.masked()) };
        let mark = Mark::new(&settings.stack, SecretPath::all_in(&body));
        let ignored = Ignore::fields_of(&settings.ignore, &key);
        let api = ApiResource { verbs: Vec::new(), ..api.clone() };
        Ok(Self { resource, key, api, body, digest, hidden, mark, ignored, warnings: Vec::new() })
    }

    pub fn object(&self) -> ObjectRef<'_> {
        self.api.object(self.key.scope.as_deref(), &self.key.name)
    }

    /// The document with our marks, for an object that does not exist yet.
    pub fn as_new(&self, id: &str) -> Value {
        let mut object = self.body.value.clone();
        self.mark.stamp(&mut object, id);
        object
    }

    /// An object from the server as a plan shows it: without its bookkeeping, and with what is or was secret marked.
    pub fn shown(&self, object: Value) -> Marked {
        shown(object, &self.mark.secret)
    }

    /// Whether it is a kept Namespace with nothing but a name. Owning one would never change or delete it.
    pub fn only_has_to_exist(&self) -> bool {
        let metadata = || json!({"name": self.key.name, "annotations": {KEEP: "true"}});
        kinds::is_namespace(&self.key)
            && self.resource.body.value == json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata()})
    }

    /// Whether the server can judge it. Any text will do for an annotation's value, so those may be unknown.
    pub fn is_judgeable(&self) -> bool {
        let is_annotation =
            |path: &FieldPath| matches!(path.0.as_slice(), [.., Step::Key(map), Step::Key(_)] if map == "annotations");
        self.body.unknown.iter().all(is_annotation)
    }

    /// For a Job that the server removes once it has finished, what tells one version of it from another.
    pub fn vanishing_hash(&self, salt: Option<&str>) -> Option<String> {
        vanishes(self.resource).then(|| match salt.filter(|_| !self.body.secret.is_empty()) {
            Some(salt) => digest(&json!([salt, self.body.value])),
            None => digest(&self.body.without_marked_parts()),
        })
    }
}

pub(crate) fn vanishes(Resource { address, body, .. }: &Resource) -> bool {
    address.is("batch", "Job") && !body.value["spec"]["ttlSecondsAfterFinished"].is_null()
}

pub(crate) fn needs_salt(resource: &Resource) -> bool {
    vanishes(resource) && !resource.body.secret.is_empty()
}

/// An address with a namespace if, and only if, its kind has them.
pub(crate) fn scoped(address: &Address, api: &ApiResource, default_namespace: &str) -> Address {
    let scope = api.namespaced.then(|| address.scope.as_deref().unwrap_or(default_namespace).to_owned());
    Address { scope, ..address.clone() }
}

/// Finds the marked values again in a converted document, where they may have moved.
fn carry_marks(original: &Marked, converted: Value) -> Marked {
    let carry = |marks: &[FieldPath]| {
        let mut carried = Vec::new();
        for mark in marks {
            match (mark.get(&original.value), mark.get(&converted)) {
                (Some(value), None) if !find_value(&converted, value, FieldPath::default(), &mut carried) => {
                    // It was reshaped, so all that it can have gone into is marked.
                    carried.push(FieldPath(mark.0.iter().take(1).cloned().collect()));
                }
                (Some(_), Some(_)) => carried.push(mark.clone()),
                _ => {}
            }
        }
        carried
    };
    Marked { secret: carry(&original.secret), unknown: carry(&original.unknown), value: converted }
}

fn find_value(within: &Value, wanted: &Value, path: FieldPath, found: &mut Vec<FieldPath>) -> bool {
    let before = found.len();
    if within == wanted {
        found.push(path);
    } else if let Some(map) = within.as_object() {
        for (key, part) in map {
            find_value(part, wanted, path.join(key.as_str()), found);
        }
    } else {
        for (index, item) in items(within).iter().enumerate() {
            find_value(item, wanted, path.join(index), found);
        }
    }
    found.len() > before
}

/// The server quotes a value of the wrong type, in spellings that could slip past scrubbing, so it never sees one.
fn check_secret(resource: &Resource) -> Result<(), Problem> {
    for field in ["data", "stringData"] {
        let fault = |path: FieldPath, message: &str, hint: &str| match resource.body.has_unknown_at(&path) {
            true => Ok(()),
            false => Err(resource.locate(Problem::error(format!("`{path}` {message}")).hint(hint), &path, Part::Key)),
        };
        let (path, values) = (FieldPath::keys([field]), &resource.body.value[field]);
        if !values.is_object() && !values.is_null() {
            fault(path.clone(), "must be a map", "write one `key: value` on each line below it")?;
        }
        for (key, value) in values.as_object().into_iter().flatten() {
            match value {
                Value::String(text) if field == "data" && !is_base64(text) => {
                    fault(path.join(key.as_str()), "is not base64", "encode it, or move it to `stringData`")?;
                }
                Value::String(_) | Value::Null => {}
                _ => fault(path.join(key.as_str()), "must be a string", "put the value in quotes")?,
            }
        }
    }
    Ok(())
}

/// The server would move `stringData` into `data` itself, where nobody would own it and a dropped key would live on.
pub(crate) fn fold_string_data(secret: &mut Marked) {
    if !secret.value["stringData"].is_object() {
        return;
    }
    let Some(Value::Object(values)) = json::remove(&mut secret.value, &["stringData"]) else { return };
    for (key, value) in values {
        json::set(&mut secret.value, &["data", &key], STANDARD.encode(value.as_str().unwrap_or_default()));
    }
    let first_steps = secret.secret.iter_mut().chain(&mut secret.unknown).filter_map(|mark| mark.0.first_mut());
    first_steps.filter(|step| **step == Step::from("stringData")).for_each(|step| *step = "data".into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn string_data_wins_and_stays_secret() {
        let value = json!({"data": {"a": "b2xk"}, "stringData": {"a": "new"}});
        let mut secret = Marked { value, secret: vec![FieldPath::keys(["stringData", "a"])], unknown: Vec::new() };
        fold_string_data(&mut secret);
        assert_eq!(
            (&secret.value, secret.masked()),
            (&json!({"data": {"a": "bmV3"}}), json!({"data": {"a": "(secret)"}}))
        );
    }

    #[test]
    fn a_mark_follows_its_value_through_a_conversion() {
        let secret = vec![FieldPath::keys(["spec", "backend", "serviceName"])];
        let old = Marked { value: json!({"spec": {"backend": {"serviceName": "x"}}}), secret, unknown: Vec::new() };
        let new = carry_marks(&old, json!({"spec": {"defaultBackend": {"service": {"name": "x"}}}}));
        assert_eq!(new.secret, [FieldPath::keys(["spec", "defaultBackend", "service", "name"])]);
    }
}
