//! Words for commands that a user is invited to paste.

/// A word as it must be typed in a POSIX shell. Flags and addresses stay bare, so that they read well.
pub fn quoted_for_shell(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=@,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
