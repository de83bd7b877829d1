//! The flags of commands that plan and write.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use windlass_driver::{ApplyOptions, Narrowing, RolloutOptions};
use windlass_engine::{Consent, Consents};
use windlass_model::{ClusterPattern, OnFailure, Selector, Subset};

use super::ReviewFlags;

#[derive(Args)]
pub struct NarrowingFlags {
    /// Cover only the entries of `clusters` that match a glob or KEY=VALUE, or with `!` in front do not
    #[arg(long = "cluster", value_name = "PATTERN")]
    clusters: Vec<ClusterPattern>,
    /// Cover only this resource or the source of this name, or those that match a glob
    #[arg(long = "target", value_name = "ADDRESS", value_delimiter = ',')]
    targets: Vec<Subset>,
}

impl From<NarrowingFlags> for Narrowing {
    fn from(NarrowingFlags { clusters, targets }: NarrowingFlags) -> Self {
        Self { clusters, targets }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Consent, for everything or only for =ADDRESS,…")]
pub struct ConsentFlags {
    /// Manage resources that exist and are not this stack's
    #[arg(long, value_name = "ADDRESS", num_args = 0.., require_equals = true, value_delimiter = ',')]
    adopt: Option<Vec<Selector>>,
    /// Override fields that someone else changed
    #[arg(long, value_name = "ADDRESS", num_args = 0.., require_equals = true, value_delimiter = ',')]
    force_conflicts: Option<Vec<Selector>>,
    /// Delete and re-create resources to change fields that cannot change
    #[arg(long, value_name = "ADDRESS", num_args = 0.., require_equals = true, value_delimiter = ',')]
    replace: Option<Vec<Selector>>,
    /// Delete what the files could not put back, such as Namespaces, claims and clusters
    #[arg(long, value_name = "ADDRESS", num_args = 0.., require_equals = true, value_delimiter = ',')]
    allow_data_loss: Option<Vec<Selector>>,
    /// Apply a commit that is an ancestor of the one that a cluster runs
    #[arg(long)]
    allow_older: bool,
}

impl From<ConsentFlags> for Consents {
    fn from(flags: ConsentFlags) -> Self {
        let mut consents = Self::default();
        let given = [
            (Consent::Adopt, flags.adopt),
            (Consent::ForceConflicts, flags.force_conflicts),
            (Consent::Replace, flags.replace),
            (Consent::AllowDataLoss, flags.allow_data_loss),
        ];
        for (consent, only) in given {
            only.into_iter().for_each(|only| consents.give(consent, only));
        }
        consents
    }
}

#[derive(Args)]
#[command(next_help_heading = "Rollout, in place of `rollout` in windlass.yaml")]
struct RolloutFlags {
    /// A stage of clusters that must be ready before the next starts; the others come last
    #[arg(long = "stage", value_name = "PATTERN")]
    stages: Vec<ClusterPattern>,
    /// How long each stage must stay healthy
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    soak: Option<Duration>,
    /// How many clusters may change at once
    #[arg(long, value_name = "N")]
    max_clusters: Option<NonZeroUsize>,
    /// How many clusters of a stage may fail before the rollout stops
    #[arg(long, value_name = "N")]
    max_failures: Option<usize>,
    /// What follows a failure: stop or rollback
    #[arg(long, value_name = "ACTION")]
    on_failure: Option<OnFailure>,
}

#[derive(Args)]
pub struct WriteFlags {
    /// Do not ask before writing
    #[arg(short, long)]
    pub yes: bool,
    /// Skip the wait for readiness, but not the waits that order requires
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for one resource, such as 90m [default: 5m for an object, 3h for a cluster]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// How long to wait for another run of this stack
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "5m")]
    lock_timeout: Duration,
    /// Write without taking a Lease in each cluster
    #[arg(long, hide_short_help = true)]
    no_lock: bool,
    #[command(flatten)]
    pub review: ReviewFlags,
    #[command(flatten)]
    rollout: RolloutFlags,
    #[command(flatten)]
    consents: ConsentFlags,
}

impl From<WriteFlags> for ApplyOptions {
    fn from(flags: WriteFlags) -> Self {
        let RolloutFlags { stages, soak, max_clusters, max_failures, on_failure } = flags.rollout;
        let max_clusters = max_clusters.map(NonZeroUsize::get);
        Self {
            allow_older: flags.consents.allow_older,
            consents: flags.consents.into(),
            rollout: RolloutOptions { stages, soak, max_clusters, max_failures, on_failure },
            no_wait: flags.no_wait,
            timeout: flags.timeout,
            lock_timeout: flags.lock_timeout,
            no_lock: flags.no_lock,
            unattended: false,
        }
    }
}
