//! How cost grows: with the stack, with other people's objects, and with large CRDs.

use std::path::Path;

use anyhow::Result;

use super::lab::{APPLY, Lab, PLAN};
use super::measure::{Time, Usage, heading, succeed};
use super::stack::Stack;

pub fn run(lab: &Lab) -> Result<()> {
    let row = |title: &str, stack: &Stack| -> Result<()> {
        let on = |arguments: &[&str]| lab.windlass_on(&lab.routes[0], arguments, &stack.name, &stack.folder);
        let (first, time) = (Usage::of(&on(&APPLY))?, Time::median(5, |_| Time::of(&mut on(&PLAN)))?);
        let ((plan, requests), status) = (lab.observe(&on(&PLAN))?, Usage::of(&on(&["status"]))?);
        let [first, plan, status] =
            [first, Usage { time, ..plan }, status].map(|it| format!("{}, {}", it.time, it.memory));
        println!("| {title} | {first} | {plan} | {} | {status} |", requests.len());
        Ok(())
    };
    heading(&["on loopback", "first apply", "plan", "its requests", "`status`"]);
    let small = lab.stack(1000)?;
    row("1,000 objects in 10 namespaces", &small)?;
    lab.clear(&small)?;
    row("10,000 objects in 100 namespaces", &lab.stack(10_000)?)?;
    row("1,000 objects beside those 10,000", &lab.stack(1000)?)
}

pub fn corpus(lab: &Lab, folder: &Path) -> Result<()> {
    succeed(&mut lab.windlass_on(&lab.routes[0], &APPLY, "corpus", folder))?;
    let mut ours = Vec::new();
    for route in &lab.routes {
        ours.push(Time::median(9, |_| Time::of(&mut lab.windlass_on(route, &PLAN, "corpus", folder)))?);
    }
    heading(&["kube-prometheus, no changes", "windlass plan", "kubectl diff", "kubectl ÷ windlass"]);
    for (route, ours) in lab.routes.iter().zip(ours) {
        // Fields that the server drops, such as `readOnly: false`, would otherwise conflict with windlass's.
        let arguments = ["diff", "--server-side", "--force-conflicts", "--concurrency=16", "-R", "-f"];
        let diff = |_| Time::of(lab.kubectl(route, &arguments).arg(folder));
        let theirs = Time::median(1, diff)?;
        println!("| {} | {ours} | {theirs} | {} |", route.name, theirs.over(ours));
    }
    Ok(())
}
