//! Turns Helm's complaint into a problem that points at a template or at a value.

use std::sync::LazyLock;

use regex::Regex;
use windlass_model::secrecy::Secrets;
use windlass_model::{Location, Problem};

use super::render::Job;
use super::secrecy::secret_texts;
use super::stand_in::Read;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static IN_TEMPLATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([^\s("]+/templates/[^\s:)"]+):([0-9]+)(?::([0-9]+))?"#));
static IN_OUTPUT: LazyLock<Regex> = LazyLock::new(|| pattern(r"YAML parse error on (\S+): .*?line ([0-9]+)"));
/// A chart's name, and the first value that breaks its schema: as a pointer, or with dots before Helm 3.18.
static IN_VALUES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(\S+):\n- (?:at '([^']*)'|([^:\s]+)):"));

pub(super) fn failure(mut problem: Problem, job: &Job, reads: &[Read]) -> Problem {
    let location = locate(&problem.message, job);
    problem = problem.at(location);
    let mut secrets = Secrets::of(&job.values.merged);
    let looked_up = secret_texts(reads.iter().filter_map(|(_, found)| found.as_ref()));
    looked_up.into_iter().for_each(|text| secrets.add(&text.into()));
    secrets.scrub_problem(&mut problem);
    problem
}

fn locate(message: &str, job: &Job) -> Option<Location> {
    if let Some(found) = IN_VALUES.captures(message) {
        let subchart = Some(&found[1]).filter(|chart| *chart != job.package.name);
        let keys = found.get(2).map(|it| it.as_str().split('/')).or(found.get(3).map(|it| it.as_str().split('.')))?;
        return job.values.locate(&Vec::from_iter(subchart.into_iter().chain(keys.filter(|key| !key.is_empty()))));
    }
    if let Some(found) = IN_OUTPUT.captures(message) {
        let (file, line) = (format!("<{}, rendered>", &found[1]), found[2].parse().ok()?);
        return Some(Location { file, line, column: 1, width: 1, excerpt: None });
    }
    // The last is the innermost of the templates that include each other. Go counts columns from 0.
    let found = IN_TEMPLATE.captures_iter(message).last()?;
    let (line, column): (usize, _) =
        (found[2].parse().ok()?, found.get(3).and_then(|it| it.as_str().parse::<usize>().ok()));
    let (file, text) = job.package.template(&found[1]);
    let excerpt = text.and_then(|text| text.lines().nth(line.checked_sub(1)?).map(str::to_owned));
    Some(Location { file, line, column: column.unwrap_or(0) + 1, width: 1, excerpt })
}
