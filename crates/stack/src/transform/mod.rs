//! What a source does to each of its documents, once expressions are replaced: `patches`, `substitute`, `prune`.

mod envsubst;
mod json_patch;
mod merge;
mod patch;
mod plain;
mod sealed;
mod substitute;
mod target;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use windlass_catalog::{Catalog, Node};
use windlass_model::secrecy::mark_secret_values;
use windlass_model::{FieldPath, KEEP, Locate, Marked, Part, Problem, Reference, Resolve};

pub(crate) use self::patch::{Patch, unmatched_patches};
pub use self::plain::{has_variable, patch_objects, substitute_object};
use self::sealed::Seals;
pub(crate) use self::substitute::Substitution;
pub(crate) use self::target::Target;
use crate::template::{Draft, unsettled, unsettled_identity};
use crate::yaml::Place;

/// The changes that one copy of a source asks for.
#[derive(Clone, Default)]
pub(crate) struct Transform {
    pub patches: Arc<[Patch]>,
    /// The source's, for a patch that looks for objects by namespace.
    pub namespace: Option<String>,
    pub substitution: Option<Substitution>,
    /// `prune: false`.
    pub keep: bool,
}

impl Transform {
    /// The document as its source wants it. There is none if a patch deletes it, or if it has a mistake.
    pub fn apply(&self, draft: Draft, place: &Place, problems: &mut Vec<Problem>) -> Option<Draft> {
        if self.patches.is_empty() && self.substitution.is_none() && !self.keep {
            return Some(draft);
        }
        let body = self.body(draft.body, place).map_err(|found| problems.extend(found)).ok()??;
        let wrap = |inner| Arc::new(Transformed { inner, transform: self.clone(), place: place.clone() }) as _;
        Some(Draft { body, template: draft.template.map(wrap) })
    }

    fn body(&self, body: Marked, place: &Place) -> Result<Option<Marked>, Vec<Problem>> {
        let (mut seals, was_settled) = (Seals::default(), unsettled_identity(&body).is_none());
        let mut object = seals.seal(body);
        for patch in self.patches.iter() {
            patch.apply(&mut object, self.namespace.as_deref(), &mut seals).map_err(|problem| vec![problem])?;
            if object.is_null() {
                return Ok(None);
            }
        }
        if let Some(substitution) = &self.substitution {
            substitution.apply(&mut object, &mut seals, place)?;
        }
        // A hook's own policy says when it goes.
        let annotations = &object["metadata"]["annotations"];
        let is_hook = ["helm.sh/hook", "argocd.argoproj.io/hook"].iter().any(|key| annotations.get(key).is_some());
        if self.keep && !is_hook && annotations.get(KEEP).is_none() {
            FieldPath::keys(["metadata", "annotations", KEEP]).set(&mut object, "true".into());
        }
        let mut body = seals.open(object);
        mark_secret_values(&mut body);
        match unsettled_identity(&body).filter(|_| was_settled) {
            Some(path) => Err(vec![unsettled(&path).at(place.locate(&path, Part::Value))]),
            None => Ok(Some(body)),
        }
    }
}

/// A document with references, which is changed again whenever they get their values.
struct Transformed {
    inner: Arc<dyn Resolve>,
    transform: Transform,
    place: Place,
}

impl Resolve for Transformed {
    fn references(&self) -> &[Reference] {
        self.inner.references()
    }

    fn sources(&self) -> Value {
        json!([self.inner.sources(), Vec::from_iter(self.transform.patches.iter().map(Patch::value))])
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let deleted = || {
            let problem = Problem::error("a patch deletes this resource only once its references have values");
            vec![problem.hint("give the patch a `target` that needs no reference").at(self.place.value())]
        };
        self.transform.body(self.inner.resolve(values)?, &self.place)?.ok_or_else(deleted)
    }
}

/// The schema of a built-in kind. As for kustomize, the kinds of CRDs have none.
fn schema_of(object: &Value, seals: &Seals) -> Option<Node<'static>> {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::builtin);
    Some(CATALOG.kind(seals.text(&object["apiVersion"]), seals.text(&object["kind"]))?.schema())
}
