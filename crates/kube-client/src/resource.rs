//! Kinds and objects, and the paths that lead to them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::Error;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// A kind as one API version serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ApiResource {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The name in paths, such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// What discovery says can be done with it. Empty if it did not come from discovery.
    pub verbs: Vec<String>,
}

impl ApiResource {
    /// A resource that is known without asking the server.
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = split_api_version(api_version);
        let (group, version, kind, plural) = (group.into(), version.into(), kind.into(), plural.into());
        Self { group, version, kind, plural, namespaced, verbs: Vec::new() }
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> String {
        join_api_version(&self.group, &self.version)
    }

    /// Whether discovery lists `verb` for it.
    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|known| known == verb)
    }

    /// One of its objects. The namespace is ignored for a kind that has none.
    pub fn object<'a>(&'a self, namespace: Option<&'a str>, name: &'a str) -> ObjectRef<'a> {
        ObjectRef { resource: self, namespace, name, subresource: None }
    }

    /// The path of its objects in one namespace, or in all.
    pub fn path(&self, namespace: Option<&str>) -> Result<String, Error> {
        let mut path = group_version_path(&self.group, &self.version)?;
        if let Some(namespace) = namespace.filter(|_| self.namespaced) {
            path.push_str("/namespaces");
            push_segment(&mut path, "namespace", namespace)?;
        }
        push_segment(&mut path, "resource", &self.plural)?;
        Ok(path)
    }
}

/// One object, or one of its subresources.
#[derive(Debug, Clone, Copy)]
pub struct ObjectRef<'a> {
    resource: &'a ApiResource,
    namespace: Option<&'a str>,
    name: &'a str,
    subresource: Option<&'a str>,
}

impl<'a> ObjectRef<'a> {
    /// A subresource of the object, such as `status`.
    pub fn subresource(self, subresource: &'a str) -> Self {
        Self { subresource: Some(subresource), ..self }
    }

    /// Its path, with every name escaped.
    pub fn path(&self) -> Result<String, Error> {
        // With no namespace the server would answer 404, which reads as "the object is gone".
        let mut path = self.resource.path(Some(self.namespace.unwrap_or_default()))?;
        push_segment(&mut path, "name", self.name)?;
        if let Some(subresource) = self.subresource {
            push_segment(&mut path, "subresource", subresource)?;
        }
        Ok(path)
    }
}

pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(crate) fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

pub(crate) fn group_version_path(group: &str, version: &str) -> Result<String, Error> {
    let mut path = String::from(if group.is_empty() { "/api" } else { "/apis" });
    if !group.is_empty() {
        push_segment(&mut path, "group", group)?;
    }
    push_segment(&mut path, "version", version)?;
    Ok(path)
}

/// The server decodes a path before routing it, so escaping alone would not keep `web/status` from being a route.
fn push_segment(path: &mut String, role: &'static str, name: &str) -> Result<(), Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Name { role, name: name.to_owned() });
    }
    path.push('/');
    path.extend(utf8_percent_encode(name, ESCAPED));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_escaped() {
        let roles = ApiResource::new("rbac.authorization.k8s.io/v1", "Role", "roles", true);
        assert_eq!(
            roles.object(Some("shop"), "system:a b?watch=1#é").path().unwrap(),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/system:a%20b%3Fwatch%3D1%23%C3%A9"
        );
    }

    #[test]
    fn a_name_that_would_change_the_route_is_refused() {
        let pods = ApiResource::new("v1", "Pod", "pods", true);
        for name in ["", ".", "..", "web/status", "web%2Fstatus"] {
            assert!(pods.object(Some("shop"), name).path().is_err(), "{name}");
            assert!(pods.object(Some(name), "web").path().is_err(), "{name}");
        }
        assert!(pods.object(None, "web").path().is_err());
    }
}
