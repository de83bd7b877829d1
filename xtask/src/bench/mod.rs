//! Measures windlass beside its peers, in one run on one real API server, and prints the tables of the manual.

mod delay;
mod floor;
mod google;
mod lab;
mod measure;
mod peers;
mod scale;
mod single;
mod stack;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use self::lab::Lab;

/// Measure windlass beside kubectl, Helm, gcloud and curl. Needs GNU time and curl; Helm and gcloud are used if on PATH.
#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// The binary to measure, in place of a new release build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// A folder with kube-prometheus's manifests, for the part `corpus`
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Measure windlass alone, for tuning
    #[arg(long)]
    alone: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Start-up, size, `validate` and one Bolt task
    Single,
    /// Plans and applies of 1,000 objects
    Peers,
    /// GKE On-Prem, against the emulator
    Google,
    /// Large CRDs
    Corpus,
    /// 10,000 objects, other people's objects, and waiting
    Scale,
}

pub fn run(args: Args) -> Result<()> {
    let binary = match args.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => crate::dist::build(None)?,
    };
    let lab = Lab::start(binary)?;
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match (part, &args.corpus) {
            (Part::Single, _) => single::run(&lab)?,
            (Part::Peers, _) => peers::run(&lab, args.alone)?,
            (Part::Google, _) => google::run(&lab)?,
            (Part::Corpus, Some(corpus)) => scale::corpus(&lab, &std::path::absolute(corpus)?)?,
            (Part::Corpus, None) => println!("\nLarge CRDs are not measured: pass --corpus."),
            (Part::Scale, _) => scale::run(&lab)?,
        }
    }
    Ok(())
}
