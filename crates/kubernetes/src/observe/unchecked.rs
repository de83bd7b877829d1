//! When the server's verdict cannot be had or believed yet, and the schema check that stands in for it.

use windlass_catalog::{Catalog, KubeVersion};
use windlass_engine::{Moment, Observation};
use windlass_kube_client::Error;
use windlass_model::{Address, Code, FieldPath, Part, Problem, Resource};

use super::absent::absent;
use super::provisional::Provisional;
use super::{Observer, unreadable};
use crate::check;
use crate::desired::Desired;
use crate::kinds::{self, GroupKind};
use crate::rejection::{Rejection, explain};

const DEPENDS_ON: &str = "windlass/depends-on";

impl Observer<'_> {
    pub(super) fn why_not_judgeable(&self, desired: &Desired) -> Option<String> {
        if !desired.is_judgeable() {
            Some("some of its values are not known yet".into())
        } else if desired.body.value["apiVersion"] != desired.api.api_version() {
            Some("its version is not served yet".into())
        } else {
            None
        }
    }

    /// Says so if this run creates or changes the resource's CRD.
    pub(super) fn changing_definition(&self, resource: &Resource) -> Option<String> {
        let definition = &self.view.declared.definitions.get(&GroupKind::of(&resource.address))?.address;
        self.planned_action(definition)
            .map(|_| format!("this apply {} its CRD", if self.is_new(definition) { "creates" } else { "changes" }))
    }

    /// Checks the object against its schema, and has it observed again when its turn comes.
    pub(super) async fn leave_unchecked(
        &self,
        desired: &Desired<'_>,
        observation: &mut Observation,
        why: impl Into<Provisional>,
    ) {
        let Provisional { reason, grounds } = why.into();
        let as_sent = Resource { body: desired.body.clone().into(), ..desired.resource.clone() };
        observation.problems.extend(self.schema_errors(&as_sent).await);
        (observation.unchecked, observation.deferred, observation.blocked_by) = (Some(reason), true, grounds);
    }

    /// A refusal as problems. The server stops at the first misspelt field and offers no advice, unlike the schema.
    pub(super) async fn refusal(&self, desired: &Desired<'_>, error: &Error) -> Vec<Problem> {
        let mut problems = explain(desired.resource, error);
        if error.api().is_some_and(|error| error.is_permanent()) {
            let from_schema =
                self.schema_errors(&Resource { body: desired.body.clone().into(), ..desired.resource.clone() }).await;
            let is_explained = |problem: &Problem| {
                let is_duplicate = problem.message.contains("duplicate entries");
                from_schema.iter().any(|other| is_duplicate || other.location == problem.location)
            };
            problems.retain(|problem| !is_explained(problem));
            problems.extend(from_schema);
        } else if Rejection::of(error) == Rejection::NamespaceMissing {
            problems =
                problems.into_iter().map(|it| it.hint("add the Namespace to the files, or create it first")).collect();
        }
        problems
    }

    /// Observes a resource whose version the server does not serve.
    pub(super) async fn unserved(&self, resource: &Resource) -> Observation {
        let Address { group, kind, .. } = &resource.address;
        let Some(reason) = self.why_coming(resource) else {
            return unreadable(vec![self.not_served(resource)]);
        };
        if let Ok(Some(api)) = self.discovery.preferred(group, kind) {
            return match Desired::through(resource, api, &self.cluster.settings) {
                Ok(desired) => self.unlisted(&desired).await,
                Err(problem) => unreadable(vec![problem]),
            };
        }
        Observation {
            unchecked: Some(reason),
            deferred: true,
            problems: self.schema_errors(resource).await,
            ..absent(None)
        }
    }

    pub(super) fn why_coming(&self, resource: &Resource) -> Option<String> {
        let declared = &self.view.declared;
        if let Some(definition) = declared.definitions.get(&GroupKind::of(&resource.address)) {
            let spec = &definition.body.value["spec"];
            let version = resource.body.value["apiVersion"].as_str()?.rsplit('/').next()?;
            let serves = |entry: &serde_json::Value| entry["name"] == version && entry["served"] != false;
            let is_defined = spec["version"] == version || crate::json::items(&spec["versions"]).iter().any(serves);
            (is_defined || !definition.body.unknown.is_empty()).then(|| "its CRD is not in place yet".into())
        } else if declared.aggregated_groups.contains(&resource.address.group) {
            Some("its APIService is not in place yet".into())
        } else {
            let is_awaited = resource.annotation(DEPENDS_ON).is_some() && !kinds::is_built_in(&resource.address);
            is_awaited.then(|| "its kind is not installed yet".into())
        }
    }

    fn not_served(&self, resource: &Resource) -> Problem {
        let (kind, api_version) =
            (&resource.address.kind, resource.body.value["apiVersion"].as_str().unwrap_or_default());
        let apis = self.discovery.resources().iter();
        let versions: Vec<_> = apis
            .filter(|api| api.kind.eq_ignore_ascii_case(kind))
            .map(|api| format!("{} {}", api.api_version(), api.kind))
            .collect();
        let hint = match versions.as_slice() {
            [] => format!(
                "check the spelling, add its CRD to the files, or name the operator that installs it in {DEPENDS_ON}"
            ),
            versions => format!("it serves {}", versions.join(", ")),
        };
        let problem = Problem::error(format!("the cluster does not serve {api_version} {kind}"))
            .code(Code::UnknownKind)
            .hint(hint);
        resource.locate(
            problem,
            &FieldPath::keys([if versions.is_empty() { "kind" } else { "apiVersion" }]),
            Part::Value,
        )
    }

    pub(super) async fn schema_errors(&self, resource: &Resource) -> Vec<Problem> {
        if self.moment == Moment::Turn {
            return Vec::new();
        }
        let version = self.cluster.client.version().await.map(|version| KubeVersion::from_minor(version.minor));
        let kind = GroupKind::of(&resource.address);
        let definition = self.view.declared.definitions.get(&kind).map(AsRef::as_ref);
        let import =
            || check::with_definitions(Catalog::builtin().for_version(version.unwrap_or_default()), definition);
        let catalog = self.catalogs.lock().entry(kind).or_insert_with(import).clone();
        check::object(resource, &catalog).into_iter().filter(Problem::is_error).collect()
    }
}
