//! Carries one object along the table until its version is served.

use serde_json::Value;

use crate::error::Error;
use crate::steps::Findings;
use crate::table::{OldVersion, Successor, old_version};

/// An object in a later version, with the same meaning.
#[derive(Debug, Clone, PartialEq)]
pub struct Converted {
    /// The object, with the old version's defaults written out where the new version's differ.
    pub object: Value,
    /// The `apiVersion` that it had.
    pub from: &'static str,
    /// The `apiVersion` that it has now.
    pub to: &'static str,
    /// What changed besides `apiVersion`, a short phrase each. They name fields and never quote the object's data.
    pub notes: Vec<String>,
}

impl Converted {
    /// One sentence that tells the user what was done.
    pub fn warning(&self) -> String {
        let kind = self.object["kind"].as_str().unwrap_or("the object");
        let warning = format!("{} {kind} is not served, so it was converted to {}", self.from, self.to);
        if self.notes.is_empty() { warning } else { format!("{warning}: {}", self.notes.join("; ")) }
    }
}

/// Converts `object` to the first of its successors for which `served(api_version, kind)` holds.
///
/// Gives `None` when there is nothing to do: the object's own version is served, or is not an old one. Fields of the
/// wrong type are left for the schema check to report.
pub fn convert(object: &Value, served: impl Fn(&str, &str) -> bool) -> Result<Option<Converted>, Error> {
    let (Some(api_version), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str()) else {
        return Ok(None);
    };
    let Some(first) = old_version(api_version, kind).filter(|_| !served(api_version, kind)) else {
        return Ok(None);
    };
    let chain = Chain::starting_at(first, kind);
    let Some(last) = chain.steps.iter().position(|step| served(step.to, kind)) else {
        return Err(chain.dead_end);
    };
    walk(object.clone(), kind, first.api_version, &chain.steps[..=last], Scope::Whole).map(Some)
}

/// One move from a version to the next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    pub row: &'static OldVersion,
    pub to: &'static str,
}

/// Every move that a kind has made since some version.
pub(crate) struct Chain {
    pub steps: Vec<Step>,
    /// The error for a server that serves none of them.
    pub dead_end: Error,
}

impl Chain {
    pub fn starting_at(first: &'static OldVersion, kind: &str) -> Self {
        let what = format!("{} {kind}", first.api_version);
        let mut steps = Vec::new();
        let mut next = Some(first);
        while let Some(row) = next {
            match row.successor {
                Successor::Moved(to) => {
                    steps.push(Step { row, to });
                    next = old_version(to, kind);
                }
                Successor::Replaced(hint) => {
                    let what = if steps.is_empty() { what } else { kind.to_owned() };
                    let removed_in = row.removed_in.unwrap_or_default();
                    return Self { steps, dead_end: Error::NoSuccessor { what, removed_in, hint } };
                }
            }
        }
        Self { steps, dead_end: Error::NotServed { what } }
    }
}

/// How much of a body the server will read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Whole,
    /// The spec is ignored, so what the new version forbids in it does not matter.
    Status,
}

pub(crate) fn walk(
    mut object: Value,
    kind: &str,
    from: &'static str,
    steps: &[Step],
    scope: Scope,
) -> Result<Converted, Error> {
    let mut findings = Findings::default();
    let mut to = from;
    for step in steps {
        to = step.to;
        let Some(fields) = object.as_object_mut() else { continue };
        fields.insert("apiVersion".into(), to.into());
        if let Some(reshape) = step.row.reshape {
            reshape(&mut object, &mut findings);
        }
        if let Some(refusal) = findings.refusal.take().filter(|_| scope == Scope::Whole) {
            let what = format!("{from} {kind}");
            return Err(Error::Incompatible {
                what,
                to,
                field: refusal.field,
                reason: refusal.reason,
                hint: refusal.hint,
            });
        }
    }
    let notes = if scope == Scope::Whole { findings.notes } else { Vec::new() };
    Ok(Converted { object, from, to, notes })
}
