//! The requests that one site costs, which count against Connect Gateway's quota.

use anyhow::Result;

use super::lab::{APPLY, Lab, PLAN};
use super::measure::heading;

/// What windlass allows itself of the quota.
const PER_MINUTE: usize = 2000;
/// It sends a quarter of those at once, and the rest evenly.
const SUSTAINED: usize = PER_MINUTE - PER_MINUTE / 4;

pub fn run(lab: &Lab) -> Result<()> {
    let mut stack = lab.stack(100)?;
    let (name, folder) = (stack.name.clone(), stack.folder.clone());
    let row = |title: &str, arguments: &[&str]| -> Result<()> {
        let requests = lab.observe(&lab.windlass_on(&lab.routes[0], arguments, &name, &folder))?.1.len();
        println!("| {title} | {requests} | {} | {} |", PER_MINUTE / requests, SUSTAINED / requests);
        Ok(())
    };
    heading(&["a site of 100 objects of 10 kinds", "requests", "sites in the first minute", "in each further minute"]);
    row("first apply", &APPLY)?;
    row("plan, no changes", &PLAN)?;
    row("apply, no changes", &APPLY)?;
    row("`status`", &["status"])?;
    stack.change_ten()?;
    row("plan, 10 changed", &["plan"])?;
    row("apply, 10 changed", &APPLY)?;
    lab.clear(&stack)
}
