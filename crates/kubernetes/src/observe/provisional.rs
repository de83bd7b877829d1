//! A refusal is provisional if something that it rests on changes in this plan. That change then goes first.

use serde_json::Value;
use windlass_engine::{Finding, Moment, Observation, READ_ONLY};
use windlass_kube_client::{ApiResource, Error};
use windlass_model::{Address, Problem};

use super::{Observer, addresses, unreadable};
use crate::desired::Desired;
use crate::kinds::{self, ADMISSION};
use crate::order::named_objects;
use crate::record::Validity;
use crate::rejection::Rejection;

/// Why the server's verdict does not count yet.
pub(super) struct Provisional {
    pub reason: String,
    /// What must change first.
    pub grounds: Vec<Address>,
}

impl From<String> for Provisional {
    fn from(reason: String) -> Self {
        Self { reason, grounds: Vec::new() }
    }
}

impl Observer<'_> {
    /// `None` if the refusal is final.
    pub(super) async fn provisional(&self, desired: &Desired<'_>, error: &Error) -> Option<Provisional> {
        let rejection = Rejection::of(error);
        match rejection {
            Rejection::NoReply => return None,
            // Its Pods may be on their way, whether or not this run writes them.
            Rejection::WebhookDown(webhook) if !self.view.configurations_of(webhook).is_empty() => {
                let grounds = self.changing(self.view.configurations_of(webhook));
                return Some(Provisional { reason: format!("the stack's webhook {webhook} is not up"), grounds });
            }
            Rejection::NoRight => return self.moment.only_looks().then(|| READ_ONLY.to_owned().into()),
            _ => {}
        }
        if let Some(reason) = self.changing_definition(desired.resource) {
            return Some(reason.into());
        }
        let grounds = self.changing(self.grounds(desired, &rejection));
        let reason = format!("it rests on {}, which comes first", grounds.first()?);
        // In case none of them turns out to change.
        let refusal = self.refusal(desired, error).await;
        self.set_aside.lock().insert(desired.resource.address.clone(), refusal);
        Some(Provisional { reason, grounds })
    }

    /// The stack's objects that have a say in a refusal of this sort.
    fn grounds(&self, desired: &Desired, rejection: &Rejection) -> Vec<Address> {
        let scope = &desired.key.scope;
        let namespace = scope.as_deref().map(|name| self.cluster.here(kinds::namespace_address(name)));
        let all = |is_ground: &dyn Fn(&Address) -> bool| -> Vec<Address> {
            self.view
                .declared
                .resources
                .keys()
                .chain(self.view.live.keys())
                .filter(|it| is_ground(it))
                .cloned()
                .collect()
        };
        let is_limit = |it: &Address| it.scope == *scope && (it.is("", "ResourceQuota") || it.is("", "LimitRange"));
        let is_policy = |it: &Address| it.group == ADMISSION && it.kind.contains("AdmissionPolicy");
        match rejection {
            Rejection::Allocated => self.holders(desired),
            Rejection::OverQuota | Rejection::OutsideLimits => all(&is_limit),
            // A Namespace's labels decide which checks apply in it.
            Rejection::PodSecurity => namespace.into_iter().collect(),
            Rejection::WebhookDown(webhook) | Rejection::WebhookDenied(webhook) => {
                self.view.configurations_of(webhook).into_iter().chain(namespace).collect()
            }
            Rejection::PolicyDenied => {
                let parameters = self.view.policy_parameters();
                all(&|it| is_policy(it) || parameters.contains(it.name.as_str())).into_iter().chain(namespace).collect()
            }
            Rejection::Forbidden => {
                named_objects(desired.resource).into_iter().map(|it| self.cluster.here(it)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Those of some objects that this run may write or delete. By a resource's turn, it has.
    fn changing(&self, mut addresses: Vec<Address>) -> Vec<Address> {
        let may_change = |address: &Address| match self.view.declared.resources.get(address) {
            None => self.view.is_ours(address, self.id()),
            Some(resource) => match Desired::served(resource, &self.discovery, &self.cluster.settings) {
                Ok(Some(desired)) => self.validity(&desired) != Validity::Valid,
                _ => true,
            },
        };
        addresses.sort();
        addresses.dedup();
        addresses.retain(|address| self.moment != Moment::Turn && may_change(address));
        addresses
    }

    /// Reads the stack's Services, if any of these asks for a particular address.
    pub(super) async fn find_holders(&self, wanted: &[&Desired<'_>]) {
        let asks = |desired: &&Desired| !addresses::held_by(&desired.body.value).is_empty();
        if self.moment != Moment::Turn && wanted.iter().any(asks) {
            let (services, namespaces) =
                (ApiResource::new("v1", "Service", "services", true), self.cluster.namespaces_of(self.view));
            self.view.services.get_or_init(async || self.cluster.list_whole(&services, &namespaces).await.0).await;
        }
    }

    /// The stack's other Services that have an address or a port that this one asks for.
    fn holders(&self, desired: &Desired) -> Vec<Address> {
        let wanted = addresses::held_by(&desired.body.value);
        let holds_one = |service: &&Value| addresses::held_by(service).iter().any(|held| wanted.contains(held));
        let address = |service: &Value| {
            let [namespace, name] = ["namespace", "name"].map(|field| service["metadata"][field].as_str());
            self.cluster.here(Address::new("", "Service", namespace, name.unwrap_or_default()))
        };
        // By its turn, the list is out of date and the write itself will tell.
        let services = self
            .view
            .services
            .get()
            .filter(|_| !wanted.is_empty() && self.moment != Moment::Turn)
            .into_iter()
            .flatten();
        services.filter(holds_one).map(address).filter(|holder| *holder != desired.key).collect()
    }

    /// A dry-run allocates nothing, so it may not notice that an address is taken.
    pub(super) fn await_holders(&self, desired: &Desired, observation: &mut Observation) {
        let is_written = matches!(observation.finding, Finding::Absent { .. } | Finding::Present(_));
        let holders = if is_written && observation.blocked_by.is_empty() { self.holders(desired) } else { Vec::new() };
        if let Some(holder) = holders.first() {
            let problem = Problem::error(format!("it asks for an address or a node port that {holder} has"));
            let refusal = vec![desired.resource.blame(problem.hint("choose another, or change that Service too"))];
            self.set_aside.lock().insert(desired.resource.address.clone(), refusal);
            observation.blocked_by = self.changing(holders);
        }
    }

    /// Once a batch is observed, makes each refusal final none of whose grounds changes after all.
    pub(super) fn settle_refusals<'a>(&self, batch: impl Iterator<Item = (&'a Address, &'a mut Observation)>) {
        let (mut batch, mut progress): (Vec<_>, _) = (batch.collect(), self.surveyed.progress.lock());
        let is_unchanged = |it: &Observation| matches!(it.finding, Finding::Unchanged | Finding::StaleMarks);
        progress
            .unchanged
            .extend(batch.iter().filter(|(_, it)| is_unchanged(it)).map(|(address, _)| (*address).clone()));
        for (address, observation) in &mut batch {
            observation.blocked_by.retain(|ground| !progress.unchanged.contains(ground));
            match self.set_aside.lock().remove(*address) {
                Some(refusal) if observation.blocked_by.is_empty() => **observation = unreadable(refusal),
                _ if observation.deferred => drop(progress.provisional.insert((*address).clone())),
                _ => {}
            }
        }
    }
}
