//! The time, the CPU time and the peak memory of a command.

use std::fmt;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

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

    /// Runs `kubectl diff`, which ends with 1 if it has found a difference.
    pub fn of_diff(command: &mut Command) -> Result<Self> {
        let (began, output) = (Instant::now(), command.output()?);
        let has_compared = output.status.success() || (output.status.code() == Some(1) && !output.stdout.is_empty());
        ensure!(has_compared, "kubectl diff failed: {}", String::from_utf8_lossy(&output.stderr));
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

/// What one run of a command takes, by GNU time.
#[derive(Clone, Copy)]
pub struct Usage {
    pub time: Time,
    pub cpu: Time,
    pub memory: Memory,
}

/// A peak resident size, in bytes.
#[derive(Clone, Copy)]
pub struct Memory(f64);

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0} MB", self.0 / 1e6)
    }
}

impl Usage {
    /// Runs a command that must succeed.
    pub fn of(command: &Command) -> Result<Self> {
        Self::with_input(command, Stdio::null())
    }

    pub fn with_input(command: &Command, input: Stdio) -> Result<Self> {
        let mut timed = Command::new("time");
        timed.args(["-f", "%U %S %M"]).arg(command.get_program()).args(command.get_args()).stdin(input);
        timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = command.get_current_dir() {
            timed.current_dir(folder);
        }
        let began = Instant::now();
        let report = String::from_utf8(succeed(&mut timed)?.stderr)?;
        let time = Time(began.elapsed().as_secs_f64());
        let figures = report.lines().last().unwrap_or_default().split(' ').map(str::parse);
        let [user, system, kibibytes] = figures.collect::<Result<Vec<f64>, _>>()?[..] else {
            bail!("`time` is not GNU time")
        };
        Ok(Self { time, cpu: Time(user + system), memory: Memory(kibibytes * 1024.0) })
    }

    /// The run of median CPU time.
    pub fn median(runs: usize, command: impl Fn() -> Command) -> Result<Self> {
        let mut all = (0..runs).map(|_| Self::of(&command())).collect::<Result<Vec<_>>>()?;
        all.sort_by(|a, b| a.cpu.0.total_cmp(&b.cpu.0));
        all.get(runs / 2).copied().context("no runs")
    }
}

pub fn is_installed(program: &str) -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

/// Prints a Markdown table's heading.
pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
