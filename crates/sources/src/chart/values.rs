//! A source's `values`, merged as Helm merges its `--values` files.

use serde_json::{Map, Value};
use windlass_model::{FieldPath, Locate, Location, Marked, Part, Problem, Step};
use windlass_stack::Place;

use crate::Context;

pub(super) struct Values {
    pub merged: Marked,
    /// Each file and each map, to say where a value is written.
    layers: Vec<(Value, Written)>,
}

enum Written {
    File(Place),
    Inline(Location),
}

impl Values {
    pub async fn read(items: &[windlass_stack::Values], context: &Context) -> Result<Self, Problem> {
        let mut this = Self { merged: Value::from(Map::new()).into(), layers: Vec::new() };
        for item in items {
            match item {
                windlass_stack::Values::Inline(map, location) => {
                    this.add(map.value.clone(), &map.secret, Written::Inline(location.clone()));
                }
                windlass_stack::Values::File(path, location) => {
                    let name = context.root.name(path);
                    let reading = context.read_values(path, &name).await;
                    if let Some(problem) = reading.problems.into_iter().find(Problem::is_error) {
                        return Err(if problem.location.is_some() { problem } else { problem.at(location.clone()) });
                    }
                    for document in reading.documents {
                        if !document.value.is_object() {
                            let problem = Problem::error(format!("{name} must be a map of values"));
                            return Err(problem.hint("for example, `replicas: 2`").at(location.clone()));
                        }
                        this.add(document.value, &document.secret, Written::File(document.place));
                    }
                }
            }
        }
        Ok(this)
    }

    /// What replaces a secret is taken to be one too.
    fn add(&mut self, layer: Value, secret: &[FieldPath], written: Written) {
        merge(&mut self.merged.value, layer.clone());
        self.merged.secret.extend_from_slice(secret);
        self.layers.push((layer, written));
    }

    /// Where the value at some keys is written, or else the nearest map above it.
    pub fn locate(&self, keys: &[&str]) -> Option<Location> {
        (1..=keys.len()).rev().find_map(|depth| {
            self.layers.iter().rev().find_map(|(layer, written)| {
                let mut path = FieldPath::default();
                for &key in &keys[..depth] {
                    let is_list = path.get(layer)?.is_array();
                    path.0.push(if is_list { Step::Index(key.parse().ok()?) } else { key.into() });
                }
                path.get(layer)?;
                let location = match written {
                    Written::File(place) => place.locate(&path, Part::Value),
                    Written::Inline(location) => location.clone(),
                };
                // Nothing in a file of values says which of them are passwords.
                Some(Location { excerpt: None, ..location })
            })
        })
    }
}

/// A null stays, as it is how Helm is told to drop one of the chart's defaults.
fn merge(base: &mut Value, layer: Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            layer.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, layer) => *base = layer,
    }
}
