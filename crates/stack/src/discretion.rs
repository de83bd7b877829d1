//! Keeps secrets out of the problems of reading a stack. A command may say anything that it was given.

use serde_json::Value;
use windlass_model::Problem;
use windlass_model::secrecy::Secrets;

use crate::config::Config;
use crate::source::Input;
use crate::{Document, Root};

/// How the names of variables and flags end when they hold a credential.
const CREDENTIALS: [&str; 8] = ["password", "passwd", "pass", "passphrase", "secret", "token", "_key", "apikey"];

/// Hides what went through `secret()`. If the stack runs commands, that goes for the values of its Secrets too, and
/// for whatever has the name of a credential among the commands' arguments and in their environment.
pub(crate) fn scrub(problems: &mut [Problem], config: &Config, documents: &[Document], root: &Root) {
    if problems.is_empty() {
        return;
    }
    let mut secrets = config.scope.secrets();
    let commands = config.sources.iter().filter_map(|source| match &source.input {
        Input::Command(arguments, ..) => Some(arguments),
        _ => None,
    });
    let commands: Vec<_> = commands.collect();
    if !commands.is_empty() {
        documents.iter().for_each(|document| secrets.add_distinctive(&document.body));
        for (name, value) in root.environment.iter() {
            add_if_credential(name, value, &mut secrets);
        }
    }
    for arguments in commands {
        let words: Vec<_> = arguments.iter().flat_map(|argument| argument.split([' ', ','])).collect();
        let flags = words.windows(2).filter(|pair| pair[0].starts_with('-')).map(|pair| (pair[0], pair[1]));
        let assignments = words.iter().copied().chain(arguments.iter().map(String::as_str)).flat_map(|word| {
            word.match_indices('=').map(move |(at, _)| (&word[..at], word[at + 1..].trim_matches(['"', '\''])))
        });
        flags.chain(assignments).for_each(|(name, value)| add_if_credential(name, value, &mut secrets));
    }
    problems.iter_mut().for_each(|problem| secrets.scrub_problem(problem));
}

fn add_if_credential(name: &str, value: &str, secrets: &mut Secrets) {
    let name = name.to_lowercase().replace('-', "_");
    if CREDENTIALS.iter().any(|ending| name.ends_with(ending)) && !["true", "false"].contains(&value) {
        secrets.add(&Value::from(value));
    }
}
