//! `postBuild`. A source's own objects are substituted in each run. Those that become sources are substituted now,
//! with an expression for each value that is secret or missing.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};
use windlass_stack::substitute_object;

use super::{Flux, Pending, is_flux};
use crate::import::draft::expression;
use crate::import::objects::{entries, is_empty, items, name, spelt, text};

/// One Kustomization's variables.
#[derive(Default)]
pub(super) struct Variables {
    pub is_on: bool,
    /// The items of the source's `vars`.
    pub layers: Vec<Value>,
    values: BTreeMap<String, String>,
    /// The ConfigMaps and Secrets that it reads and the repository does not have.
    missing: Vec<String>,
}

impl Flux<'_> {
    pub(super) fn variables(&mut self, Pending { object, folder, .. }: &Pending) -> Variables {
        let post_build = &object["spec"]["postBuild"];
        let mut variables = Variables { is_on: post_build.is_object(), ..Variables::default() };
        for reference in items(&post_build["substituteFrom"]) {
            let found = self.find(reference, object).cloned().unwrap_or_default();
            let data = || entries(&found["data"]).chain(entries(&found["stringData"]));
            let is_secret = found["kind"] == "Secret" || !found["sops"].is_null();
            match (self.file_of(&found, folder), is_secret) {
                (Some(file), true) => {
                    for (name, _) in data() {
                        variables.values.insert(name.clone(), self.defer(name, &file));
                    }
                    variables.layers.push(file);
                }
                (file, false) if !found.is_null() => {
                    variables.values.extend(data().map(|(name, value)| (name.clone(), spelt(value))));
                    variables.layers.push(file.unwrap_or_else(|| found["data"].clone()));
                }
                _ => variables.missing.push(format!("the {} {}", text(&reference["kind"]), text(&reference["name"]))),
            }
        }
        variables.values.extend(entries(&post_build["substitute"]).map(|(name, value)| (name.clone(), spelt(value))));
        variables.layers.push(post_build["substitute"].clone());
        variables
    }

    /// The file that holds this ConfigMap or Secret and nothing else.
    pub(super) fn file_of(&self, found: &Value, near: &std::path::Path) -> Option<Value> {
        let is_it = |it: &Value| {
            name(it) == name(found) && ["kind", "data", "stringData"].iter().all(|key| it[key] == found[key])
        };
        found.is_object().then(|| self.repository.file_with(is_it, near)).flatten().map(Value::from)
    }

    /// An expression for a variable, which any source that uses it gets from this item of `vars`.
    pub(super) fn defer(&mut self, name: &str, layer: &Value) -> String {
        let is_word = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let made =
            expression(&if is_word { format!("vars.{name}") } else { format!("vars['{}']", name.escape_default()) });
        self.deferred.insert(made.clone(), layer.clone());
        made
    }

    /// Substitutes in an object, and returns what stood in the way.
    pub(super) fn substitute(&mut self, object: &mut Value, variables: &mut Variables) -> Vec<String> {
        if !variables.is_on {
            return Vec::new();
        }
        let written = object.to_string();
        let mut gaps = Vec::new();
        let mut values = variables.values.clone();
        for failure in substitute_object(&mut object.clone(), &values) {
            let Ok(name) = failure.map_err(|problem| gaps.push(problem.message)) else { continue };
            let layer = json!({&name: expression(&format!("secret(env.{name})"))});
            if variables.missing.is_empty() {
                gaps.push(format!(
                    "nothing sets `${{{name}}}`, which Flux leaves empty: set it in `vars`, or write `$${{{name}}}`"
                ));
                values.insert(name.clone(), self.defer(&name, &Value::Null));
            } else {
                let from = variables.missing.join(" or ");
                gaps.push(format!("`{name}` is read from the environment, as the repository has no file for {from}"));
                values.insert(name.clone(), self.defer(&name, &layer));
                variables.layers.insert(0, layer);
            }
        }
        substitute_object(object, &values);
        if is_flux(object) {
            let is_edited = |name: &str| {
                let name = regex::escape(name);
                Regex::new(&format!(r"\$\{{(#{name}\}}|{name}([\^,#%/]|:[ 0-9]))"))
                    .is_ok_and(|it| it.is_match(&written))
            };
            let edited = values.iter().filter(|(name, value)| self.deferred.contains_key(*value) && is_edited(name));
            gaps.extend(
                edited.map(|(name, _)| format!("it edits the variable `{name}`: do the same in the expression for it")),
            );
        }
        gaps
    }

    /// A source's `vars`: what the expressions in its settings need, and then its own.
    pub(super) fn vars_for(&self, settings: &Value, own: Vec<Value>) -> Value {
        let written = json!([settings, own]).to_string();
        let needed = self.deferred.iter().filter(|(made, _)| written.contains(*made)).map(|(_, layer)| layer.clone());
        let mut layers: Vec<Value> = Vec::new();
        for layer in needed.chain(own).filter(|layer| !is_empty(layer)) {
            layers.retain(|earlier| *earlier != layer);
            layers.push(layer);
        }
        if let [only @ Value::Object(_)] = &layers[..] { only.clone() } else { layers.into() }
    }
}
