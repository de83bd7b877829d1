//! Which versions a cluster or a pool may be created at, or upgraded to.

use super::Alternative;
use super::fields::Fields;
use super::kinds::{Kind, Platform, Role};
use super::resource::Resource;
use super::state::State;
use super::status::Status;

/// How many minor versions a pool may trail its cluster by, and a user cluster its admin cluster.
const WIDEST_SKEW: u32 = 2;

/// One of a platform's releases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    /// Its place among the releases, which orders them.
    rank: usize,
    pub minor: u32,
    pub text: &'static str,
}

impl Version {
    /// Oldest first.
    pub fn all(platform: &Platform) -> impl Iterator<Item = Self> + use<> {
        platform.versions.iter().enumerate().map(|(rank, text)| {
            let minor = text.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default();
            Self { rank, minor, text }
        })
    }

    pub fn parse(platform: &Platform, field: &str, text: &str) -> Result<Self, Status> {
        Self::all(platform).find(|version| version.text == text).ok_or_else(|| {
            Status::invalid(
                field,
                format!("{text:?} is not offered; the versions are {}", platform.versions.join(", ")),
            )
        })
    }

    /// The version that a resource runs, or else the one that it is being created at. A bare metal pool has none.
    pub fn of(resource: &Resource) -> Option<Self> {
        let asked = resource.version();
        let text =
            if resource.running_version.is_empty() || asked.is_empty() { asked } else { &resource.running_version };
        Self::all(resource.kind.platform).find(|version| version.text == text)
    }

    pub fn is_one_upgrade_from(self, current: Self) -> bool {
        self > current && self.minor <= current.minor + 1
    }

    /// Whether it trails too far behind an owner of this kind at `version`.
    fn trails(self, state: &State, kind: &Kind, version: Self) -> bool {
        let is_narrow = kind.role == Role::Admin && state.has(Alternative::NarrowSkew);
        self.minor + if is_narrow { 1 } else { WIDEST_SKEW } < version.minor
    }

    pub fn is_too_old_for(self, state: &State, owner: &Resource) -> bool {
        let suits_all = owner.invented && owner.kind.role == Role::Admin;
        !suits_all && Self::of(owner).is_some_and(|version| self.trails(state, owner.kind, version))
    }
}

/// Another resource that must be upgraded first.
pub(super) struct Dependency<'a> {
    pub resource: &'a Resource,
    pub current: Version,
    pub target: Version,
}

/// What stands between a resource of `kind` and `version`: an owner that is too old, or dependants that would be.
pub(super) fn dependencies<'a>(
    state: &State,
    kind: &Kind,
    version: Version,
    owner: Option<&'a Resource>,
    dependants: impl Iterator<Item = &'a Resource>,
) -> Vec<Dependency<'a>> {
    let owner_leads = kind.role == Role::Pool || version.minor >= kind.platform.admin_leads_from;
    let older_owner = owner.filter(|_| owner_leads).and_then(|resource| {
        let current = Version::of(resource).filter(|current| *current < version)?;
        Some(Dependency { resource, current, target: version })
    });
    let users_lead = kind.role == Role::Admin && !owner_leads;
    let is_too_old = |other: Version| if users_lead { other < version } else { other.trails(state, kind, version) };
    let left_behind = dependants.filter_map(|resource| {
        let current = Version::of(resource).filter(|current| is_too_old(*current))?;
        let target = Version::all(kind.platform).find(|target| !is_too_old(*target))?;
        Some(Dependency { resource, current, target })
    });
    older_owner.into_iter().chain(left_behind).collect()
}

/// Checks the version of a resource that is being created, or that was `before`.
pub(super) fn check(state: &State, resource: &Resource, before: Option<&Resource>) -> Result<(), Status> {
    let (kind, field) = (resource.kind, resource.kind.platform.version_field);
    if resource.version().is_empty() {
        return Ok(());
    }
    let version = Version::parse(kind.platform, field, resource.version())?;
    let refuse =
        |reason: String| Err(Status::precondition(format!("version {} cannot be used: {reason}", version.text)));
    let owner = state.owner(resource);
    let balances = |pool: &Resource| pool.spec.flag("config.enableLoadBalancer");
    // One that an upgrade of the control plane alone has left behind can still be changed in other ways.
    let was_so = before.is_some_and(|before| balances(before) && before.version() == version.text);
    if balances(resource) && !was_so && owner.and_then(Version::of).is_some_and(|cluster| version < cluster) {
        return refuse("a pool with enableLoadBalancer must have its cluster's version".into());
    }
    match before.filter(|before| !before.running_version.is_empty()).and_then(Version::of) {
        Some(current) if version == current => return Ok(()),
        _ if kind.role == Role::Pool => {}
        Some(current) if version < current => return refuse(format!("it is a downgrade from {}", current.text)),
        Some(current) if !version.is_one_upgrade_from(current) => {
            return refuse(format!("an upgrade from {} goes at most to 1.{}", current.text, current.minor + 1));
        }
        _ => {}
    }
    if let Some(Dependency { resource, current, target }) =
        dependencies(state, kind, version, owner, state.dependants(&resource.name)).first()
    {
        return refuse(format!("first upgrade {} from {} to {}", resource.name, current.text, target.text));
    }
    let Some(owner) = owner else { return Ok(()) };
    if version.is_too_old_for(state, owner) {
        return refuse(format!("it is too many minor versions behind {}", owner.name));
    }
    if kind.role == Role::User && kind.platform.needs_bundles && !owner.bundles.contains(version.text) {
        return refuse(format!(
            "its bundle is not installed on {}; set platformConfig.requiredPlatformVersion there",
            owner.name
        ));
    }
    Ok(())
}
