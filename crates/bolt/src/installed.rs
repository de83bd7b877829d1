//! Tasks that run the target's own windlass: the launcher that a module holds for that, and the binary's answer to it.
//!
//! The launcher runs `windlass --bolt-task=VERSION`, naming the release that wrote it. Modules outlive releases, so that
//! call stays, and so does the `_error` that answers an empty input.

use serde_json::Value;

use crate::error::TaskError;

const FLAG: &str = "--bolt-task=";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const MISSING: &str = "WindlassMissing";
const TOO_OLD: &str = "WindlassTooOld";

/// The script that stands in for the binary. `None` unless `program` is an absolute path or a bare name.
pub fn launcher(program: &str) -> Option<String> {
    let is_name = !program.is_empty() && !program.contains('/') && !program.starts_with(['-', '~']);
    if !is_name && !program.starts_with('/') {
        return None;
    }
    let quoted = |text: &str| shlex::try_quote(text).ok().map(String::from);
    let result = |reason, message: String, hint: &str| {
        quoted(&Value::from_iter([failure(reason, message, hint).into_entry()]).to_string())
    };
    let place = if is_name { format!("no `{program}` on the task's PATH") } else { format!("no {program}") };
    let install = "install windlass there, or write the module again with --installed=PATH or without --installed";
    let missing = result(MISSING, format!("windlass is not installed on the target: there is {place}"), install)?;
    let unusable = result(
        MISSING,
        format!("the target cannot run {program}"),
        "check that it is an executable file, built for the target's platform",
    )?;
    let too_old = result(
        TOO_OLD,
        format!("{program} on the target is too old for this module, or is not a working windlass"),
        &upgrade(VERSION),
    )?;
    let program = quoted(program)?;
    Some(format!(
        r#"#!/bin/sh
# Written by `windlass bolt-module --installed`.
# shellcheck disable=SC2016
windlass={program}
# The parameters may hold a token, so the program gets them only once it has answered as a task does.
answer=$("$windlass" {FLAG}{VERSION} </dev/null 2>/dev/null)
case $?:$answer in
  '1:{{"_error":'*) exec "$windlass" {FLAG}{VERSION} ;;
  127:*) printf '%s\n' {missing} ;;
  126:*) printf '%s\n' {unusable} ;;
  *) printf '%s\n' {too_old} ;;
esac
exit 1
"#
    ))
}

/// The release that wrote the launcher, if one started this process.
pub fn required_version() -> Option<String> {
    Some(std::env::args_os().nth(1)?.to_str()?.strip_prefix(FLAG)?.to_owned())
}

/// Refuses the module of a later release, whose tasks may mean more than this one knows.
pub fn check_version() -> Result<(), TaskError> {
    let Some(required) = required_version().filter(|required| numbers(required) > numbers(VERSION)) else {
        return Ok(());
    };
    let message = format!("the target has windlass {VERSION}, which is too old for a module that {required} wrote");
    Err(failure(TOO_OLD, message, &upgrade(&required)))
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).take(3).map_while(|number| number.parse().ok()).collect()
}

fn upgrade(version: &str) -> String {
    format!("install on the target the windlass that wrote the module ({version}), or a later one")
}

fn failure(reason: &str, message: String, hint: &str) -> TaskError {
    TaskError::new(message, hint).with_details([("reason".into(), reason.into())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_their_numbers() {
        assert!(["0.9.12", "0.10.0-rc.1", "0.10.1", "1.0.0"].map(numbers).is_sorted_by(|one, next| one < next));
    }
}
