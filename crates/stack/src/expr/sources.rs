//! What a document's expressions may read, so that a saved plan can tell when any of it has changed.

use serde_json::{Map, Value, json};

use super::Scope;
use super::parse::{Piece, pieces};

/// The expressions in a value, the values whose names occur in them, and the files and secrets that they may read.
pub fn sources(document: &Value, scope: &Scope) -> Value {
    let mut expressions = expressions_in(document);
    expressions.sort_unstable();
    let text = expressions.concat();
    let mut read = Map::new();
    for (root, values) in scope.names().filter_map(|root| scope.get(root)) {
        // In `vars[cluster.name]` no name says which one is read. The environment as a whole differs in every shell.
        let is_whole = root != "env" && after(&text, root).any(|rest| !rest.starts_with('.'));
        let is_read = |name: &str| is_whole || (occurs(&text, root) && occurs(&text, name));
        let named = values.value.as_object().into_iter().flatten().filter(|(name, _)| is_read(name));
        read.extend(named.map(|(name, value)| (format!("{root}.{name}"), value.clone())));
    }
    if after(&text, "file").any(|rest| rest.starts_with('(')) {
        read.extend(scope.files_read());
    }
    if occurs(&text, "vault") {
        read.extend(scope.vault_values(|key| text.contains(key)));
    }
    read.sort_keys();
    json!([expressions, read])
}

/// What stands between `${{` and `}}` anywhere in a value.
pub fn expressions_in(value: &Value) -> Vec<&str> {
    let mut expressions = Vec::new();
    collect(value, &mut expressions);
    expressions
}

fn collect<'a>(value: &'a Value, expressions: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => {
            for piece in pieces(text).unwrap_or_default() {
                if let Piece::Expression(written) = piece {
                    expressions.push(written);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(item, expressions)),
        Value::Object(map) => map.values().for_each(|item| collect(item, expressions)),
        _ => {}
    }
}

fn occurs(text: &str, word: &str) -> bool {
    after(text, word).next().is_some()
}

/// What follows each place where the whole word stands.
fn after<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .map(|(at, _)| (&text[..at], &text[at + word.len()..]))
        .filter(move |(before, rest)| !before.ends_with(is_word) && !rest.starts_with(is_word))
        .map(|(_, rest)| rest.trim_start())
}
