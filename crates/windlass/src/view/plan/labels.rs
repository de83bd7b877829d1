//! Labels and annotations that change in the same way all over a source, as a chart's version does.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;
use windlass_driver::ReportedChange;
use windlass_engine::Action;
use windlass_model::{FieldChange, FieldPath, Step};

use super::field;
use super::line::{Block, Ink};
use crate::view::count;

const FEWEST_RESOURCES: usize = 3;

/// A change of one label or annotation, whatever it is on.
#[derive(PartialEq, Eq, Hash)]
struct Relabelling<'a> {
    source: Option<&'a str>,
    reason: &'a str,
    /// The last steps of its path, from `metadata`.
    place: &'a [Step],
    values: (&'a Value, &'a Value),
}

impl<'a> Relabelling<'a> {
    fn of(change: &'a ReportedChange, field: &'a FieldChange) -> Option<Self> {
        let place = field.at.0.last_chunk::<3>()?;
        let [Step::Key(metadata), Step::Key(map), Step::Key(_)] = place else { return None };
        // A replacement keeps its own, since a label may be what forces it.
        let is_in_place = matches!(change.action, Action::Update | Action::Adopt);
        (is_in_place && metadata == "metadata" && (map == "labels" || map == "annotations")).then_some(Self {
            source: change.source.as_deref(),
            reason: &change.reason,
            place,
            values: (&field.before, &field.after),
        })
    }

    fn block(&self, templates: usize) -> Block {
        let (at, (before, after)) = (FieldPath(self.place.to_vec()), self.values);
        let field = FieldChange { path: at.to_string(), before: before.clone(), after: after.clone(), at };
        let mut block = field::changed(&field, false);
        if templates > 0 {
            let note = format!("   also in {}", count(templates, "template"));
            block.lines[0] = block.lines[0].clone().and(Ink::Faint, &note);
        }
        block
    }
}

/// The widespread ones of a plan.
#[derive(Default)]
pub struct Widespread<'a>(HashMap<Relabelling<'a>, Rc<Block>>);

impl<'a> Widespread<'a> {
    pub fn among(changes: &[&'a ReportedChange]) -> Self {
        // The resources that have it on themselves, and those that have it in a template.
        let mut census: HashMap<Relabelling<'a>, [HashSet<&str>; 2]> = HashMap::new();
        for (change, field) in changes.iter().flat_map(|&change| change.fields.iter().map(move |it| (change, it))) {
            if let Some(relabelling) = Relabelling::of(change, field) {
                census.entry(relabelling).or_default()[usize::from(!is_own(field))].insert(&change.resource);
            }
        }
        let widespread = census.into_iter().filter(|(_, [own, _])| own.len() >= FEWEST_RESOURCES);
        let with_block = |(relabelling, [_, nested]): (Relabelling<'a>, [HashSet<&str>; 2])| {
            let block = Rc::new(relabelling.block(nested.len()));
            (relabelling, block)
        };
        Self(widespread.map(with_block).collect())
    }

    /// The line that stands for this field, if it is one of them.
    pub fn line_for(&self, change: &'a ReportedChange, field: &'a FieldChange) -> Option<Rc<Block>> {
        self.0.get(&Relabelling::of(change, field)?).cloned()
    }
}

fn is_own(field: &FieldChange) -> bool {
    field.at.0.len() == 3
}
