//! The command table.

mod api;
mod apply;
mod bolt_module;
mod call;
mod completions;
mod destroy;
mod doctor;
mod explain;
mod export;
mod history;
mod import;
mod init;
mod lock;
mod plan;
#[cfg(test)]
mod reference;
mod render;
mod rollback;
mod sandbox;
mod serve;
mod stacks;
mod status;
mod swamp;
mod validate;

use clap::{Parser, Subcommand};
pub use sandbox::LocalSandbox;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::Globals;

/// Runs on-premises Kubernetes from the cluster to the objects inside it
#[derive(Parser)]
#[command(name = "windlass", version, max_term_width = 120)]
#[command(after_help = "Try it with no cluster: windlass init demo && windlass apply demo --sandbox")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Subcommand)]
pub enum Command {
    Init(init::Init),
    Validate(validate::Validate),
    Doctor(doctor::Doctor),
    Render(render::Render),
    Lock(lock::Lock),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Destroy(destroy::Destroy),
    Status(status::Status),
    History(history::History),
    Rollback(rollback::Rollback),
    Stacks(stacks::Stacks),
    Serve(serve::Serve),
    Export(export::Export),
    Import(import::Import),
    #[command(flatten)]
    Swamp(swamp::Swamp),
    Explain(explain::Explain),
    Api(api::Api),
    Sandbox(sandbox::Sandbox),
    Call(call::Call),
    BoltModule(bolt_module::BoltModule),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        match self {
            Self::Init(command) => command.run(app),
            Self::Validate(command) => command.run(app).await,
            Self::Doctor(command) => command.run(app).await,
            Self::Render(command) => command.run(app).await,
            Self::Lock(command) => command.run(app).await,
            Self::Plan(command) => command.run(app).await,
            Self::Apply(command) => command.run(app).await,
            Self::Destroy(command) => command.run(app).await,
            Self::Status(command) => command.run(app).await,
            Self::History(command) => command.run(app).await,
            Self::Rollback(command) => command.run(app).await,
            Self::Stacks(command) => command.run(app).await,
            Self::Serve(command) => command.run(app).await,
            Self::Export(command) => command.run(app).await,
            Self::Import(command) => command.run(app),
            Self::Swamp(command) => command.run(app).await,
            Self::Explain(command) => command.run(app).await,
            Self::Api(command) => command.run(app).await,
            Self::Sandbox(command) => command.run(app).await,
            Self::Call(command) => command.run(app).await,
            Self::BoltModule(command) => command.run(app),
            Self::Completions(command) => command.run(app),
        }
    }

    /// Whether the command watches the session's `stop`. Any other is ended by the first signal.
    pub fn stops_gracefully(&self) -> bool {
        match self {
            Self::Swamp(command) => command.stops_gracefully(),
            _ => matches!(self, Self::Apply(_) | Self::Destroy(_) | Self::Rollback(_) | Self::Serve(_)),
        }
    }
}
