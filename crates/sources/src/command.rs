//! Runs a program for its manifests. A failure of any kind stops the run: it never counts as an empty source.

use std::time::Duration;

use serde_json::Value;
use windlass_model::Problem;
use windlass_model::secrecy::is_secret_object;
use windlass_stack::{Parsed, Reading, Strictness, Text};

use crate::Context;
use crate::process::Run;
use crate::sops::Mac;

/// A command's resources. If there is a Secret among them it runs again, to see that the Secret stays the same.
pub(crate) async fn read_repeatably(command: &[String], timeout: Duration, context: &Context) -> Reading {
    let Some((program, arguments)) = command.split_first() else {
        return Problem::error("the command is empty").into();
    };
    // Later arguments may hold passwords, as in `--set password=…`.
    let words = command.iter().take(3).take_while(|word| !word.starts_with('-') && !word.contains(['=', ' ', '@']));
    let name = format!("<output of {}>", words.map(String::as_str).collect::<Vec<_>>().join(" "));
    if let Err(refusal) = context.admit_command(&format!("the command `{program}`")) {
        return refusal.into();
    }
    let run = || read(&name, Run::new(program, arguments).folder(&context.root.folder).timeout(timeout), context);

    let mut first = run().await;
    if first.problems.iter().any(Problem::is_error) || !first.documents.iter().any(is_applied_secret) {
        return first;
    }
    let second = run().await;
    if second.problems.iter().any(Problem::is_error) {
        return second;
    }
    for secret in first.documents.iter().filter(|document| is_applied_secret(document)) {
        if !second
            .documents
            .iter()
            .any(|again| is_secret_object(&again.value) && substance(&again.value) == substance(&secret.value))
        {
            let name = secret.value["metadata"]["name"].as_str().unwrap_or_default();
            first.problems.push(
                Problem::error(format!(
                    "the Secret `{name}` is different each time its command runs, so every apply would rotate it"
                ))
                .hint("give the command a fixed value, or read a Helm chart with `chart:`, which keeps what the chart makes up")
                .at(secret.place.join("metadata").join("name").value()),
            );
        }
    }
    first
}

/// Helm's test, delete and rollback hooks are never applied, so they may differ.
fn is_applied_secret(document: &Parsed) -> bool {
    let hook = document.value["metadata"]["annotations"]["helm.sh/hook"].as_str();
    is_secret_object(&document.value) && hook.is_none_or(|hook| hook.contains("install") || hook.contains("upgrade"))
}

fn substance(secret: &Value) -> [&Value; 4] {
    [&secret["metadata"]["namespace"], &secret["metadata"]["name"], &secret["data"], &secret["stringData"]]
}

/// The resources that a command prints. Its complaints are passed on, as a script can succeed with half of them missing.
pub(crate) async fn read(name: &str, run: Run, context: &Context) -> Reading {
    let output = match run.output().await {
        Ok(output) => output,
        Err(problem) if problem.hint.is_some() => return problem.into(),
        Err(problem) => {
            return problem.hint(format!("nothing was read from {name}; run the command by hand to see why")).into();
        }
    };
    let parsed = context.parse(Text::decode(name, &output.stdout));
    let mut reading = context.resources(name, parsed, Strictness::Required, Mac::Ignore).await;
    if !output.said.is_empty() {
        let warning = Problem::warning(format!("the command behind {name} succeeded, and also said: {}", output.said));
        reading.problems.push(warning.hint("check that its output is complete, since what is missing gets pruned"));
    }
    reading
}
