//! A seeded mutation fuzzer for stable Rust, run as `cargo xtask fuzz`.
//!
//! Each parser gets a process of its own, which saves each input before it tries it. Whatever ends that process, be it a
//! panic, a stack overflow or the watchdog, the input that did it is left in a file.
#![expect(clippy::print_stdout, reason = "a developer's tool reports on the terminal")]

mod campaign;
mod mutate;
mod parsers;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser as _, ValueEnum};

use crate::campaign::Campaign;
use crate::parsers::{Parser, Subject};

/// Feed mutated input to the parsers, all side by side, and keep any input that causes a panic or a hang
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask fuzz")]
struct Args {
    /// The one parser to fuzz
    parser: Option<Parser>,
    /// How long to go on
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "10m")]
    time: Duration,
    /// Stop after this many inputs, if that comes sooner
    #[arg(long, value_name = "N")]
    inputs: Option<u64>,
    /// The same seed gives the same inputs
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Where a failing input is kept
    #[arg(long, value_name = "DIR", default_value = "target/fuzz")]
    out: PathBuf,
    /// Try only the input in this file
    #[arg(long, value_name = "FILE", requires = "parser")]
    replay: Option<PathBuf>,
    /// Be the process of this parser
    #[arg(long, hide = true)]
    worker: Option<Parser>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let (Some(parser), Some(file)) = (args.parser, &args.replay) {
        let input = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        println!("{}", if Subject::new(parser)?.accepts(&input)? { "accepted" } else { "refused" });
        return Ok(());
    }
    let Some(parser) = args.worker else { return supervise(&args) };
    let campaign = Campaign { seed: args.seed, time: args.time, inputs: args.inputs.unwrap_or(u64::MAX) };
    let subject = Subject::new(parser)?;
    let tally = campaign.run(parser.seeds(), &args.input_file(parser), |input| subject.accepts(input))?;
    println!("{parser}: {} inputs, {} accepted, no panic or hang", tally.tried, tally.accepted);
    Ok(())
}

fn supervise(args: &Args) -> Result<()> {
    std::fs::create_dir_all(&args.out).with_context(|| format!("cannot create {}", args.out.display()))?;
    let program = std::env::current_exe()?;
    let chosen = Parser::value_variants().iter().filter(|parser| args.parser.is_none_or(|only| only == **parser));
    let start = |&parser: &Parser| {
        let worker =
            Command::new(&program).args(std::env::args_os().skip(1)).arg(format!("--worker={parser}")).spawn()?;
        Ok((parser, worker))
    };
    let mut failures = Vec::new();
    for (parser, mut worker) in chosen.map(start).collect::<Result<Vec<_>>>()? {
        if !worker.wait()?.success() {
            failures.push(format!("cargo xtask fuzz {parser} --replay {}", args.input_file(parser).display()));
        }
    }
    ensure!(failures.is_empty(), "to see each failure again, run\n{}", failures.join("\n"));
    Ok(())
}

impl Args {
    fn input_file(&self, parser: Parser) -> PathBuf {
        self.out.join(format!("{parser}-{}.input", self.seed))
    }
}
