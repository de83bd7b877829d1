//! Which parts of a document an excerpt must not show.

use std::ops::Range;

use windlass_model::secrecy::{PUBLIC_IN_METADATA, PUBLIC_IN_SECRET, url};

use super::outline::{Outline, Shape};

/// Fields that hold credentials wherever they occur.
const CREDENTIALS: [&str; 3] = ["stringData", "accessToken", "credentialsJson"];

/// Whether a document may hold a secret, judged by its text alone, as one with a syntax error has to be.
pub(super) fn may_hold_secret(text: &str) -> bool {
    let is_kind = |at: usize| {
        let word_start = text[..at].trim_end_matches(|c: char| !c.is_alphanumeric());
        word_start.get(word_start.len().saturating_sub(4)..).is_some_and(|word| word.eq_ignore_ascii_case("kind"))
    };
    let ends_word = |at: usize| !text[at..].trim_start_matches("List").starts_with(char::is_alphanumeric);
    let starts_word = |at: usize| !text[..at].ends_with(char::is_alphanumeric);
    text.match_indices("Secret").any(|(at, word)| starts_word(at) && ends_word(at + word.len()))
        || text.match_indices("secret").any(|(at, _)| is_kind(at))
        || CREDENTIALS.iter().any(|field| text.contains(field))
        || literal_secret(text).is_some()
        || !url::passwords(text).is_empty()
}

/// Where the first argument of `secret()` starts that is more than the name of a variable.
pub(crate) fn literal_secret(text: &str) -> Option<usize> {
    text.match_indices("secret").find_map(|(at, word)| {
        let argument = text[at + word.len()..].trim_start().strip_prefix('(')?;
        let after_name =
            argument.trim_start().trim_start_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.'));
        let is_name =
            ["env.", "vars.", "cluster.", "inputs."].iter().any(|root| argument.trim_start().starts_with(root))
                && after_name.trim_start().starts_with(')');
        (!is_name).then_some(text.len() - argument.len())
    })
}

/// The bytes of every secret value in a document that could be read.
pub(super) fn secret_bytes(outline: &Outline, text: &str) -> Vec<Range<usize>> {
    let mut hidden = url::passwords(text);
    let mut pending = Vec::new();
    for (index, node) in outline.nodes.iter().enumerate() {
        let Shape::Map(entries) = &node.shape else {
            let start = text.get(node.bytes.clone()).and_then(literal_secret);
            hidden.extend(start.map(|start| node.bytes.start + start..node.bytes.end));
            continue;
        };
        let kind = outline.entry(index, "kind").and_then(|(_, kind)| outline.text(kind));
        let is_secret = kind.is_some_and(|kind| kind.eq_ignore_ascii_case("secret") || kind == "SecretList");
        for &(key, value) in entries {
            let name = outline.text(key).unwrap_or_default();
            let may_be_secret = name == "data" && kind.is_none();
            if CREDENTIALS.contains(&name) || may_be_secret || (is_secret && !PUBLIC_IN_SECRET.contains(&name)) {
                pending.push(value);
            } else if let (true, "metadata", Shape::Map(fields)) = (is_secret, name, &outline.nodes[value].shape) {
                // kubectl keeps a copy of the whole object in an annotation.
                let is_public = |name: &str| name != "annotations" && PUBLIC_IN_METADATA.contains(&name);
                pending.extend(
                    fields.iter().filter(|(key, _)| !outline.text(*key).is_some_and(is_public)).map(|field| field.1),
                );
            }
        }
    }
    let mut seen = vec![false; outline.nodes.len()];
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        match &outline.nodes[index].shape {
            Shape::List(items) => pending.extend(items),
            // In `{password:hunter2}`, the missing space puts the value in the key.
            Shape::Map(entries) => {
                pending.extend(entries.iter().map(|&(key, value)| match outline.nodes[value].shape {
                    Shape::Scalar(None) => key,
                    _ => value,
                }))
            }
            Shape::Scalar(_) | Shape::Merge => hidden.push(outline.nodes[index].bytes.clone()),
        }
    }
    hidden
}

/// The bytes of the arguments of `windlass.yaml`'s commands, from the first that is more than a plain word. Any of
/// those may be a password, as in `--set password=…`.
pub(super) fn command_arguments(outline: &Outline) -> Vec<Range<usize>> {
    let is_plain = |word: &str| !word.starts_with('-') && !word.contains(['=', ' ', '@']);
    let commands = (0..outline.nodes.len()).filter_map(|node| Some(outline.entry(node, "command")?.1));
    let arguments = commands.flat_map(|command| {
        let words = match &outline.nodes[command].shape {
            Shape::List(words) => words.clone(),
            _ => vec![command],
        };
        words.into_iter().skip_while(|&word| outline.text(word).is_some_and(is_plain))
    });
    arguments.map(|word| outline.nodes[word].bytes.clone()).collect()
}
