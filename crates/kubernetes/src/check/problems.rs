//! The problems found in one object.

use serde_json::Value;
use windlass_model::{Code, FieldPath, Part, Problem, Resource};

/// Finding a problem's line takes time, and past this many they have one cause.
const MOST_PROBLEMS: usize = 200;

pub(super) struct Problems<'r> {
    resource: &'r Resource,
    problems: Vec<(FieldPath, Problem)>,
}

impl<'r> Problems<'r> {
    pub fn new(resource: &'r Resource) -> Self {
        Self { resource, problems: Vec::new() }
    }

    pub fn resource(&self) -> &'r Resource {
        self.resource
    }

    pub fn object(&self) -> &'r Value {
        &self.resource.body.value
    }

    pub fn api_version(&self) -> &'r str {
        self.object()["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn group(&self) -> &'r str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &'r str {
        self.object()["kind"].as_str().unwrap_or_default()
    }

    /// Whether anything was reported at or below the path.
    pub fn has_problem_in(&self, path: &FieldPath) -> bool {
        self.problems.iter().any(|(reported, _)| path.covers(reported))
    }

    /// Records a problem, unless it is about a value that is not known yet. A field's name is known before its value.
    pub fn add(&mut self, path: FieldPath, part: Part, problem: Problem) {
        let hides = |mark: &FieldPath| mark.covers(&path) && (part == Part::Value || *mark != path);
        if self.problems.len() < MOST_PROBLEMS && !self.resource.body.unknown.iter().any(hides) {
            let problem = self.resource.locate(problem.code(Code::InvalidValue), &path, part);
            self.problems.push((path, problem));
        }
    }

    pub fn finish(self) -> Vec<Problem> {
        let mut problems: Vec<_> = self.problems.into_iter().map(|(_, problem)| problem).collect();
        problems.sort_by_key(|problem| problem.location.as_ref().map(|place| (place.line, place.column)));
        problems
    }
}
