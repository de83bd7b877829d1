//! What the stack owns and should let go of, and the reasons not to delete it.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use serde_json::json;
use windlass_engine::{Action, Address, Memo, Needed, Orphan, Problem, Purpose};
use windlass_kube_client::{ApiResource, Discovery};
use windlass_transport::{Method, Request};

use super::loss::{in_words, kind_defined_by};
use super::{View, api_of};
use crate::Cluster;
use crate::kinds::{self, GroupKind};
use crate::metadata::Metadata;
use crate::order::{INVENTORY_NAMESPACE_STEP, step_of};
use crate::rejection::{failed, lacks_right};
use crate::write::{Notes, Seen};

/// The server refuses to delete these.
const IMMORTAL_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

struct Candidate<'v> {
    address: &'v Address,
    metadata: &'v Metadata,
    api: &'v ApiResource,
}

impl Cluster {
    pub(super) async fn orphans(
        &self,
        view: &View,
        discovery: &Discovery,
        has_inventory: bool,
        problems: &mut Vec<Problem>,
    ) -> Vec<Orphan> {
        let candidates = self.candidates(view, discovery, problems);
        let kept: Vec<_> = candidates.iter().filter(|it| it.metadata.is_kept()).map(|it| it.address).collect();
        let judged = join_all(candidates.iter().map(|candidate| self.judge(candidate, &kept, view, discovery)));
        let (judged, forbidden) = tokio::join!(judged, self.forbidden_deletions(&candidates));
        let mut orphans = Vec::new();
        for (mut orphan, warning) in judged {
            problems.extend(warning);
            if orphan.action == Action::Delete {
                orphan.objection = orphan.objection.or_else(|| forbidden.get(&orphan.address).cloned());
            }
            orphans.push(orphan);
        }
        if view.purpose == Purpose::Destroy && has_inventory && orphans.is_empty() {
            match self.incomplete_destroy(view) {
                Some(problem) => problems.push(problem),
                None => orphans.push(self.lone_inventory()),
            }
        }
        orphans
    }

    fn candidates<'v>(
        &self,
        view: &'v View,
        discovery: &'v Discovery,
        problems: &mut Vec<Problem>,
    ) -> Vec<Candidate<'v>> {
        let is_wanted =
            |address: &Address| view.purpose == Purpose::Converge && view.declared.resources.contains_key(address);
        let unwanted: BTreeMap<_, _> = view.live.iter().filter(|(address, _)| !is_wanted(address)).collect();
        let mut candidates = Vec::new();
        for (address, listed) in unwanted {
            let metadata = &listed.metadata;
            if metadata.owned_by(&self.inventory.id).is_some() {
                let api = api_of(discovery, &GroupKind::of(address)).ok().flatten();
                candidates.extend(api.map(|api| Candidate { address, metadata, api }));
            } else if !metadata.is_made_by_a_controller() {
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

    async fn judge(
        &self,
        candidate: &Candidate<'_>,
        kept: &[&Address],
        view: &View,
        discovery: &Discovery,
    ) -> (Orphan, Option<Problem>) {
        let Candidate { address, metadata, api } = *candidate;
        let is_home = *address == self.home();
        let mut orphan = Orphan {
            address: address.clone(),
            action: Action::Release,
            step: if is_home { INVENTORY_NAMESPACE_STEP } else { step_of(address) },
            need: Needed::default(),
            provenance: None,
            loss: None,
            objection: None,
            revision: Some(metadata.revision(address)),
            memo: Memo::new(&Notes::Remove(Seen::new(api, address, metadata))),
        };
        if metadata.is_kept() || (kinds::is_namespace(address) && IMMORTAL_NAMESPACES.contains(&address.name.as_str()))
        {
            return (orphan, None);
        }
        if kinds::is_namespace(address) || kinds::is_definition(address) {
            let defined = kind_defined_by(address, discovery).map(|api| (&api.group, &api.kind));
            let holds = |other: &&Address| match defined {
                Some((group, kind)) => other.is(group, kind),
                None => kinds::is_namespace(address) && other.scope.as_ref() == Some(&address.name),
            };
            let kept_inside: Vec<_> = kept.iter().copied().filter(holds).collect();
            if !kept_inside.is_empty() && !metadata.is_terminating() {
                let message =
                    format!("it is released, not deleted, as it holds what is to be kept: {}", in_words(kept_inside));
                return (orphan, Some(Problem::warning(message).about(address)));
            }
            let declared_inside: Vec<_> = view.declared.resources.keys().filter(holds).collect();
            orphan.objection = objection(view, is_home, declared_inside).map(|objection| {
                objection
                    .hint("put it back in the files, or annotate it with windlass/keep=true to release it")
                    .about(address)
            });
        }
        orphan.action = Action::Delete;
        // What is already going is past consenting to.
        if !metadata.is_terminating() && orphan.objection.is_none() {
            orphan.loss = self.loss(address, view, discovery).await;
        }
        (orphan, None)
    }

    /// Rights go by kind and namespace, so one dry-run answers for all of each.
    async fn forbidden_deletions(&self, candidates: &[Candidate<'_>]) -> HashMap<Address, Problem> {
        let samples: HashMap<_, _> = candidates.iter().map(|it| ((it.api, &it.address.scope), it)).collect();
        let try_deleting = async |Candidate { address, api, .. }: &Candidate<'_>| {
            let path = api.object(address.scope.as_deref(), &address.name).path().ok()?;
            // The server reads the body, and audit logs show the query.
            let request = Request::new(Method::DELETE, path).query("dryRun", "All").json(&json!({"dryRun": ["All"]}));
            let error = self.client.send(request).await.err().filter(lacks_right)?;
            Some(((*address).clone(), failed("it cannot be deleted", &error).about(address)))
        };
        join_all(samples.into_values().map(try_deleting)).await.into_iter().flatten().collect()
    }

    /// A destroy that could not see everything must not claim to have removed everything.
    pub(crate) fn incomplete_destroy(&self, view: &View) -> Option<Problem> {
        let kinds: Vec<_> = view.unlisted.iter().map(GroupKind::to_string).collect();
        (!kinds.is_empty()).then(|| {
            Problem::error(format!(
                "the stack may still own objects of kinds that could not be listed: {}",
                kinds.join(", ")
            ))
            .hint(format!("run destroy again once they can be; {} is kept until then", self.inventory))
        })
    }

    /// With nothing else left, as after a destroy that was killed, the inventory is itself what there is to delete.
    fn lone_inventory(&self) -> Orphan {
        Orphan {
            address: self.here(Address::new("", "ConfigMap", Some(&self.settings.namespace), &self.inventory.name)),
            action: Action::Delete,
            step: INVENTORY_NAMESPACE_STEP,
            need: Needed::default(),
            provenance: None,
            loss: None,
            objection: None,
            revision: None,
            memo: Memo::default(),
        }
    }
}

/// Why a Namespace or a CRD that has left the files must stay.
fn objection(view: &View, is_home: bool, declared_inside: Vec<&Address>) -> Option<Problem> {
    if view.purpose == Purpose::Destroy {
        None
    } else if !declared_inside.is_empty() {
        Some(Problem::error(format!(
            "deleting it would take along what is still in the files: {}",
            in_words(declared_inside)
        )))
    } else {
        is_home.then(|| Problem::error("deleting it would take along the stack's inventory"))
    }
}
