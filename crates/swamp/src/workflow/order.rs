//! The planner: which jobs or steps run together, and whether one runs at all. It is pure.

use std::collections::{BTreeSet, HashMap};

use windlass_catalog::nearest;
use windlass_model::{Code, Location, Problem};

use super::record::Status;

/// A job's place among the jobs, or a step's among those of its job.
#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    pub name: String,
    pub weight: f64,
    pub depends_on: Vec<Dependency>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug)]
pub(super) struct Dependency {
    pub on: String,
    pub condition: Condition,
    pub location: Option<Location>,
}

#[derive(Clone, Debug)]
pub(super) enum Condition {
    Is(Status),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

impl Condition {
    fn holds(&self, status: Status) -> bool {
        match self {
            Self::Is(wanted) => status == *wanted,
            Self::All(conditions) => conditions.iter().all(|it| it.holds(status)),
            Self::Any(conditions) => conditions.iter().any(|it| it.holds(status)),
            Self::Not(condition) => !condition.holds(status),
        }
    }
}

impl Position {
    /// Whether all of its conditions hold. `statuses` gives one for each item of a `forEach`, and otherwise just one.
    pub fn is_due(&self, statuses: impl Fn(&str) -> Vec<Status>) -> bool {
        self.depends_on.iter().all(|dependency| dependency.condition.holds(overall(&statuses(&dependency.on))))
    }
}

/// A `forEach` has failed if any item has, and is skipped if all are. With no items it has nothing left to do.
fn overall(statuses: &[Status]) -> Status {
    match statuses {
        _ if statuses.contains(&Status::Failed) => Status::Failed,
        [_, ..] if statuses.iter().all(|status| *status == Status::Skipped) => Status::Skipped,
        _ => Status::Succeeded,
    }
}

/// The positions by level, each after all that it depends on. Those in or behind a cycle are in none.
pub(super) fn levels(positions: &[&Position]) -> Vec<Vec<usize>> {
    let mut dependants: HashMap<&str, Vec<usize>> = HashMap::new();
    for (number, position) in positions.iter().enumerate() {
        position.depends_on.iter().for_each(|it| dependants.entry(&it.on).or_default().push(number));
    }
    let mut unmet: Vec<_> = positions.iter().map(|position| position.depends_on.len()).collect();
    let (mut levels, mut level) = (Vec::new(), Vec::from_iter((0..positions.len()).filter(|&it| unmet[it] == 0)));
    while !level.is_empty() {
        let (weight, name) = (|it: &usize| positions[*it].weight, |it: &usize| &positions[*it].name);
        level.sort_by(|a, b| weight(a).total_cmp(&weight(b)).then(name(a).cmp(name(b))));
        let mut next: Vec<_> = level.iter().flat_map(|it| dependants.remove(name(it).as_str())).flatten().collect();
        next.retain(|&it| {
            unmet[it] -= 1;
            unmet[it] == 0
        });
        levels.push(std::mem::replace(&mut level, next));
    }
    levels
}

/// The names of one position and of all that depend on it, however indirectly.
pub(super) fn onward_from<'a>(name: &'a str, positions: &[&'a Position]) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::from([name]);
    for position in levels(positions).into_iter().flatten().map(|it| positions[it]) {
        if position.depends_on.iter().any(|it| names.contains(it.on.as_str())) {
            names.insert(&position.name);
        }
    }
    names
}

/// Names that are there twice or not at all, and cycles.
pub(super) fn problems(noun: &str, positions: &[&Position]) -> Vec<Problem> {
    let (mut problems, mut names) = (Vec::new(), BTreeSet::new());
    for twin in positions.iter().filter(|position| !names.insert(position.name.as_str())) {
        let problem = Problem::error(format!("there are two {noun}s named `{}`", twin.name)).code(Code::Duplicate);
        problems.push(problem.hint("rename one").at(twin.location.clone()));
    }
    for missing in positions.iter().flat_map(|it| &it.depends_on).filter(|it| !names.contains(it.on.as_str())) {
        let near = nearest(&missing.on, names.iter().copied()).map(|near| format!("did you mean `{near}`?"));
        let problem = Problem::error(format!("there is no {noun} `{}` here", missing.on)).code(Code::UnknownReference);
        problems
            .push(problem.hint(near.unwrap_or(format!("name a {noun} of the same list"))).at(missing.location.clone()));
    }
    let placed: BTreeSet<_> = levels(positions).into_iter().flatten().collect();
    let stuck: Vec<_> = (0..positions.len()).filter(|it| !placed.contains(it)).map(|it| positions[it]).collect();
    if let Some(first) = stuck.first().filter(|_| problems.is_empty()) {
        let names: Vec<_> = stuck.iter().take(8).map(|it| it.name.as_str()).collect();
        let problem = Problem::error(format!("these {noun}s wait for each other in a cycle: {}", names.join(", ")));
        problems.push(
            problem.code(Code::DependencyCycle).hint("remove an entry of `dependsOn`").at(first.location.clone()),
        );
    }
    problems
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn position(name: usize, on: &[usize], condition: Condition) -> Position {
        let dependency = |on: &usize| Dependency { on: on.to_string(), condition: condition.clone(), location: None };
        Position { name: name.to_string(), depends_on: on.iter().map(dependency).collect(), ..Position::default() }
    }

    #[test]
    fn a_condition_on_a_for_each_is_about_all_of_its_items() {
        use Status::{Failed, Skipped, Succeeded};
        let after = |items: &[Status]| {
            [Succeeded, Failed, Skipped].map(|it| position(1, &[0], Condition::Is(it)).is_due(|_| items.to_vec()))
        };
        assert_eq!([after(&[]), after(&[Succeeded, Skipped])], [[true, false, false]; 2]);
        assert_eq!([after(&[Succeeded, Failed]), after(&[Skipped])], [[false, true, false], [false, false, true]]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_level_is_the_longest_chain_behind_a_step(edges in prop::collection::vec(prop::collection::vec(0..8usize, 0..3), 8)) {
            // No chain without a cycle is longer than the number of steps.
            fn chain(step: usize, edges: &[Vec<usize>], left: usize) -> Option<usize> {
                edges[step].iter().try_fold(0, |most, &on| Some(most.max(1 + chain(on, edges, left.checked_sub(1)?)?)))
            }
            let positions: Vec<_> = (0..8).map(|it| position(it, &edges[it], Condition::All(Vec::new()))).collect();
            let positions: Vec<_> = positions.iter().collect();
            let (levels, expected) = (levels(&positions), Vec::from_iter((0..8).map(|it| chain(it, &edges, 8))));
            prop_assert_eq!(Vec::from_iter((0..8).map(|it| levels.iter().position(|level| level.contains(&it)))), &expected[..]);
            prop_assert_eq!(problems("step", &positions).is_empty(), expected.iter().all(Option::is_some));
        }
    }
}
