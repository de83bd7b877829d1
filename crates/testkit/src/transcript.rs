//! Makes what a command prints the same on every run, so that it can be a snapshot.

use std::sync::LazyLock;

use regex::Regex;

/// What differs between runs, and what stands for it.
const FILTERS: [(&str, &str); 7] = [
    (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?( UTC|Z)?", "[date]"),
    (r"(127\.0\.0\.1|localhost):\d{4,5}\b", "$1:[port]"),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[uid]"),
    (r"\b(done in|failed after) (\d+m )?\d+(\.\d)?[sm]\b", "$1 [time]"),
    // A step that took less than a second does not say how long.
    (r"(?m)^(  [✓✗] .*) in (\d+m )?\d+[sm]$", "$1"),
    (r"\(os error \d+\)", "(os error)"),
    (r"(?m)[ \t]+$", ""),
];

/// The text with dates, durations of runs, ports and UIDs replaced by words in brackets.
pub fn steady(text: &str) -> String {
    static COMPILED: LazyLock<[(Regex, &str); FILTERS.len()]> =
        LazyLock::new(|| FILTERS.map(|(pattern, word)| (Regex::new(pattern).expect("the pattern is valid"), word)));
    COMPILED.iter().fold(text.to_owned(), |text, (pattern, word)| pattern.replace_all(&text, *word).into_owned())
}
