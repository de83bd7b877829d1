//! The names that an expression can use, and what all the expressions of one run share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use cel::IdedExpr;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_model::secrecy::Secrets;
use windlass_model::{Code, FieldPath, Marked, Problem};

use super::respelt::Digits;
use super::{Fault, Respelt, parse};
use crate::budget::{Budget, Cost};
use crate::root::{ReadFile, ReadSecret, Root};

/// The values of `vars`, `cluster`, `inputs` and `self`, where they exist.
#[derive(Clone)]
pub struct Scope {
    names: Vec<(&'static str, Arc<Marked>)>,
    respelt: Vec<(&'static str, Arc<Respelt>)>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    read_file: Option<ReadFile>,
    read_secret: Option<ReadSecret>,
    budget: Arc<Budget>,
    environment: Arc<Marked>,
    parsed: Mutex<HashMap<String, Result<Arc<IdedExpr>, Fault>>>,
    /// Kept so that an apply sends the text that its plan showed.
    files: Mutex<HashMap<String, Arc<Marked>>>,
    /// By vault and key, and kept for the same reason.
    vault: Mutex<HashMap<[String; 2], Result<String, Fault>>>,
    warnings: Mutex<Vec<Problem>>,
    used_variables: Mutex<HashSet<String>>,
    /// All that went through `secret()` or came from a vault, which a command may quote.
    secrets: Mutex<Secrets>,
}

impl Scope {
    /// A scope with only `env`, `file()` and `vault.get()`.
    pub(crate) fn new(root: &Root) -> Self {
        let environment = Arc::new(Value::from_iter(BTreeMap::clone(&root.environment)).into());
        let shared = Shared {
            read_file: Some(root.read_file.clone()),
            read_secret: Some(root.read_secret.clone()),
            environment,
            budget: root.budget.clone(),
            ..Shared::default()
        };
        Self { names: Vec::new(), respelt: Vec::new(), shared: Arc::new(shared) }
    }

    /// A scope for expressions that run against live objects. It has no files, and draws on no run's budget.
    pub fn detached() -> Self {
        let shared = Shared::default();
        _ = shared.budget.close();
        Self { names: Vec::new(), respelt: Vec::new(), shared: Arc::new(shared) }
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.shared.budget
    }

    /// The same scope, with one more name.
    pub fn with(&self, name: &'static str, value: Marked) -> Self {
        let others = self.names.iter().filter(|(other, _)| *other != name).cloned();
        Self { names: others.chain([(name, Arc::new(value))]).collect(), ..self.clone() }
    }

    /// Says which numbers below a name are respelt.
    pub(crate) fn with_respelt(mut self, name: &'static str, respelt: Respelt) -> Self {
        self.respelt.push((name, Arc::new(respelt)));
        self
    }

    pub(super) fn respelt(&self, name: &str, path: &FieldPath) -> Option<&Digits> {
        // A definition's inputs are taken from the variables of the same name.
        let name = if name == "inputs" { "vars" } else { name };
        self.respelt.iter().rev().filter(|(known, _)| *known == name).find_map(|(_, respelt)| respelt.get(path))
    }

    pub(crate) fn note_secret(&self, value: &Value) {
        self.shared.secrets.lock().add(value);
    }

    /// Adds a value's secret parts to [`Self::secrets`].
    pub fn note_secrets(&self, value: &Marked) {
        self.shared.secrets.lock().add_marked(value);
    }

    /// The secrets that expressions have met so far.
    pub fn secrets(&self) -> Secrets {
        self.shared.secrets.lock().clone()
    }

    /// The value of a name.
    pub fn get(&self, name: &str) -> Option<(&'static str, Arc<Marked>)> {
        match name {
            "env" => Some(("env", self.shared.environment.clone())),
            _ => self.names.iter().find(|(known, _)| *known == name).cloned(),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.iter().map(|(name, _)| *name).chain(["env"])
    }

    pub(super) fn files_read(&self) -> Vec<(String, Value)> {
        self.shared.files.lock().iter().map(|(name, text)| (name.clone(), text.value.clone())).collect()
    }

    /// Keeps a `--var` from being reported as unused.
    pub fn note_use(&self, variable: &str) {
        self.shared.used_variables.lock().insert(variable.to_owned());
    }

    pub(crate) fn was_used(&self, variable: &str) -> bool {
        self.shared.used_variables.lock().contains(variable)
    }

    pub(super) fn parse(&self, written: &str) -> Result<Arc<IdedExpr>, Fault> {
        self.shared
            .parsed
            .lock()
            .entry(written.to_owned())
            .or_insert_with(|| parse::parse(written).map(Arc::new))
            .clone()
    }

    pub(super) fn vault_value(&self, vault: String, key: String) -> Result<String, Fault> {
        let unavailable = || Fault::new("`vault.get` does not work here", "read the object's own fields");
        let read = self.shared.read_secret.as_ref().ok_or_else(unavailable)?;
        let first_read = |[vault, key]: &[String; 2]| {
            let value = read(vault, key, &mut self.shared.warnings.lock());
            let value = value.map_err(|problem| Fault {
                is_local: problem.code == Code::UnknownReference,
                ..problem.code(Code::UnreadableSource).into()
            })?;
            self.note_secret(&value.as_str().into());
            Ok(value)
        };
        self.shared.vault.lock().entry([vault, key]).or_insert_with_key(first_read).clone()
    }

    pub(super) fn vault_values(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, Value)> {
        let values = self.shared.vault.lock();
        let wanted = values.iter().filter(|([_, key], _)| is_wanted(key));
        wanted.map(|([vault, key], value)| (format!("vault.{vault}.{key}"), value.as_deref().ok().into())).collect()
    }

    /// Has each vault read again. A workflow may outlast a token.
    pub fn forget_vault_values(&self) {
        self.shared.vault.lock().clear();
    }

    /// What reading the vaults has warned of since this was last called.
    pub fn take_warnings(&self) -> Vec<Problem> {
        std::mem::take(&mut self.shared.warnings.lock())
    }

    pub(super) fn file(&self, name: &str) -> Result<Arc<Marked>, Fault> {
        if let Some(text) = self.shared.files.lock().get(name) {
            return Ok(text.clone());
        }
        let read = self.shared.read_file.as_ref();
        let text = read.ok_or_else(|| Fault::new("`file` does not work here", "read the object's own fields"))?(name)?;
        self.budget().charge(Cost::Text, text.len())?;
        let text = Arc::new(Marked::from(Value::from(text)));
        self.shared.files.lock().insert(name.to_owned(), text.clone());
        Ok(text)
    }
}
