//! Comparing the files with the inventory. Only what would change costs a request.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{Action, Comparison, Finding, Moment, Observation, Owner, Purpose};
use windlass_model::{FieldChange, FieldPath, Part, Problem, Resource};
use windlass_transport::Request;

use super::inventory::Inventory;
use super::{OnPrem, SurveyedOnPrem, orphans, pools};
use crate::client::ON_PREM;
use crate::delta::{Delta, REQUIRED_BUNDLE, creation, is_enrolment_of};
use crate::document::{Document, spec_path};
use crate::error::ApiError;
use crate::export::shown;
use crate::kind::{ADMIN_MEMBERSHIP, Tier};
use crate::live::Live;
use crate::marks::KEEP;
use crate::name::{Membership, Name, url_path};
use crate::requests::Write;
use crate::support;
use crate::update;
use crate::upgrade::{Base, VersionChange, require_admin};

/// An observation, with the questions that only the service can answer.
#[derive(Default)]
struct Draft {
    observation: Observation,
    version: Option<VersionChange>,
    /// Whether it replaces a cluster, under an admin cluster that the inventory does not have.
    doubts_admin: bool,
    /// Whether it is deleted to be made in another project or location.
    moves: bool,
    /// The requests to try with `validateOnly`.
    validation: Vec<Write>,
}

/// Compares with one state of the inventory.
struct Observer<'a> {
    inventory: &'a Inventory,
    stack: &'a str,
    moment: Moment,
    bases: HashMap<Name, Base>,
}

impl OnPrem {
    /// What a plan would say against the versions in the files. Unlike a plan, it starts no preflight checks.
    pub async fn check_versions(&self, declared: &[Arc<Resource>]) -> Vec<Problem> {
        let (surveyed, mut problems) = match self.look(declared, Purpose::Converge).await {
            Ok((surveyed, survey)) => (surveyed, survey.problems),
            Err(problem) => return vec![problem],
        };
        for (resource, observation) in declared.iter().zip(surveyed.observe_all(declared, Moment::Preview, false).await)
        {
            problems.extend(observation.problems);
            if matches!(observation.finding, Finding::Absent { enroll: false, .. }) {
                let warning = Document::of(resource).and_then(|it| Some(at_version(it, support::of_creation(it)?.0)));
                problems.extend(warning);
            }
        }
        problems
    }
}

impl SurveyedOnPrem {
    pub(super) async fn observe_all(
        &self,
        resources: &[Arc<Resource>],
        moment: Moment,
        validates: bool,
    ) -> Vec<Observation> {
        let names = join_all(resources.iter().map(|resource| self.prepare(resource, moment))).await;
        let drafts: Vec<_> = {
            let inventory = self.inventory();
            let mut observer =
                Observer { inventory: &inventory, stack: &self.api.settings.stack, moment, bases: HashMap::new() };
            let draft = |named: Result<_, _>| {
                named.and_then(|(document, name)| Ok((observer.draft(document, &name)?, document, name)))
            };
            names.into_iter().map(draft).collect()
        };
        let complete = async |draft: Result<(Draft, Document, Name), Problem>| match draft {
            Ok((mut draft, document, name)) => {
                draft.validation.retain(|_| validates);
                self.complete(draft, document, &name, moment).await
            }
            Err(problem) => Observation { problems: vec![problem], ..Observation::default() },
        };
        let mut pending = Vec::with_capacity(drafts.len());
        for draft in drafts {
            pending.push(complete(draft));
        }
        join_all(pending).await
    }

    /// Notes the resolved body, and reads the resource afresh unless the survey will do.
    async fn prepare<'r>(&self, resource: &'r Arc<Resource>, moment: Moment) -> Result<(Document<'r>, Name), Problem> {
        let (document, name) = Document::named(resource)?;
        let was_surveyed = self.inventory().declared.insert(name.clone(), resource.clone()).is_some();
        if moment == Moment::Turn || !was_surveyed {
            self.reread(&name).await.map_err(|error| resource.blame(error.into()))?;
        }
        let failed = self.inventory().live.get(&name).filter(|live| Live(live).trouble().is_some()).cloned();
        self.note_if_only_recorded(&name, failed.as_ref()).await;
        Ok((document, name))
    }

    pub(super) async fn note_if_only_recorded(&self, name: &Name, live: Option<&Value>) {
        match live {
            Some(live) if self.api.client.is_only_recorded(name, Live(live)).await => {
                self.inventory().only_recorded.insert(name.clone())
            }
            _ => self.inventory().only_recorded.remove(name),
        };
    }

    async fn reread(&self, name: &Name) -> Result<(), ApiError> {
        let cluster = name.lane();
        let pools =
            async { if name.kind.tier == Tier::User { self.api.client.pools(name).await } else { Ok(Vec::new()) } };
        let parent = async { if cluster == *name { Ok(None) } else { self.api.client.get(&cluster).await.map(Some) } };
        let (running, live, parent, pools) = tokio::try_join!(
            self.api.client.running_operations(&name.place),
            self.api.client.get(name),
            parent,
            pools
        )?;
        let mut inventory = self.inventory();
        inventory.set_running(&name.place, running);
        parent.into_iter().for_each(|parent| inventory.set(&cluster, parent));
        inventory.set(name, None);
        inventory.set(name, live);
        inventory.live.extend(pools);
        Ok(())
    }

    async fn complete(&self, draft: Draft, document: Document<'_>, name: &Name, moment: Moment) -> Observation {
        let Draft { mut observation, version, doubts_admin, moves, validation } = draft;
        if moment == Moment::Status || observation.problems.iter().any(Problem::is_error) {
            return observation;
        }
        if doubts_admin && let Err(problem) = require_admin(&self.api.client, name, document.admin_membership()).await {
            observation.problems.push(document.resource.locate(problem, &spec_path(ADMIN_MEMBERSHIP), Part::Value));
        }
        if moves && let Err(error) = self.api.client.send(ON_PREM, Request::get(url_path("v1", &name.place))).await {
            let problem = Problem::error(format!("its new location cannot be found: {error}"))
                .hint("check the project and the location");
            observation.problems.push(document.resource.blame(problem));
        }
        if let Some(problem) = async { version?.check(&self.api.client, name).await.err() }.await {
            observation.problems.push(at_version(document, problem));
        }
        for write in validation {
            if !observation.problems.iter().any(Problem::is_error) {
                self.preflight(write, document, name, moment, &mut observation).await;
            }
        }
        observation
    }
}

/// A file may give another version and still not change it, if `ignore:` leaves the field to others.
fn changes_version(name: &Name, fields: &[FieldChange]) -> bool {
    fields.iter().any(|field| Some(field.path.as_str()) == name.kind.version_field)
}

fn at_version(document: Document, problem: Problem) -> Problem {
    document.resource.locate(problem, &spec_path(document.kind.version_field.unwrap_or_default()), Part::Value)
}

impl Observer<'_> {
    /// Whether what a resource rests on counts as the files have it, since this run changes that first.
    fn looks_ahead(&self) -> bool {
        !matches!(self.moment, Moment::Turn | Moment::Status)
    }

    fn delta(&self, document: Document, name: &Name, live: Live) -> Result<Delta, Problem> {
        Delta::new(
            document,
            live,
            Some(self.stack),
            &self.inventory.situation(document, name, live, self.looks_ahead()),
        )
    }

    fn draft(&mut self, document: Document, name: &Name) -> Result<Draft, Problem> {
        let inventory = self.inventory;
        let base = inventory.above(document, name).map(|above| self.base(&above));
        let goes_with_cluster = name.kind.tier == Tier::Pool && base.as_ref().is_some_and(|base| base.is_new);
        let live = inventory.get(name).filter(|_| !goes_with_cluster);
        let left_behind = if live.is_none() { inventory.left_behind(name, self.stack) } else { None };
        let mut draft = match (live, left_behind) {
            (Some(live), _) if !live.is_leaving() => self.present(document, name, live),
            (None, Some((old, live))) if !goes_with_cluster && !live.is_leaving() => {
                self.require_cluster(document, name, base.as_ref()).and_then(|()| self.moved(document, name, old, live))
            }
            _ => self.absent(document, name, base.as_ref()),
        }
        .map_err(|problem| if problem.address.is_some() { problem } else { document.resource.blame(problem) })?;
        if matches!(draft.observation.finding, Finding::Unchanged | Finding::StaleMarks) {
            return Ok(draft);
        }
        if name.kind.tier == Tier::Pool
            && self.moment != Moment::Status
            && let Some(problem) =
                pools::check_balancer(document, live, base.as_ref().and_then(|it| it.version.as_deref()))
        {
            draft.observation.problems.push(at_version(document, problem));
        }
        let waits_for = if !document.resource.body.unknown.is_empty() {
            Some("it uses values that are known only after apply".to_owned())
        } else if let Some(base) = base.as_ref().filter(|base| base.is_new || base.changes) {
            let what = if base.name.kind.name.ends_with("AdminCluster") { "admin cluster" } else { "cluster" };
            Some(format!("its {what} is {} first", if base.is_new { "made" } else { "changed" }))
        } else {
            (self.moment != Moment::Turn && inventory.is_busy(&name.lane()))
                .then(|| "an operation is running".to_owned())
        };
        if waits_for.is_some() {
            draft.observation.deferred = true;
            draft.observation.unchecked = waits_for;
            draft.validation.clear();
        }
        if let Some(version) = &mut draft.version {
            version.base = base;
        }
        Ok(draft)
    }

    /// What a cluster will be by the time that this run comes to what rests on it.
    fn base(&mut self, name: &Name) -> Base {
        if let Some(base) = self.bases.get(name) {
            return base.clone();
        }
        let live = self.inventory.get(name);
        let planned = self.inventory.document(name).filter(|_| self.looks_ahead());
        let delta = planned.zip(live).and_then(|(document, live)| self.delta(document, name, live).ok());
        let is_replaced = delta.as_ref().is_some_and(|delta| !delta.immutable.is_empty());
        let keeps_version = delta.as_ref().is_some_and(|delta| !changes_version(name, &delta.fields));
        let version = match planned.filter(|it| it.is_pinned() && !keeps_version) {
            Some(document) => document.version(),
            None => live.and_then(|live| live.version(name.kind)),
        };
        let base = Base {
            name: name.clone(),
            exists: live.is_some(),
            is_new: planned.is_some() && (is_replaced || live.is_none_or(Live::is_leaving)),
            changes: delta.is_some_and(|delta| !delta.fields.is_empty())
                || (planned.is_some() && live.is_some_and(|live| live.trouble().is_some())),
            version: version.map(str::to_owned),
            bundle: planned.and_then(|it| it.known(&spec_path(REQUIRED_BUNDLE))?.as_str()).map(str::to_owned),
        };
        self.bases.entry(name.clone()).or_insert(base).clone()
    }

    /// An error for a pool that has no cluster to be made in.
    fn require_cluster(&self, document: Document, name: &Name, base: Option<&Base>) -> Result<(), Problem> {
        let cluster = base.filter(|_| name.kind.tier == Tier::Pool);
        let is_declared =
            |base: &Base| self.moment == Moment::Status && self.inventory.declared.contains_key(&base.name);
        if let Some(cluster) = cluster.filter(|base| !base.exists && !base.is_new && !is_declared(base)) {
            let problem = Problem::error(format!("its cluster, {}, does not exist", cluster.name))
                .hint("check `metadata.parent`, or add the cluster to the stack");
            return Err(document.resource.locate(problem, &FieldPath::keys(["metadata", "parent"]), Part::Value));
        }
        Ok(())
    }

    fn absent(&self, document: Document, name: &Name, base: Option<&Base>) -> Result<Draft, Problem> {
        self.require_cluster(document, name, base)?;
        let reason = self.inventory.get(name).map(|live| match live.is_leaving() {
            true => "it is being removed, and is then made again".to_owned(),
            false => "its cluster is replaced".to_owned(),
        });
        let enroll = document.enroll().is_some();
        let write = match enroll {
            true => Write::enroll(name, document.enroll_request()),
            false => Write::create(name, creation(document, Some(self.stack))),
        };
        let deferred = reason.is_some();
        Ok(Draft {
            observation: Observation {
                finding: Finding::Absent { enroll, reason },
                deferred,
                ..Observation::default()
            },
            version: VersionChange::new(None, document.version()).filter(|_| !enroll),
            validation: (!deferred).then(|| write.with_options(document.options())).into_iter().collect(),
            ..Draft::default()
        })
    }

    fn present(&self, document: Document, name: &Name, live: Live) -> Result<Draft, Problem> {
        let delta = self.delta(document, name, live)?;
        let steps = delta.steps(name.kind, live);
        let Delta { owner, awaits_marks, fields, conflicts, immutable, files_changed, loss, is_only_recorded, .. } =
            delta;
        let running = self.inventory.running.get(name).map(|it| format!("an operation is running ({})", it.summary()));
        let attention =
            running.or_else(|| live.trouble()).or_else(|| awaits_marks.then(|| "its enrolment is not finished".into()));
        let mut draft = Draft::default();
        draft.observation.revision = Some(live.revision(name.kind, Some(document)));
        if document.enroll().is_some() && immutable.is_empty() && !is_enrolment_of(document, live) {
            let warning =
                Problem::warning("it was enrolled with other values than these, and `enroll` changes nothing")
                    .hint("put the old values back; to enroll it anew, first remove its file and apply");
            draft.observation.problems.push(document.resource.locate(warning, &FieldPath::keys(["enroll"]), Part::Key));
        }
        if fields.is_empty() && attention.is_none() && owner == Owner::Us {
            draft.observation.finding = if steps.is_empty() { Finding::Unchanged } else { Finding::StaleMarks };
            return Ok(draft);
        }
        let edited_by = if conflicts.is_empty() { Vec::new() } else { vec!["someone outside windlass".into()] };
        let before = Some(shown(name, live, Some(document)).into());
        let mut comparison = Comparison {
            before,
            after: None,
            loss,
            owner,
            fields,
            files_changed,
            edited_by,
            conflicts,
            immutable,
            attention,
        };
        if !comparison.immutable.is_empty() {
            return Ok(self.replaced(document, name, live, comparison));
        }
        let mut notes = Vec::from_iter(comparison.attention.take());
        if comparison.owner != Owner::Us || awaits_marks {
            notes.push(foretell_removal(document, name, live, &mut draft.observation.problems));
        }
        let is_upgrade = changes_version(name, &comparison.fields);
        notes.extend((is_upgrade && !document.is_pinned()).then(|| "it follows its cluster's version".to_owned()));
        if name.kind.tier == Tier::User && is_upgrade && !is_only_recorded {
            let (pools, problems) = self.inventory.pools_in_upgrade(document, name, live);
            notes.extend(pools);
            draft.observation.problems.extend(problems.into_iter().map(|problem| at_version(document, problem)));
        }
        if let Some((warning, field)) = support::of_update(document, live).filter(|_| !is_only_recorded) {
            draft.observation.problems.push(document.resource.locate(warning, &spec_path(field), Part::Value));
        }
        draft.version = VersionChange::new(
            live.version(name.kind).filter(|_| !is_only_recorded),
            document.version().filter(|_| is_upgrade),
        );
        let first = self.inventory.upgraded_first(document, name);
        if first.is_empty() {
            let steps = steps.into_iter().filter(|step| step.part != update::Part::Marks);
            let (later, now): (Vec<_>, Vec<_>) = steps.partition(|step| step.rests_on_earlier);
            let write = |step: update::Step| Write::patch(name, step.patch, live).with_options(document.options());
            draft.validation = now.into_iter().map(write).collect();
            draft.observation.unchecked = later.first().map(|_| "a part of it rests on another part".into());
        } else {
            notes.push(format!("upgraded after {}", first.join(", ")));
            draft.observation.unchecked = Some("its user clusters are upgraded first".into());
        }
        comparison.attention = (!notes.is_empty()).then(|| notes.join("; "));
        draft.observation.finding = Finding::Present(comparison);
        Ok(draft)
    }

    fn moved(&self, document: Document, name: &Name, old: &Name, live: Live) -> Result<Draft, Problem> {
        let before = Some(shown(old, live, Some(document)).into());
        let mut comparison = Comparison { before, files_changed: true, ..Comparison::default() };
        let (from, to) = (&old.place, &name.place);
        for (key, before, after) in
            [("project", &from.project, &to.project), ("location", &from.location, &to.location)]
        {
            if before != after {
                let at = FieldPath::keys(["metadata", key]);
                comparison.immutable.push(at.to_string());
                comparison.fields.push(FieldChange {
                    path: at.to_string(),
                    before: before.as_str().into(),
                    after: after.as_str().into(),
                    at,
                });
            }
        }
        comparison.fields.extend(self.delta(document, old, live)?.fields);
        Ok(Draft { moves: true, ..self.replaced(document, old, live, comparison) })
    }

    fn replaced(&self, document: Document, old: &Name, live: Live, mut comparison: Comparison) -> Draft {
        let irreplaceable = if old.kind.tier == Tier::Admin {
            Some("the API cannot delete an admin cluster")
        } else if live.is_enrolled() || document.enroll().is_some() {
            Some("an enrolled cluster is never deleted")
        } else {
            live.is_kept().then_some("it has `windlass/keep`")
        };
        let field = comparison.immutable.first().cloned().unwrap_or_default();
        let objection = irreplaceable.map(|why| {
            Problem::error(format!("`{field}` cannot change, and it cannot be replaced: {why}"))
                .hint("put the old value back")
        });
        let at = if field.starts_with("metadata.") { FieldPath::keys(field.split('.')) } else { spec_path(&field) };
        let objection = objection.or_else(|| orphans::kept_pool(self.inventory, old));
        comparison.loss = Some(orphans::loss(self.inventory, old, self.stack));
        let observation = Observation {
            finding: Finding::Present(comparison),
            unchecked: Some("the service cannot check a new cluster while the old one exists".into()),
            revision: Some(live.revision(old.kind, Some(document))),
            problems: objection.map(|problem| document.resource.locate(problem, &at, Part::Key)).into_iter().collect(),
            memo: orphans::doomed(self.inventory, old),
            ..Observation::default()
        };
        let doubts_admin = old.kind.tier == Tier::User
            && document.known(&spec_path(ADMIN_MEMBERSHIP)).is_some()
            && !Membership::same(document.admin_membership(), &live.0[ADMIN_MEMBERSHIP])
            && self.inventory.above(document, old).is_none();
        Draft { observation, version: VersionChange::new(None, document.version()), doubts_admin, ..Draft::default() }
    }
}

/// Says what removing the file of an adopted resource would do, and warns if it would delete what others made.
fn foretell_removal(document: Document, name: &Name, live: Live, problems: &mut Vec<Problem>) -> String {
    let is_kept = live.is_kept() || document.wanted()["annotations"][KEEP] == "true";
    let action = orphans::removal(name, is_kept, live.is_enrolled() || document.enroll().is_some());
    if action == Action::Delete && name.kind.tier == Tier::User && !live.is_marked() {
        let warning =
            Problem::warning("removing its file would delete it, though `gkectl` or `bmctl` may have made it")
                .hint("add `enroll: {}` to it and to its pools, and they are only ever unenrolled");
        problems.push(document.resource.blame(warning));
    }
    format!("removing its file would {} it", action.name())
}
