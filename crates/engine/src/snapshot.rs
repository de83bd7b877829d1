//! A stack's resources as they are kept for a rollback or in a saved plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_model::{Address, FieldPath, Marked, Masked, Origin, Provenance, Resource, digest};

use crate::{Barrier, Coverage, Dependency, Graph, Node};

/// The resources of one run, with no secret in them. Whatever stores this versions it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The resources, in the order that `dependencies` counts them.
    pub resources: Vec<Recorded>,
    /// What waits for what.
    pub dependencies: Vec<Dependency>,
    /// Which groups wait for which.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub barriers: Vec<Barrier>,
    /// Whether the run was narrowed, so that these may not be all of the stack's resources.
    #[serde(default)]
    pub partial: bool,
    /// The identity of each cluster that the run reached, by its entry of `clusters`, or by `""` if there are none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reached: BTreeMap<String, String>,
    /// For a run that failed, the sites where all that it covered came out well, named in the same way.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub succeeded: BTreeSet<String>,
}

/// One resource of a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// Its identity.
    pub address: Address,
    /// The entry of `clusters` that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The names of the sources that declared it. The first release kept none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The document, masked.
    pub body: Masked,
    /// The parts that were secret, or had a password in a URL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<FieldPath>,
    /// The parts that were not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<FieldPath>,
    /// The parts that came from other resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referred: Vec<FieldPath>,
    /// Where it was declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// Whether a narrowed run left it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// Whether its source had `wait: false`.
    #[serde(default, rename = "noWait", skip_serializing_if = "std::ops::Not::not")]
    pub no_wait: bool,
}

impl Snapshot {
    /// Records the graph's nodes, given each one's resource as far as it was resolved.
    pub fn new<'a>(graph: &Graph, resources: impl IntoIterator<Item = &'a Resource>, partial: bool) -> Self {
        // Sites share their bodies, so each is masked only once.
        let mut masked = HashMap::new();
        let record = |(node, resource): (&Node, &Resource)| {
            let mask = || (Masked::of(&resource.body), resource.body.hidden());
            let (body, secret) = masked.entry(Arc::as_ptr(&resource.body)).or_insert_with(mask).clone();
            Recorded {
                address: resource.address.clone(),
                site: node.site.clone(),
                sources: node.sources.clone(),
                body,
                secret,
                unknown: resource.body.unknown.clone(),
                referred: node.resource.body.unknown.clone(),
                provenance: resource.origin.provenance().cloned(),
                outside: node.coverage != Coverage::Selected,
                no_wait: !node.wait,
            }
        };
        let resources = graph.nodes.iter().zip(resources).map(record).collect();
        let (dependencies, barriers) = (graph.order.dependencies().collect(), graph.order.barriers().to_vec());
        Self { resources, dependencies, barriers, partial, ..Self::default() }
    }

    /// Each site's resources, with the order among them. What belongs to no site goes by `None`.
    pub fn by_site(self) -> BTreeMap<Option<String>, Self> {
        let numbers: BTreeSet<_> = self.resources.iter().map(|it| it.site.clone()).collect();
        let numbers: BTreeMap<_, usize> = numbers.into_iter().zip(0..).collect();
        let mut parts = vec![Self { partial: self.partial, ..Self::default() }; numbers.len()];
        let mut places = Vec::new();
        for resource in self.resources {
            let part = numbers[&resource.site];
            places.push((part, parts[part].resources.len()));
            parts[part].resources.push(resource);
        }
        for edge in self.dependencies {
            if let (Some(&(part, dependant)), Some(&(other, on))) = (places.get(edge.dependant), places.get(edge.on))
                && part == other
            {
                parts[part].dependencies.push(Dependency { dependant, on, ..edge });
            }
        }
        for Barrier { dependants, on, until } in self.barriers {
            let mut within: BTreeMap<usize, [Vec<usize>; 2]> = BTreeMap::new();
            for (side, members) in [dependants, on].iter().enumerate() {
                for &(part, place) in members.iter().filter_map(|&member| places.get(member)) {
                    within.entry(part).or_default()[side].push(place);
                }
            }
            for (part, [dependants, on]) in within.into_iter().filter(|(_, it)| !it.iter().any(Vec::is_empty)) {
                parts[part].barriers.push(Barrier { dependants, on, until });
            }
        }
        numbers.into_keys().zip(parts).collect()
    }

    /// Adds the resources of another site.
    pub fn append(&mut self, mut other: Self) {
        other.renumber(&(self.resources.len()..).take(other.resources.len()).map(Some).collect::<Vec<_>>());
        self.resources.append(&mut other.resources);
        self.dependencies.append(&mut other.dependencies);
        self.barriers.append(&mut other.barriers);
    }

    /// Equal for two snapshots with the same masked resources, in any order and whatever their sites are called.
    pub fn digest(&self) -> String {
        Self::digest_of(self.resources.iter().map(|it| (&it.address, digest(&it.body))))
    }

    /// The same, given the digest of each masked body.
    pub fn digest_of<'a>(resources: impl IntoIterator<Item = (&'a Address, String)>) -> String {
        let line = |(address, body): (&Address, String)| (address.clone().on(None).to_string(), body);
        digest(&json!(resources.into_iter().map(line).collect::<BTreeSet<_>>()))
    }

    /// Gives a site the name that its entry has now.
    pub fn rename_site(&mut self, former: &str, name: &str) {
        let sites = self.resources.iter_mut().flat_map(|it| [&mut it.site, &mut it.address.cluster]).flatten();
        sites.filter(|site| *site == former).for_each(|site| name.clone_into(site));
        if let Some(identity) = self.reached.remove(former) {
            self.reached.insert(name.to_owned(), identity);
        }
        if self.succeeded.remove(former) {
            self.succeeded.insert(name.to_owned());
        }
    }

    /// Keeps only some of the resources, and the dependencies among them.
    pub fn retain(&mut self, keep: impl Fn(&Recorded) -> bool) {
        self.renumber(&positions(self.resources.iter().map(&keep)));
        self.resources.retain(keep);
    }

    /// Adds the resources that only the other has, with what they wait for.
    pub fn absorb(&mut self, mut other: Self) {
        let own: HashMap<_, _> = self.resources.iter().map(|it| it.address.clone()).zip(0..).collect();
        let mut next = self.resources.len()..;
        let place = |it: &Recorded| own.get(&it.address).copied().or_else(|| next.next());
        other.renumber(&other.resources.iter().map(place).collect::<Vec<_>>());
        // Ours never wait for theirs, so two versions of an order cannot make a cycle.
        let added: HashSet<_> = (self.resources.len()..next.start).collect();
        self.dependencies.extend(other.dependencies.into_iter().filter(|edge| added.contains(&edge.dependant)));
        for mut barrier in other.barriers {
            barrier.dependants.retain(|node| added.contains(node));
            self.barriers.push(barrier);
        }
        self.resources.extend(other.resources.into_iter().filter(|it| !own.contains_key(&it.address)));
    }

    /// Gives each resource in the order a new number, or takes it out.
    fn renumber(&mut self, positions: &[Option<usize>]) {
        let renumber = |edge: &Dependency| {
            Some(Dependency { dependant: (*positions.get(edge.dependant)?)?, on: (*positions.get(edge.on)?)?, ..*edge })
        };
        self.dependencies = self.dependencies.iter().filter_map(renumber).collect();
        for members in self.barriers.iter_mut().flat_map(|it| [&mut it.dependants, &mut it.on]) {
            *members = members.iter().filter_map(|&member| *positions.get(member)?).collect();
        }
        self.barriers.retain(|barrier| !barrier.dependants.is_empty() && !barrier.on.is_empty());
    }
}

/// The numbers that a list's items have once only some are left.
fn positions(is_kept: impl Iterator<Item = bool>) -> Vec<Option<usize>> {
    let mut kept = 0..;
    is_kept.map(|is_kept| is_kept.then(|| kept.next()).flatten()).collect()
}

impl Recorded {
    /// The resource, with placeholders still in its marked parts.
    pub fn resource(&self) -> Resource {
        let body =
            Marked { value: Value::clone(&self.body), secret: self.secret.clone(), unknown: self.unknown.clone() };
        let origin = self.provenance.clone().map(|it| Origin::default().within(it.into())).unwrap_or_default();
        Resource { address: self.address.clone(), body: body.into(), origin }
    }
}
