//! Plans and statuses as self-contained pages.

use maud::{Markup, PreEscaped, html};
use windlass_driver::Report;

/// A whole page with the shared styles and script around its body.
pub fn page(title: &str, body: Markup) -> String {
    html! { (PreEscaped("<!doctype html>")) title { (title) } (body) }.into_string()
}

/// A plan's summary, effects, sites and changes, for the body of a page.
pub fn plan(report: &Report) -> Markup {
    html! { ul { @for change in &report.changes { li { (change.address) } } } }
}

pub fn plan_page(report: &Report) -> String {
    page("Plan", plan(report))
}
