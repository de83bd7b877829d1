//! The loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;
use windlass_driver::{ApplyOptions, PlanOptions, Report, Review};
use windlass_engine::{Event, Events};
use windlass_model::Problem;

use super::board::Board;
use super::cycle::Cycle;
use super::schedule::Schedule;
use super::webhook::Outbox;
use super::{Server, Source, Webhook};
use crate::app::App;
use crate::view::{self, Text, style};

/// How old the health on an open page may get, unless the interval is shorter.
const HEALTH_PERIOD: Duration = Duration::from_secs(30);

/// What the agent is to do.
pub struct Orders {
    /// What to plan, but for the place of the files and their commit.
    pub what: PlanOptions,
    /// How to apply it, unless the agent only observes.
    pub how: Option<ApplyOptions>,
    pub interval: Duration,
    pub poll: Duration,
    /// Whether the log shows every field of a plan.
    pub full: bool,
}

pub struct Agent<'a> {
    app: &'a App,
    source: Source,
    orders: Orders,
    board: Arc<Board>,
    polls: Schedule,
    cycles: Schedule,
    inspections: Schedule,
    /// Why the last poll failed.
    unfetched: Option<Problem>,
    /// Whether no cycle has seen the present files.
    has_new_files: bool,
}

impl<'a> Agent<'a> {
    pub fn new(app: &'a App, source: Source, orders: Orders) -> Self {
        let board = Arc::<Board>::default();
        board.write(|state| (state.source, state.observes) = (source.name.clone(), orders.how.is_none()));
        let [polls, cycles, inspections] =
            [orders.poll, orders.interval, orders.interval.min(HEALTH_PERIOD)].map(Schedule::new);
        Self { app, source, orders, board, polls, cycles, inspections, unfetched: None, has_new_files: false }
    }

    /// Runs until the session is stopped.
    pub async fn run(mut self, server: Server, webhook: Option<Webhook>) {
        let stop = self.app.session.settings.stop.clone();
        let verb = if self.orders.how.is_some() { "Following" } else { "Observing" };
        self.app.terminal.note(format_args!("{verb} {}", self.source.name));
        server.start(self.board.clone());
        let outbox = webhook.map(|webhook| webhook.start(self.board.clone(), self.app.terminal.clone()));
        while stop.run_until_cancelled(self.poll()).await.is_some() {
            // Only this is never dropped half way: a run that is stopped still has locks to free and an end to record.
            let is_eventful = self.cycles.is_due() && self.cycle(outbox.as_ref()).await;
            stop.run_until_cancelled(self.rest(is_eventful)).await;
        }
        if let Some(outbox) = outbox {
            outbox.close().await;
        }
    }

    /// Looks for new files if it is time to. A cycle is due at once if there are any, or the git server came or went.
    async fn poll(&mut self) {
        if !(self.polls.is_due() || self.cycles.is_due() && self.unfetched.is_none()) {
            return;
        }
        let polled = self.source.poll().await;
        self.polls.done(polled.is_err());
        self.has_new_files |= polled == Ok(true);
        if polled == Ok(true) || polled.is_err() != self.unfetched.is_some() {
            self.cycles = Schedule::new(self.orders.interval);
            let commit = self.source.checkout().map(|it| (it.commit.clone(), it.subject.clone()));
            self.board.write(|state| (state.commit, state.is_unfetched) = (commit, polled.is_err()));
        }
        self.unfetched = polled.err();
    }

    /// Plans or applies once, and says whether anything happened.
    async fn cycle(&mut self, outbox: Option<&Outbox>) -> bool {
        let began = Instant::now();
        let report = match self.source.locate(&self.orders.what) {
            Some(Ok(options)) => Box::pin(self.converge(&options)).await,
            Some(Err(problem)) => Some(Report { problems: vec![problem], ..Report::default() }),
            None => Some(Report::default()),
        };
        self.app.terminal.clear_progress();
        let Some(report) = report else {
            self.board.write(|state| state.running = None);
            return false;
        };
        let commit = self.source.checkout().map(|checkout| checkout.commit.clone());
        let cycle = Cycle::new(report, commit, self.unfetched.clone(), began.elapsed());
        let wait = self.cycles.done(cycle.outcome.is_failure());
        // Whoever tried to mend the files wants to hear that they are still wrong.
        let fails_anew = std::mem::take(&mut self.has_new_files) && cycle.outcome.is_failure();
        let (is_news, stack) = self.board.write(|state| {
            let is_news = fails_anew || cycle.is_news_after(state.last.as_ref());
            state.record(cycle.clone());
            (state.running, state.next) = (None, Timestamp::now().checked_add(wait).ok());
            (is_news, state.stack.clone())
        });
        if let Some(outbox) = outbox.filter(|_| is_news) {
            outbox.post(cycle.message(stack.as_deref()));
        }
        let is_eventful = is_news || cycle.report.run.is_some();
        if is_eventful {
            self.log(&cycle, stack.as_deref());
        }
        is_eventful
    }

    /// There is no report if nothing was written and the files changed meanwhile, or the agent is stopping.
    async fn converge(&self, options: &PlanOptions) -> Option<Report> {
        let reviewer = Reviewer { source: &self.source, plan: Arc::default(), refused: AtomicBool::new(false) };
        let session = self.app.session.next_run(self.events(reviewer.plan.clone()));
        let stop = &session.settings.stop;
        let report = match &self.orders.how {
            Some(how) => windlass_driver::apply(&session, options, how, &reviewer).await,
            None => stop.run_until_cancelled(windlass_driver::plan(&session, options, None)).await?,
        };
        let is_void = stop.is_cancelled() || reviewer.refused.into_inner();
        Some(report).filter(|report| report.run.is_some() || !is_void)
    }

    /// Sends a run's events to the board and the log. Its plan goes ahead of them, once it is clear that it will write.
    fn events(&self, plan: Arc<Mutex<Option<Report>>>) -> Events {
        let (board, terminal, full) = (self.board.clone(), self.app.terminal.clone(), self.orders.full);
        let progress = self.app.session.settings.events.clone();
        Events::new(move |event| {
            if let (Event::Begun { .. }, plan) = (&event, &mut *plan.lock())
                && let Some(plan) = plan.take()
            {
                terminal.aside(&view::plan(&plan, full));
                board.write(|state| state.running.insert(Default::default()).plan = Some(Arc::new(plan)));
            }
            board.write(|state| state.hear(&event));
            progress.emit(event);
        })
    }

    /// Standard output gets one line, and standard error the details.
    fn log(&self, cycle: &Cycle, stack: Option<&str>) {
        let (terminal, report) = (&self.app.terminal, &cycle.report);
        match report.run {
            _ if report.changes.is_empty() => {}
            Some(_) => terminal.aside(&view::outcome(report, cycle.took)),
            None => terminal.aside(&view::plan(report, self.orders.full)),
        }
        terminal.problems(&report.problems);
        let mut line = Text::default();
        if terminal.format.is_data() {
            line.line(cycle.message(stack));
        } else {
            let tone = if report.failed() { style::BAD } else { style::STRONG };
            line.styled(style::FAINT, format!("{:.0} ", cycle.ended)).styled(tone, cycle.line(stack)).line("");
        }
        // A log that cannot be written is no reason to leave the sites to themselves.
        _ = terminal.print(&line);
    }

    /// Waits until a poll or a cycle is due, or the page wants to know more.
    async fn rest(&mut self, is_eventful: bool) {
        let is_wanted = is_eventful
            || tokio::select! {
                biased;
                () = self.board.viewed.notified() => self.inspections.is_due(),
                () = tokio::time::sleep_until(self.polls.due.min(self.cycles.due)) => false,
            };
        if is_wanted && let Some(Ok(options)) = self.source.locate(&self.orders.what) {
            let (session, last) = (self.app.session.next_run(Events::default()), self.board.read().inspection);
            let inspection = Box::pin(Arc::unwrap_or_clone(last).renewed(&session, &options)).await;
            self.board.write(|state| state.inspection = Arc::new(inspection));
            self.inspections.done(false);
        }
    }
}

/// Agrees to any plan whose files held still while they were read.
struct Reviewer<'a> {
    source: &'a Source,
    plan: Arc<Mutex<Option<Report>>>,
    refused: AtomicBool,
}

#[async_trait]
impl Review for Reviewer<'_> {
    fn show(&self, plan: &Report) {
        *self.plan.lock() = Some(plan.clone());
    }

    async fn approve(&self) -> Result<(), Problem> {
        if self.source.is_unchanged() {
            return Ok(());
        }
        self.refused.store(true, Ordering::Relaxed);
        Err(Problem::error("the files changed while they were being read"))
    }
}
