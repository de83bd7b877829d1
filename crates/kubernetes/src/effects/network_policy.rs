//! `exposure`: Pods lose their NetworkPolicy, or one opens them to everyone.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::EffectKind;
use windlass_engine::effect::listed;

use super::Findings;
use super::exposure::ports_in_words;
use super::facts::Known;
use super::population::{Look, Member, Population, Populations, When};
use super::world::{Edit, World, is_masked};
use crate::json::{self, items};
use crate::kinds::{Id, Kind, NAMESPACE};

const POLICY: Kind = ("networking.k8s.io", "NetworkPolicy");

/// A direction's name in `policyTypes`, its list of rules, and a rule's list of peers.
const DIRECTIONS: [[&str; 3]; 2] = [["Ingress", "ingress", "from"], ["Egress", "egress", "to"]];

/// What the policies that select a Pod make of it, in one direction.
#[derive(Clone, Default)]
struct Shield<'a> {
    policies: Vec<Id<'a>>,
    /// The ports that are open to everyone, and the policy that opens each. `None` stands for all ports.
    open: BTreeMap<Option<String>, Id<'a>>,
}

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let is_due = |edit: &Edit<'a>| match (edit.id.kind, edit.templates()) {
        (POLICY, _) if edit.is_new() => DIRECTIONS.iter().any(|it| !open_ports(edit.after, it).is_empty()),
        (POLICY, _) => edit.touches(&["spec"]),
        (_, (Some(old), Some(new))) => old.labels() != new.labels(),
        _ => false,
    };
    let namespaces: BTreeSet<_> = world.edits().filter(is_due).filter_map(|edit| edit.id.namespace).collect();
    let mut populations = Populations::new(world);
    for namespace in namespaces.into_iter().filter(|name| !world.goes(Id::global(NAMESPACE, name))) {
        let losses = found.known(EffectKind::Exposure, losses(world, namespace, &mut populations));
        for ((cause, what), workloads) in losses.unwrap_or_default() {
            let whose =
                |id: &Id| if id.kind == NAMESPACE { format!("any workload in {}", id.name) } else { id.name.into() };
            let message = format!("the Pods of {} {what}", listed(workloads.iter().map(whose)));
            found.add(world, EffectKind::Exposure, cause, None, message);
        }
    }
}

/// For each cause and what it does, the workloads that it does it to.
type Losses<'a> = BTreeMap<(Id<'a>, String), BTreeSet<Id<'a>>>;

fn losses<'a>(world: &World<'a>, namespace: &'a str, populations: &mut Populations<'_, 'a>) -> Known<Losses<'a>> {
    let before = Vec::from_iter(world.list(POLICY, Some(namespace))?.iter().map(|it| (Id::listed(POLICY, it), it)));
    let after = world.list_after(POLICY, Some(namespace))?;
    if before.is_empty() || after.iter().any(|(_, policy)| is_masked(&policy["spec"]["podSelector"])) {
        return Ok(Losses::new());
    }
    // With no Pod yet, a policy for all Pods still guards those that are to come.
    let look = Some(Look { labels: Cow::Owned(Value::Null), pod: PodTemplate(&Value::Null) });
    let anyone =
        Member { workload: Id::global(NAMESPACE, namespace), is_ready: false, before: look.clone(), after: look };
    let future = Population::new(vec![anyone]);
    let population = Some(populations.of(namespace)?).filter(|it| !it.members.is_empty()).unwrap_or(&future);
    let (mut losses, mut told) = (Losses::new(), BTreeSet::new());
    for direction @ [name, ..] in &DIRECTIONS {
        let old = shields(population, When::Before, &before, direction);
        let new = shields(population, When::After, &after, direction);
        for (member, (old, new)) in population.members.iter().zip(old.into_iter().zip(new)) {
            let is_guarded = !old.policies.is_empty() && !old.open.contains_key(&None) && member.after.is_some();
            let opened: Vec<_> = new.open.iter().filter(|(port, _)| !old.open.contains_key(port)).collect();
            let loss = match (*name, opened.first()) {
                _ if !is_guarded => continue,
                _ if new.policies.is_empty() => {
                    let cause =
                        old.policies.iter().copied().find(|it| world.edit(*it).is_some_and(|it| it.touches(&["spec"])));
                    let then = if *name == "Ingress" { "accept traffic from" } else { "may connect to" };
                    (cause.unwrap_or(member.workload), format!("lose their NetworkPolicy, and {then} anywhere"))
                }
                ("Ingress", Some((None, policy))) => (**policy, "now accept all traffic from anywhere".to_owned()),
                (_, Some((None, policy))) => (**policy, "may now connect to anywhere".to_owned()),
                ("Ingress", Some((_, policy))) => {
                    let ports = ports_in_words(opened.iter().filter_map(|(port, _)| port.as_ref()));
                    (**policy, format!("now accept traffic from anywhere on {ports}"))
                }
                _ => continue,
            };
            if told.insert(member.workload) {
                losses.entry(loss).or_default().insert(member.workload);
            }
        }
    }
    Ok(losses)
}

fn shields<'a>(
    population: &Population,
    when: When,
    policies: &[(Id<'a>, &Value)],
    direction: &[&str; 3],
) -> Vec<Shield<'a>> {
    let (mut shields, all) = (vec![Shield::default(); population.members.len()], serde_json::json!({}));
    for (id, policy) in policies.iter().filter(|(_, policy)| covers(policy, direction)) {
        let open = open_ports(policy, direction);
        for at in population.select(when, policy["spec"].get("podSelector").unwrap_or(&all)) {
            shields[at].policies.push(*id);
            shields[at].open.extend(open.iter().map(|port| (port.clone(), *id)));
        }
    }
    shields
}

fn covers(policy: &Value, [name, rules, _]: &[&str; 3]) -> bool {
    match items(&policy["spec"]["policyTypes"]) {
        [] => *name == "Ingress" || !json::is_empty(&policy["spec"][rules]),
        types => types.iter().any(|it| it == name),
    }
}

fn open_ports(policy: &Value, [_, rules, peers]: &[&str; 3]) -> BTreeSet<Option<String>> {
    let is_everyone = |peer: &Value| peer["ipBlock"]["cidr"].as_str().is_some_and(|range| range.ends_with("/0"));
    let is_open = |rule: &&Value| json::is_empty(&rule[peers]) || items(&rule[peers]).iter().any(is_everyone);
    let mut open = BTreeSet::new();
    for rule in items(&policy["spec"][rules]).iter().filter(is_open) {
        let ports = items(&rule["ports"]).iter().map(|it| it.get("port").map(|port| port.to_string().replace('"', "")));
        open.extend(ports.chain(json::is_empty(&rule["ports"]).then_some(None)));
    }
    open
}
