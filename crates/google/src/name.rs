//! Google's resource names.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use windlass_model::{Address, Problem, Selector};

use crate::kind::{GROUP, KINDS, Kind, Tier};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The project and location of resources that name none.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    /// A project's id or number.
    pub project: Option<String>,
    /// A region such as `us-west1`.
    pub location: Option<String>,
}

/// A project and a location.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub project: String,
    pub location: String,
}

impl Defaults {
    pub(crate) fn place(&self) -> Result<Place, Problem> {
        let project = self.project.clone().ok_or_else(|| {
            Problem::error("no Google Cloud project is set")
                .hint("set `google.project` in windlass.yaml, or pass --project, or set GCP_PROJECT")
        })?;
        let location = self.location.clone().ok_or_else(|| {
            Problem::error("no Google Cloud location is set")
                .hint("set `google.location` in windlass.yaml, or pass --location")
        })?;
        Ok(Place { project: segment("project", &project)?, location: segment("location", &location)? })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/locations/{}", self.project, self.location)
    }
}

/// The full name of a cluster or a pool.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name {
    pub kind: &'static Kind,
    pub place: Place,
    /// A pool's cluster.
    pub cluster: Option<String>,
    pub id: String,
}

impl Name {
    /// Reads a name such as `projects/P/locations/L/vmwareClusters/C`.
    pub fn parse(text: &str) -> Option<Self> {
        let kind_of = |collection: &str| KINDS.iter().find(|kind| kind.collection == collection);
        let segments: Vec<_> = text.split('/').collect();
        let ["projects", project, "locations", location, collection, id, below @ ..] = &segments[..] else {
            return None;
        };
        let place = Place { project: (*project).into(), location: (*location).into() };
        let top = kind_of(collection).filter(|kind| kind.tier != Tier::Pool)?;
        let top = Self { kind: top, place, cluster: None, id: (*id).into() };
        match below {
            _ if !segments.iter().all(|part| is_segment(part)) => None,
            [] => Some(top),
            [pools, id] if top.kind.tier == Tier::User && *pools == top.kind.at(Tier::Pool).collection => {
                Some(top.pool(id))
            }
            _ => None,
        }
    }

    /// Reads a name that the server gave, which may have the number of the project that was asked for by id.
    pub fn reported(name: &Value, project: &str) -> Option<Self> {
        let mut name = Self::parse(name.as_str()?)?;
        project.clone_into(&mut name.place.project);
        Some(name)
    }

    /// The resource that an address as typed stands for.
    pub fn selected(selector: &Selector, defaults: &Defaults) -> Result<Self, Problem> {
        let kind = Kind::named(&selector.kind).ok_or_else(|| unknown_kind(&selector.kind))?;
        if (kind.tier == Tier::Pool) != selector.scope.is_some() {
            let scope = if kind.tier == Tier::Pool { "CLUSTER/" } else { "" };
            let problem = Problem::error(format!("`{selector}` is not the address of a {}", kind.name));
            return Err(problem.hint(format!("write {}/{scope}NAME", kind.name)));
        }
        let cluster = selector.scope.as_deref().map(|cluster| segment("cluster", cluster)).transpose()?;
        Ok(Self { kind, place: defaults.place()?, cluster, id: segment("name", &selector.name)? })
    }

    /// The same in every location of the project, which only a list can use.
    pub fn anywhere(selector: &Selector, defaults: &Defaults) -> Result<Self, Problem> {
        let mut name = Self::selected(selector, &Defaults { location: Some("any".into()), ..defaults.clone() })?;
        name.place.location = "-".into();
        Ok(name)
    }

    /// The error for a resource that should exist and does not.
    pub fn missing(&self) -> Problem {
        Problem::error(format!("{self} does not exist")).hint("check the name, the project and the location")
    }

    pub fn address(&self) -> Address {
        Address::new(GROUP, self.kind.name, self.cluster.as_deref(), &self.id)
    }

    /// One of this user cluster's pools.
    pub fn pool(&self, id: &str) -> Self {
        Self {
            kind: self.kind.at(Tier::Pool),
            place: self.place.clone(),
            cluster: Some(self.id.clone()),
            id: id.into(),
        }
    }

    /// A pool's cluster.
    pub fn parent(&self) -> Option<Self> {
        let id = self.cluster.clone()?;
        Some(Self { kind: self.kind.at(Tier::User), place: self.place.clone(), cluster: None, id })
    }

    /// The cluster whose operations this resource's must queue with: a pool's cluster, or the cluster itself.
    pub fn lane(&self) -> Self {
        self.parent().unwrap_or_else(|| self.clone())
    }

    /// The name of the collection that holds it.
    pub fn collection(&self) -> String {
        let above = self.parent().map_or_else(|| self.place.to_string(), |parent| parent.to_string());
        format!("{above}/{}", self.kind.collection)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.collection(), self.id)
    }
}

pub(crate) fn unknown_kind(kind: &str) -> Problem {
    let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    let hint = match windlass_catalog::nearest(kind, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the kinds are {}", names.join(", ")),
    };
    Problem::error(format!("GKE On-Prem has no kind `{kind}`")).hint(hint)
}

/// The URL path of a resource name. No character of the name can change the route.
pub(crate) fn url_path(version: &str, name: &impl fmt::Display) -> String {
    let escape = |segment: &str| format!("/{}", utf8_percent_encode(segment, ESCAPED));
    format!("{version}/{name}").split('/').map(escape).collect()
}

/// `-` is left out because it stands for every project, location or cluster.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | ".." | "-") && !text.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control())
}

/// Text that can be one step of a resource name.
pub(crate) fn segment(what: &str, text: &str) -> Result<String, Problem> {
    if is_segment(text) {
        return Ok(text.to_owned());
    }
    Err(Problem::error(format!("`{text}` cannot be a {what}")).hint("give the short name, with no slash or space"))
}

/// Whether two projects can be the same. An id and a number cannot be told apart without another API.
pub(crate) fn may_be_same_project(one: &str, other: &str) -> bool {
    one == other || is_project_number(one) != is_project_number(other)
}

pub(crate) fn is_project_number(project: &str) -> bool {
    project.bytes().all(|byte| byte.is_ascii_digit())
}

/// A fleet membership: `projects/P/locations/L/memberships/ID`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Membership<'a> {
    pub project: &'a str,
    pub location: &'a str,
    pub id: &'a str,
}

impl<'a> Membership<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        let text = value.as_str()?;
        match text.strip_prefix("//gkehub.googleapis.com/").unwrap_or(text).split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "locations", location, "memberships", id] => {
                [project, location, id].into_iter().all(is_segment).then_some(Self { project, location, id })
            }
            _ => None,
        }
    }

    /// Whether both values name one membership, even if one has the project's number and the other its id.
    pub fn same(one: &Value, other: &Value) -> bool {
        Membership::of(one).zip(Membership::of(other)).is_some_and(|(one, other)| {
            (one.location, one.id) == (other.location, other.id) && may_be_same_project(one.project, other.project)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_print_as_they_were_read() {
        for text in ["vmwareAdminClusters/a", "bareMetalClusters/c/bareMetalNodePools/p"] {
            let text = format!("projects/p/locations/l/{text}");
            assert_eq!(Name::parse(&text).unwrap().to_string(), text);
        }
        for text in ["vmwareNodePools/p", "vmwareClusters/c/bareMetalNodePools/p", "vmwareClusters/..", "x/y"] {
            assert_eq!(Name::parse(&format!("projects/p/locations/l/{text}")), None);
        }
    }

    #[test]
    fn a_name_cannot_add_a_verb_or_a_parameter() {
        assert_eq!(url_path("v1", &"a/b:unenroll?force=true"), "/v1/a/b%3Aunenroll%3Fforce%3Dtrue");
    }

    #[test]
    fn a_project_number_stands_for_an_id_but_another_id_does_not() {
        let of = |project: &str| json!(format!("projects/{project}/locations/global/memberships/a"));
        assert!(Membership::same(&of("acme"), &of("1234")));
        assert!(!Membership::same(&of("acme"), &of("other")) && !Membership::same(&of("12"), &of("34")));
    }
}
