//! What the files ask for.

use std::sync::Arc;

use serde_json::Value;

use crate::secrecy::find_placeholder;
use crate::{Address, FieldPath, Location, Marked, Origin, Part, Problem, Selector};

/// The annotation that has a resource released in place of deleted.
pub const KEEP: &str = "windlass/keep";

/// One desired resource, with its expressions resolved as far as they can be.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its identity.
    pub address: Address,
    /// The whole document: `apiVersion`, `kind`, `metadata` and the rest. Equal copies for many sites share it.
    pub body: Arc<Marked>,
    /// Where it was written.
    pub origin: Origin,
}

impl Resource {
    /// Attaches a problem to one of this resource's fields, and hides the resource's secrets in its texts.
    pub fn locate(&self, mut problem: Problem, path: &FieldPath, part: Part) -> Problem {
        problem.message = self.body.scrub(&problem.message);
        problem.hint = problem.hint.map(|hint| self.body.scrub(&hint));
        problem.about(&self.address).at(self.origin.locate(path, part))
    }

    /// Attaches a problem to the resource as a whole.
    pub fn blame(&self, problem: Problem) -> Problem {
        self.locate(problem, &FieldPath::keys(["metadata", "name"]), Part::Value)
    }

    /// Refuses text that only stands for a value.
    pub fn check_placeholders(&self) -> Result<(), Problem> {
        let is_escaped = |path: &FieldPath| self.origin.escapes_expression(path);
        match find_placeholder(&self.body, &self.address.group, &self.address.kind, is_escaped) {
            Some((problem, path)) => Err(problem.about(&self.address).at(self.origin.locate(&path, Part::Value))),
            None => Ok(()),
        }
    }

    /// The value of an annotation in the document's `metadata`.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body.value["metadata"]["annotations"][key].as_str()
    }
}

/// Where the value of a reference comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// A resource of this stack, once it is ready.
    Stack,
    /// A live resource outside this stack.
    Live,
}

/// A use of another resource's value.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The resource, as it was typed.
    pub selector: Selector,
    /// Where to find it.
    pub reach: Reach,
    /// The expression that uses it.
    pub location: Option<Location>,
}

/// Gives the body of a resource that refers to others.
pub trait Resolve: Send + Sync {
    /// What the body refers to.
    fn references(&self) -> &[Reference];

    /// The body, given one value for each reference, in order. Marks pass from those values to what is made of them.
    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>>;

    /// Its expressions, with the variables and files that they may read. They may be secret.
    fn sources(&self) -> Value {
        Value::Null
    }
}
