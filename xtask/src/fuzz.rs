//! `cargo xtask fuzz`: the targets of cargo-fuzz in turn, one on each core.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::{ROOT, output};

const FOLDER: &str = "crates/fuzz";

/// Fuzz the readers of files, requests and marks. It needs cargo-fuzz and a C++ compiler
#[derive(clap::Args)]
pub struct Args {
    /// The targets to run [default: all]
    targets: Vec<String>,
    /// How long to run each target
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "5m")]
    time: Duration,
    /// Build without optimisation, which starts sooner and tries fewer inputs
    #[arg(long)]
    dev: bool,
}

pub fn run(Args { mut targets, time, dev }: Args) -> Result<()> {
    let all = output(&mut cargo_fuzz("list")).context("install cargo-fuzz with `cargo install --locked cargo-fuzz`")?;
    let all: Vec<_> = all.lines().map(str::to_owned).collect();
    for target in &targets {
        ensure!(all.contains(target), "there is no target `{target}`; there are {}", all.join(", "));
    }
    if targets.is_empty() {
        targets = all;
    }
    let instrumented = |verb| {
        let mut command = cargo_fuzz(verb);
        // Our code has no `unsafe` for a sanitizer to check, and without one stable Rust will do.
        command.arg("--sanitizer=none").args(dev.then_some("--dev"));
        command
    };
    output(&mut instrumented("build"))?;

    let root = Path::new(ROOT);
    let start = |target| {
        let [corpus, seeds, artifacts] = ["corpus", "seeds", "artifacts"].map(|it| format!("{FOLDER}/{it}/{target}"));
        fs::create_dir_all(root.join(&corpus)).and_then(|()| fs::create_dir_all(root.join(&artifacts)))?;
        let (mut command, log) = (instrumented("run"), format!("{artifacts}/log"));
        command.args([target, &corpus, &seeds]).args(["--", "-timeout=60", "-max_len=16384"]);
        // To libFuzzer, no time means no end.
        command.args([format!("-max_total_time={}", time.as_secs().max(1)), format!("-dict={FOLDER}/tokens.dict")]);
        let file = File::create(root.join(&log))?;
        Ok((target, log, command.stdout(file.try_clone()?).stderr(file).spawn()?))
    };
    let mut is_clean = true;
    for turn in targets.chunks(std::thread::available_parallelism()?.get()) {
        for (target, log, mut fuzzer) in turn.iter().map(start).collect::<Result<Vec<_>>>()? {
            if fuzzer.wait()?.success() {
                let text = fs::read(root.join(&log))?;
                println!("{target:12} {}", summary(&String::from_utf8_lossy(&text)).unwrap_or(log));
            } else {
                println!("{target:12} failed; {log} says why, and names the input");
                is_clean = false;
            }
        }
    }
    ensure!(is_clean, "fuzzing found a fault");
    Ok(())
}

fn cargo_fuzz(verb: &str) -> Command {
    let mut command = crate::cargo();
    command.current_dir(ROOT).args(["fuzz", verb, "--fuzz-dir", FOLDER]);
    command
}

/// From libFuzzer's last line of status, such as `#9000 DONE cov: 812 ft: 2048 …`.
fn summary(log: &str) -> Option<String> {
    log.lines().rev().find_map(|line| match line.strip_prefix('#')?.split_whitespace().collect::<Vec<_>>()[..] {
        [inputs, "DONE", "cov:", edges, ..] => Some(format!("{inputs} inputs, {edges} edges covered")),
        _ => None,
    })
}
