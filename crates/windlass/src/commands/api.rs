//! `windlass api`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use windlass_driver::Home;
use windlass_driver::catalog::{self, Added, Differences, Direction, OperationSummary};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::flags::LookupFlags;
use crate::view::{Text, count, style};

/// Search, extend and compare the API descriptions
#[derive(Args)]
pub struct Api {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the operations that `call` can run
    List {
        /// Only those whose name, method or path has each of these words
        #[arg(value_name = "WORD")]
        words: Vec<String>,
        #[command(flatten)]
        lookup: LookupFlags,
    },
    /// Import CustomResourceDefinitions, an OpenAPI document or a Google Discovery document
    Add {
        /// YAML or JSON; `-` for standard input
        file: PathBuf,
    },
    /// Forget a description that was added
    Remove {
        /// The name that `api add` gave it
        name: String,
    },
    /// List what was added, removed and changed between two descriptions
    Diff {
        /// A Kubernetes version, a file, an added description, or `gkeonprem`
        #[arg(value_name = "A")]
        old: String,
        /// Likewise
        #[arg(value_name = "B")]
        new: String,
    },
    /// Print a JSON Schema for editors
    Schema {
        /// A kind, or `windlass.yaml`; with none, one schema for every kind
        kind: Option<String>,
        /// The kind's API version, if not its best one
        #[arg(long, value_name = "GROUP/VERSION", requires = "kind")]
        api_version: Option<String>,
        /// Write all the schemas into this stack's folder, and point VS Code at them
        #[arg(long, value_name = "DIR", conflicts_with = "kind")]
        out: Option<PathBuf>,
        #[command(flatten)]
        lookup: LookupFlags,
    },
}

impl Api {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let terminal = &app.terminal;
        match self.action {
            Action::List { words, lookup } => {
                let operations = catalog::search(&app.session, lookup.into(), |found| {
                    Some(catalog::list(found, &words)).filter(|operations| !operations.is_empty()).ok_or_else(|| {
                        Problem::error(format!("no operation matches `{}`", words.join(" ")))
                            .hint("try a shorter word, or import its API with `windlass api add FILE`")
                    })
                });
                terminal.result(&operations.await?, |operations| list_text(operations))?;
            }
            Action::Add { file } => {
                terminal.result(&catalog::add(&Home::find()?, &file)?, |added| added_text(added))?
            }
            Action::Remove { name } => {
                catalog::remove(&Home::find()?, &name)?;
                terminal.result(&json!({"removed": name}), |_| format!("Removed {name}\n").as_str().into())?;
            }
            Action::Diff { old, new } => terminal.result(&catalog::diff(&Home::find()?, &old, &new)?, diff_text)?,
            Action::Schema { out: Some(folder), lookup, .. } => {
                let found = catalog::search(&app.session, lookup.into(), |found| Ok(found.clone())).await?;
                terminal.result(&catalog::write_editor_files(&folder, &found)?, |files| {
                    files.iter().map(|file| format!("Wrote {}\n", file.display())).collect::<String>().as_str().into()
                })?;
            }
            Action::Schema { kind, api_version, out: None, lookup } => {
                let schema = |found: &_| catalog::schema(found, kind.as_deref(), api_version.as_deref());
                terminal.data(&catalog::search(&app.session, lookup.into(), schema).await?)?;
            }
        }
        Ok(Exit::Success)
    }
}

fn list_text(operations: &[OperationSummary]) -> Text {
    let mut rows = vec![["OPERATION", "METHOD", "PATH"].map(String::from).to_vec()];
    rows.extend(operations.iter().map(|operation| {
        let caveat = if operation.served { "" } else { "  (not served)" };
        vec![operation.id.clone(), operation.method.to_owned(), format!("{}{caveat}", operation.path)]
    }));
    let mut text = Text::default();
    text.table(&rows);
    text
}

fn added_text(added: &[Added]) -> Text {
    let mut text = Text::default();
    for api in added {
        text.plain(if api.replaced { "Replaced " } else { "Added " }).styled(style::STRONG, &api.name);
        text.plain(format!(": {}, {}", count(api.kinds.len(), "kind"), count(api.operations, "operation")));
        text.line(api.root_url.as_ref().map(|url| format!(", at {url}")).unwrap_or_default());
    }
    text
}

fn diff_text(differences: &Differences) -> Text {
    let sections =
        [("Kinds", &differences.kinds), ("Fields", &differences.fields), ("Operations", &differences.operations)];
    let mut text = Text::default();
    for (title, section) in sections.iter().filter(|(_, section)| !section.is_empty()) {
        text.styled(style::STRONG, title).line("");
        for difference in *section {
            let (sign, colour) = match difference.change {
                Direction::Added => ('+', style::GOOD),
                Direction::Removed => ('-', style::BAD),
                Direction::Changed => ('~', style::CAUTION),
            };
            text.plain("  ")
                .styled(colour, sign)
                .line(format!(" {}  {}", difference.name, difference.detail).trim_end());
        }
        text.line("");
    }
    let count = |change| sections.iter().flat_map(|(_, section)| *section).filter(|it| it.change == change).count();
    let [added, removed, changed] = [Direction::Added, Direction::Removed, Direction::Changed].map(count);
    text.line(format!("{added} added, {removed} removed, {changed} changed"));
    for note in &differences.notes {
        text.styled(style::FAINT, format!("Note: {note}.")).line("");
    }
    text
}
