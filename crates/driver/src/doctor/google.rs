//! The checks of Google's side: credentials, APIs, permissions, versions, and the form of the replies.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_engine::TargetId;
use windlass_google::{Client, Obstacle, OnPrem, OnPremSettings};
use windlass_model::{Problem, Resource};

use super::{Check, Checks, Verdict};
use crate::converge::DesiredState;

/// Whether these checks show that nothing can be reached through Google.
pub(super) fn is_down(checks: &[Check]) -> bool {
    checks.iter().any(|check| check.verdict == Verdict::Failed && check.name == "credentials")
}

pub(super) async fn check(wanted: &DesiredState) -> Vec<Check> {
    let declared = wanted.graph.declared(TargetId::Platform);
    let projects = projects(wanted, &declared);
    if projects.is_empty() && declared.is_empty() {
        return Vec::new();
    }
    let mut google = Checks::of("Google");
    let client = match wanted.session.google().await {
        Ok(client) => client,
        Err(problem) => return google.fail("credentials", Some(problem)),
    };
    client.note_misfits();
    let (mut in_projects, mut can_list) = (Vec::new(), true);
    for (project, &uses_gateway) in &projects {
        let mut checks = Checks::of(format!("project {project}"));
        let access = client.check_access(project).await;
        can_list &= access.is_ok();
        let refusal = match access {
            Err(Obstacle::Credentials(problem)) => return google.fail("credentials", Some(problem)),
            Err(Obstacle::Api(problem)) => {
                in_projects.extend(checks.fail("APIs", Some(problem)));
                continue;
            }
            Err(Obstacle::Permission(problem)) => Some(problem),
            Ok(()) => None,
        };
        checks.add("APIs", "enabled", if uses_gateway { client.check_gateway_apis(project).await } else { Vec::new() });
        let missing = client.check_permissions(project, &declared, uses_gateway).await;
        checks.add(
            "rights",
            "the account has every permission that the stack needs",
            refusal.into_iter().chain(missing),
        );
        in_projects.extend(checks.done);
    }
    let mut checks = if can_list {
        google.add("credentials", "the token is accepted", None);
        let (stack, defaults) = (wanted.fleet.name.clone(), wanted.fleet.defaults.clone());
        let provider = OnPrem::new(
            client.clone(),
            OnPremSettings { stack, defaults, ignore: wanted.stack.ignore.clone(), events: Default::default() },
        );
        google.add("versions", "the service offers what the files ask for", provider.check_versions(&declared).await);
        google.add("replies", "they fit the API's description", misfits(client));
        google.done
    } else {
        google.skip("versions", "clusters cannot be listed")
    };
    checks.append(&mut in_projects);
    checks
}

/// The stack's projects, each with whether a cluster in it is reached through Connect Gateway.
fn projects(wanted: &DesiredState, declared: &[Arc<Resource>]) -> BTreeMap<String, bool> {
    let named = declared.iter().filter_map(|it| it.body.value["metadata"]["project"].as_str().map(str::to_owned));
    let default = wanted.fleet.defaults.project.clone().filter(|_| wanted.graph.targets.platform.selected);
    let mut projects: BTreeMap<_, _> = named.chain(default).map(|project| (project, false)).collect();
    projects.extend(wanted.fleet.sites.iter().filter_map(|site| Some((site.gateway()?.1.project.clone()?, true))));
    projects
}

fn misfits(client: &Client) -> Option<Problem> {
    let lines = client.misfits();
    let version = env!("CARGO_PKG_VERSION");
    (!lines.is_empty()).then(|| {
        Problem::warning(format!("replies differ from the description in windlass {version}:\n{}", lines.join("\n")))
            .hint("please report these lines; they hold none of your names or values")
    })
}
