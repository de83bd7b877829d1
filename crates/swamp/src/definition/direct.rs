//! The definition that a workflow's step makes of `modelType` and `modelName`.

use serde_json::{Value, json};
use windlass_catalog::builtin;
use windlass_model::{FieldPath, Marked, Problem, SECRET};
use windlass_stack::expr::graft;
use windlass_stack::{Parsed, Place, to_yaml};

use super::convert::IDENTITY;
use super::{CONNECTION, Definition, id_key, kind_of};
use crate::{Input, Repository, files, new_uuid};

pub(crate) const FOLDER: &str = ".swamp/auto-definitions";

/// The release of the extension whose models these are.
const TYPE_VERSION: &str = "2026.04.23.1";

/// A step's task that names a type in place of a definition.
pub struct Direct<'a> {
    /// `modelType`.
    pub model_type: &'a str,
    /// `modelName`.
    pub name: &'a str,
    /// `globalArgs`, evaluated, if the task has them.
    pub arguments: Option<Marked>,
    /// Where the arguments are written, or else the inputs.
    pub place: Place,
}

impl Repository {
    /// The definition that the task runs, laid over one of the same name. With no `globalArgs`, those of `inputs` that
    /// belong to the resource are moved into it.
    pub fn define(&self, task: Direct, inputs: &mut Vec<(String, Input)>) -> Result<Definition, Problem> {
        let Direct { model_type, name, arguments, place } = task;
        let kind = kind_of(model_type)?;
        if !files::is_file_name(name) {
            return Err(Problem::error(format!("`{name}` cannot be a model's name")).hint("leave out `/` and `..`"));
        }
        let earlier = self.definition(name).ok();
        if let Some(other) = earlier.filter(|earlier| earlier.kind != Some(kind)) {
            let message = format!("there is already a model `{name}`, of type {}", other.written_type());
            return Err(Problem::error(message).hint("choose another `modelName`"));
        }
        let value = match earlier {
            Some(earlier) => earlier.document.value.clone(),
            None => json!({"type": model_type.to_lowercase(), "typeVersion": TYPE_VERSION, "id": new_uuid()?,
                "name": name, "version": 1, "tags": {}, "globalArguments": {}, "methods": {}}),
        };
        let mut document = Marked::from(value);
        let own_inputs = earlier.map(Definition::inputs).unwrap_or_default();
        let is_argument = |(key, _): &mut (String, Input)| is_global(kind, key) && !own_inputs.contains(key);
        let arguments =
            arguments.map_or_else(|| inputs.extract_if(.., is_argument).collect(), |it| Input::entries(&it));
        for (key, argument) in arguments {
            let Input::Typed(mut argument) = argument else { continue };
            let path = FieldPath::keys(["globalArguments", &key]);
            escape(&mut argument.value);
            argument.secret.extend(["accessToken", "credentialsJson"].contains(&&*key).then(FieldPath::default));
            document.value["globalArguments"][&key] = graft(&mut document, &path, argument);
        }
        let (is_automatic, mut problems) = (earlier.is_none_or(|earlier| earlier.is_automatic), Vec::new());
        let scope = earlier.map_or(&self.scope, |earlier| &earlier.scope);
        let file = Parsed { value: document.value, place, secret: document.secret };
        let definition = Definition::new(file, scope, &self.variables, &mut problems);
        definition.map(|definition| Definition { is_automatic, ..definition }).ok_or_else(|| problems.remove(0))
    }

    /// Keeps what [`Self::define`] made for later steps and commands, unless a person wrote that model. `written` has
    /// the arguments as the workflow spells them. A secret is kept as its expression, or else not at all.
    pub fn keep(&mut self, definition: &Definition, written: &Value) -> Result<(), Problem> {
        if !definition.is_automatic {
            return Ok(());
        }
        let (mut stored, written) = (definition.clone(), json!({"globalArguments": written}));
        let is_lookup = |text: &&str| text.contains("${{") && (text.contains("vault.get") || text.contains("env."));
        for mark in std::mem::take(&mut stored.document.secret) {
            let is_credential = CONNECTION.iter().any(|key| mark == FieldPath::keys(["globalArguments", key]));
            match mark.get(&written).and_then(Value::as_str).filter(is_lookup) {
                None if is_credential => _ = mark.remove(&mut stored.document.value),
                expression => mark.set(&mut stored.document.value, expression.unwrap_or(SECRET).into()),
            }
        }
        files::write_private(&self.path_of(&stored), to_yaml(&stored.document.value).as_bytes())?;
        self.insert(stored);
        Ok(())
    }

    /// swamp names the file of a definition after its id or its name, so one that is there is looked for under both.
    fn path_of(&self, definition: &Definition) -> std::path::PathBuf {
        let folder = self.folder.join(FOLDER).join(definition.written_type().to_lowercase());
        let by_id =
            Some(definition.id()).filter(|id| files::is_file_name(id)).map(|id| folder.join(format!("{id}.yaml")));
        by_id.filter(|path| path.exists()).unwrap_or_else(|| folder.join(format!("{}.yaml", definition.name)))
    }
}

/// Whether an argument belongs to the resource, and not to one method.
fn is_global(kind: &str, key: &str) -> bool {
    let is_field = builtin::gke_on_prem().schema(kind).is_some_and(|schema| schema.field(key).is_some());
    is_field || key == id_key(kind) || IDENTITY.contains(&key) || CONNECTION.contains(&key)
}

/// What an expression gave is never expanded again.
fn escape(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace("${{", "$${{"),
        Value::Array(items) => items.iter_mut().for_each(escape),
        Value::Object(map) => map.values_mut().for_each(escape),
        _ => {}
    }
}
