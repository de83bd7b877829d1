//! One changed field: `before → after` where that fits on a line, and a diff of lines where it does not.

use std::time::Duration;

use serde_json::Value;
use similar::{DiffTag, TextDiff};
use windlass_engine::Drift;
use windlass_model::FieldChange;

use super::line::{Block, Ink, Line, Role};
use crate::view::text::clip;

const LONGEST_INLINE_VALUE: usize = 72;
const LONGEST_LINE: usize = 240;
/// How much of a long line is kept on each side of its change.
const CHARACTERS_OF_CONTEXT: usize = 40;
const LINES_OF_CONTEXT: usize = 2;
const MOST_LINES: usize = 60;

pub fn changed(FieldChange { path, before, after, .. }: &FieldChange, full: bool) -> Block {
    let key = Line::field(path);
    let arrow = |key: Line, old: &str| key.word(Ink::Old, old).word(Ink::Faint, "→");
    match (inline(before), inline(after)) {
        (Some(_), Some(new)) if before.is_null() => key.word(Ink::New, &format!("+ {new}")).into(),
        (Some(old), Some(_)) if after.is_null() => arrow(key, &old).word(Ink::Faint, "(removed)").into(),
        // Such as 80 and "80", which would otherwise read as no change.
        (Some(old), Some(new)) if old == new && before != after => {
            arrow(key, &before.to_string()).word(Ink::New, &after.to_string()).into()
        }
        (Some(old), Some(new)) => arrow(key, &old).word(Ink::New, &new).into(),
        _ => {
            let readable = Some((readable(before), readable(after))).filter(|(old, new)| old != new);
            let (old, new) = readable.unwrap_or_else(|| (before.to_string(), after.to_string()));
            Block { lines: [key].into_iter().chain(line_diff(&old, &new, full)).collect(), brief: MOST_LINES }
        }
    }
}

/// A field that a person added, and who.
pub fn drifted(Drift { path, value, by }: &Drift, full: bool) -> Line {
    let value = if full { inline(value).unwrap_or_else(|| value.to_string()) } else { short(value) };
    Line::field(path).word(Ink::Plain, &value).and(Ink::Faint, &format!("   set by {by}"))
}

/// The start of a value, on one line.
pub fn short(value: &Value) -> String {
    inline(value).unwrap_or_else(|| clip(&value.to_string(), LONGEST_LINE))
}

fn inline(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) if text.contains('\n') => return None,
        Value::String(text) if !text.is_empty() && text.trim() == text => text.clone(),
        other => other.to_string(),
    };
    (text.chars().count() <= LONGEST_INLINE_VALUE).then_some(text)
}

/// A value as lines. JSON that was squeezed into one, as dashboards often are, is spread out.
fn readable(value: &Value) -> String {
    let spread = |text: &str| {
        let is_squeezed = text.len() > LONGEST_LINE && text.starts_with(['{', '[']) && !text.trim_end().contains('\n');
        Some(format!("{:#}", is_squeezed.then(|| serde_json::from_str::<Value>(text))?.ok()?))
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => spread(text).unwrap_or_else(|| text.clone()),
        other => windlass_stack::to_yaml(other),
    }
}

fn line_diff(before: &str, after: &str, full: bool) -> Vec<Line> {
    let (old, new): (Vec<_>, Vec<_>) =
        (before.split_terminator('\n').collect(), after.split_terminator('\n').collect());
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    let longest = if full { usize::MAX } else { LONGEST_LINE };
    let whole = |role: Role, texts: &[&str]| -> Vec<Line> {
        texts.iter().map(|text| Line::new(role, &clip(text, longest))).collect()
    };
    let mut lines = Vec::new();
    for (number, hunk) in diff.grouped_ops(LINES_OF_CONTEXT).iter().enumerate() {
        lines.extend((number > 0).then(|| Line::new(Role::Context, "…")));
        for operation in hunk {
            let (old, new) = (&old[operation.old_range()], &new[operation.new_range()]);
            let against = |role: Role, own: &[&str], others: &[&str]| -> Vec<Line> {
                let paired = own.iter().zip(others).map(|(own, other)| marked(role, own, other, longest));
                paired.chain(whole(role, own.get(others.len()..).unwrap_or_default())).collect()
            };
            if operation.tag() == DiffTag::Equal {
                lines.extend(whole(Role::Context, new));
            } else {
                lines.extend(against(Role::Removed, old, new));
                lines.extend(against(Role::Added, new, old));
            }
        }
    }
    if !before.is_empty() && !after.is_empty() && before.ends_with('\n') != after.ends_with('\n') {
        let what = if after.ends_with('\n') { "added" } else { "removed" };
        lines.push(Line::new(Role::Remark, &format!("the last line end is {what}")));
    }
    lines
}

/// A line, with the part marked in which it differs from another. A long line is cut around that part.
fn marked(role: Role, own: &str, other: &str, longest: usize) -> Line {
    fn shared(own: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        own.zip(other).take_while(|(own, other)| own == other).map(|(own, _)| own.len_utf8()).sum()
    }
    let (start, rest) = own.split_at(shared(own.chars(), other.chars()));
    let (middle, end) = rest.split_at(rest.len() - shared(rest.chars().rev(), other[start.len()..].chars().rev()));
    let is_alike = 2 * (start.len() + end.len()) >= own.len().min(other.len());
    let ink = if is_alike { Ink::Marked } else { Ink::Plain };
    if own.len() <= longest {
        return Line::new(role, start).and(ink, middle).and(Ink::Plain, end);
    }
    let from = start.char_indices().rev().nth(CHARACTERS_OF_CONTEXT).map_or(0, |(offset, _)| offset);
    let start = format!("{}{}", if from > 0 { "…" } else { "" }, &start[from..]);
    Line::new(role, &start).and(ink, &clip(middle, longest)).and(Ink::Plain, &clip(end, CHARACTERS_OF_CONTEXT))
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use serde_json::json;

    use super::*;

    fn shown(before: Value, after: Value) -> String {
        let block = changed(&FieldChange { path: "a".into(), before, after, at: Default::default() }, false);
        let line = |line: Line| format!("{}{}\n", line.role.sign().map(String::from).unwrap_or_default(), line.text());
        block.first(block.brief).map(line).collect()
    }

    #[test]
    fn long_text_is_compared_line_by_line() {
        let text = |third: &str| json!(format!("0\n1\n2\n{third}\n4\n5\n6\n"));
        assert_eq!(shown(text("old"), text("new")), "a:\n 1\n 2\n-old\n+new\n 4\n 5\n");
    }

    #[test]
    fn a_change_of_type_or_of_the_last_line_end_alone_is_visible() {
        assert_eq!(shown(json!(80), json!("80")), "a: 80 → \"80\"\n");
        assert_eq!(shown(json!("x\ny\n"), json!("x\ny")), "a:\nthe last line end is removed\n");
    }

    #[test]
    fn a_long_line_is_cut_around_its_change() {
        let text = |word: &str| json!(format!("{0}{word}{0}", "é".repeat(5000)));
        let shown = shown(text("old"), text("new"));
        assert!(shown.contains("éoldé") && shown.contains("énewé") && shown.chars().count() < 200, "{shown}");
    }

    #[test]
    fn json_on_one_line_is_spread_out() {
        let text = |unit: &str| json!(json!({"about": "x".repeat(300), "a": 1, "b": 2, "unit": unit}).to_string());
        assert_snapshot!(shown(text("s"), text("ms")), @r#"
        a:
           "a": 1,
           "b": 2,
        -  "unit": "s"
        +  "unit": "ms"
         }
        "#);
    }
}
