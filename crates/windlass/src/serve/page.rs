//! The agent's page.

use jiff::Timestamp;
use maud::{Markup, html};
use windlass_driver::history::PastRun;
use windlass_driver::status::Status;
use windlass_driver::{Report, ReportedSite, SiteState};
use windlass_engine::Condition;

use super::board::{Running, State};
use super::cycle::{Cycle, Outcome, pending, pending_at};
use crate::view::count;
use crate::view::history::short;
use crate::view::html::{self as shared, Extras, Tone, badge};

pub const EXTRAS: Extras =
    Extras { style: include_str!("page.css"), script: include_str!("page.js"), allow: "connect-src 'self'" };

const MOST_WAITS: usize = 20;
const MOST_CHANGES_OF_A_RUN: usize = 50;

pub fn render(state: &State) -> String {
    let stack = state.stack.as_deref().unwrap_or("windlass");
    let parts = [
        ("now", now(state)),
        ("sites", sites(state)),
        ("plan", plan(state)),
        ("health", health(state)),
        ("runs", runs(state)),
    ];
    let body = html! {
        p #away .verdict.bad role="alert" hidden { "The agent does not answer. This page is as it last was." }
        @for (name, part) in parts { div id={ "agent-" (name) } data-live { (part) } }
    };
    shared::page_with(&format!("{stack}: {}", standing(state).1), body, &EXTRAS)
}

fn standing(state: &State) -> (Tone, String) {
    match (&state.running, &state.last) {
        (Some(_), _) => (Tone::Info, "applying".into()),
        (None, None) => (Tone::Quiet, "starting".into()),
        (None, Some(last)) if last.report.failed() => (Tone::Bad, last.sentence()),
        (None, Some(last)) if last.outcome == Outcome::Pending => (Tone::Caution, last.sentence()),
        (None, Some(last)) => (Tone::Good, last.sentence()),
    }
}

fn now(state: &State) -> Markup {
    let (tone, words) = standing(state);
    let role = if state.observes { "Observing" } else { "Following" };
    html! {
        (shared::header(role, state.stack.as_deref().unwrap_or("windlass"), Some(&state.source)))
        p class={ "verdict " (tone) } { (words) }
        div .card.facts {
            @if let Some((hash, subject)) = &state.commit { p { code title=(hash) { (short(hash)) } " " (subject) } }
            @if let Some(running) = &state.running {
                (progress(running))
            } @else if let (Some(last), Some(next)) = (&state.last, state.next) {
                p .muted { "Checked at " (time(last.ended)) ". The next check is at " (time(next)) ", or when the files change." }
            }
        }
    }
}

fn progress(running: &Running) -> Markup {
    html! {
        @if let Some(plan) = &running.plan { p { (running.done) " of " (count(plan.changes.len(), "change")) " made" } }
        @if let Some(notice) = &running.notice { p { (notice) } }
        @for (address, wait) in running.waits.iter().take(MOST_WAITS) { p .muted { code { (address) } " " (wait) } }
    }
}

fn sites(state: &State) -> Markup {
    let Some(report) = &state.planned else { return html! {} };
    let status = state.inspection.health.as_ref().map(|(_, status)| &**status);
    html! {
        section {
            h2 { "Sites" }
            div .card.scrolls { table {
                thead { tr { th { "Site" } th { "Commit" } th { "State" } th { "Health" } } }
                tbody {
                    @for site in &report.sites { (site_row(site, report, status)) }
                    @if report.sites.is_empty() {
                        tr {
                            td { (report.target.as_deref().unwrap_or("")) }
                            td { (commit(status.and_then(|status| status.sites.first()?.commit.as_deref()))) }
                            td { (site_state(SiteState::Planned, pending(report).count(), report)) }
                            td { (site_health(status, None)) }
                        }
                    }
                }
            } }
        }
    }
}

fn site_row(site: &ReportedSite, report: &Report, status: Option<&Status>) -> Markup {
    html! {
        tr {
            td { (site.name) }
            td { (commit(site.commit.as_deref())) }
            td {
                (site_state(site.state, pending_at(report, site), report))
                @if let Some(reason) = &site.reason { " " span .muted { (reason) } }
            }
            td { (site_health(status, Some(&site.name))) }
        }
    }
}

fn site_state(state: SiteState, left: usize, report: &Report) -> Markup {
    // What could not be planned is no change, so a plan with errors cannot vouch for a site.
    let is_in_doubt = report.problems.iter().any(|it| it.is_error() && it.code != windlass_model::Code::Unreachable);
    match state {
        SiteState::Planned | SiteState::Done if left > 0 => badge(Tone::Caution, &format!("{left} pending")),
        SiteState::Planned if is_in_doubt => badge(Tone::Quiet, "see the errors"),
        SiteState::Planned | SiteState::Done => badge(Tone::Good, "in sync"),
        SiteState::Held | SiteState::Skipped => badge(Tone::Caution, state.name()),
        SiteState::Unreachable | SiteState::Failed | SiteState::RolledBack => badge(Tone::Bad, state.name()),
    }
}

/// The worst of a site's resources.
fn site_health(status: Option<&Status>, site: Option<&str>) -> Markup {
    let resources = status.into_iter().flat_map(|status| &status.resources);
    match resources.filter(|it| site.is_none() || it.cluster.as_deref() == site).map(|it| it.health).max() {
        Some(Condition::Healthy) => badge(Tone::Good, "healthy"),
        Some(Condition::Progressing) => badge(Tone::Info, "progressing"),
        Some(Condition::Missing) => badge(Tone::Caution, "incomplete"),
        Some(Condition::Unhealthy) => badge(Tone::Bad, "unhealthy"),
        Some(Condition::Unknown) | None => badge(Tone::Quiet, "unknown"),
    }
}

fn plan(state: &State) -> Markup {
    let (title, report) = match (state.running.as_ref().and_then(|running| running.plan.as_ref()), &state.last) {
        (Some(plan), _) => ("Being applied", plan),
        (None, Some(Cycle { report, .. })) if report.run.is_some() => ("Last run", report),
        (None, Some(Cycle { report, .. })) => ("Pending plan", report),
        (None, None) => return html! {},
    };
    if report.changes.is_empty() && report.drift.is_empty() {
        return shared::problems(&report.problems);
    }
    // The sites have their own table, above.
    html! { section { h2 { (title) } (shared::plan(&Report { sites: Vec::new(), ..Report::clone(report) })) } }
}

fn health(state: &State) -> Markup {
    let Some((at, status)) = &state.inspection.health else { return html! {} };
    let ailing: Vec<_> = status.resources.iter().filter(|it| it.health != Condition::Healthy).collect();
    html! {
        section {
            h2 { "Health" }
            p .muted.lead {
                (status.resources.len() - ailing.len()) " of " (count(status.resources.len(), "resource"))
                " healthy at " (time(*at)) "."
            }
            @if !ailing.is_empty() {
                div .card.scrolls { table {
                    thead { tr { th { "Resource" } th { "Health" } th { "Why" } } }
                    tbody { @for resource in ailing { tr {
                        td { code { (resource.address) } }
                        td { (serde_json::json!(resource.health).as_str().unwrap_or("")) }
                        td { (resource.detail.as_deref().unwrap_or("")) }
                    } } }
                } }
            }
        }
    }
}

fn runs(state: &State) -> Markup {
    let inspection = &state.inspection;
    html! {
        section {
            h2 { "Past runs" }
            (shared::problems(&inspection.problems))
            @if inspection.runs.is_empty() {
                p .muted { "None are known." }
            } @else {
                div .card.scrolls { table {
                    thead { tr { @for title in ["Run", "Started", "By", "Commit", "Result", "Changes"] { th { (title) } } } }
                    tbody { @for past in inspection.runs.iter() { (run_row(past)) } }
                } }
            }
        }
    }
}

fn run_row(PastRun { run, report, .. }: &PastRun) -> Markup {
    let tone = match run.status.as_str() {
        "succeeded" => Tone::Good,
        "failed" => Tone::Bad,
        _ => Tone::Caution,
    };
    let errors = report.problems.iter().filter(|problem| problem["severity"] == "error");
    html! {
        tr {
            td { (run.number) " " (run.details.verb) }
            td { (time(run.started)) }
            td { (run.details.user) "@" (run.details.host) }
            td { (commit(run.details.commit.as_deref())) }
            td { (badge(tone, run.status.as_str())) }
            td { @if !report.changes.is_empty() { details {
                summary { (count(report.changes.len(), "change")) }
                @for change in report.changes.iter().take(MOST_CHANGES_OF_A_RUN) {
                    div { (change.action.name()) " " code { (change.address) } }
                }
                @for error in errors.take(MOST_CHANGES_OF_A_RUN) { div .muted { (error["message"].as_str().unwrap_or("")) } }
            } } }
        }
    }
}

fn commit(hash: Option<&str>) -> Markup {
    html! { @if let Some(hash) = hash { code title=(hash) { (short(hash)) } } }
}

fn time(at: Timestamp) -> Markup {
    html! { time datetime=(format!("{at:.0}")) { (at.strftime("%F %T UTC")) } }
}
