//! The board in Prometheus's text format.

use std::fmt::{Display, Write};

use jiff::Timestamp;

use super::board::State;
use super::cycle::{Outcome, pending, pending_at};

pub fn render(state: &State) -> String {
    let mut out = Metrics::default();
    let commit = state.commit.as_ref().map_or("", |(hash, _)| hash);
    out.family("info", "gauge", "The stack, the commit that is followed, and the version of windlass.").sample(
        &[("stack", state.stack.as_deref().unwrap_or("")), ("commit", commit), ("version", env!("CARGO_PKG_VERSION"))],
        1,
    );
    out.family("cycles_total", "counter", "Cycles, by their outcome.");
    for outcome in Outcome::ALL {
        out.sample(&[("outcome", outcome.name())], state.cycles.get(&outcome).unwrap_or(&0));
    }
    out.family("notifications_lost_total", "counter", "Messages for --notify that were given up on.")
        .sample(&[], state.lost_messages);
    out.gauge("source_up", "Whether the git server answered the last poll.", u8::from(!state.is_unfetched));
    out.gauge("running", "Whether a run is under way.", u8::from(state.running.is_some()));
    let Some(last) = &state.last else { return out.text };
    out.gauge("in_sync", "Whether the last cycle left no change and no error.", u8::from(state.is_in_sync()));
    out.gauge("last_cycle_timestamp_seconds", "When the last cycle ended.", last.ended.as_second());
    out.gauge("last_cycle_duration_seconds", "How long it took.", last.took.as_secs_f64());
    let in_sync = state.last_in_sync.map_or(0, Timestamp::as_second);
    out.gauge("last_in_sync_timestamp_seconds", "When a cycle last ended in sync, or 0.", in_sync);
    let Some(report) = &state.planned else { return out.text };
    out.gauge("pending_changes", "Changes that are planned and not made.", pending(report).count());
    out.family("site_info", "gauge", "How each site stands, and the commit that it runs.");
    for site in &report.sites {
        let state = serde_json::json!(site.state);
        let commit = site.commit.as_deref().unwrap_or("");
        out.sample(&[("site", &site.name), ("state", state.as_str().unwrap_or("")), ("commit", commit)], 1);
    }
    out.family("site_pending_changes", "gauge", "Changes that are planned and not made, for each site.");
    for site in &report.sites {
        out.sample(&[("site", &site.name)], pending_at(report, site));
    }
    out.text
}

#[derive(Default)]
struct Metrics {
    text: String,
    /// The name that samples are added under.
    family: &'static str,
}

impl Metrics {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        _ = writeln!(self.text, "# HELP windlass_{name} {help}\n# TYPE windlass_{name} {kind}");
        self.family = name;
        self
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        _ = writeln!(self.text, "windlass_{}{labels} {value}", self.family);
    }

    fn gauge(&mut self, name: &'static str, help: &str, value: impl Display) {
        self.family(name, "gauge", help).sample(&[], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_label() {
        let text = render(&State { stack: Some("a\"} 1\nb\\".into()), ..State::default() });
        assert!(text.contains(r#"windlass_info{stack="a\"} 1\nb\\",commit="","#), "{text}");
    }
}
