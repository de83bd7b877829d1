//! The rules for names in `windlass.yaml`. Each gives a hint when it is broken.

/// So that `windlass-NAME` fits in a label.
const LONGEST_STACK_NAME: usize = 54;
const LONGEST_RELEASE: usize = 53;
const LONGEST_LABEL: usize = 63;

pub(super) fn stack(name: &str) -> Result<(), String> {
    label(name, LONGEST_STACK_NAME)
}

pub(super) fn namespace(name: &str) -> Result<(), String> {
    label(name, LONGEST_LABEL)
}

/// Helm's rule.
pub(super) fn release(name: &str) -> Result<(), String> {
    let is_valid = name.len() <= LONGEST_RELEASE && name.split('.').all(|part| label(part, LONGEST_RELEASE).is_ok());
    is_valid.then_some(()).ok_or_else(|| format!("use up to {LONGEST_RELEASE} of a-z, 0-9, `-` and `.`"))
}

fn label(name: &str, longest: usize) -> Result<(), String> {
    let is_valid = (1..=longest).contains(&name.len())
        && name.trim_matches('-') == name
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_valid.then_some(()).ok_or_else(|| format!("use up to {longest} of a-z, 0-9 and `-`, with no `-` at either end"))
}

/// The name of a cluster or a source goes into addresses, flags and globs, so it has none of their punctuation.
pub(super) fn cluster(name: &str) -> Result<(), String> {
    let is_valid = name.len() <= LONGEST_LABEL
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    is_valid.then_some(()).ok_or_else(|| {
        format!("use up to {LONGEST_LABEL} of A-Z, a-z, 0-9, `-`, `_` and `.`, starting with a letter or a digit")
    })
}
