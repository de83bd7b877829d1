//! The dialogue of `apply`, `destroy` and `rollback`: show the plan, ask, and say what came of it.

use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_driver::{Mode, PlanOptions, Report, Review};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::flags::WriteFlags;
use crate::view::{self, Format, Terminal};

pub async fn run(app: &App, options: PlanOptions, flags: WriteFlags) -> Result<Exit, Failure> {
    let terminal = &app.terminal;
    let options = PlanOptions {
        fail_on: flags.review.fail_on.clone(),
        skip_unreachable: flags.review.skip_unreachable,
        ..options
    };
    let in_sandbox = app.session.settings.sandbox.is_some();
    let asks = !flags.yes && (terminal.is_interactive() || !in_sandbox);
    let full = flags.review.full;
    let dialogue = Dialogue { terminal, asks, full, shown: Mutex::default(), began: Mutex::new(Instant::now()) };
    let report = windlass_driver::apply(&app.session, &options, &flags.into(), &dialogue).await;
    terminal.clear_progress();
    dialogue.show_new_problems(&report);
    match terminal.format {
        Format::Json | Format::Yaml => terminal.data(&report)?,
        Format::Markdown => terminal.print(&view::markdown(&report, full))?,
        Format::Html => terminal.print(&view::plan_page(&report, full))?,
        Format::Text if report.run.is_some() && !report.changes.is_empty() => {
            terminal.print(&view::outcome(&report, dialogue.began.lock().elapsed()))?
        }
        Format::Text => {}
    }
    if in_sandbox
        && terminal.format == Format::Text
        && !report.failed()
        && report.summary.create > 0
        && matches!(options.mode, Mode::Files)
    {
        terminal.aside(&view::next_steps(&report, &options.files));
    }
    Ok(if report.failed() { Exit::Failure } else { Exit::Success })
}

struct Dialogue<'a> {
    terminal: &'a Terminal,
    asks: bool,
    full: bool,
    /// How many of the report's problems have been printed. A report only ever gains problems.
    shown: Mutex<usize>,
    /// When the work began, which is after any time that the user took to read.
    began: Mutex<Instant>,
}

impl Dialogue<'_> {
    fn show_new_problems(&self, report: &Report) {
        let mut shown = self.shown.lock();
        self.terminal.problems(&report.problems[*shown..]);
        *shown = report.problems.len();
    }
}

#[async_trait]
impl Review for Dialogue<'_> {
    fn show(&self, plan: &Report) {
        self.terminal.clear_progress();
        match self.terminal.format {
            // If the plan cannot be written, neither can the outcome, which reports that.
            Format::Text => drop(self.terminal.print(&view::plan(plan, self.full))),
            _ if self.asks => self.terminal.aside(&view::plan(plan, self.full)),
            _ => {}
        }
        self.show_new_problems(plan);
    }

    fn asks(&self) -> bool {
        self.asks
    }

    async fn approve(&self) -> Result<(), Problem> {
        if self.asks && !self.terminal.is_interactive() {
            return Err(
                Problem::error("there is no terminal to ask on, so nothing was changed").hint("pass --yes to go ahead")
            );
        }
        if self.terminal.format == Format::Text {
            self.terminal.note("");
        }
        if self.asks {
            if !self.terminal.confirm("Make these changes?").await {
                return Err(Problem::error("not approved, so nothing was changed"));
            }
            *self.began.lock() = Instant::now();
        }
        Ok(())
    }
}
