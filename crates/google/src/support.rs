//! What Google's guides leave to `gkectl` on VMware. Nobody has seen the service refuse these, so each is a warning.

use serde_json::Value;
use windlass_model::Problem;

use crate::document::Document;
use crate::kind::{Platform, Tier};
use crate::live::Live;
use crate::version::Version;

const ADVANCED: &str = "enableAdvancedCluster";
/// From this minor version on, a cluster is an advanced one by default.
const ADVANCED_BY_DEFAULT: u32 = 33;
/// The first release at which API clients can create or upgrade an advanced cluster.
const ADVANCED_BY_API: (u32, u32) = (33, 200);
const LONGEST_ADMIN_NAME: usize = 20;

/// The warning for creating a cluster, and the field of `spec` that it is about.
pub(crate) fn of_creation(document: Document) -> Option<(Problem, &'static str)> {
    let version = version_of(document)?;
    let is_advanced = document.spec()[ADVANCED].as_bool().unwrap_or(version.minor >= ADVANCED_BY_DEFAULT);
    let what = match is_advanced {
        true if version.release() < ADVANCED_BY_API => "create an advanced cluster before 1.33.200",
        false if version.minor >= ADVANCED_BY_DEFAULT => "create a cluster that is not advanced after 1.32",
        _ => return None,
    };
    Some((unsupported(what, "choose another version, or create it with `gkectl` and `enroll` it"), "onPremVersion"))
}

/// The same for updating one.
pub(crate) fn of_update(document: Document, live: Live) -> Option<(Problem, &'static str)> {
    let (was_advanced, hint) = (live.0[ADVANCED] == true, "make this change with `gkectl`, and then in the files");
    if document.spec()[ADVANCED] == Value::Bool(true) && !was_advanced {
        return Some((unsupported("make a cluster an advanced one", hint), ADVANCED));
    }
    let from = Version::parse(live.version(document.kind)?)?;
    let to = version_of(document).filter(|to| *to > from)?;
    let what = if from.minor < ADVANCED_BY_DEFAULT && to.minor >= ADVANCED_BY_DEFAULT {
        "upgrade a cluster from 1.32 to 1.33"
    } else if was_advanced && to.release() < ADVANCED_BY_API {
        "upgrade an advanced cluster before 1.33.200"
    } else {
        return None;
    };
    Some((unsupported(what, hint), "onPremVersion"))
}

/// The warning for a new cluster's name.
pub(crate) fn of_name(document: Document) -> Option<Problem> {
    let is_admin = (document.kind.platform, document.kind.tier) == (Platform::Vmware, Tier::Admin);
    (is_admin && document.resource.address.name.len() > LONGEST_ADMIN_NAME).then(|| {
        let what = format!("give an admin cluster a name of more than {LONGEST_ADMIN_NAME} characters");
        unsupported(&what, "shorten the name, or `enroll` a cluster that `gkectl` made")
    })
}

fn version_of(document: Document<'_>) -> Option<Version<'_>> {
    let applies = document.kind.platform == Platform::Vmware && document.kind.tier != Tier::Pool;
    Version::parse(document.version().filter(|_| applies)?)
}

fn unsupported(what: &str, hint: &str) -> Problem {
    Problem::warning(format!("Google does not support using the API to {what}; that needs `gkectl`")).hint(hint)
}
