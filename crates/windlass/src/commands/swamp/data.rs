//! `windlass data`.

use clap::{Args, Subcommand};
use serde_json::Value;
use windlass_driver::swamp::data;
use windlass_model::Failure;

use super::JsonFlag;
use crate::app::{App, Exit};
use crate::flags::VariableFlags;
use crate::view::swamp as view;

/// Read what the methods of a swamp definition have recorded
#[derive(Args)]
pub struct Data {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the latest version, or another
    Get {
        #[command(flatten)]
        model: ModelFlags,
        /// `current`, or a resource's name
        #[arg(default_value = "current")]
        data: String,
        /// The version to show
        #[arg(long, value_name = "N")]
        version: Option<u64>,
        /// Leave the content out
        #[arg(long)]
        no_content: bool,
    },
    /// List a model's data
    List {
        #[command(flatten)]
        model: ModelFlags,
        /// List only data of this type
        #[arg(long = "type", value_name = "TYPE")]
        of_type: Option<String>,
    },
    /// List the versions, newest first
    Versions {
        #[command(flatten)]
        model: ModelFlags,
        /// `current`, or a resource's name
        #[arg(default_value = "current")]
        data: String,
    },
}

#[derive(Args)]
struct ModelFlags {
    /// The definition's name or id
    model: String,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    variables: VariableFlags,
}

impl Data {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let session = &app.session;
        match self.command {
            Command::Get { model: ModelFlags { model, json, variables }, data, version, no_content } => {
                let mut found = data::get(session, &variables.into_files(None), &model, &data, version).await;
                if no_content {
                    found.iter_mut().filter_map(Value::as_object_mut).for_each(|it| drop(it.shift_remove("content")));
                }
                json.show(app, found, view::yaml)
            }
            Command::List { model: ModelFlags { model, json, variables }, of_type } => {
                let found = data::list(session, &variables.into_files(None), &model, of_type.as_deref()).await;
                json.show(app, found, |it| {
                    view::table(&it["groups"][0]["items"], &["name", "version", "createdAt", "size"])
                })
            }
            Command::Versions { model: ModelFlags { model, json, variables }, data } => {
                let found = data::versions(session, &variables.into_files(None), &model, &data).await;
                json.show(app, found, |it| view::table(&it["versions"], &["version", "createdAt", "method", "size"]))
            }
        }
        .map(|_| Exit::Success)
    }
}
