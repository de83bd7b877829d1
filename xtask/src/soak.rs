//! `cargo xtask soak`: the seeded tests of reliability, at full size.

use anyhow::{Result, ensure};

/// Run the tests of kills, bad networks, concurrent applies and the agent at full size
#[derive(clap::Args)]
pub struct Args {
    /// Chooses the moments of the kills and the requests that fail
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many times at least to kill a run
    #[arg(long, value_name = "N", default_value_t = 200)]
    kills: u64,
    /// How many objects to apply while one request in five fails
    #[arg(long, value_name = "N", default_value_t = 1000)]
    objects: u64,
    /// How many times to start eight applies at once, with a shared store and again without
    #[arg(long, value_name = "N", default_value_t = 3)]
    crowds: u64,
    /// Over how many cycles to watch the agent's memory and files
    #[arg(long, value_name = "N", default_value_t = 1000)]
    cycles: u64,
    /// How many times to kill one of two agents
    #[arg(long, value_name = "N", default_value_t = 30)]
    agent_kills: u64,
    /// Run only the agent's tests
    #[arg(long)]
    agent: bool,
}

pub fn run(Args { seed, kills, objects, crowds, cycles, agent_kills, agent }: Args) -> Result<()> {
    let settings = [
        ("SEED", seed),
        ("KILLS", kills),
        ("OBJECTS", objects),
        ("CROWDS", crowds),
        ("FULL_LEASE", 1),
        ("CYCLES", cycles),
        ("AGENT_KILLS", agent_kills),
        ("WORKFLOWS", kills / 10),
    ];
    let status = crate::cargo()
        .args([
            "test",
            "--workspace",
            "--test",
            "it",
            "--",
            "--show-output",
            "--include-ignored",
            "--skip",
            "postgres",
            "serve::soak::",
            "killed_at_random",
        ])
        .args((!agent).then_some("reliability::"))
        .envs(settings.map(|(name, value)| (format!("WINDLASS_TEST_{name}"), value.to_string())))
        .status()?;
    ensure!(status.success(), "the soak failed with seed {seed}");
    Ok(())
}
