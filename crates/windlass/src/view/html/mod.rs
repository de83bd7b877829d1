//! Plans and statuses as self-contained pages. A page reads well with no script, which only adds search and filters.

mod parts;
mod plan;
mod status;
#[cfg(test)]
mod tests;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use windlass_driver::Report;
use windlass_driver::status::Status;

use super::Text;
pub use super::Tone;
use super::text::harmless;
pub use parts::{badge, header, problems};
pub use status::status;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// What a page has beyond the shared style and script.
#[derive(Default)]
pub struct Extras {
    pub style: &'static str,
    pub script: &'static str,
    /// More directives for the policy, such as `connect-src 'self'`.
    pub allow: &'static str,
}

impl Extras {
    /// The Content-Security-Policy: the page's own style and script, and nothing from anywhere.
    pub fn policy(&self) -> String {
        let hash = |text: String| STANDARD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()));
        let (style, script) = (hash([STYLE, self.style].concat()), hash([SCRIPT, self.script].concat()));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
             base-uri 'none'; form-action 'none'; {}",
            self.allow
        );
        policy.trim_end_matches([';', ' ']).to_owned()
    }
}

/// A whole page with the shared style and script around its body.
pub fn page(title: &str, body: Markup) -> String {
    page_with(title, body, &Extras::default())
}

/// The same, with a style and a script of its own after the shared ones.
pub fn page_with(title: &str, body: Markup, extras: &Extras) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(extras.policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Or the browser asks the server for one.
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(STYLE)) (PreEscaped(extras.style)) }
            }
            body {
                div.bar { div {
                    span.brand { "windlass" }
                    div id="tools" role="search" hidden {
                        output id="found" {}
                        button id="only" type="button" title="Show every site" hidden {}
                        input id="search" type="search" placeholder="Search  ( / )" aria-label="Search" autocomplete="off";
                        button id="unfold" type="button" { "Unfold all" }
                        button id="fold" type="button" { "Fold all" }
                    }
                } }
                main { (body) }
                footer { "windlass " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(SCRIPT)) (PreEscaped(extras.script)) }
            }
        }
    };
    harmless(&page.into_string()).into_owned() + "\n"
}

/// A plan's counts, problems, effects, sites, changes and drift, for the body of a page.
pub fn plan(report: &Report) -> Markup {
    plan::body(&super::plan::Outline::new(report, false))
}

pub fn plan_page(report: &Report, full: bool) -> Text {
    let outline = super::plan::Outline::new(report, full);
    let stack = report.stack.as_deref().unwrap_or("(no name)");
    let what = report.run.map_or("Plan".into(), |run| format!("Run {run}"));
    let body = html! { (header(&what, stack, report.target.as_deref())) (plan::body(&outline)) };
    Text::prestyled(page(&format!("{stack}: {}", outline.verdict()), body))
}

pub fn status_page(of: &Status) -> Text {
    let stack = of.stack.as_deref().unwrap_or("(no name)");
    let body = html! { (header("Status", stack, of.target.as_deref())) (status(of)) };
    Text::prestyled(page(&format!("{stack}: {}", if of.healthy { "healthy" } else { "not healthy" }), body))
}
