//! Cuts a text into documents as kubectl does: at lines of `---`, or after each JSON value.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::de::IgnoredAny;
use windlass_model::{Location, Problem};

use super::page::{Page, Syntax};
use super::text::{Text, advance};
use crate::limits::DOCUMENTS;

pub(super) fn pages(text: &Arc<Text>) -> Result<Vec<Arc<Page>>, Problem> {
    let (ranges, syntax) = match text.content.trim_start().starts_with(['{', '[']).then(|| json_values(&text.content)) {
        Some(Ok(ranges)) => (ranges, Syntax::Json),
        Some(Err(error)) if Path::new(&text.name).extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
            return Err(bad_json(text, &error));
        }
        _ => (yaml_documents(text)?, Syntax::Yaml),
    };
    if ranges.len() > DOCUMENTS {
        let message = format!("{} has more than the limit of {DOCUMENTS} documents", text.name);
        return Err(Problem::error(message).hint("split it into several files"));
    }
    let (mut position, mut offset) = ((1, 1), 0);
    let page = |range: Range<usize>| {
        position = advance(position, &text.content[offset..range.start]);
        offset = range.start;
        Arc::new(Page::new(text.clone(), range, position, syntax))
    };
    Ok(ranges.into_iter().filter(|range| !text.content[range.clone()].trim_ascii().is_empty()).map(page).collect())
}

fn json_values(content: &str) -> Result<Vec<Range<usize>>, serde_json::Error> {
    let mut stream = serde_json::Deserializer::from_str(content).into_iter::<IgnoredAny>();
    let (mut ranges, mut start) = (Vec::new(), 0);
    while ranges.len() <= DOCUMENTS && stream.next().transpose()?.is_some() {
        let end = stream.byte_offset();
        ranges.push(end - content[start..end].trim_start().len()..end);
        start = end;
    }
    Ok(ranges)
}

fn bad_json(text: &Arc<Text>, error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    let line_start: usize = text.content.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let whole = Page::new(text.clone(), 0..text.content.len(), (1, 1), Syntax::Json);
    Problem::error(format!("invalid JSON: {cause}"))
        .hint("JSON needs double quotes around keys and text, and allows no comment and no comma after the last item")
        .at(whole.locate_broken(line_start + error.column().saturating_sub(1)))
}

fn yaml_documents(text: &Text) -> Result<Vec<Range<usize>>, Problem> {
    let (mut ranges, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.content.split_inclusive('\n') {
        if ranges.len() > DOCUMENTS {
            break;
        }
        // Files joined by `cat` keep their byte-order marks.
        let bare = line.trim_start_matches('\u{feff}');
        if let Some(rest) = bare.strip_prefix("---").map(str::trim) {
            if !rest.is_empty() && !rest.starts_with('#') {
                return Err(Problem::error("only a comment may follow `---` on its line")
                    .hint("start the document on the next line, or indent this one if it belongs to a block of text")
                    .at(Location { width: 3, ..text.position(offset) }));
            }
            ranges.push(start..offset);
            start = offset + line.len();
        } else if offset == start {
            start += line.len() - bare.len();
        }
        offset += line.len();
    }
    ranges.push(start..offset);
    Ok(ranges)
}
