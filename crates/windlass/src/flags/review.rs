//! The flags that say how a plan is shown and judged.

use clap::Args;
use windlass_engine::EffectKind;

#[derive(Args, Clone)]
pub struct ReviewFlags {
    /// Show every field of every change
    #[arg(long)]
    pub full: bool,
    /// Exit 1, with nothing written, if the plan has one of these effects, such as outage,access
    #[arg(long, value_name = "EFFECT", value_delimiter = ',')]
    pub fail_on: Vec<EffectKind>,
    /// Go on without the clusters that do not answer, as if they were not selected
    #[arg(long)]
    pub skip_unreachable: bool,
}
