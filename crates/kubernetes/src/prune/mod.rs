//! Judging a deletion by all that it takes along.
//!
//! A [`census`] lists the live objects that matter. From it comes the [`closure`] of one deletion, to which small
//! [`rules`] are applied for a [`verdict`]. That happens when a prune or a replacement is planned, and again just before
//! the request is sent. Only the census does I/O.

mod census;
mod closure;
mod order;
mod orphans;
mod rules;
#[cfg(test)]
mod tests;
mod update;
mod verdict;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use windlass_engine::{Comparison, Loss, WriteError};
use windlass_kube_client::Discovery;
use windlass_model::{Address, Code, Problem};

use self::census::{Census, Object, Scope, kind_defined_by};
use self::closure::{Deletion, Doomed, Wishes, claim_of};
pub(crate) use self::update::loss_by_update;
use self::verdict::{Occasion, Ruling, Verdict};
use crate::Cluster;
use crate::desired::Desired;
use crate::kinds::GroupKind;
use crate::metadata::Metadata;
use crate::survey::View;
use crate::surveyed::SurveyedCluster;

/// How long a census counts as the present, so that a thousand deletions do not take a thousand.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// The latest census of one scope, and when it goes stale.
type Latest = Arc<tokio::sync::Mutex<Option<(Arc<Census>, Instant)>>>;

/// The parts of a run. Writes lie between them, so none relies on the census of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Planning,
    Replacing,
    Pruning,
}

/// What one plan has decided about deletions.
#[derive(Default)]
pub(crate) struct Pruning {
    doomed: OnceLock<Doomed>,
    own_rights: OnceLock<HashSet<Address>>,
    planned: Mutex<HashMap<Address, Planned>>,
    censuses: Mutex<HashMap<(Scope, Stage), Latest>>,
    /// The orphans that were found to be in use when their turn came.
    postponed: Mutex<BTreeSet<Address>>,
}

/// What the plan showed of one deletion.
#[derive(Clone)]
struct Planned {
    occasion: Occasion,
    loses_data: bool,
    data: HashSet<Address>,
}

/// Leave to send one deletion now.
pub(crate) struct Clearance {
    /// The objects that must first lose their reference to an owner, each with the owner's UID.
    pub detach: Vec<(Address, String)>,
    /// Whether all that it owns stays, for its successor.
    pub hands_over: bool,
    /// Whether it is gone only once some controller has acted.
    pub needs_a_controller: bool,
}

impl Pruning {
    /// Whether the run's own rights come from an orphan.
    pub fn gives_rights(&self, address: &Address) -> bool {
        self.own_rights.get().is_some_and(|rights| rights.contains(address))
    }

    fn settle(&self, doomed: Doomed, own_rights: HashSet<Address>) {
        self.doomed.get_or_init(|| doomed);
        self.own_rights.get_or_init(|| own_rights);
    }

    fn remember(&self, address: &Address, verdict: &Verdict, occasion: Occasion) {
        let planned = Planned { occasion, loses_data: verdict.loss.is_some(), data: verdict.data.clone() };
        self.planned.lock().insert(address.clone(), planned);
    }
}

impl SurveyedCluster {
    /// Judges a planned deletion again, on the cluster as it is now. Nothing may be lost that the plan did not show.
    pub(crate) async fn clear_for_deletion(&self, address: &Address, uid: &str) -> Result<Clearance, WriteError> {
        let (view, discovery) = (&self.view, self.cluster.discovery().await?);
        let planned = view.pruning.planned.lock().get(address).cloned().ok_or(WriteError::Stale)?;
        let (wishes, is_pruned) = (self.cluster.wishes(view), planned.occasion == Occasion::Prune);
        let stage = if is_pruned { Stage::Pruning } else { Stage::Replacing };
        let census = self.cluster.census(scope_of([address]), stage, view, &discovery).await;
        // It may be gone, or be of a kind that cannot be listed. Its deletion names the state that it expects anyway.
        let unseen = Object { address: address.clone(), metadata: Metadata::with_uid(uid), body: Value::Null };
        let object = census.by_uid(uid).unwrap_or(&unseen);
        let verdict = self.cluster.judge(object, planned.occasion, &census, &wishes, &discovery).await;
        let new_data: Vec<_> = verdict.data.difference(&planned.data).collect();
        let objection = match (&verdict.ruling, &verdict.loss) {
            (Ruling::Refuse(problem) | Ruling::Release(Some(problem)), _) => Some(problem.message.clone()),
            _ if !new_data.is_empty() => Some(format!("it would now take along {}", rules::in_words(new_data))),
            (_, Some(loss)) if !planned.loses_data => {
                Some(format!("it would now take along {}", loss.takes.join(", and ")))
            }
            _ => None,
        };
        let is_mounted = async || self.cluster.pod_mounting(address, stage, view, &discovery).await.is_some();
        if !is_pruned && (objection.is_some() || is_mounted().await) {
            // The engine plans it again, and checks the consents.
            view.pruning.censuses.lock().clear();
            return Err(WriteError::Stale);
        }
        if let Some(objection) = objection {
            let problem =
                Problem::error(format!("things changed after the plan was made, and it was left alone: {objection}"))
                    .code(Code::Stale);
            return Err(problem.hint("run the command again to see the new plan").into());
        }
        if is_pruned && !object.metadata.is_terminating() {
            self.check_unbound(object, &census)?;
            self.cluster.check_unused(address, &wishes, view, &discovery).await?;
        }
        let Verdict { detach, needs_a_controller, .. } = verdict;
        Ok(Clearance { detach, hands_over: planned.occasion == Occasion::Handover, needs_a_controller })
    }

    /// The plan counts on a claim that has left the files to go before its volume, but a narrowed run may not cover it.
    fn check_unbound(&self, volume: &Object, census: &Census) -> Result<(), Problem> {
        let stays = |claim: &&Object| self.progress.lock().remaining.contains(&claim.address);
        claim_of(volume, census).filter(stays).map_or(Ok(()), |claim| {
            let problem = Problem::error(format!("it cannot be deleted while {} is bound to it", claim.address));
            Err(problem.hint("have the run cover that claim too"))
        })
    }
}

impl Cluster {
    /// What replacing a live object would lose, or why it must not be replaced. `found` says what changes.
    pub(crate) async fn judge_replacement(
        &self,
        desired: &Desired<'_>,
        live: &Value,
        found: &Comparison,
        view: &View,
        discovery: &Discovery,
    ) -> Result<Option<Loss>, Problem> {
        let address = &desired.key;
        let object = Object { address: address.clone(), metadata: Metadata::of(live), body: live.clone() };
        let wishes = self.wishes(view);
        let refuse = |why: &str| {
            Problem::error(format!("{} cannot change, and it cannot be replaced: {why}", found.immutable.join(", ")))
        };
        if wishes.keeps(&object) {
            return Err(
                refuse("it is marked to be kept").hint("put the old value back, or first take the annotation off")
            );
        }
        if let Some(pod) = self.pod_mounting(address, Stage::Planning, view, discovery).await {
            return Err(
                refuse(&format!("{pod} uses it")).hint("put the old value back, or first stop the Pods that use it")
            );
        }
        let hands_over = rules::hands_over(address, live, &desired.body.value, &found.fields);
        let occasion = if hands_over { Occasion::Handover } else { Occasion::Replacement };
        let census = self.census(scope_of([address]), Stage::Planning, view, discovery).await;
        let verdict = self.judge(&object, occasion, &census, &wishes, discovery).await;
        view.pruning.remember(address, &verdict, occasion);
        match verdict.ruling {
            Ruling::Refuse(problem) => Err(Problem { hint: problem.hint, ..refuse(&problem.message) }),
            // The successor starts from the file, and may drop Pods as an update would.
            _ => Ok(verdict.loss.or_else(|| loss_by_update(address, live, &found.fields))),
        }
    }

    /// What a live Pod or an unfinished Job still names is left for a later run.
    async fn check_unused(
        &self,
        address: &Address,
        wishes: &Wishes<'_>,
        view: &View,
        discovery: &Discovery,
    ) -> Result<(), WriteError> {
        let Some(namespace) = address.scope.clone().filter(|_| rules::may_be_in_use(address)) else { return Ok(()) };
        let census = self.census(Scope::Users(namespace), Stage::Pruning, view, discovery).await;
        let Some(user) = rules::users(address, &census).into_iter().find(|user| !wishes.dooms(user, &census)) else {
            return Ok(());
        };
        view.pruning.postponed.lock().insert(address.clone());
        let problem = Problem::warning(format!("it is not deleted yet, as {} still uses it", user.address));
        Err(WriteError::Postponed(
            problem.hint("a later run deletes it once nothing does; if it is still needed, put it back in the files"),
        ))
    }

    /// For a claim, a Pod on a Node that mounts it. The claim's deletion would hang on it, and could not be taken back.
    async fn pod_mounting(&self, claim: &Address, stage: Stage, view: &View, discovery: &Discovery) -> Option<Address> {
        let namespace = claim.scope.clone().filter(|_| claim.is("", rules::CLAIM))?;
        let census = self.census(Scope::Users(namespace), stage, view, discovery).await;
        let pod = rules::users(claim, &census).into_iter().find(|user| user.body["spec"]["nodeName"].is_string())?;
        Some(pod.address.clone())
    }

    async fn judge(
        &self,
        root: &Object,
        occasion: Occasion,
        census: &Census,
        wishes: &Wishes<'_>,
        discovery: &Discovery,
    ) -> Verdict {
        let deletion = Deletion {
            root,
            defines: defined_by(&root.address, discovery),
            hands_over: occasion == Occasion::Handover,
        };
        if !rules::is_holder(&root.address) {
            return Verdict::new(&deletion, occasion, census, &[], wishes);
        }
        let mut census = census.clone();
        let unread = self.add_contents(&mut census, &root.address, discovery).await;
        Verdict::new(&deletion, occasion, &census, &unread, wishes)
    }

    /// A census that is fresh, or that is as fresh as a slow server allows.
    async fn census(&self, scope: Scope, stage: Stage, view: &View, discovery: &Discovery) -> Arc<Census> {
        let latest = view.pruning.censuses.lock().entry((scope.clone(), stage)).or_default().clone();
        let mut latest = latest.lock().await;
        if let Some((census, _)) = latest.as_ref().filter(|(_, stale_at)| Instant::now() < *stale_at) {
            return census.clone();
        }
        let began = Instant::now();
        let census = Arc::new(self.take_census(&scope, view, discovery).await);
        *latest = Some((census.clone(), Instant::now() + FRESH_FOR.max(began.elapsed())));
        census
    }

    fn wishes<'a>(&'a self, view: &'a View) -> Wishes<'a> {
        static NOTHING: LazyLock<Doomed> = LazyLock::new(Doomed::default);
        Wishes {
            id: &self.inventory.id,
            inventory: self.inventory_address(),
            purpose: view.purpose,
            declared: &view.declared.resources,
            protect: &self.settings.protect,
            doomed: view.pruning.doomed.get().unwrap_or(&NOTHING),
        }
    }

    fn inventory_address(&self) -> Address {
        self.here(Address::new("", "ConfigMap", Some(&self.settings.namespace), &self.inventory.name))
    }
}

/// Where to look for what some objects own.
fn scope_of<'a>(owners: impl IntoIterator<Item = &'a Address>) -> Scope {
    if owners.into_iter().all(|owner| owner.scope.is_some()) { Scope::StackNamespaces } else { Scope::Cluster }
}

fn defined_by(definition: &Address, discovery: &Discovery) -> Option<GroupKind> {
    kind_defined_by(definition, discovery).map(|api| GroupKind { group: api.group.clone(), kind: api.kind.clone() })
}
