//! Draws a run's events: live lines on a terminal, and plain lines in a log.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::{Mutex, MutexGuard};
use windlass_engine::{Action, Event, Outcome};
use windlass_model::Address;

use super::text::harmless;
use super::{Text, problem, style};

/// More live lines than this would scroll off a small terminal.
const MOST_LIVE_LINES: usize = 12;
const TICK: Duration = Duration::from_millis(120);

pub(super) struct ProgressBars {
    /// Only on a terminal.
    bars: Option<MultiProgress>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    overall: Option<ProgressBar>,
    work: HashMap<Address, Work>,
    live_lines: usize,
}

struct Work {
    since: Instant,
    text: String,
    bar: Option<ProgressBar>,
}

impl Work {
    fn new() -> Self {
        Self { since: Instant::now(), text: String::new(), bar: None }
    }
}

impl ProgressBars {
    pub fn new() -> Self {
        let can_draw = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { bars: can_draw.then(MultiProgress::new), state: Mutex::default() }
    }

    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    pub fn print(&self, text: &Text) {
        // There is nowhere left to say that standard error has failed.
        let _ = self.suspend(|| anstream::stderr().lock().write_all(text.to_string().as_bytes()));
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Begun { changes } => {
                self.state().overall =
                    self.bar("{spinner:.cyan} {pos} of {len} changes done, {elapsed}", changes as u64);
            }
            Event::Started(address, _) => drop(self.state().work.insert(address, Work::new())),
            Event::Progress { address, text, counts } => self.advance(address, text, counts),
            Event::Ended(address, action, outcome) => self.end(&address, action, outcome),
            Event::Notice(line) => self.print(Text::default().line(line)),
            Event::Warning(warning) => self.print(&problem::render(&warning)),
        }
    }

    pub fn download_bar(&self, name: &str, total: u64) -> ProgressBar {
        let bar = self.bar("{spinner:.cyan} {msg} {bar:24} {bytes} of {total_bytes}", total);
        bar.unwrap_or_else(ProgressBar::hidden).with_message(harmless(name).into_owned())
    }

    pub fn clear(&self) {
        let state = std::mem::take(&mut *self.state());
        state
            .work
            .into_values()
            .filter_map(|work| work.bar)
            .chain(state.overall)
            .for_each(|bar| bar.finish_and_clear());
    }

    fn advance(&self, address: Address, text: String, counts: Option<(u64, u64)>) {
        let mut state = self.state();
        let State { work, live_lines, .. } = &mut *state;
        let line = format!(
            "{address}  {text}{}",
            counts.map(|(done, all)| format!(" {}", gauge(done, all))).unwrap_or_default()
        );
        let work = work.entry(address).or_insert_with(Work::new);
        if self.bars.is_none() && work.text != text {
            self.print(Text::default().plain("  … ").line(&line));
        }
        work.text = text;
        if work.bar.is_none() && *live_lines < MOST_LIVE_LINES {
            work.bar = self.bar("  {spinner:.cyan} {wide_msg}", 0);
            *live_lines += 1;
        }
        work.bar.iter().for_each(|bar| bar.set_message(harmless(&line).replace('\n', " ")));
    }

    fn end(&self, address: &Address, action: Option<Action>, outcome: Outcome) {
        let mut state = self.state();
        let work = state.work.remove(address);
        if let Some(bar) = work.as_ref().and_then(|work| work.bar.as_ref()) {
            bar.finish_and_clear();
            state.live_lines -= 1;
        }
        state.overall.iter().filter(|_| action.is_some()).for_each(|bar| bar.inc(1));
        let (mark, colour, word) = match (outcome, action) {
            (Outcome::Done, Some(action)) => ("✓", style::GOOD, past_tense(action)),
            (Outcome::Done, None) if work.is_some() => ("✓", style::GOOD, "ready"),
            (Outcome::Failed, _) => ("✗", style::BAD, "not done"),
            _ => return,
        };
        let seconds = work.map_or(0, |work| work.since.elapsed().as_secs());
        let took = if seconds == 0 {
            String::new()
        } else {
            format!(" in {}", humantime::format_duration(Duration::from_secs(seconds)))
        };
        let mut line = Text::default();
        self.print(
            line.plain("  ")
                .styled(colour, mark)
                .plain(format!(" {address} "))
                .styled(style::FAINT, word.to_owned() + &took)
                .line(""),
        );
    }

    fn bar(&self, template: &str, length: u64) -> Option<ProgressBar> {
        let bar = ProgressBar::new(length).with_style(ProgressStyle::with_template(template).ok()?);
        let bar = self.bars.as_ref()?.insert(0, bar);
        bar.enable_steady_tick(TICK);
        Some(bar)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

fn gauge(done: u64, all: u64) -> String {
    const WIDTH: u64 = 10;
    let filled = (done.min(all).saturating_mul(WIDTH)).checked_div(all).unwrap_or(0);
    "▰".repeat(filled as usize) + &"▱".repeat((WIDTH - filled) as usize)
}

fn past_tense(action: Action) -> &'static str {
    match action {
        Action::Create => "created",
        Action::Enroll => "enrolled",
        Action::Update | Action::Refresh => "updated",
        Action::Adopt => "adopted",
        Action::Replace => "replaced",
        Action::Delete => "deleted",
        Action::Unenroll => "unenrolled",
        Action::Release => "released",
        Action::Run => "ran",
    }
}
