//! Measures windlass beside its peers, in one run on real API servers, and prints the tables of the manual.

mod charts;
mod controllers;
mod delay;
mod fleet;
mod floor;
mod gateway;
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
    /// A folder of charts, each a folder or NAME.tgz with any values in NAME.yaml, for the part `charts`
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,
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
    /// The requests that a site costs Connect Gateway
    Gateway,
    /// GKE On-Prem, against the emulator
    Google,
    /// 200 and 2,000 sites
    Fleet,
    /// Public charts, with a warm and a cold cache
    Charts,
    /// Large CRDs
    Corpus,
    /// 10,000 objects, and other people's objects
    Scale,
    /// Statuses that move, and waiting
    Controllers,
}

pub fn run(args: Args) -> Result<()> {
    let binary = match args.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => crate::dist::build(None)?,
    };
    let [charts, corpus] = [args.charts, args.corpus].map(|folder| folder.map(std::path::absolute).transpose());
    let (charts, corpus) = (charts?, corpus?);
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        // What one part leaves on a server would slow the next.
        let lab = || Lab::start(binary.clone());
        match (part, &charts, &corpus) {
            (Part::Single, ..) => single::run(&lab()?)?,
            (Part::Peers, ..) => peers::run(&lab()?, args.alone)?,
            (Part::Gateway, ..) => gateway::run(&lab()?)?,
            (Part::Google, ..) => google::run(&lab()?)?,
            (Part::Fleet, ..) => fleet::run(&lab()?)?,
            (Part::Charts, Some(charts), _) => charts::run(&lab()?, charts, args.alone)?,
            (Part::Charts, None, _) => println!("\nCharts are not measured: pass --charts."),
            (Part::Corpus, _, Some(corpus)) => scale::corpus(&lab()?, corpus)?,
            (Part::Corpus, _, None) => println!("\nLarge CRDs are not measured: pass --corpus."),
            (Part::Scale, ..) => scale::run(&lab()?)?,
            (Part::Controllers, ..) => controllers::run(&lab()?, args.alone)?,
        }
    }
    Ok(())
}
