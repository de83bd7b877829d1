//! `windlass run`, and swamp's spelling of it, `windlass model method run`.

use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Map, Value, json};
use windlass_driver::run::{self, MethodCall, MethodResult};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::flags::VariableFlags;
use crate::view::{Text, style};

/// Run one lifecycle method of a GKE On-Prem resource or a swamp definition
#[derive(Args)]
#[command(after_help = "Methods: create, get, list, update, delete, sync, enroll, unenroll, query_version_config,\n\
    get_iam_policy, set_iam_policy, test_iam_permissions.\n\
    There is no plan and no question: the method is run at once.")]
pub struct Run {
    /// An address such as VmwareCluster/shop-1, or a swamp definition's name
    resource: String,
    /// What to do
    method: String,
    /// The definition's inputs and the method's arguments, such as waitForReady=false or identifier=NAME
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    /// The same as NAME=VALUE, or a JSON object of them
    #[arg(long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// The same as -o json
    #[arg(long)]
    json: bool,
    /// How long to wait for an operation [default: 3h]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    variables: VariableFlags,
}

/// swamp's spelling of `run`: model method run NAME METHOD
#[derive(Args)]
pub struct Model {
    #[command(subcommand)]
    command: ModelCommand,
}

#[derive(Subcommand)]
enum ModelCommand {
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
        let ModelCommand::Method(MethodCommand::Run(command)) = self.command;
        command.run(app).await
    }
}

impl Run {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let as_data = self.json || app.terminal.format.is_data();
        let result = self.call(app).await;
        app.terminal.clear_progress();
        match &result {
            Ok(result) if as_data => app.terminal.data(result)?,
            Ok(result) => {
                app.terminal.aside(&summary(result));
                app.terminal.print(&windlass_stack::to_yaml(&result.attributes).as_str().into())?;
            }
            Err(Failure(problems)) if as_data => app.terminal.data(&json!({"problems": problems}))?,
            Err(_) => {}
        }
        result.map(|_| Exit::Success)
    }

    async fn call(self, app: &App) -> Result<MethodResult, Failure> {
        let mut inputs = Vec::new();
        for (position, text) in self.arguments.iter().chain(&self.inputs).enumerate() {
            // The text is not quoted, as it may be a secret that lost its name.
            let malformed = || Problem::error(format!("input {} is not of the form NAME=VALUE", position + 1));
            inputs.extend(pairs(text).ok_or_else(|| malformed().hint("write it like waitForReady=false"))?);
        }
        let Self { resource, method, timeout, variables, .. } = self;
        run::method(&app.session, MethodCall { files: variables.into_files(None), resource, method, inputs, timeout })
            .await
    }
}

fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    if text.trim_start().starts_with('{') {
        let as_text =
            |(name, value): (String, Value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        return Some(serde_json::from_str::<Map<_, _>>(text).ok()?.into_iter().map(as_text).collect());
    }
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some(vec![(name.to_owned(), value.to_owned())])
}

fn summary(result: &MethodResult) -> Text {
    let mut text = Text::default();
    text.styled(style::STRONG, result.method).plain(format_args!(" {}", result.resource));
    text.line(result.version.map(|version| format!(": recorded as version {version}")).unwrap_or_default());
    if let Some(operation) = &result.operation {
        text.styled(style::CAUTION, "still running").line(format_args!(": {operation}"));
    }
    text
}
