//! Judging a new version, by the fixed rules and by `queryVersionConfig`.

use serde_json::Value;
use windlass_model::Problem;
use windlass_transport::{Method, Request};

use crate::client::{Client, ON_PREM, items};
use crate::delta::REQUIRED_BUNDLE;
use crate::error::ApiError;
use crate::kind::{Platform, Tier};
use crate::name::{Name, url_path};
use crate::version::Version;

/// The cluster that a resource rests on, as it will be when the resource's turn comes.
#[derive(Clone, Debug)]
pub(crate) struct Base {
    pub name: Name,
    /// Whether it exists now.
    pub exists: bool,
    /// Whether this run makes it, or makes it again.
    pub is_new: bool,
    /// Whether this run changes it, or waits for it.
    pub changes: bool,
    pub version: Option<String>,
    /// The bundle that its file asks for.
    pub bundle: Option<String>,
}

/// The version of a new resource, or the new version of an existing one.
pub(crate) struct VersionChange {
    from: Option<String>,
    to: String,
    pub base: Option<Base>,
}

impl VersionChange {
    pub fn new(from: Option<&str>, to: Option<&str>) -> Option<Self> {
        let to = to.filter(|to| Some(*to) != from && !to.is_empty())?;
        Some(Self { from: from.map(str::to_owned), to: to.to_owned(), base: None })
    }

    /// An error for what is known to fail. What cannot be asked is left to `validateOnly` and to the write.
    pub async fn check(self, client: &Client, name: &Name) -> Result<(), Problem> {
        let (from, to) = (self.from.as_deref().and_then(Version::parse), Version::parse(&self.to));
        let above = self.base.as_ref().and_then(|base| Version::parse(base.version.as_deref()?));
        if name.kind.tier == Tier::Pool {
            return to.zip(above).map_or(Ok(()), |(pool, cluster)| pool.fits_cluster(cluster));
        }
        if let Some((from, to)) = from.zip(to) {
            check_step(client, name, from, to).await?;
        }
        if let Some((user, admin)) = to.zip(above) {
            user.fits_admin(admin, name.kind.platform)?;
        }
        let admin = self.base.as_ref().filter(|base| base.exists);
        let scope = match (&self.from, admin) {
            (Some(_), _) => Some(("upgradeConfig.clusterName", name.to_string())),
            (None, Some(admin)) => Some(("createConfig.adminClusterName", admin.name.to_string())),
            (None, None) => None,
        };
        let is_general = scope.is_none();
        let Some(offers) = offers(client, name, scope).await else { return Ok(()) };
        match offers.iter().find(|offer| offer["version"] == *self.to) {
            Some(_) if is_general => Ok(()),
            Some(offer) => self.check_dependencies(offer).and_then(|()| self.check_bundle(name, offer)),
            // The offer may grow once the admin cluster has changed, and the general list may not be complete.
            None if admin.is_some_and(|admin| admin.changes) || is_general => {
                Err(Problem { severity: windlass_model::Severity::Warning, ..self.not_offered(&offers) })
            }
            None => Err(self.not_offered(&offers)),
        }
    }

    fn not_offered(&self, offers: &[Value]) -> Problem {
        let versions: Vec<_> = offers.iter().filter_map(|offer| offer["version"].as_str()).collect();
        let purpose =
            self.from.as_ref().map_or("for a new cluster".to_owned(), |from| format!("as an upgrade from {from}"));
        let hint = match versions.is_empty() {
            true => "no version is on offer; put the old one back".to_owned(),
            false => format!("the versions on offer are {}", versions.join(", ")),
        };
        Problem::error(format!("the service does not offer {} {purpose}", self.to)).hint(hint)
    }

    fn check_dependencies(&self, offer: &Value) -> Result<(), Problem> {
        let changing = self.base.as_ref().filter(|base| base.changes);
        let is_met_first = |dependency: &Value, base: &Base| {
            let planned = base.version.as_deref().and_then(Version::parse);
            Name::reported(&dependency["resourceName"], &base.name.place.project).is_none_or(|name| name == base.name)
                && (planned.is_none() || planned >= dependency["targetVersion"].as_str().and_then(Version::parse))
        };
        let unmet = items(&offer["dependencies"]).filter(|it| !changing.is_some_and(|base| is_met_first(it, base)));
        let describe = |dependency: &Value| {
            let text = |key: &str| dependency[key].as_str().unwrap_or("another version");
            let name = dependency["resourceName"].as_str().or(dependency["membership"].as_str()).unwrap_or("a cluster");
            let name = Name::parse(name).map_or(name.to_owned(), |name| name.address().to_string());
            format!("{name} to go from {} to {}", text("currentVersion"), text("targetVersion"))
        };
        let mut unmet: Vec<_> = unmet.map(describe).collect();
        if offer["hasDependencies"] == true && items(&offer["dependencies"]).next().is_none() && changing.is_none() {
            unmet.push("its admin cluster, or that cluster's other user clusters, to be upgraded".into());
        }
        if unmet.is_empty() {
            return Ok(());
        }
        Err(Problem::error(format!("{} first needs {}", self.to, unmet.join(", and ")))
            .hint("an admin cluster can be upgraded in the same apply; anything else needs an apply of its own first"))
    }

    fn check_bundle(&self, name: &Name, offer: &Value) -> Result<(), Problem> {
        let installs_it = |base: &Base| {
            base.changes && (base.version.is_none() || [&base.version, &base.bundle].contains(&&Some(self.to.clone())))
        };
        if name.kind.platform != Platform::Vmware
            || offer["isInstalled"] == true
            || self.base.as_ref().is_some_and(installs_it)
        {
            return Ok(());
        }
        let admin = self.base.as_ref().map_or("its admin cluster".to_owned(), |base| base.name.address().to_string());
        Err(Problem::error(format!("the bundle for {} is not installed on {admin}", self.to))
            .hint(format!("set `{REQUIRED_BUNDLE}: {}` on {admin}; one apply does both, in order", self.to)))
    }
}

async fn check_step(client: &Client, name: &Name, from: Version<'_>, to: Version<'_>) -> Result<(), Problem> {
    if to < from {
        return Err(Problem::error(format!("a cluster cannot go back from {from} to {to}"))
            .hint(format!("set it to {from} or newer")));
    }
    if !to.is_out_of_reach_of(from) {
        return Ok(());
    }
    // Admin clusters run the same releases as user clusters, and on VMware have no list of their own.
    let user = Name { kind: name.kind.at(Tier::User), ..name.clone() };
    let offers = offers(client, &user, None).await.unwrap_or_default();
    let known: Vec<_> = offers.iter().filter_map(|offer| Version::parse(offer["version"].as_str()?)).collect();
    Err(Problem::error(format!("{from} cannot be upgraded to {to} in one step"))
        .hint(format!("apply one minor version at a time: {from} → {}", to.path_from(from, &known).join(" → "))))
}

/// An error unless the service knows this admin cluster. Without the check, a mistyped membership would get a cluster
/// deleted that could not then be made again.
pub(crate) async fn require_admin(client: &Client, name: &Name, membership: &Value) -> Result<(), Problem> {
    let scope = membership.as_str().map(|membership| ("createConfig.adminClusterMembership", membership.to_owned()));
    query(client, name, scope).await.map(drop).map_err(|error| {
        Problem::error(format!("its new admin cluster cannot be found: {error}"))
            .hint("check the membership, and that the admin cluster is enrolled")
    })
}

/// The versions on offer; `None` if the kind has no such method or the service would not say.
async fn offers(client: &Client, name: &Name, scope: Option<(&str, String)>) -> Option<Vec<Value>> {
    name.kind.method("queryVersionConfig")?;
    query(client, name, scope).await.ok()
}

async fn query(client: &Client, name: &Name, scope: Option<(&str, String)>) -> Result<Vec<Value>, ApiError> {
    let request = Request::new(Method::POST, url_path("v1", &name.collection()) + ":queryVersionConfig");
    let reply = client.send(ON_PREM, request.queries(scope).json(&serde_json::json!({})).repeatable(true)).await?;
    Ok(items(&reply["versions"]).cloned().collect())
}
