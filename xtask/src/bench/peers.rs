//! Plans and applies of 1,000 objects by windlass, kubectl and Helm, with curl as the floor.

use std::process::Command;

use anyhow::Result;

use super::floor;
use super::lab::{Lab, Route};
use super::measure::{Time, Usage, heading, is_installed};
use super::stack::Stack;

const SIZE: usize = 1000;
const TASKS: [&str; 4] = ["plan, no changes", "apply, no changes", "apply, 10 changed", "first apply"];

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Windlass,
    Kubectl,
    Helm,
}

impl Tool {
    fn command(self, lab: &Lab, route: &Route, stack: &Stack, writes: bool) -> Command {
        match (self, writes) {
            (Self::Windlass, false) => {
                lab.windlass_on(route, &["plan", "--detailed-exitcode"], &stack.name, &stack.folder)
            }
            (Self::Windlass, true) => {
                lab.windlass_on(route, &["apply", "--yes", "--no-wait"], &stack.name, &stack.folder)
            }
            (Self::Kubectl, _) => {
                let mut command = lab.kubectl(route, if writes { &["apply"] } else { &["diff", "--concurrency=16"] });
                command.args(["--server-side", "-R", "-f"]).arg(&stack.folder);
                command
            }
            (Self::Helm, _) => {
                let mut command = Command::new("helm");
                command
                    .args(["upgrade", "--install", &stack.name])
                    .arg(stack.chart())
                    .args((!writes).then_some("--dry-run=server"));
                command.env("KUBECONFIG", &route.kubeconfig);
                command
            }
        }
    }

    /// How often each of `TASKS` is run. A peer's apply that is 20 ms away takes long and varies little, as it is mostly
    /// waiting, and takes as long whatever has changed.
    fn runs(self, is_far: bool) -> [usize; 4] {
        match (self, is_far) {
            (Self::Windlass, _) => [15, 15, 5, 3],
            (Self::Kubectl, false) => [3, 3, 0, 3],
            (Self::Kubectl, true) => [3, 1, 0, 1],
            (Self::Helm, _) => [1, 1, 0, 1],
        }
    }

    /// The time of each of `TASKS`.
    fn measure(self, lab: &Lab, route: &Route, is_far: bool, notes: &mut Vec<String>) -> Result<[Option<Time>; 4]> {
        let ([plans, sames, changes, firsts], mut stack, mut memory) = (self.runs(is_far), lab.stack(0)?, None);
        let first = Time::median(firsts, |_| {
            lab.clear(&stack)?;
            stack = lab.stack(SIZE)?;
            Usage::of(&self.command(lab, route, &stack, true)).inspect(|it| memory = Some(it.memory)).map(|it| it.time)
        })?;
        let plan = Time::median(plans, |_| Time::of(&mut self.command(lab, route, &stack, false)))?;
        let same = Time::median(sames, |_| Time::of(&mut self.command(lab, route, &stack, true)))?;
        let change = |_| {
            stack.change_ten()?;
            Time::of(&mut self.command(lab, route, &stack, true))
        };
        let changed = (changes > 0).then(|| Time::median(changes, change)).transpose()?;
        if let Some(memory) = memory.filter(|_| !is_far && self != Self::Helm) {
            notes.push(format!("{} {memory} |", self.cost(lab, route, &stack)?));
        }
        lab.clear(&stack)?;
        Ok([Some(plan), Some(same), changed, Some(first)])
    }

    fn cost(self, lab: &Lab, route: &Route, stack: &Stack) -> Result<String> {
        let (plan, requests) = lab.observe(&self.command(lab, route, stack, false))?;
        let (apply, sent) = lab.observe(&self.command(lab, route, stack, true))?;
        let writes = sent.iter().filter(|request| request.is_write()).count();
        let name = if self == Self::Windlass { "windlass" } else { "kubectl" };
        Ok(format!("| {name} | {} | {writes} | {} | {} |", requests.len(), plan.memory, apply.memory))
    }
}

pub fn run(lab: &Lab, alone: bool) -> Result<()> {
    heading(&[
        "1,000 objects",
        "distance",
        "windlass",
        "kubectl",
        "Helm",
        "floor",
        "kubectl ÷ windlass",
        "windlass ÷ floor",
    ]);
    let mut notes = Vec::new();
    for (route, is_far) in lab.routes.iter().zip([false, true]) {
        let ours = Tool::Windlass.measure(lab, route, is_far, &mut notes)?;
        let mut peer =
            |tool: Tool, wanted: bool| wanted.then(|| tool.measure(lab, route, is_far, &mut notes)).transpose();
        let (kubectl, helm) =
            (peer(Tool::Kubectl, !alone)?, peer(Tool::Helm, !alone && !is_far && is_installed("helm"))?);
        let stack = lab.stack(SIZE)?;
        let writes = floor::writes(lab, route, &stack)?;
        let lists = Time::median(9, |_| floor::lists(lab, route))?;
        lab.clear(&stack)?;
        for (number, (task, floor)) in TASKS.iter().zip([lists, lists, lists, writes]).enumerate() {
            let Some(ours) = ours[number] else { continue };
            let [kubectl, helm] = [kubectl, helm].map(|times| times?[number]);
            let (gain, distance) = (kubectl.map(|it| it.over(ours)).unwrap_or_default(), ours.over(floor));
            let [kubectl, helm] = [kubectl, helm].map(|time| time.map(|it| it.to_string()).unwrap_or_default());
            println!("| {task} | {} | {ours} | {kubectl} | {helm} | {floor} | {gain} | {distance} |", route.name);
        }
    }
    heading(&[
        "1,000 objects",
        "requests in a plan",
        "writes with no changes",
        "memory, plan",
        "memory, no changes",
        "memory, first apply",
    ]);
    notes.iter().for_each(|note| println!("{note}"));
    Ok(())
}
