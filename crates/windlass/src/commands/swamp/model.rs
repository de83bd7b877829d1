//! `windlass model`.

use clap::{Args, Subcommand};
use windlass_driver::swamp::validate;
use windlass_model::Failure;

use super::JsonFlag;
use super::run::Run;
use crate::app::{App, Exit};
use crate::flags::VariableFlags;
use crate::view::swamp as view;

/// Show, check and run swamp's definitions
#[derive(Args)]
pub struct Model {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show a definition as it is written
    Get {
        /// Its name or id
        model: String,
        #[command(flatten)]
        json: JsonFlag,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Check one definition or all, with no request
    Validate {
        /// Its name or id
        model: Option<String>,
        #[command(flatten)]
        json: JsonFlag,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// A definition's methods
    #[command(subcommand)]
    Method(MethodCommand),
}

#[derive(Subcommand)]
enum MethodCommand {
    Run(Run),
}

impl Model {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        match self.command {
            Command::Method(MethodCommand::Run(command)) => command.run(app).await,
            Command::Get { model, json, variables } => {
                let definition = validate::definition(&app.session, &variables.into_files(None), &model).await;
                json.show(app, definition, view::yaml).map(|_| Exit::Success)
            }
            Command::Validate { model, json, variables } => {
                let verdicts = validate::models(&app.session, &variables.into_files(None), model.as_deref()).await;
                show_verdicts(app, json, verdicts, model.is_none().then_some("models"))
            }
        }
    }
}

/// `plural` is the key that holds them if all were asked for.
pub(super) fn show_verdicts(
    app: &App,
    json: JsonFlag,
    verdicts: Result<Vec<validate::Verdict>, Failure>,
    plural: Option<&str>,
) -> Result<Exit, Failure> {
    let all = verdicts.as_deref().unwrap_or_default();
    all.iter().for_each(|verdict| app.terminal.problems(&verdict.problems));
    let shown = verdicts.as_ref().map(|all| view::verdicts_as_json(all, plural)).map_err(Failure::clone);
    json.show(app, shown, |_| view::verdicts(all))?;
    Ok(if all.iter().all(validate::Verdict::passed) { Exit::Success } else { Exit::Failure })
}
