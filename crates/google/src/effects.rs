//! What a plan does to machines, and whom it makes an administrator. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use windlass_engine::effect::{Drain, Drained, Machine, NodeChanges, Pool, counted, listed};
use windlass_engine::{Action, Change, Effect, EffectKind};
use windlass_model::Address;

use crate::cluster_of;
use crate::kind::{CONTROL_PLANE_ONLY, Kind, Platform, Tier};
use crate::machines::addresses;
use crate::spec::at;

/// More machines than any pool may have. It keeps a slip in `replicas` from costing memory.
const LARGEST_POOL: u64 = 1000;

/// The fields of a VMware pool that only new machines can take.
const BUILT_INTO_A_WORKER: [&str; 8] = [
    "onPremVersion",
    "config.cpus",
    "config.memoryMb",
    "config.bootDiskSizeGb",
    "config.image",
    "config.imageType",
    "config.taints",
    "config.vsphereConfig",
];

/// The same for a VMware cluster's control plane.
const BUILT_INTO_A_CONTROL_PLANE: [&str; 3] = ["controlPlaneNode.cpus", "controlPlaneNode.memory", "imageType"];

/// Where clusters list their users, and what those become.
const USERS: [(&str, &str); 3] = [
    ("authorization.adminUsers", "an administrator's"),
    ("securityConfig.authorization.adminUsers", "an administrator's"),
    ("authorization.viewerUsers", "a viewer's"),
];

/// What comes of the changes to clusters and pools.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The effects that need no look into a cluster.
    pub effects: Vec<Effect>,
    /// What happens to each cluster's machines, by the cluster's address.
    pub nodes: BTreeMap<Address, NodeChanges>,
}

/// Foresees a plan's changes to clusters and pools. `unchanged` are the other resources in the files.
pub fn foresee(changes: &[&Change], unchanged: &[(&Address, &Value)]) -> Forecast {
    let mut forecast = Forecast::default();
    let edits: Vec<_> = changes.iter().copied().filter_map(Edit::of).collect();
    let actions: HashMap<_, _> = changes.iter().map(|change| (&change.address, change.action)).collect();
    for edit in &edits {
        let (address, cluster) = (&edit.change.address, cluster_of(&edit.change.address));
        forecast.effects.extend(Effect::of_deletion(edit.change, 0));
        forecast.effects.extend(edit.new_users());
        // Nothing is left to drain Pods to.
        let goes_with_cluster = matches!(actions.get(&cluster), Some(Action::Delete | Action::Replace));
        let nodes = forecast.nodes.entry(cluster).or_default();
        if !goes_with_cluster {
            nodes.drains.extend(edit.drains());
        }
        if edit.kind.tier == Tier::Pool {
            let before = machines(edit.kind, |path| edit.before(path));
            let after = machines(edit.kind, |path| edit.after(path));
            nodes.has_unknowns |= before.is_none() || after.is_none();
            let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
            nodes.pools.push(Pool { label: label(edit.kind, address), before, after });
        }
    }
    for (address, file) in unchanged {
        let Some(kind) = Kind::named(&address.kind).filter(|_| file["spec"]["nodePoolAutoscaling"].is_object()) else {
            continue;
        };
        let after = machines(kind, |path| at(&file["spec"], path)).unwrap_or_default();
        let pool = Pool { label: label(kind, address), before: after.clone(), after };
        forecast.nodes.entry(cluster_of(address)).or_default().pools.push(pool);
    }
    forecast.nodes.values_mut().for_each(count_each_node_once);
    forecast
}

/// A pool that is drained by a change of its own is left out of its cluster's upgrade.
fn count_each_node_once(nodes: &mut NodeChanges) {
    let whole = |drain: &Drain| if let Drained::Pool(label) = &drain.nodes { Some(label.clone()) } else { None };
    let pools: Vec<_> = nodes.drains.iter().filter(|drain| !drain.comes_last).filter_map(whole).collect();
    for drain in &mut nodes.drains {
        if let Drained::AllBut(spared) = &mut drain.nodes {
            spared.clone_from(&pools);
        }
    }
}

/// A change to one cluster or pool.
struct Edit<'c> {
    change: &'c Change,
    kind: &'static Kind,
}

impl<'c> Edit<'c> {
    /// Enrolling, unenrolling and releasing leave the machines as they are.
    fn of(change: &'c Change) -> Option<Self> {
        let kind = Kind::named(&change.address.kind)?;
        (!matches!(change.action, Action::Enroll | Action::Unenroll | Action::Release)).then_some(Self { change, kind })
    }

    fn is_in_place(&self) -> bool {
        matches!(self.change.action, Action::Update | Action::Adopt)
    }

    fn touches(&self, path: &str) -> bool {
        let covers = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.change.fields.iter().any(|field| covers(path, &field.path) || covers(&field.path, path))
    }

    fn before(&self, path: &str) -> &'c Value {
        self.change.before.as_deref().map_or(&Value::Null, |live| at(&live["spec"], path))
    }

    /// The file is silent on what the service fills in or windlass sets, so the changed fields come first.
    fn after(&self, path: &str) -> &'c Value {
        // For a list that is put in another order, a field has only the items' names.
        match self.change.fields.iter().find(|field| field.path == path && !field.after.is_array()) {
            Some(field) => &field.after,
            None if self.is_in_place() && !self.touches(path) => self.before(path),
            None => self.change.after.as_deref().map_or(&Value::Null, |file| at(&file["spec"], path)),
        }
    }

    fn new_users(&self) -> Option<Effect> {
        let names =
            |users: &'c Value| -> BTreeSet<_> { items(users).filter_map(|it| it["username"].as_str()).collect() };
        let gain = |(path, role): (&str, &str)| {
            let (before, after) = (names(self.before(path)), names(self.after(path)));
            let new: Vec<_> = after.difference(&before).collect();
            let verb = if new.len() == 1 { "gains" } else { "gain" };
            (!new.is_empty()).then(|| format!("{} {verb} {role} rights over the cluster", listed(new)))
        };
        let message = USERS.into_iter().filter(|_| self.change.before.is_some()).find_map(gain)?;
        Some(Effect { kind: EffectKind::Access, address: self.change.address.clone(), pods: None, message })
    }

    fn drains(&self) -> Vec<Drain> {
        let drained = match self.kind.tier {
            _ if self.change.before.is_none() => Vec::new(),
            Tier::Pool => Vec::from_iter(self.of_pool()),
            _ => self.of_cluster(),
        };
        let (address, comes_last) = (&self.change.address, self.change.action == Action::Delete);
        drained
            .into_iter()
            .map(|(message, nodes)| Drain { address: address.clone(), message, nodes, comes_last })
            .collect()
    }

    /// The messages leave out a cluster's name, which is as a rule its site's.
    fn of_cluster(&self) -> Vec<(String, Drained)> {
        let mut drains = Vec::new();
        if self.kind.version_field.is_some_and(|field| self.touches(field)) {
            drains.push(match *self.after(CONTROL_PLANE_ONLY) == true {
                true => ("the upgrade replaces the control plane's Nodes".to_owned(), Drained::ControlPlane),
                false => ("the upgrade drains the cluster's Nodes in turn".to_owned(), Drained::AllBut(Vec::new())),
            });
        } else if BUILT_INTO_A_CONTROL_PLANE.iter().any(|path| self.touches(path)) {
            drains.push(("the control plane's Nodes are replaced".to_owned(), Drained::ControlPlane));
        }
        let (path, text) = ("maintenanceConfig.maintenanceAddressCidrBlocks", Value::as_str);
        let is_new = |block: &&Value| items(self.before(path)).all(|old| old != *block);
        let blocks = items(self.after(path)).filter(is_new).filter_map(text);
        let blocks: Vec<_> = blocks.map(|block| block.trim_end_matches("/32").to_owned()).collect();
        if !blocks.is_empty() {
            drains.push((format!("maintenance drains the Nodes at {}", listed(&blocks)), Drained::At(blocks)));
        }
        drains.extend(self.lost_machines("the cluster", &["controlPlane", "loadBalancer"]));
        drains
    }

    fn of_pool(&self) -> Option<(String, Drained)> {
        let (pool, label) = (format!("the pool {}", self.change.address.name), label(self.kind, &self.change.address));
        let count = |value: &Value| number(value).map(|count| count as usize);
        let size = match self.kind.platform {
            Platform::Vmware => count(self.before("config.replicas"))?,
            Platform::BareMetal => items(self.before("nodePoolConfig.nodeConfigs")).count(),
        };
        let nodes = counted(size, "Node");
        if !self.is_in_place() {
            return (size > 0).then(|| (format!("{pool} loses its {nodes}"), Drained::Pool(label)));
        }
        if self.kind.platform == Platform::BareMetal {
            return self.lost_machines(&pool, &["nodePoolConfig.nodeConfigs"]);
        }
        // An autoscaler's bounds win over `replicas`.
        let bound = |path: &str| count(self.after(path)).unwrap_or(size);
        let left = match bound("nodePoolAutoscaling.maxReplicas") {
            0 => bound("config.replicas"),
            most => bound("config.replicas").max(bound("nodePoolAutoscaling.minReplicas")).min(most),
        };
        let causes = BUILT_INTO_A_WORKER.into_iter().filter(|path| self.touches(path));
        let causes = listed(causes.map(|path| path.trim_start_matches("config.")));
        let loses = || format!("{pool} loses {} of its {nodes}", size - left);
        Some(match (left < size, causes.is_empty()) {
            (true, _) if left == 0 => (format!("{pool} loses its {nodes}"), Drained::Pool(label)),
            (true, true) => (loses(), Drained::PartOfPool(label)),
            (true, false) => (format!("{}, and replaces the rest for the new {causes}", loses()), Drained::Pool(label)),
            (false, false) if size > 0 => {
                (format!("{pool} replaces its {nodes} for the new {causes}"), Drained::Pool(label))
            }
            (false, _) => return None,
        })
    }

    fn lost_machines(&self, who: &str, paths: &[&str]) -> Option<(String, Drained)> {
        let all = |side: fn(&Self, &str) -> &'c Value| {
            let parts = paths.iter().map(|path| side(self, path));
            parts.map(|part| addresses(part).filter(|_| !part.is_string())).collect::<Option<Vec<_>>>()
        };
        let [before, after] =
            [all(Self::before)?, all(Self::after)?].map(|it| BTreeSet::from_iter(it.into_iter().flatten()));
        let lost: Vec<_> = before.difference(&after).map(ToString::to_string).collect();
        let noun = if lost.len() == 1 { "Node" } else { "Nodes" };
        (!lost.is_empty()).then(|| (format!("{who} loses the {noun} at {}", listed(&lost)), Drained::At(lost)))
    }
}

fn label(kind: &Kind, pool: &Address) -> (&'static str, String) {
    let key = match kind.platform {
        Platform::Vmware => "cloud.google.com/gke-nodepool",
        Platform::BareMetal => "baremetal.cluster.gke.io/node-pool",
    };
    (key, pool.name.clone())
}

/// The most machines that a pool with these fields has. `None` while that is not known.
fn machines<'v>(kind: &Kind, field: impl Fn(&str) -> &'v Value) -> Option<Vec<Machine>> {
    let config = if kind.platform == Platform::Vmware { "config" } else { "nodePoolConfig" };
    let setting = |name: &str| Some(field(&format!("{config}.{name}"))).filter(|value| !value.is_string());
    let size = |name: &str| number(field(&format!("{config}.{name}"))).filter(|size| *size > 0);
    let taint = |taint: &Value| {
        let effect = match taint["effect"].as_str() {
            Some("NO_EXECUTE") => "NoExecute",
            Some("PREFER_NO_SCHEDULE") => "PreferNoSchedule",
            _ => "NoSchedule",
        };
        json!({"key": taint["key"], "value": taint["value"], "effect": effect})
    };
    let (labels, taints) = (pairs(setting("labels")?).collect(), items(setting("taints")?).map(taint).collect());
    let model = Machine { address: None, cpus: size("cpus"), memory_mib: size("memoryMb"), labels, taints };
    if kind.platform == Platform::Vmware {
        let most = number(field("nodePoolAutoscaling.maxReplicas"))?;
        let count = if most > 0 { most } else { number(field("config.replicas"))? };
        return Some(vec![model; count.min(LARGEST_POOL) as usize]);
    }
    let machine = |host: &Value| {
        let address = host["nodeIp"].as_str()?.parse::<std::net::IpAddr>().ok()?;
        let labels = model.labels.clone().into_iter().chain(pairs(&host["labels"])).collect();
        Some(Machine { address: Some(address.to_string()), labels, ..model.clone() })
    };
    items(setting("nodeConfigs")?).map(machine).collect()
}

/// An int64 may be written as text, and is left out when it is zero. `None` if it is masked.
fn number(value: &Value) -> Option<u64> {
    if value.is_null() { Some(0) } else { value.as_u64().or_else(|| value.as_str()?.parse().ok()) }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn pairs(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
}

#[cfg(test)]
mod tests {
    use windlass_model::diff;

    use super::*;
    use crate::GROUP;

    fn foreseen(kind: &str, before: Value, after: Value) -> Vec<String> {
        let address = Address::new(GROUP, kind, kind.ends_with("Pool").then_some("site"), "workers");
        let change = Change {
            fields: diff(&before.clone().into(), &after.clone().into()),
            before: Some(json!({"spec": before}).into()),
            after: Some(json!({"spec": after}).into()),
            ..Change::new(&address, Action::Update, "")
        };
        let Forecast { effects, nodes } = foresee(&[&change], &[]);
        let drains = nodes.into_values().flat_map(|nodes| nodes.drains).map(|drain| drain.message);
        effects.into_iter().map(|effect| effect.message).chain(drains).collect()
    }

    #[test]
    fn a_vmware_pool_is_drained_when_it_shrinks_or_its_machines_change() {
        let to = |spec| foreseen("VmwareNodePool", json!({"config": {"replicas": 3, "cpus": 4}}), spec);
        assert_eq!(to(json!({"config": {"replicas": 2, "cpus": 4}})), ["the pool workers loses 1 of its 3 Nodes"]);
        assert_eq!(to(json!({"config": {"cpus": 4}})), ["the pool workers loses its 3 Nodes"]);
        let larger = to(json!({"config": {"replicas": 3, "cpus": 8}}));
        assert_eq!(larger, ["the pool workers replaces its 3 Nodes for the new cpus"]);
        let scaled = |least, most| json!({"minReplicas": least, "maxReplicas": most});
        for harmless in [
            json!({"config": {"replicas": 4, "cpus": 4}}),
            json!({"config": {"replicas": "(known after apply)", "cpus": 4}}),
            json!({"config": {"replicas": 3, "cpus": 4, "labels": {"a": "b"}}, "displayName": "Workers"}),
            json!({"config": {"replicas": 1, "cpus": 4}, "nodePoolAutoscaling": scaled(3, 5)}),
        ] {
            assert_eq!(to(harmless), [""; 0]);
        }
        let capped = to(json!({"config": {"replicas": 3, "cpus": 4}, "nodePoolAutoscaling": scaled(1, 2)}));
        assert_eq!(capped, ["the pool workers loses 1 of its 3 Nodes"]);
    }

    #[test]
    fn a_bare_metal_pool_is_drained_only_of_the_machines_that_leave_it() {
        let pool = |hosts: &[u8]| {
            let hosts: Value = hosts.iter().map(|host| json!({"nodeIp": format!("10.0.0.{host}")})).collect();
            json!({"nodePoolConfig": {"nodeConfigs": hosts}})
        };
        let to = |spec| foreseen("BareMetalNodePool", pool(&[1, 2]), spec);
        assert_eq!(to(pool(&[1, 3])), ["the pool workers loses the Node at 10.0.0.2"]);
        assert_eq!(to(pool(&[3, 2, 1])), [""; 0]);
        assert_eq!(to(json!({"nodePoolConfig": {"nodeConfigs": "(known after apply)"}})), [""; 0]);
    }

    #[test]
    fn a_cluster_tells_of_its_upgrade_and_its_new_administrators() {
        let cluster = |version: &str, users: &[&str], spares_pools: bool| {
            let users: Value = users.iter().map(|user| json!({"username": user})).collect();
            json!({"onPremVersion": version, "authorization": {"adminUsers": users},
                "upgradePolicy": {"controlPlaneOnly": spares_pools}})
        };
        let to = |spec| foreseen("VmwareCluster", cluster("1.32", &["ann", "bo"], false), spec);
        assert_eq!(to(cluster("1.33", &["ann"], false)), ["the upgrade drains the cluster's Nodes in turn"]);
        assert_eq!(to(cluster("1.33", &["bo", "ann"], true)), ["the upgrade replaces the control plane's Nodes"]);
        assert_eq!(to(cluster("1.32", &["cy"], false)), ["cy gains an administrator's rights over the cluster"]);
    }
}
