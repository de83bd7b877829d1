//! Commands that must feel instant: start-up, `validate`, and one Bolt task.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::lab::Lab;
use super::measure::{Time, Usage, heading, succeed};

const TASK: &str = "swagger_k8s_list_core_v1_namespace";

pub fn run(lab: &Lab) -> Result<()> {
    heading(&["command", "time", "peak memory"]);
    let nothing = || Ok(Stdio::null());
    for flag in ["--version", "--help"] {
        row(&format!("`windlass {flag}`"), 51, lab.windlass(&[flag]), nothing)?;
    }
    for (title, size) in [("1,000", 1000), ("10,000", 10_000)] {
        let mut validate = lab.windlass(&["validate"]);
        validate.arg(lab.stack(size)?.folder);
        row(&format!("`validate`, {title} objects"), 5, validate, nothing)?;
    }

    let (module, input) = (lab.scratch(), lab.scratch());
    succeed(lab.windlass(&["bolt-module", "--only", TASK]).arg(&module))?;
    let parameters = serde_json::json!({
        "_task": format!("kubernetes::{TASK}"),
        "kube_api": lab.cluster.url(),
        "token": lab.user.token,
        "ca_file": lab.cluster.ca_file(),
    });
    std::fs::write(&input, parameters.to_string())?;
    row("a Bolt task that lists Namespaces", 21, Command::new(module.join("tasks/engine")), || {
        Ok(File::open(&input)?.into())
    })?;
    row(
        "`kubectl get namespaces -o json`",
        21,
        lab.kubectl(&lab.routes[0], &["get", "namespaces", "-o", "json"]),
        nothing,
    )?;
    println!("\nThe binary is {:.1} MB.", std::fs::metadata(&lab.binary)?.len() as f64 / 1e6);
    Ok(())
}

fn row(title: &str, runs: usize, mut command: Command, input: impl Fn() -> Result<Stdio>) -> Result<()> {
    let time = Time::median(runs, |_| Time::of(command.stdin(input()?)))?;
    println!("| {title} | {time} | {} |", Usage::with_input(&command, input()?)?.memory);
    Ok(())
}
