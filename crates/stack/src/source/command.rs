//! Runs a program for its manifests. A failure of any kind stops the run: it never counts as an empty source.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::Value;
use windlass_engine::Problem;
use windlass_engine::secrecy::is_secret_object;

use super::resources;
use crate::manifest::Strictness;
use crate::root::Root;
use crate::yaml::{Parsed, Reading, Text};

/// How much of a command's standard error is shown, from its end.
const SHOWN_LINES: usize = 8;
const KEPT_BYTES: u64 = 64 * 1024;

/// A command's resources. If there is a Secret among them it runs again, to see that the Secret stays the same.
pub(super) fn read_repeatably(arguments: &[String], root: &Root, timeout: Duration) -> Reading {
    // Later arguments may hold passwords, as in `--set password=…`.
    let words = arguments.iter().take(3).take_while(|word| !word.starts_with('-') && !word.contains(['=', ' ', '@']));
    let name = format!("<output of {}>", words.map(String::as_str).collect::<Vec<_>>().join(" "));
    let run = || read(&name, arguments, &root.folder, timeout, root);

    let mut first = run();
    if first.problems.iter().any(Problem::is_error) || !first.documents.iter().any(is_applied_secret) {
        return first;
    }
    let second = run();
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
                .hint("give the command a fixed value, or have it use an existing Secret")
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
pub(super) fn read(name: &str, arguments: &[String], folder: &Path, timeout: Duration, root: &Root) -> Reading {
    let (text, said) = match output(name, arguments, folder, timeout) {
        Ok(output) => output,
        Err(problem) => return problem.into(),
    };
    let mut reading = resources(Ok(text), Strictness::Required, &root.budget);
    if !said.is_empty() {
        let warning = Problem::warning(format!("the command behind {name} succeeded, and also said: {said}"));
        reading.problems.push(warning.hint("check that its output is complete, since what is missing gets pruned"));
    }
    reading
}

/// What a command prints and the end of its standard error, when run in `folder` with no shell and no input.
fn output(name: &str, arguments: &[String], folder: &Path, timeout: Duration) -> Result<(Text, String), Problem> {
    let (program, arguments) = arguments.split_first().ok_or_else(|| Problem::error("the command is empty"))?;
    let mut child = Command::new(if program.contains('/') { folder.join(program) } else { program.into() })
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| {
            Problem::error(format!("cannot run `{program}` for {name}: {error}"))
                .hint("install it, and check that it is on PATH")
        })?;
    let result = collect(name, program, &mut child, timeout);
    // Does nothing to a program that has ended.
    _ = child.kill();
    _ = child.wait();
    result
}

fn collect(name: &str, program: &str, child: &mut Child, timeout: Duration) -> Result<(Text, String), Problem> {
    let started = Instant::now();
    let late = || {
        Problem::error(format!("`{program}` did not finish within {}", humantime::format_duration(timeout)))
            .hint("check that it waits for no input, or give its source a longer `timeout`")
    };
    let (owned_name, stdout, stderr) = (name.to_owned(), child.stdout.take(), child.stderr.take());
    let text = in_background(move || stdout.map(|stdout| Text::from_reader(&owned_name, stdout)));
    let complaints = in_background(move || stderr.map(last_lines));

    let text = text.recv_timeout(timeout).ok().flatten().ok_or_else(late)??;
    let status = wait(child, timeout.saturating_sub(started.elapsed())).ok_or_else(late)?;
    let said = complaints.recv_timeout(Duration::from_secs(1)).ok().flatten().unwrap_or_default();
    if !status.success() {
        let message = format!("`{program}` failed with {status}{}{said}", if said.is_empty() { "" } else { ": " });
        return Err(
            Problem::error(message).hint(format!("nothing was read from {name}; run the command by hand to see why"))
        );
    }
    Ok((text, said))
}

/// The thread is not joined, since a program's own children can keep its pipes open after it is killed.
fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver
}

fn wait(child: &mut Child, timeout: Duration) -> Option<ExitStatus> {
    let started = Instant::now();
    loop {
        match child.try_wait().ok()? {
            None if started.elapsed() < timeout => std::thread::sleep(Duration::from_millis(1)),
            status => return status,
        }
    }
}

fn last_lines(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    _ = stream.by_ref().take(KEPT_BYTES).read_to_end(&mut bytes);
    // A full pipe would block the program.
    _ = io::copy(&mut stream, &mut io::sink());
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}
