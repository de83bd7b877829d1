//! What the stack owns and should let go of.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::join_all;
use serde_json::{Value, json};
use windlass_engine::{Action, Memo, Needed, Orphan, Purpose};
use windlass_kube_client::{ApiResource, Discovery, WriteOptions};
use windlass_model::Problem;
use windlass_transport::{Method, Request};

use super::census::{Census, Object};
use super::closure::{Doomed, Wishes};
use super::order::{Leaving, Step, order, own_rights};
use super::verdict::{Occasion, Ruling, Verdict};
use super::{Stage, defined_by, scope_of};
use crate::kinds::{self, GroupKind, RBAC};
use crate::metadata::Metadata;
use crate::rejection::{failed, lacks_right};
use crate::secrecy::shown;
use crate::survey::View;
use crate::write::{Notes, Seen};
use crate::{Cluster, basis};

/// The server refuses to delete these.
const IMMORTAL_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

struct Candidate<'d> {
    object: Object,
    api: &'d ApiResource,
}

impl Cluster {
    pub(crate) async fn orphans(
        &self,
        view: &View,
        discovery: &Discovery,
        has_inventory: bool,
        problems: &mut Vec<Problem>,
    ) -> Vec<Orphan> {
        let candidates = self.candidates(view, problems);
        if !candidates.is_empty() {
            return self.judge_all(candidates, view, discovery, problems).await;
        }
        if view.purpose == Purpose::Converge || !has_inventory {
            return Vec::new();
        }
        let incomplete = self.incomplete_destroy(view);
        let lone = incomplete.is_none().then(|| self.lone_inventory());
        problems.extend(incomplete);
        lone.into_iter().collect()
    }

    fn candidates<'d>(&self, view: &'d View, problems: &mut Vec<Problem>) -> Vec<Candidate<'d>> {
        let wishes = self.wishes(view);
        let unwanted: BTreeMap<_, _> =
            view.live.iter().filter(|(address, _)| !wishes.declares(address) && !view.spares(address)).collect();
        let mut candidates = Vec::new();
        for (address, listed) in unwanted {
            let object = Object {
                address: address.clone(),
                metadata: listed.metadata.clone(),
                body: listed.object.clone().unwrap_or_default(),
            };
            if wishes.owns(&object) {
                candidates.push(Candidate { object, api: &listed.api });
            } else if !object.metadata.is_made_by_a_controller() {
                let warning = Problem::warning(
                    "it has this stack's label, but windlass did not put it there, so it is left alone",
                );
                problems.push(
                    warning.hint("it may be a copy; declare it and pass --adopt, or remove the label").about(address),
                );
            }
        }
        candidates
    }

    async fn judge_all(
        &self,
        mut candidates: Vec<Candidate<'_>>,
        view: &View,
        discovery: &Discovery,
        problems: &mut Vec<Problem>,
    ) -> Vec<Orphan> {
        let scope = scope_of(candidates.iter().map(|it| &it.object.address));
        let (census, mut whole, user) = tokio::join!(
            self.census(scope, Stage::Planning, view, discovery),
            self.read_whole(&candidates, view),
            self.user_if_relevant(&candidates, discovery),
        );
        for object in candidates.iter_mut().map(|it| &mut it.object).filter(|object| object.body.is_null()) {
            let in_census = || census.by_uid(&object.metadata.uid).map(|it| it.body.clone());
            object.body = whole.remove(&object.metadata.uid).or_else(in_census).unwrap_or_default();
        }
        let objects = || candidates.iter().map(|it| &it.object);
        let doomed: Doomed = objects().filter(|object| !self.is_spared(object, view)).collect();
        let verdicts = join_all(objects().map(|object| self.judge_orphan(object, &census, &doomed, view, discovery)));
        let (verdicts, forbidden) = tokio::join!(verdicts, self.forbidden_deletions(&candidates));
        let judged = || objects().zip(&verdicts);
        let deleted: Vec<_> =
            judged().filter(|(_, it)| !matches!(it.ruling, Ruling::Release(_))).map(|it| it.0).collect();
        let own_rights = user.map(|user| own_rights(&deleted, &user)).unwrap_or_default();
        let provenance = |object: &Object| {
            let receipt = view.record.receipt(&object.address).filter(|receipt| receipt.uid == object.metadata.uid);
            receipt?.provenance.clone()
        };
        let depends_on = |object: &Object| {
            let remembered = provenance(object).map(|it| it.depends_on).unwrap_or_default();
            object.metadata.depends_on().into_iter().chain(remembered.iter().filter_map(|it| it.parse().ok())).collect()
        };
        let leaving = |(object, verdict): (_, &Verdict)| Leaving {
            object,
            defines: defined_by(&object.address, discovery),
            holds_operated: verdict.holds_operated,
            depends_on: depends_on(object),
        };
        let places = order(&judged().map(leaving).collect::<Vec<_>>(), &census, &self.home(), &own_rights);
        view.pruning.settle(deleted.into_iter().collect(), own_rights);

        let mut orphans = Vec::new();
        for ((Candidate { object, api }, verdict), (step, need)) in candidates.iter().zip(verdicts).zip(places) {
            let address = &object.address;
            view.pruning.remember(address, &verdict, Occasion::Prune);
            let (action, objection) = match verdict.ruling {
                Ruling::Delete => (Action::Delete, None),
                Ruling::Refuse(problem) => (Action::Delete, Some(problem.about(address))),
                Ruling::Release(warning) => {
                    problems.extend(warning.map(|warning| warning.about(address)));
                    (Action::Release, None)
                }
            };
            let refusal = forbidden.get(&(*api, &address.scope)).filter(|_| action == Action::Delete);
            let shown = (!object.body.is_null()).then(|| shown(object.body.clone(), &[]));
            orphans.push(Orphan {
                forbidden: refusal.map(|problem| problem.clone().about(address)),
                basis: shown.as_ref().map(|shown| basis::of_removal(shown, &object.metadata)),
                address: address.clone(),
                action,
                object: shown.map(|shown| shown.masked()),
                step: step as u8,
                need,
                provenance: provenance(object),
                loss: verdict.loss,
                objection,
                revision: Some(object.metadata.revision(address)),
                memo: Memo::new(Notes::Remove(Seen::new(api, address, &object.metadata))),
            });
        }
        orphans
    }

    fn is_spared(&self, object: &Object, view: &View) -> bool {
        let Object { address, .. } = object;
        self.wishes(view).keeps(object)
            || (kinds::is_namespace(address) && IMMORTAL_NAMESPACES.contains(&address.name.as_str()))
    }

    async fn judge_orphan(
        &self,
        object: &Object,
        census: &Census,
        doomed: &Doomed,
        view: &View,
        discovery: &Discovery,
    ) -> Verdict {
        if !doomed.addresses.contains(&object.address) {
            return Verdict::of(Ruling::Release(None));
        }
        let wishes = Wishes { doomed, ..self.wishes(view) };
        self.judge(object, Occasion::Prune, census, &wishes, discovery).await
    }

    /// The orphans of which the survey listed only the metadata, by UID.
    async fn read_whole(&self, candidates: &[Candidate<'_>], view: &View) -> HashMap<String, Value> {
        let partial = candidates.iter().filter(|it| it.object.body.is_null());
        let (apis, namespaces) = (partial.map(|it| it.api).collect::<HashSet<_>>(), self.namespaces_of(view));
        let lists = join_all(apis.into_iter().map(|api| self.list_whole(api, &namespaces)).collect::<Vec<_>>()).await;
        lists.into_iter().flat_map(|(objects, _)| objects).map(|object| (Metadata::of(&object).uid, object)).collect()
    }

    /// Who the run is, if an orphan could be where its rights come from. Servers before 1.28 cannot say.
    async fn user_if_relevant(&self, candidates: &[Candidate<'_>], discovery: &Discovery) -> Option<Value> {
        let gives_rights = |Object { address, metadata, .. }: &Object| {
            address.group == RBAC || address.is("", "ServiceAccount") || metadata.token_for().is_some()
        };
        let api = discovery.preferred("authentication.k8s.io", "SelfSubjectReview").ok().flatten();
        let api = api.filter(|_| candidates.iter().any(|it| gives_rights(&it.object)))?;
        let review = json!({"apiVersion": api.api_version(), "kind": api.kind});
        let options = WriteOptions { dry_run: true, ..WriteOptions::default() };
        Some(self.client.create(api, None, &review, options).await.ok()?.object["status"]["userInfo"].take())
    }

    /// Rights go by kind and namespace, so one dry-run answers for all of each.
    async fn forbidden_deletions<'c>(
        &self,
        candidates: &'c [Candidate<'_>],
    ) -> HashMap<(&'c ApiResource, &'c Option<String>), Problem> {
        let mut seen = HashSet::new();
        let samples = candidates.iter().filter(|it| seen.insert((it.api, &it.object.address.scope)));
        let try_deleting = async |Candidate { object: Object { address, .. }, api }: &'c Candidate<'c>| {
            let path = api.object(address.scope.as_deref(), &address.name).path().ok()?;
            // The server reads the body, and audit logs show the query.
            let request = Request::new(Method::DELETE, path).query("dryRun", "All").json(&json!({"dryRun": ["All"]}));
            let error = self.client.send(request).await.err().filter(lacks_right)?;
            Some(((*api, &address.scope), failed("it cannot be deleted", &error)))
        };
        let samples: Vec<_> = samples.collect();
        join_all(samples.into_iter().map(try_deleting)).await.into_iter().flatten().collect()
    }

    /// A destroy that could not see or delete everything must not claim to have removed everything.
    pub(crate) fn incomplete_destroy(&self, view: &View) -> Option<Problem> {
        let kinds: Vec<_> = view.unlisted.iter().map(GroupKind::to_string).collect();
        let (message, when) = match view.pruning.postponed.lock().first() {
            Some(used) => (format!("the stack still owns {used}, which is in use"), "nothing uses it"),
            None if kinds.is_empty() => return None,
            None => (
                format!("the stack may still own objects of kinds that could not be listed: {}", kinds.join(", ")),
                "they can be",
            ),
        };
        Some(
            Problem::error(message)
                .hint(format!("run destroy again once {when}; {} is kept until then", self.inventory)),
        )
    }

    /// With nothing else left, as after a destroy that was killed, the inventory is itself what there is to delete.
    fn lone_inventory(&self) -> Orphan {
        Orphan {
            address: self.inventory_address(),
            action: Action::Delete,
            object: None,
            forbidden: None,
            basis: None,
            step: Step::Home as u8,
            need: Needed::default(),
            provenance: None,
            loss: None,
            objection: None,
            revision: None,
            memo: Memo::default(),
        }
    }
}
