//! Plans and applies of 1,000 objects by windlass, kubectl and Helm, with curl as the floor.

use std::process::{Command, Stdio};

use anyhow::Result;

use super::floor;
use super::lab::{Lab, Route};
use super::measure::{Time, heading, is_installed, peak_memory};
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

    /// A peer's run that is 20 ms away takes long and varies little, as it is mostly waiting.
    fn runs(self, is_far: bool, is_first_apply: bool) -> usize {
        match (self, is_far, is_first_apply) {
            (Self::Windlass, _, false) => 9,
            (Self::Windlass, _, true) | (Self::Kubectl, false, _) => 3,
            (Self::Kubectl, true, _) | (Self::Helm, ..) => 1,
        }
    }

    /// The time of each of `TASKS`.
    fn measure(self, lab: &Lab, route: &Route, is_far: bool, notes: &mut Vec<String>) -> Result<[Time; 4]> {
        let mut stack = lab.stack(0)?;
        let first = Time::median(self.runs(is_far, true), |_| {
            lab.clear(&stack)?;
            stack = lab.stack(SIZE)?;
            Time::of(&mut self.command(lab, route, &stack, true))
        })?;
        let runs = self.runs(is_far, false);
        let plan = Time::median(runs, |_| Time::of(&mut self.command(lab, route, &stack, false)))?;
        let same = Time::median(runs, |_| Time::of(&mut self.command(lab, route, &stack, true)))?;
        let changed = Time::median(runs, |_| {
            stack.change_ten()?;
            Time::of(&mut self.command(lab, route, &stack, true))
        })?;
        if !is_far && self != Self::Helm {
            notes.push(self.cost(lab, route, &stack)?);
        }
        lab.clear(&stack)?;
        Ok([plan, same, changed, first])
    }

    fn cost(self, lab: &Lab, route: &Route, stack: &Stack) -> Result<String> {
        let requests = lab.requests(&mut self.command(lab, route, stack, false))?.len();
        let writes = lab
            .requests(&mut self.command(lab, route, stack, true))?
            .iter()
            .filter(|request| request.is_write())
            .count();
        let memory = |writes: bool| peak_memory(&self.command(lab, route, stack, writes), Stdio::null());
        let name = if self == Self::Windlass { "windlass" } else { "kubectl" };
        Ok(format!("| {name} | {requests} | {writes} | {:.0} MiB | {:.0} MiB |", memory(false)?, memory(true)?))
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
        let (kubectl, helm) = (peer(Tool::Kubectl, !alone)?, peer(Tool::Helm, !alone && is_installed("helm"))?);
        let stack = lab.stack(SIZE)?;
        let writes = floor::writes(lab, route, &stack)?;
        let lists = Time::median(9, |_| floor::lists(lab, route))?;
        lab.clear(&stack)?;
        for (number, (task, floor)) in TASKS.iter().zip([lists, lists, lists, writes]).enumerate() {
            let cell = |times: Option<[Time; 4]>| times.map_or("".into(), |times| times[number].to_string());
            let (ours, gain) = (ours[number], kubectl.map_or("".into(), |times| times[number].over(ours[number])));
            println!(
                "| {task} | {} | {ours} | {} | {} | {floor} | {gain} | {} |",
                route.name,
                cell(kubectl),
                cell(helm),
                ours.over(floor)
            );
        }
    }
    heading(&["no changes", "requests in a plan", "writes in an apply", "peak memory, plan", "peak memory, apply"]);
    notes.iter().for_each(|note| println!("{note}"));
    Ok(())
}
