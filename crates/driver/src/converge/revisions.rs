//! Leaves a revision of a run in each cluster, and tells the executor what was broken there before.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use windlass_engine::{Action, Admission, Gatekeeper, Outcome, Results, SiteOutcome, Snapshot, Summary, TargetState};
use windlass_kubernetes::Cluster;
use windlass_kubernetes::revision::{
    Cause, Content, Entry, Fingerprint, History, Packed, Pause, Revision, SecretValues, Verdict, adoption_key,
    object_key,
};
use windlass_model::{Address, Code, Masked, Problem, Resource, digest};

use super::DesiredState;
use super::planned::Planned;
use crate::site::Site;
use crate::{Report, SiteName};

/// A site's Secrets, by namespace.
type Secrets = BTreeMap<String, SecretValues>;

/// The revisions of one run. One that writes nothing has none.
#[derive(Default)]
pub(super) struct Revisions(BTreeMap<SiteName, Draft>);

/// One site's revision, from the start of the run to its end.
struct Draft {
    site: Arc<Site>,
    before: History,
    entry: Mutex<Entry>,
}

/// What a run came to at one site.
struct Conclusion {
    verdict: Verdict,
    overall: Option<Verdict>,
    summary: Summary,
    blamed: BTreeSet<String>,
    resources: Snapshot,
    secrets: Secrets,
    /// What the run removed, which a narrowed one must not carry over from the revision before.
    removed: BTreeSet<Address>,
    is_taken_back: bool,
}

impl Revisions {
    /// `run` has what all of the run's revisions share.
    pub async fn new(wanted: &DesiredState, planned: &Planned, run: &Revision, waited: bool) -> Self {
        let (mut files, changed) = (fingerprints(wanted).await, planned.plan.changed_sites(&wanted.graph));
        let resources = || wanted.graph.nodes.iter().map(|node| &*node.resource);
        let secrets = secrets_by_site(wanted, resources());
        let written =
            wanted.graph.nodes.iter().zip(&planned.plan.nodes).filter(|(_, it)| it.decision.change().is_some());
        let with_secret_changes: BTreeSet<_> =
            written.filter(|(_, it)| !it.resource.body.secret.is_empty()).map(|(node, _)| &node.site).collect();
        let mut adopted: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (node, planned) in wanted.graph.nodes.iter().zip(&planned.plan.nodes) {
            let adoption = planned.decision.change().filter(|change| change.action == Action::Adopt);
            adopted.entry(&node.site).or_default().extend(adoption.map(|change| adoption_key(&change.address)));
        }
        let commit =
            if wanted.is_release() { wanted.commit().await.cloned().unwrap_or_default() } else { Default::default() };
        let mut drafts = BTreeMap::new();
        for (site, state) in wanted.fleet.sites.iter().zip(&planned.plan.targets.clusters) {
            let (name, is_covered) = (site.key(), matches!(state, TargetState::Surveyed(_) | TargetState::ToBeCreated));
            let before = planned.histories.get(&name).cloned().unwrap_or_default();
            let Some(files) = files.remove(&name).filter(|_| is_covered) else { continue };
            let head = before.head();
            let is_known = head.is_some_and(Revision::is_good)
                && before.running().is_some_and(|running| running.masked == files.masked);
            let namespaces = secrets.get(&name).into_iter().flat_map(BTreeMap::keys);
            let content = Content {
                resources: Some(run.run),
                secrets: namespaces.map(|namespace| (namespace.clone(), run.run)).collect(),
                ..Content::default()
            };
            // A try that failed may be dropped from the history, so the next one inherits what it adopted.
            let inherited = head.filter(|head| !head.is_good()).into_iter().flat_map(|head| head.adopted.clone());
            let revision = Revision {
                adopted: adopted.remove(&name).into_iter().flatten().chain(inherited).collect(),
                changed: changed.contains(&name) || head.is_some_and(|head| !head.is_good()),
                repeat: is_known && !with_secret_changes.contains(&name),
                files,
                content,
                waited,
                ..run.clone()
            };
            let (ancestors, is_shallow) = (commit.ancestors.clone(), commit.is_shallow);
            let mut entry = Entry { revision, ancestors, is_shallow, pause: None };
            wanted.rollback.iter().for_each(|rollback| rollback.describe(&name, &before, &mut entry));
            drafts.insert(name, Draft { site: site.clone(), before, entry: Mutex::new(entry) });
        }
        Self(drafts)
    }

    /// The commit that the run takes to a site, if it has anything to do.
    pub fn commit_at(&self, site: &SiteName) -> Option<Option<String>> {
        self.0.get(site).map(|draft| draft.entry.lock().revision.files.label())
    }

    /// The sites that failed, or all that the run changed if the rollout has stopped. A site where it only mended drift
    /// has nothing to go back to.
    pub fn to_take_back(&self, results: &Results) -> BTreeSet<SiteName> {
        let is_due = |(name, draft): &(&SiteName, &Draft)| {
            let Entry { revision, .. } = &*draft.entry.lock();
            let outcome = results.sites.get(*name).copied().unwrap_or(SiteOutcome::NotStarted);
            (revision.changed && !revision.repeat && outcome != SiteOutcome::NotStarted)
                && (outcome == SiteOutcome::Failed || results.is_halted)
        };
        self.0.iter().filter(is_due).map(|(name, _)| name.clone()).collect()
    }

    /// Records how the run came out at each site that it came to. The objects are right without that, so a failure is a
    /// warning.
    pub async fn finish(
        &self,
        wanted: &DesiredState,
        results: &Results,
        snapshot: &Snapshot,
        taken_back: &BTreeSet<SiteName>,
        report: &Report,
    ) -> Vec<Problem> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let overall = match wanted.session.settings.stop.is_cancelled() {
            true => Some(Verdict::Unfinished),
            false => (report.failed() || results.problems.iter().any(Problem::is_error)).then_some(Verdict::Failed),
        };
        let site_of = |address: &Address| wanted.fleet.site_of(&wanted.graph, address).map(str::to_owned);
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        results.changes.iter().for_each(|it| changes.entry(site_of(&it.0.address)).or_default().push(it));
        let mut blamed: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for address in results.problems.iter().filter(|it| it.is_error()).filter_map(|it| it.address.as_deref()) {
            blamed.entry(site_of(address)).or_default().insert(object_key(address));
        }
        let mut resources = snapshot.clone().by_site();
        let mut secrets = secrets_by_site(wanted, results.resources.iter().map(Arc::as_ref));
        let is_partial = !wanted.is_whole || !wanted.narrowing.targets.is_empty();
        let mut pending = Vec::new();
        for (name, draft) in &self.0 {
            let verdict = match results.sites.get(name) {
                None | Some(SiteOutcome::NotStarted) => continue,
                _ if taken_back.contains(name) => Verdict::Failed,
                Some(SiteOutcome::Done) => Verdict::Succeeded,
                Some(SiteOutcome::Unsoaked) => Verdict::Unfinished,
                _ if wanted.session.settings.stop.is_cancelled() => Verdict::Unfinished,
                Some(SiteOutcome::Failed | SiteOutcome::Blocked) => Verdict::Failed,
            };
            let (changes, mut resources) =
                (changes.remove(name).unwrap_or_default(), resources.remove(name).unwrap_or_default());
            resources.partial = is_partial || resources.resources.iter().any(|it| it.outside);
            let is_removal = |action| matches!(action, Action::Delete | Action::Release | Action::Unenroll);
            let removed =
                changes.iter().filter(|(change, outcome)| is_removal(change.action) && *outcome == Outcome::Done);
            let conclusion = Conclusion {
                verdict,
                overall,
                summary: Summary::new(changes.iter().map(|(change, _)| change.action), 0),
                blamed: blamed.remove(name).unwrap_or_default(),
                removed: removed.map(|(change, _)| change.address.clone()).collect(),
                resources,
                secrets: secrets.remove(name).unwrap_or_default(),
                is_taken_back: taken_back.contains(name),
            };
            pending.push(async { draft.conclude(conclusion).await.map_err(|problem| draft.site.name(problem)).err() });
        }
        let unrecorded = |problem: Problem| {
            Problem::warning(format!("the run's revision was not recorded: {problem}"))
                .hint("a rollback cannot go back to this run without the store")
        };
        join_all(pending).await.into_iter().flatten().map(unrecorded).collect()
    }
}

#[async_trait]
impl Gatekeeper for Revisions {
    async fn admit(&self, site: Option<&str>, existing: &[Arc<Resource>]) -> Admission {
        let Some(draft) = self.0.get(&site.map(str::to_owned)) else { return Admission::default() };
        let mut entry = draft.entry.lock().clone();
        let mut admission = Admission { soaks: entry.revision.changed && !entry.revision.repeat, ..Default::default() };
        if entry.revision.waited
            && !existing.is_empty()
            && let Ok(cluster) = draft.site.cluster().await
        {
            let last = draft.before.revisions.last();
            let mut unready = cluster.unready(existing).await;
            unready
                .retain(|it| last.map_or(it.has_worked, |last| last.excuses(&object_key(&it.address), it.has_worked)));
            admission.excused = unready.into_iter().map(|it| it.address).collect();
        }
        entry.revision.broken = admission.excused.iter().map(object_key).collect();
        draft.site.next_revision.expect(entry.clone());
        *draft.entry.lock() = entry;
        admission
    }
}

impl Draft {
    async fn conclude(&self, conclusion: Conclusion) -> Result<(), Problem> {
        let Conclusion { verdict, overall, summary, blamed, mut resources, secrets, removed, is_taken_back } =
            conclusion;
        let cluster = self.site.cluster().await?;
        let mut entry = self.entry.lock().clone();
        let has_begun = self.site.next_revision.has_begun();
        let is_news = entry.revision.changed || self.before.running() != Some(&entry.revision.files);
        if !has_begun && !is_news {
            return Ok(());
        }
        let partial = resources.partial;
        let earlier = if partial { self.carry_over(&cluster, &mut resources, &removed).await } else { None };
        let mut content = Content { digest: resources.digest(), resources: None, secrets: BTreeMap::new(), partial };
        let twin = |it: &&Revision| it.content.digest == content.digest && it.content.resources.is_some();
        let twin = self.before.revisions.iter().rev().filter(|it| !partial && !it.content.partial).find(twin);
        content.resources = twin.and_then(|twin| twin.content.resources);
        let (known, new) = self.match_secrets(&cluster, secrets, earlier).await;
        content.secrets = known;

        // The index names each part before it is written, so that a kill strands none.
        let run = entry.revision.run;
        entry.revision.content.secrets.extend(new.keys().map(|namespace| (namespace.clone(), run)));
        if content.resources.is_none() || !new.is_empty() {
            cluster.enter(&entry).await?;
        }
        let keep_resources = async {
            match content.resources {
                Some(_) => Ok(()),
                None => cluster.keep_resources(run, &Packed::new(&resources)).await,
            }
        };
        let keep = async |(namespace, values): (&String, _)| {
            (namespace.clone(), cluster.keep_secrets(namespace, run, values).await)
        };
        let (kept, kept_secrets) = tokio::join!(keep_resources, join_all(new.iter().map(keep).collect::<Vec<_>>()));
        let mut failure = kept.err();
        content.resources = content.resources.or(failure.is_none().then_some(run));
        for (namespace, kept) in kept_secrets {
            match kept {
                Ok(()) => drop(content.secrets.insert(namespace, run)),
                // Many who may apply may not make other Secrets, and a failed run may not have made the Namespace.
                Err(problem) if problem.code == Code::Forbidden || verdict != Verdict::Succeeded => {}
                Err(problem) => failure = Some(problem),
            }
        }

        let versions = resources.resources.iter().filter_map(|it| {
            let provenance = it.provenance.as_ref()?;
            Some((it.sources.first().unwrap_or(provenance.source_name()).clone(), provenance.version.clone()?))
        });
        let repeat = self.before.head().is_some_and(|head| head.is_good() && head.content.is_same(&content));
        if is_taken_back && !repeat && self.before.last_good().is_some() {
            let files = Some(entry.revision.files.clone());
            entry.pause = Some(Pause { cause: Cause::Failed, files, run, time: Timestamp::now() });
        }
        let ended = (verdict != Verdict::Unfinished).then(Timestamp::now);
        let versions = versions.collect();
        entry.revision =
            Revision { verdict, overall, ended, summary, blamed, versions, repeat, content, ..entry.revision };
        cluster.enter(&entry).await?;
        failure.map_or(Ok(()), Err)
    }

    /// Completes a narrowed run's resources with those of the revision before, and returns that.
    async fn carry_over(
        &self,
        cluster: &Cluster,
        resources: &mut Snapshot,
        removed: &BTreeSet<Address>,
    ) -> Option<&Revision> {
        resources.retain(|it| !it.outside);
        let earlier = self.before.distinct().find(|it| it.verdict != Verdict::Unfinished)?;
        let mut others = self.site.adopt(cluster.resources_of(earlier).await.ok()?);
        others.retain(|it| !removed.contains(&it.address));
        others.resources.iter_mut().for_each(|it| it.outside = true);
        resources.partial = others.partial;
        resources.absorb(others);
        Some(earlier)
    }

    /// Sorts the namespaces into those whose Secrets an earlier run has kept as they are now, and the others.
    async fn match_secrets(
        &self,
        cluster: &Cluster,
        secrets: Secrets,
        carried_over: Option<&Revision>,
    ) -> (BTreeMap<String, u64>, Secrets) {
        let mut candidates: Vec<_> = self.before.head().into_iter().chain(self.before.last_good()).collect();
        candidates.dedup_by_key(|it| it.id());
        let find = async |(namespace, mut values): (String, SecretValues)| {
            if let Some(earlier) = carried_over {
                let others = cluster.secrets_of(earlier, &namespace).await.ok().flatten().unwrap_or_default();
                values = others.into_iter().chain(values).collect();
            }
            for revision in &candidates {
                if cluster.secrets_of(revision, &namespace).await.is_ok_and(|kept| kept.as_ref() == Some(&values)) {
                    return Ok((revision.content.secrets[&namespace], namespace));
                }
            }
            Err((namespace, values))
        };
        let mut known = carried_over.map(|earlier| earlier.content.secrets.clone()).unwrap_or_default();
        let mut new = Secrets::new();
        for found in join_all(secrets.into_iter().map(find).collect::<Vec<_>>()).await {
            match found {
                Ok((run, namespace)) => drop(known.insert(namespace, run)),
                Err((namespace, values)) => drop(new.insert(namespace, values)),
            }
        }
        (known, new)
    }
}

/// What tells these files from others, for each site.
pub(super) async fn fingerprints(wanted: &DesiredState) -> BTreeMap<SiteName, Fingerprint> {
    let commit = wanted.commit().await;
    let mut sites: BTreeMap<_, Vec<_>> = wanted.fleet.sites.iter().map(|site| (site.key(), Vec::new())).collect();
    let mut digests = HashMap::new();
    for node in &wanted.graph.nodes {
        let Resource { address, body, .. } = &*node.resource;
        let digest = digests.entry(Arc::as_ptr(body).addr()).or_insert_with(|| digest(&Masked::of(body)));
        sites.get_mut(&node.site).into_iter().for_each(|site| site.push((address, digest.clone())));
    }
    let fingerprint = |resources| Fingerprint {
        commit: commit.map(|commit| commit.id.clone()),
        dirty: commit.is_some_and(|commit| commit.is_dirty),
        commit_time: commit.and_then(|commit| commit.time),
        masked: Snapshot::digest_of(resources),
    };
    sites.into_iter().map(|(site, resources)| (site, fingerprint(resources))).collect()
}

/// The Secrets that the run covers, given the resource of each node.
pub(super) fn secrets_by_site<'a>(
    wanted: &DesiredState,
    resources: impl Iterator<Item = &'a Resource>,
) -> BTreeMap<SiteName, Secrets> {
    let mut sites: BTreeMap<_, Secrets> = BTreeMap::new();
    for (node, Resource { address, body, .. }) in wanted.graph.nodes.iter().zip(resources) {
        let is_covered = node.coverage == windlass_engine::Coverage::Selected && address.task.is_none();
        if let Some(namespace) = address.scope.as_ref().filter(|_| is_covered && address.is("", "Secret")) {
            let values = sites.entry(node.site.clone()).or_default().entry(namespace.clone()).or_default();
            values.insert(address.name.clone(), body.value.clone());
        }
    }
    sites
}
