//! The definitions and GKE On-Prem resources of one folder, whose methods are run one at a time.

use std::path::PathBuf;

use windlass_catalog::nearest;
use windlass_model::{Marked, Problem};
use windlass_stack::expr::{Query, Scope};
use windlass_stack::{Document, LoadOptions, Stack, Unconverted, distinct};

use crate::definition::{AUTO_DEFINITIONS, Models};
use crate::inputs::from_variables;
use crate::{Definition, Identity, Input, files, repository_folder};

/// A swamp repository, or a stack that is used as one.
#[derive(Clone)]
pub struct Repository {
    /// Where `workflows`, `vaults` and `.swamp` are.
    pub folder: PathBuf,
    /// The stack's settings.
    pub stack: Stack,
    /// The definitions in its files, and then those that workflows made.
    pub definitions: Vec<Definition>,
    /// The names that every expression has.
    pub scope: Scope,
    pub(crate) documents: Vec<Document>,
    /// Each `--var`, which serves as an input too.
    pub(crate) variables: Vec<(String, Input)>,
}

impl Repository {
    /// Reads the definitions, and evaluates none of them for good.
    pub fn new(read: Unconverted, options: &LoadOptions) -> Result<Self, Vec<Problem>> {
        let Unconverted { stack, documents, definitions, scope } = read;
        let (folder, variables) = (repository_folder(&stack.root), from_variables(&options.vars));
        let mut problems = Vec::new();
        let define = |(file, scope)| Definition::new(file, &scope, &variables, &mut problems);
        let mut definitions: Vec<_> = definitions.into_iter().filter_map(define).collect();
        Models::identify(&definitions, &stack, &mut problems);
        if !problems.is_empty() {
            return Err(distinct(problems));
        }
        // Nobody wrote these, so one that is damaged must not stop the others. Its step makes it again.
        for entry in walkdir::WalkDir::new(folder.join(AUTO_DEFINITIONS)).sort_by_file_name().into_iter().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "yaml")
                && let Ok(file) = files::read_document(entry.path())
                && let Some(definition) = Definition::new(file, &scope, &variables, &mut Vec::new())
                && !definitions.iter().any(|other| other.name == definition.name)
            {
                definitions.push(definition.automatic());
            }
        }
        Ok(Self { folder, stack, definitions, scope, documents, variables })
    }

    /// A definition by its name or its id.
    pub fn definition(&self, name: &str) -> Result<&Definition, Problem> {
        let all = || self.definitions.iter();
        all().find(|it| it.name == name).or_else(|| all().find(|it| it.id() == name)).ok_or_else(|| {
            let near = nearest(name, all().map(|it| it.name.as_str())).map(|near| format!("did you mean `{near}`?"));
            Problem::error(format!("there is no model `{name}`"))
                .hint(near.unwrap_or("give the `name` of a definition in this repository".into()))
        })
    }

    /// Adds a definition, in place of one of the same name.
    pub fn insert(&mut self, definition: Definition) {
        self.definitions.retain(|other| other.name != definition.name);
        self.definitions.push(definition);
    }

    /// The resource behind `data.latest(model, data)`.
    pub fn identity(&self, model: &str, data: &str) -> Result<Identity, Problem> {
        Ok(self.models().data(&self.definition(model)?.name, data)?)
    }

    /// What `model[NAME]` holds of a definition.
    pub fn describe(&self, model: &str) -> Result<Marked, Problem> {
        Ok(self.models().fixed(&Query::Model(self.definition(model)?.name.clone()))?)
    }

    fn models(&self) -> Models {
        Models::identify(&self.definitions, &self.stack, &mut Vec::new())
    }
}
