//! Reads the files in `workflows/`.

use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use windlass_catalog::nearest;
use windlass_model::{Failure, Problem};
use windlass_stack::Field;

use super::order::{self, Condition, Dependency, Position};
use super::record::Status;
use crate::{Schema, files};

/// What every level takes. The last four choose swamp's remote workers.
const SHARED_KEYS: [&str; 7] = ["name", "description", "concurrency", "target", "labels", "platform", "queueTimeout"];
const WORKFLOW_KEYS: [&str; 8] = ["id", "jobs", "version", "tags", "inputs", "trigger", "reports", "affinity"];
const JOB_KEYS: [&str; 4] = ["steps", "dependsOn", "weight", "affinity"];
const STEP_KEYS: [&str; 7] = ["task", "dependsOn", "weight", "forEach", "guard", "allowFailure", "dataOutputOverrides"];
const NOT_HONOURED: [&str; 5] = ["target", "labels", "platform", "queueTimeout", "dataOutputOverrides"];

const TASK_KEYS: [(&str, &[&str]); 4] = [
    ("model_method", &["type", "modelIdOrName", "modelType", "modelName", "methodName", "inputs", "globalArgs"]),
    ("workflow", &["type", "workflowIdOrName", "inputs"]),
    ("manual_approval", &["type", "prompt", "timeout"]),
    ("assert", &["type", "expr", "message", "severity"]),
];

/// One workflow file.
pub struct Workflow {
    /// Its UUID.
    pub id: String,
    /// Its `name`, or else that of its file.
    pub name: String,
    /// What its author says of it.
    pub description: Option<String>,
    /// Its inputs.
    pub inputs: Schema,
    /// What is wrong with the file, or not honoured. A workflow with an error does not run.
    pub problems: Vec<Problem>,
    pub(super) tags: Map<String, Value>,
    pub(super) concurrency: Option<usize>,
    pub(super) jobs: Vec<Job>,
}

pub(super) struct Job {
    pub position: Position,
    pub concurrency: Option<usize>,
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    pub position: Position,
    pub concurrency: Option<usize>,
    /// The whole of it, as it is written.
    pub written: Field,
    /// The name of its item, and the expression that gives the items.
    pub for_each: Option<(String, Field)>,
    pub guard: Option<Field>,
    pub allow_failure: bool,
    pub task: Task,
}

/// What a step does. Its fields may hold expressions.
#[expect(clippy::large_enum_variant, reason = "most steps are of the large one")]
pub(super) enum Task {
    /// With a `model_type`, `model` names a definition that the step makes.
    Method {
        model: Field,
        model_type: Option<Field>,
        method: Field,
        inputs: Field,
        arguments: Field,
    },
    Workflow {
        name: Field,
        inputs: Field,
    },
    Approval {
        prompt: Field,
        timeout: Option<f64>,
    },
    /// The `condition` has been put in `${{ }}`.
    Assert {
        condition: Field,
        written: String,
        message: Field,
        severity: Severity,
    },
}

/// How much an assertion matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Least.
    #[default]
    Low,
    /// More.
    Medium,
    /// Most.
    High,
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into()).map_err(|_| "write low, medium or high".into())
    }
}

/// The workflows of a repository.
pub struct Workflows(pub Vec<Workflow>);

impl Workflows {
    /// Reads them all. One that is wrong stops only those that use it.
    pub fn read(repository: &Path) -> Result<Self, Problem> {
        let mut workflows: Vec<Workflow> = Vec::new();
        for path in files::list(&repository.join("workflows"))? {
            let name =
                path.file_name().and_then(|name| name.to_str()?.strip_prefix("workflow-")?.strip_suffix(".yaml"));
            let Some(name) = name else { continue };
            let mut workflow = Workflow::read(name, &path);
            if let Some(twin) = workflows.iter_mut().find(|it| it.name == workflow.name || it.id == workflow.id) {
                let message = format!("{} has the name or the id of the workflow `{}`", files::shown(&path), twin.name);
                let problem = Problem::error(message).hint("give each workflow its own");
                twin.problems.push(problem.clone());
                workflow.problems.push(problem);
            }
            workflows.push(workflow);
        }
        Ok(Self(workflows))
    }

    /// A workflow by its name or its id.
    pub fn get(&self, name: &str) -> Result<&Workflow, Problem> {
        self.0.iter().find(|it| it.name == name).or_else(|| self.0.iter().find(|it| it.id == name)).ok_or_else(|| {
            let near =
                nearest(name, self.0.iter().map(|it| it.name.as_str())).map(|near| format!("did you mean `{near}`?"));
            Problem::error(format!("there is no workflow `{name}`"))
                .hint(near.unwrap_or("a workflow is a file workflows/workflow-NAME.yaml".into()))
        })
    }
}

impl Workflow {
    fn read(file_name: &str, path: &Path) -> Self {
        let document = files::read_document(path);
        let (value, place) = document
            .as_ref()
            .map_or((Value::Null, windlass_stack::Place::nowhere()), |it| (it.value.clone(), it.place.clone()));
        let workflow = Self::parse(file_name, &Field { value, place, name: "a workflow".into() });
        match document {
            Ok(_) => workflow,
            Err(problem) => Self { problems: vec![problem], ..workflow },
        }
    }

    pub(super) fn parse(file_name: &str, file: &Field) -> Self {
        let mut reader = Reader(Vec::new());
        reader.keys(file, &WORKFLOW_KEYS);
        let id = reader.text(file, "id").filter(|id| {
            let is_usable = files::is_file_name(id);
            reader.0.extend((!is_usable).then(|| file.get("id").error("`id` must be a UUID", "make one with uuidgen")));
            is_usable
        });
        let name = reader.text(file, "name").unwrap_or(file_name.into());
        let jobs: Vec<_> = reader.list(file, "jobs", "a job").iter().filter_map(|job| reader.job(job)).collect();
        reader.0.extend(order::problems("job", &Vec::from_iter(jobs.iter().map(|job| &job.position))));
        file.get("inputs").entries("properties: {replicas: {type: integer}}", &mut reader.0);
        Self {
            id: id.unwrap_or(name.clone()),
            description: file.value["description"].as_str().map(str::to_owned),
            inputs: Schema(file.get("inputs")),
            tags: file.value["tags"].as_object().cloned().unwrap_or_default(),
            concurrency: reader.concurrency(file),
            problems: reader.0,
            name,
            jobs,
        }
    }

    /// How many jobs it has.
    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    /// The inputs with their declared types and defaults, or what is wrong with them.
    pub fn take_inputs(&self, inputs: windlass_model::Marked) -> Result<windlass_model::Marked, Failure> {
        inputs.value.as_object().into_iter().flat_map(Map::keys).try_for_each(|name| self.inputs.check_name(name))?;
        self.inputs.apply(inputs).map_err(Failure)
    }
}

/// Notes each problem, and carries on.
struct Reader(Vec<Problem>);

impl Reader {
    fn keys(&mut self, field: &Field, own: &[&str]) {
        field.allow(&[&SHARED_KEYS, own].concat(), "name: NAME", &mut self.0);
        for ignored in NOT_HONOURED.map(|key| field.get(key)).iter().filter(|it| !it.is_absent()) {
            let warning = Problem::warning(format!("`{}` is ignored", ignored.name));
            self.0.push(
                warning.hint("every step runs on this machine, and every result is kept").at(ignored.place.key()),
            );
        }
    }

    fn required(&mut self, parent: &Field, key: &str) -> Field {
        let field = parent.get(key);
        if field.is_absent() && (parent.value.is_object() || parent.is_absent()) {
            self.0.push(parent.error(format!("{} needs `{key}`", parent.name), "add it"));
        }
        field
    }

    fn text(&mut self, parent: &Field, key: &str) -> Option<String> {
        self.required(parent, key).text(&mut self.0)
    }

    /// Text that is evaluated later.
    fn template(&mut self, parent: &Field, key: &str) -> Field {
        self.text(parent, key);
        parent.get(key)
    }

    fn list(&mut self, parent: &Field, key: &str, item: &str) -> Vec<Field> {
        let list = self.required(parent, key);
        if !list.is_absent() && list.value.as_array().is_none_or(Vec::is_empty) {
            self.0.push(list.error(format!("`{key}` must be a list of one or more"), "start each with `- `"));
            return Vec::new();
        }
        list.items().into_iter().map(|it| Field { name: item.into(), ..it }).collect()
    }

    fn number(&mut self, field: &Field, least: f64) -> Option<f64> {
        let number = field.value.as_f64().filter(|number| *number >= least);
        if number.is_none() && !field.is_absent() {
            self.0.push(
                field.error(
                    format!("`{}` must be a number that is not negative", field.name),
                    "write it without quotes",
                ),
            );
        }
        number
    }

    /// Zero means no limit.
    fn concurrency(&mut self, parent: &Field) -> Option<usize> {
        self.number(&parent.get("concurrency"), 0.0).map(|limit| limit.ceil() as usize).filter(|limit| *limit > 0)
    }

    fn position(&mut self, field: &Field, noun: &str) -> Option<Position> {
        let (name, weight) = (self.text(field, "name"), self.number(&field.get("weight"), f64::MIN));
        let example = format!("{{{noun}: NAME, condition: {{type: succeeded}}}}");
        let mut dependency = |entry: Field| {
            let entry = Field { name: "an entry of `dependsOn`".into(), ..entry };
            entry.allow(&[noun, "condition"], &example, &mut self.0);
            let (on, condition) = (self.text(&entry, noun), self.required(&entry, "condition"));
            let condition = Some(&condition).filter(|it| !it.is_absent()).and_then(|it| self.condition(it))?;
            Some(Dependency { on: on?, condition, location: Some(entry.get(noun).place.value()) })
        };
        let depends_on = field.get("dependsOn").items().into_iter().filter_map(&mut dependency).collect();
        Some(Position {
            name: name?,
            weight: weight.unwrap_or(0.0),
            depends_on,
            location: Some(field.get("name").place.value()),
        })
    }

    fn condition(&mut self, field: &Field) -> Option<Condition> {
        field.allow(&["type", "conditions", "condition"], "{type: succeeded}", &mut self.0);
        let all = |reader: &mut Self| {
            let conditions = reader.list(field, "conditions", "a condition");
            conditions.iter().filter_map(|it| reader.condition(it)).collect()
        };
        Some(match self.text(field, "type")?.as_str() {
            "always" => Condition::All(Vec::new()),
            "succeeded" => Condition::Is(Status::Succeeded),
            "failed" => Condition::Is(Status::Failed),
            "skipped" => Condition::Is(Status::Skipped),
            "completed" => Condition::Any(vec![Condition::Is(Status::Succeeded), Condition::Is(Status::Failed)]),
            "and" => Condition::All(all(self)),
            "or" => Condition::Any(all(self)),
            "not" => {
                let inner = Some(self.required(field, "condition")).filter(|it| !it.is_absent())?;
                Condition::Not(Box::new(self.condition(&inner)?))
            }
            other => {
                let hint = "write always, succeeded, failed, skipped, completed, and, or, or not";
                self.0.push(field.get("type").error(format!("there is no condition `{other}`"), hint));
                return None;
            }
        })
    }

    fn job(&mut self, job: &Field) -> Option<Job> {
        self.keys(job, &JOB_KEYS);
        let (position, known) = (self.position(job, "job"), self.0.len());
        let steps: Vec<_> = self.list(job, "steps", "a step").into_iter().filter_map(|step| self.step(step)).collect();
        // A step that could not be read would also be reported as missing.
        if !self.0[known..].iter().any(Problem::is_error) {
            self.0.extend(order::problems("step", &Vec::from_iter(steps.iter().map(|step| &step.position))));
        }
        Some(Job { position: position?, concurrency: self.concurrency(job), steps })
    }

    fn step(&mut self, step: Field) -> Option<Step> {
        self.keys(&step, &STEP_KEYS);
        let (position, for_each, guard) = (self.position(&step, "step"), step.get("forEach"), step.get("guard"));
        for_each.allow(&["item", "in"], "{item: pool, in: '${{ inputs.pools }}'}", &mut self.0);
        let for_each = Some(for_each).filter(|it| !it.is_absent());
        let for_each = for_each.and_then(|it| Some((self.text(&it, "item")?, self.required(&it, "in"))));
        if guard.text(&mut self.0).is_some_and(|text| !(text.trim().starts_with("${{") && text.trim().ends_with("}}")))
        {
            self.0.push(guard.error("`guard` must be one expression", "put all of it in ${{ }}"));
        }
        let allow_failure = step.get("allowFailure");
        if !(allow_failure.is_absent() || allow_failure.value.is_boolean()) {
            self.0.push(allow_failure.wrong_type("true or false", "write it without quotes"));
        }
        let task = Some(self.required(&step, "task")).filter(|it| !it.is_absent()).and_then(|it| self.task(&it));
        let guard = guard.value.as_str().map(|text| Field { value: text.trim().into(), ..guard.clone() });
        let (concurrency, allow_failure) = (self.concurrency(&step), allow_failure.value == true);
        Some(Step { position: position?, concurrency, for_each, guard, allow_failure, task: task?, written: step })
    }

    fn task(&mut self, task: &Field) -> Option<Task> {
        let task = &Field { name: "a task".into(), ..task.clone() };
        task.entries("type: model_method", &mut self.0);
        let kind = self.text(task, "type")?;
        let Some((_, keys)) = TASK_KEYS.iter().find(|(known, _)| *known == kind) else {
            let hint = format!("the types are {}", TASK_KEYS.map(|(known, _)| known).join(", "));
            self.0.push(task.get("type").error(format!("there is no task of type `{kind}`"), hint));
            return None;
        };
        task.allow(keys, "", &mut self.0);
        let (inputs, arguments) = (task.get("inputs"), task.get("globalArgs"));
        Some(match kind.as_str() {
            "model_method" => {
                let is_direct = task.get("modelIdOrName").is_absent() && !task.get("modelType").is_absent();
                let direct_only = ["modelType", "modelName", "globalArgs"].map(|key| task.get(key));
                for misplaced in direct_only.iter().filter(|it| !is_direct && !it.is_absent()) {
                    let hint = "give either `modelIdOrName`, or `modelType` with `modelName`";
                    self.0
                        .push(misplaced.error(format!("`{}` does not go with `modelIdOrName`", misplaced.name), hint));
                }
                Task::Method {
                    model: self.template(task, if is_direct { "modelName" } else { "modelIdOrName" }),
                    model_type: is_direct.then(|| self.template(task, "modelType")),
                    method: self.template(task, "methodName"),
                    inputs,
                    arguments,
                }
            }
            "workflow" => Task::Workflow { name: self.template(task, "workflowIdOrName"), inputs },
            "manual_approval" => Task::Approval {
                prompt: self.template(task, "prompt"),
                timeout: self.number(&task.get("timeout"), 0.0),
            },
            _ => {
                let written = self.text(task, "expr")?.trim().to_owned();
                let value = if written.starts_with("${{") { written.clone() } else { format!("${{{{ {written} }}}}") };
                let severity = task.get("severity").checked(|text| text.parse::<Severity>().map(drop), &mut self.0);
                Task::Assert {
                    condition: Field { value: value.into(), ..task.get("expr") },
                    message: self.template(task, "message"),
                    severity: severity.and_then(|text| text.parse().ok()).unwrap_or(Severity::High),
                    written,
                }
            }
        })
    }
}
