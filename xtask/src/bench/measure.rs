//! The time and the peak memory of a command.

use std::fmt;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The median of some runs, in seconds.
#[derive(Clone, Copy)]
pub struct Time(pub f64);

impl Time {
    /// Runs `once` several times. It returns the time of the part that counts.
    pub fn median(runs: usize, once: impl FnMut(usize) -> Result<Time>) -> Result<Self> {
        let mut times = (0..runs).map(once).collect::<Result<Vec<_>>>()?;
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        times.get(runs / 2).copied().context("no runs")
    }

    /// Runs a command that must succeed.
    pub fn of(command: &mut Command) -> Result<Self> {
        let began = Instant::now();
        succeed(command)?;
        Ok(Self(began.elapsed().as_secs_f64()))
    }

    /// How many times longer this is than `other`.
    pub fn over(self, other: Self) -> String {
        format!("{:.1}×", self.0 / other.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..0.02 => write!(f, "{:.1} ms", self.0 * 1e3),
            ..1.0 => write!(f, "{:.0} ms", self.0 * 1e3),
            seconds => write!(f, "{seconds:.2} s"),
        }
    }
}

pub fn succeed(command: &mut Command) -> Result<Output> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(output.status.success(), "{} failed: {}", program.display(), String::from_utf8_lossy(&output.stderr));
    Ok(output)
}

/// The command's peak resident memory in MiB, by GNU time. `input` is its standard input.
pub fn peak_memory(command: &Command, input: std::process::Stdio) -> Result<f64> {
    let mut timed = Command::new("time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()).stdin(input);
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let report = String::from_utf8(succeed(&mut timed)?.stderr)?;
    Ok(report.lines().last().context("GNU time printed nothing")?.parse::<f64>()? / 1024.0)
}

pub fn is_installed(program: &str) -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

/// Prints a Markdown table's heading.
pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
