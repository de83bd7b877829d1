//! What a Pod asks of its Node, as the scheduler and the quotas count it.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_catalog::PodTemplate;

use crate::json;

/// Resources by name, in thousandths, so that sums are exact.
pub(in crate::effects) type Amounts = BTreeMap<String, i128>;

pub(in crate::effects) const ONE: i128 = 1000;

/// Reads a map of amounts. Those that are masked are left out.
pub(in crate::effects) fn read(map: &Value) -> Amounts {
    // The bound keeps a sum of absurd amounts from overflowing.
    let size = |value| Some((json::amount(value)? * ONE as f64).round().clamp(0.0, 1e24) as i128);
    map.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.clone(), size(value)?))).collect()
}

pub(super) fn add(sum: &mut Amounts, more: &Amounts, times: usize) {
    more.iter().for_each(|(name, amount)| *sum.entry(name.clone()).or_default() += amount * times as i128);
}

/// Gives the resources that have no amount yet those of `defaults`.
pub(super) fn fill(amounts: &mut Amounts, defaults: &Amounts) {
    defaults.iter().for_each(|(name, amount)| _ = amounts.entry(name.clone()).or_insert(*amount));
}

/// An amount as a file would have it, such as `70Gi` or `500m`.
pub(super) fn spelt(resource: &str, amount: i128) -> String {
    let is_bytes = resource.contains("memory") || resource.contains("storage") || resource.contains("hugepages");
    let units =
        [("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("G", 1_000_000_000), ("M", 1_000_000), ("Ki", 1 << 10)];
    match units.into_iter().find(|(_, size)| is_bytes && amount > 0 && amount % (size * ONE) == 0) {
        Some((unit, size)) => format!("{}{unit}", amount / size / ONE),
        None if amount % ONE == 0 => (amount / ONE).to_string(),
        None => format!("{amount}m"),
    }
}

/// The requests and limits of a container or of a Pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Resources {
    /// A limit with no request stands for both.
    fn read(resources: &Value) -> Self {
        let (mut requests, limits) = (read(&resources["requests"]), read(&resources["limits"]));
        fill(&mut requests, &limits);
        Self { requests, limits }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    pub containers: Vec<Resources>,
    pub pod: Resources,
}

impl Demand {
    /// `defaults` are what LimitRanges give to containers that say nothing.
    pub fn of(pod: PodTemplate, defaults: &Resources) -> Self {
        let with_defaults = |container: &Value| {
            let mut resources = Resources::read(&container["resources"]);
            fill(&mut resources.requests, &defaults.requests);
            fill(&mut resources.limits, &defaults.limits);
            resources
        };
        let containers: Vec<_> = pod.containers().map(with_defaults).collect();
        let (own, overhead) = (Resources::read(&pod.spec()["resources"]), read(&pod.spec()["overhead"]));
        let total = |side: fn(&Resources) -> &Amounts| {
            let (mut running, mut peak) = (Amounts::new(), Amounts::new());
            for (at, (container, resources)) in pod.containers().zip(&containers).enumerate() {
                // An init container ends before the next starts, unless it is a sidecar.
                let stays = at >= pod.list("initContainers").len() || container["restartPolicy"] == "Always";
                let mut together = running.clone();
                add(&mut together, side(resources), 1);
                for (name, &amount) in &together {
                    peak.entry(name.clone()).and_modify(|peak| *peak = amount.max(*peak)).or_insert(amount);
                }
                if stays {
                    running = together;
                }
            }
            peak.extend(side(&own).clone());
            add(&mut peak, &overhead, 1);
            peak
        };
        Self { pod: Resources { requests: total(|it| &it.requests), limits: total(|it| &it.limits) }, containers }
    }

    /// What it takes of a Node, its place among the Node's Pods included.
    pub fn footprint(&self) -> Amounts {
        let requests = self.pod.requests.iter().filter(|(_, amount)| **amount > 0);
        requests.map(|(name, amount)| (name.clone(), *amount)).chain([("pods".to_owned(), ONE)]).collect()
    }
}
