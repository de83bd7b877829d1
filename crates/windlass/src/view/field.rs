//! One changed field: `before → after` where that fits on a line, and a diff of lines where it does not.

use anstyle::Style;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use windlass_model::{FieldChange, SECRET, UNKNOWN};

use super::style;

const LONGEST_INLINE_VALUE: usize = 72;
const LINES_OF_CONTEXT: usize = 2;
const MOST_LINES: usize = 60;

/// One line of a field's change, without its indentation.
pub(super) enum Line {
    Field(String),
    Context(String),
    Removed(String),
    Added(String),
}

impl Line {
    /// The sign in front of the line, its style and its text.
    pub fn parts(&self) -> (&'static str, Style, &str) {
        match self {
            Self::Field(text) => ("", style::PLAIN, text),
            Self::Context(text) => ("    ", style::FAINT, text),
            Self::Removed(text) => ("  - ", style::BAD, text),
            Self::Added(text) => ("  + ", style::GOOD, text),
        }
    }
}

pub(super) fn lines(FieldChange { path, before, after, .. }: &FieldChange) -> Vec<Line> {
    let line = match (inline(before), inline(after)) {
        (Some(_), Some(new)) if before.is_null() => format!("{path}: + {new}"),
        (Some(old), Some(_)) if after.is_null() => format!("{path}: {old} → (removed)"),
        // Such as 80 and "80", which would otherwise read as no change.
        (Some(old), Some(new)) if old == new && before != after => format!("{path}: {before} → {after}"),
        (Some(old), Some(new)) => format!("{path}: {old} → {new}"),
        _ => {
            return [Line::Field(format!("{path}:"))]
                .into_iter()
                .chain(line_diff(&block(before), &block(after)))
                .collect();
        }
    };
    vec![Line::Field(line)]
}

fn inline(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) if text.contains('\n') => return None,
        Value::String(text)
            if [SECRET, UNKNOWN].contains(&text.as_str()) || (!text.is_empty() && text.trim() == text) =>
        {
            text.clone()
        }
        other => other.to_string(),
    };
    (text.chars().count() <= LONGEST_INLINE_VALUE).then_some(text)
}

fn block(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => windlass_stack::to_yaml(other),
    }
}

fn line_diff(before: &str, after: &str) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(before, after);
    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(LINES_OF_CONTEXT).iter().enumerate() {
        lines.extend((number > 0).then(|| Line::Context("…".into())));
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let text = change.value().strip_suffix('\n').unwrap_or(change.value()).to_owned();
            lines.push(match change.tag() {
                ChangeTag::Equal => Line::Context(text),
                ChangeTag::Delete => Line::Removed(text),
                ChangeTag::Insert => Line::Added(text),
            });
        }
    }
    if let Some(more @ 2..) = lines.len().checked_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(Line::Context(format!("… and {more} more lines; -o json has the whole value")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(before: Value, after: Value) -> String {
        let field = FieldChange { path: "a".into(), before, after, at: Default::default() };
        lines(&field).iter().map(Line::parts).map(|(sign, _, text)| format!("{sign}{text}\n")).collect()
    }

    #[test]
    fn long_text_is_compared_line_by_line() {
        let text = |third: &str| json!(format!("0\n1\n2\n{third}\n4\n5\n6\n"));
        assert_eq!(shown(text("old"), text("new")), "a:\n    1\n    2\n  - old\n  + new\n    4\n    5\n");
    }

    #[test]
    fn a_change_of_type_alone_is_visible() {
        assert_eq!(shown(json!(80), json!("80")), "a: 80 → \"80\"\n");
    }
}
