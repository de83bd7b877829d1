//! `windlass call`.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use clap::{Args, ValueEnum};
use serde_json::Value;
use windlass_catalog::Arguments;
use windlass_driver::call::{self, Output};
use windlass_driver::{Home, catalog};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::view::{Format, Terminal};

/// Run any one API operation
#[derive(Args)]
#[command(
    after_help = "Find operations with `windlass api list WORD`, and their arguments with `windlass explain OPERATION`."
)]
pub struct Call {
    /// An operationId such as createCoreV1Node, its snake case, a Bolt task's name or a Discovery id
    operation: String,
    /// Parameters; body=@FILE reads JSON or YAML (- is standard input), and body.spec.replicas=3 sets one field
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    /// Show the request and send nothing
    #[arg(long)]
    print: bool,
    /// Have the server judge a write without doing it
    #[arg(long)]
    dry_run: bool,
    /// Follow a Google operation to its end
    #[arg(long)]
    wait: bool,
    /// How long to follow it, such as 90m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, requires = "wait")]
    timeout: Option<Duration>,
    /// The kind of patch [default: json for a list, else strategic where the kind has it, else merge]
    #[arg(long, value_name = "TYPE")]
    patch_type: Option<PatchType>,
    /// Print only a list's first page, with the token for the next
    #[arg(long)]
    one_page: bool,
    /// Print the values of Secrets and tokens
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PatchType {
    Json,
    Merge,
    Strategic,
    Apply,
}

impl PatchType {
    fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json-patch+json",
            Self::Merge => "application/merge-patch+json",
            Self::Strategic => "application/strategic-merge-patch+json",
            Self::Apply => "application/apply-patch+yaml",
        }
    }
}

impl Call {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let arguments = self.arguments(&app.terminal)?;
        let Self { operation, print, dry_run, wait, timeout, one_page, show_secrets, .. } = self;
        let call = call::Call {
            operation,
            arguments,
            dry_run,
            print,
            wait,
            timeout,
            one_page,
            show_secrets,
            ..Default::default()
        };
        let mut printer = Printer { terminal: &app.terminal, in_list: false, failure: None };
        call::run(&app.session, &catalog::load(&Home::find()?)?, call, &mut |output| printer.show(output)).await?;
        printer.failure.map_or(Ok(Exit::Success), |problem| Err(problem.into()))
    }

    fn arguments(&self, terminal: &Terminal) -> Result<Arguments, Problem> {
        let mut arguments = Arguments::parse(self.arguments.iter().map(|argument| {
            // A stand-in keeps the others' positions, which errors name.
            if argument.starts_with("body=@") { "body=null" } else { argument }
        }))
        .map_err(|error| Problem::error(&error).hint(error.hint()))?;
        match self.arguments.iter().filter_map(|argument| argument.strip_prefix("body=")).collect::<Vec<_>>()[..] {
            [] => {}
            [body] => {
                if let Some(file) = body.strip_prefix('@') {
                    arguments.set_body(read_body(file, terminal)?);
                }
            }
            _ => {
                return Err(
                    Problem::error("`body` is given twice").hint("give one, and add to it with `body.FIELD=VALUE`")
                );
            }
        }
        self.patch_type.iter().for_each(|patch_type| arguments.set_content_type(patch_type.content_type()));
        Ok(arguments)
    }
}

fn read_body(file: &str, terminal: &Terminal) -> Result<Value, Problem> {
    let mut warnings = Vec::new();
    let documents = windlass_sources::read_file(Path::new(file), &mut warnings)?;
    terminal.problems(&warnings);
    <[Value; 1]>::try_from(documents).map(|[body]| body).map_err(|documents| {
        Problem::error(format!("{file} holds {} documents, but a body is one", documents.len()))
            .hint("give a file with one document; `windlass apply` takes several")
    })
}

/// Prints a call's results as they arrive. A list's pages become one document.
struct Printer<'a> {
    terminal: &'a Terminal,
    in_list: bool,
    failure: Option<Problem>,
}

impl Printer<'_> {
    fn show(&mut self, output: Output) -> ControlFlow<()> {
        let yaml = self.terminal.format == Format::Yaml;
        let text = match output {
            Output::Warning(warning) => {
                self.terminal.problems(&[warning]);
                return ControlFlow::Continue(());
            }
            Output::Text(text) => text,
            Output::Event(event) if yaml => format!("---\n{}", windlass_stack::to_yaml(&event)),
            Output::Event(event) => format!("{event}\n"),
            Output::Items { field, items } if yaml => {
                let heading =
                    if std::mem::replace(&mut self.in_list, true) { String::new() } else { format!("{field}:\n") };
                heading + &windlass_stack::to_yaml(&items)
            }
            Output::Items { field, items } => {
                let continues = std::mem::replace(&mut self.in_list, true);
                let items: Vec<_> = items
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|item| format!("\n{item:#}").replace('\n', "\n    "))
                    .collect();
                (if continues { ",".to_owned() } else { format!("{{\n  {}: [", Value::from(field)) }) + &items.join(",")
            }
            Output::Value(rest) if self.in_list && rest.as_object().is_none_or(|rest| rest.is_empty()) => {
                if yaml { "" } else { "\n  ]\n}\n" }.to_owned()
            }
            Output::Value(value) if yaml => windlass_stack::to_yaml(&value),
            Output::Value(rest) if self.in_list => format!("{rest:#}\n").replacen('{', "\n  ],", 1),
            Output::Value(value) => format!("{value:#}\n"),
        };
        match self.terminal.print_while_read(&text.as_str().into()) {
            Ok(true) => ControlFlow::Continue(()),
            ended => {
                self.failure = ended.err();
                ControlFlow::Break(())
            }
        }
    }
}
