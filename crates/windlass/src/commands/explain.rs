//! `windlass explain`.

use clap::Args;
use windlass_driver::catalog::{self, Explanation, Field, KindExplanation, KindSummary, OperationExplanation};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::LookupFlags;
use crate::view::{Text, style};

/// How many levels `--recursive` shows, which is more than any built-in kind has.
const DEEPEST: usize = 16;

/// Show the fields of a kind, or the parameters of an operation
#[derive(Args)]
pub struct Explain {
    /// Such as Deployment.spec.strategy or createCoreV1Node; with none, the kinds are listed
    #[arg(value_name = "KIND[.FIELD…] | OPERATION")]
    name: Option<String>,
    /// The kind's API version, if not its best one
    #[arg(long, value_name = "GROUP/VERSION", requires = "name")]
    api_version: Option<String>,
    /// Show the fields of fields too
    #[arg(long, requires = "name")]
    recursive: bool,
    #[command(flatten)]
    lookup: LookupFlags,
}

impl Explain {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let Some(name) = &self.name else {
            let kinds = catalog::search(&app.session, self.lookup.into(), |found| Ok(catalog::kinds(found))).await?;
            app.terminal.result(&kinds, |kinds| kinds_text(kinds))?;
            return Ok(Exit::Success);
        };
        let depth = if self.recursive { DEEPEST } else { 1 };
        let explain = |found: &_| catalog::explain(found, name, self.api_version.as_deref(), depth);
        let explanation = catalog::search(&app.session, self.lookup.into(), explain).await?;
        app.terminal.result(&explanation, |explanation| match explanation {
            Explanation::Kind(kind) => kind_text(kind),
            Explanation::Operation(operation) => operation_text(operation),
        })?;
        Ok(Exit::Success)
    }
}

fn kinds_text(kinds: &[KindSummary]) -> Text {
    let mut rows = vec![["KIND", "API VERSION", "NAMESPACED"].map(String::from).to_vec()];
    rows.extend(
        kinds
            .iter()
            .map(|it| vec![it.kind.clone(), it.api_version.clone(), if it.namespaced { "yes" } else { "no" }.into()]),
    );
    let mut text = Text::default();
    text.table(&rows);
    text
}

fn kind_text(KindExplanation { kind, served, field }: &KindExplanation) -> Text {
    let mut text = Text::default();
    let scope = if kind.namespaced { ", namespaced" } else { "" };
    text.styled(style::STRONG, &kind.kind).plain(format!("  {}{scope}  ", kind.api_version));
    text.styled(style::FAINT, format!("from {}", kind.source)).line("");
    if !served {
        text.styled(style::CAUTION, "This Kubernetes version does not serve it by default.").line("");
    }
    if !field.name.is_empty() {
        text.line("")
            .styled(style::STRONG, &field.name)
            .line(format!("  {}  {}", field.type_name, facts(field)).trim_end());
    }
    if let Some(description) = &field.description {
        text.line("").line(description.trim_end());
    }
    table(&mut text, "FIELD", &field.fields);
    text
}

fn operation_text(operation: &OperationExplanation) -> Text {
    let summary = &operation.summary;
    let mut text = Text::default();
    text.styled(style::STRONG, &summary.id)
        .plain("  ")
        .styled(style::FAINT, format!("from {}", summary.source))
        .line("");
    text.line(format!("{} {}", summary.method, summary.path));
    if !summary.served {
        text.styled(style::CAUTION, "This Kubernetes version does not serve it by default.").line("");
    }
    if let Some(description) = &operation.description {
        text.line("").line(description.trim_end());
    }
    table(&mut text, "PARAMETER", &operation.parameters);
    if let Some(body) = &operation.body {
        text.line("").styled(style::STRONG, "body").line(format!("  {}  {}", body.type_name, facts(body)).trim_end());
        table(&mut text, "FIELD", &body.fields);
    }
    text.line("");
    if let Some(response) = &operation.response {
        text.line(format!("Returns: {response}"));
    }
    text.line(format!("Bolt task: {}", summary.task));
    text
}

fn table(text: &mut Text, heading: &str, fields: &[Field]) {
    fn add_rows(rows: &mut Vec<Vec<String>>, fields: &[Field], indent: &str) {
        for field in fields {
            let notes = [facts(field), field.description.as_deref().map(opening).unwrap_or_default()];
            let notes: Vec<_> = notes.into_iter().filter(|note| !note.is_empty()).collect();
            rows.push(vec![format!("{indent}{}", field.name), field.type_name.clone(), notes.join(". ")]);
            add_rows(rows, &field.fields, &format!("{indent}  "));
        }
    }
    if !fields.is_empty() {
        let mut rows = vec![[heading, "TYPE", "NOTES"].map(String::from).to_vec()];
        add_rows(&mut rows, fields, "");
        text.line("").table(&rows);
    }
}

fn facts(field: &Field) -> String {
    let required = field.required.then(|| "required".to_owned());
    let values = (!field.values.is_empty()).then(|| format!("one of {}", field.values.join(", ")));
    required.into_iter().chain(values).chain(field.notes.iter().cloned()).collect::<Vec<_>>().join("; ")
}

/// As much of a description as fits in a table's row.
fn opening(description: &str) -> String {
    const WIDTH: usize = 80;
    let line = description.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > WIDTH { line.chars().take(WIDTH - 1).chain(['…']).collect() } else { line }
}
