//! `windlass run`.

use std::time::Duration;

use clap::Args;
use windlass_driver::run::{self, MethodCall, MethodResult};
use windlass_model::Failure;

use super::{JsonFlag, inputs};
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
    #[command(flatten)]
    json: JsonFlag,
    /// How long to wait for an operation [default: 3h]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    variables: VariableFlags,
}

impl Run {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let Self { resource, method, arguments, inputs, json, timeout, variables } = self;
        let call = async {
            let (files, inputs) = (variables.into_files(None), inputs::read(arguments.iter().chain(&inputs))?);
            run::method(&app.session, MethodCall { files, resource, method, inputs, timeout }).await
        };
        let text = |result: &MethodResult| {
            app.terminal.aside(&summary(result));
            windlass_stack::to_yaml(&result.attributes).as_str().into()
        };
        json.show(app, call.await, text).map(|_| Exit::Success)
    }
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
