//! Results on standard output; progress and problems on standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::Arc;

use clap::ValueEnum;
use serde::Serialize;
use windlass_engine::Events;
use windlass_model::Problem;

use super::progress::ProgressBars;
use super::{Text, problem};

/// How results are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
    // Only plans have these forms, and a status has a page. Other results come as text.
    Markdown,
    Html,
}

impl Format {
    /// Whether a program is meant to read it.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }
}

/// The only way to the terminal.
pub struct Terminal {
    pub format: Format,
    progress: ProgressBars,
}

impl Terminal {
    pub fn new(format: Format, verbose: bool) -> Arc<Self> {
        let terminal = Arc::new(Self { format, progress: ProgressBars::new() });
        if verbose {
            super::log::install(terminal.clone());
        }
        terminal
    }

    /// Prints a result as data, or else as the text that `text` makes of it.
    pub fn result<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> Text) -> Result<(), Problem> {
        if self.format.is_data() { self.data(value) } else { self.print(&text(value)) }
    }

    /// Prints a result as YAML if that was asked for, and otherwise as JSON.
    pub fn data(&self, value: &impl Serialize) -> Result<(), Problem> {
        let text = match self.format {
            Format::Yaml => serde_json::to_value(value).map(|value| windlass_stack::to_yaml(&value)),
            _ => serde_json::to_string_pretty(value).map(|json| json + "\n"),
        };
        self.print(&text.map_err(Problem::error)?.as_str().into())
    }

    /// Prints on standard output. A reader that has gone, such as `head`, is no error.
    pub fn print(&self, text: &Text) -> Result<(), Problem> {
        self.print_while_read(text).map(drop)
    }

    /// Like [`print`](Self::print), and says whether there still is a reader.
    pub fn print_while_read(&self, text: &Text) -> Result<bool, Problem> {
        match self.progress.suspend(|| anstream::stdout().lock().write_all(text.to_string().as_bytes())) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Problem::error(format!("cannot write the output: {error}")))
            }
            written => Ok(written.is_ok()),
        }
    }

    /// Prints on standard error.
    pub fn aside(&self, text: &Text) {
        self.progress.print(text);
    }

    /// Prints one plain line on standard error.
    pub fn note(&self, line: impl std::fmt::Display) {
        self.aside(Text::default().line(line));
    }

    /// Prints problems on standard error, each with its excerpt and hint. A flood of warnings hides no error.
    pub fn problems(&self, problems: &[Problem]) {
        const MOST: usize = 100;
        let (mut errors, mut warnings) = (0, 0);
        for one in problems {
            let seen = if one.is_error() { &mut errors } else { &mut warnings };
            *seen += 1;
            if *seen <= MOST {
                self.aside(&problem::render(one));
            }
        }
        for (seen, word) in [(warnings, "warnings"), (errors, "errors")] {
            if seen > MOST {
                self.note(format_args!("Only the first {MOST} of {seen} {word} are shown. -o json lists them all."));
            }
        }
    }

    /// Where the driver's events go to be drawn.
    pub fn events(self: &Arc<Self>) -> Events {
        let terminal = self.clone();
        Events::new(move |event| terminal.progress.show(event))
    }

    /// A bar for a download of `total` bytes, drawn only on a terminal.
    pub fn download_bar(&self, name: &str, total: u64) -> indicatif::ProgressBar {
        self.progress.download_bar(name, total)
    }

    /// Removes what is left of the progress display.
    pub fn clear_progress(&self) {
        self.progress.clear();
    }

    /// Clears the screen for text that replaces what was printed last. In a file, texts just follow each other.
    pub fn start_screen(&self) {
        if self.format == Format::Text && std::io::stdout().is_terminal() {
            let _ = std::io::stdout().write_all(b"\x1b[H\x1b[2J");
        }
    }

    /// Whether there is someone to ask.
    pub fn is_interactive(&self) -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// Asks a question to which only `y` or `yes` agrees.
    pub async fn confirm(&self, question: &str) -> bool {
        self.clear_progress();
        self.aside(Text::default().styled(super::style::STRONG, question).plain(" [y/N] "));
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
        matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
    }
}
