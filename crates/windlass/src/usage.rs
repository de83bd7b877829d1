//! A command line that cannot be run. Scripts that asked for a JSON report get one all the same.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use windlass_driver::Report;
use windlass_model::{Problem, SECRET};

use crate::app::Exit;
use crate::view::{Format, Terminal};

const REPORTING_COMMANDS: [&str; 5] = ["plan", "apply", "destroy", "rollback", "validate"];

/// Prints what clap has to say, which may only be the help. clap would exit 2, which here means "there are changes".
pub fn explain(mut error: clap::Error) -> Exit {
    hide_values(&mut error);
    let _ = error.print();
    if !error.use_stderr() {
        return Exit::Success;
    }
    let text = error.to_string();
    let paragraph: Vec<_> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    report(Problem::error(paragraph.join(" ").trim_start_matches("error: ")).hint("see --help"));
    Exit::Failure
}

/// clap quotes the word that it cannot use, which may be a variable's value that lost its name or its flag.
fn hide_values(error: &mut clap::Error) {
    let text = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let word = text(ContextKind::InvalidArg);
    let has_values = std::env::args_os().any(|word| word.to_string_lossy().split('=').next() == Some("--var"));
    let quoted = match error.kind() {
        ErrorKind::UnknownArgument if !word.starts_with('-') && (has_values || word.contains('=')) => {
            ContextKind::InvalidArg
        }
        ErrorKind::ValueValidation if word.starts_with("--var ") => ContextKind::InvalidValue,
        _ => return,
    };
    error.insert(quoted, ContextValue::String(SECRET.into()));
}

/// Prints the problem as a report, if one was asked for. The words are searched, as they could not be parsed.
pub fn report(problem: Problem) {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let has = |any: &[&str]| words.iter().any(|word| any.iter().any(|one| word == one));
    let is_json = has(&["-ojson", "-o=json", "--output=json"])
        || words.windows(2).any(|pair| (pair[0] == "-o" || pair[0] == "--output") && pair[1] == "json");
    if is_json && has(&REPORTING_COMMANDS) {
        let _ = Terminal::new(Format::Json, false).data(&Report { problems: vec![problem], ..Report::default() });
    }
}
