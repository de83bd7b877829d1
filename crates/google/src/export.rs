//! Live clusters and pools as documents that a stack can adopt with no change.

use serde_json::{Value, json};
use windlass_model::{FieldPath, Marked, Problem, Selector};

use crate::client::Client;
use crate::document::Document;
use crate::kind::{ADMIN_MEMBERSHIP, API_VERSION, Tier};
use crate::live::{Live, is_server_annotation};
use crate::marks::{BOOKKEEPING, KEEP, SECRET, is_intact, secret_paths};
use crate::name::{Defaults, Name};

/// Documents, and what to know about them.
#[derive(Debug, Default)]
pub struct Exported {
    /// In the order in which they would be created.
    pub documents: Vec<Value>,
    /// What had to be left out.
    pub warnings: Vec<Problem>,
}

impl Client {
    /// A resource, and a user cluster's pools with it. Without a default location, every location is searched.
    ///
    /// A field that was set from a secret becomes an expression that reads a variable, unless `show_secrets` is set.
    pub async fn export(
        &self,
        selector: &Selector,
        defaults: &Defaults,
        show_secrets: bool,
    ) -> Result<Exported, Problem> {
        let name = self.locate(selector, defaults).await?;
        let live = self.get(&name).await?.ok_or_else(|| name.missing())?;
        let mut pools = if name.kind.tier == Tier::User { self.pools(&name).await? } else { Vec::new() };
        pools.sort_by(|(one, _), (other, _)| one.cmp(other));
        let mut exported = Exported::default();
        for (name, live) in std::iter::once((name, live)).chain(pools) {
            let mut document = document(&name, Live(&live));
            escape_expressions(&mut document);
            if !show_secrets {
                exported.warnings.extend(hide_secrets(&mut document, &name, Live(&live)));
            }
            exported.documents.push(document);
        }
        Ok(exported)
    }

    async fn locate(&self, selector: &Selector, defaults: &Defaults) -> Result<Name, Problem> {
        if defaults.location.is_some() {
            return Name::selected(selector, defaults);
        }
        let anywhere = Name::anywhere(selector, defaults)?;
        let cluster = anywhere.lane();
        let listing = self.list(&cluster.collection(), &[]).await?;
        let names = listing.items.iter().filter_map(|live| Name::reported(&live["name"], &cluster.place.project));
        match &names.filter(|name| name.id == cluster.id).collect::<Vec<_>>()[..] {
            [only] => Ok(Name { place: only.place.clone(), ..anywhere }),
            [] if listing.unreachable.is_empty() => Err(cluster.missing()),
            _ => Err(Problem::error(format!("cannot tell which location has {selector}")).hint("pass --location")),
        }
    }
}

/// A live resource as a plan shows it: in the form of its file, masked. `file` may know of more secrets than its marks.
pub(crate) fn shown(name: &Name, live: Live, file: Option<Document>) -> Value {
    let mut secret = live.secret_paths(&FieldPath::keys(["spec"]));
    secret.extend(file.iter().flat_map(|file| file.secret_fields()));
    Marked { value: document(name, live), secret, unknown: Vec::new() }.masked()
}

fn document(name: &Name, live: Live) -> Value {
    let mut metadata = json!({"name": name.id});
    if let Some(cluster) = &name.cluster {
        metadata["parent"] = cluster.as_str().into();
    }
    metadata["project"] = name.place.project.as_str().into();
    metadata["location"] = name.place.location.as_str().into();
    if live.is_kept() {
        metadata["annotations"] = json!({KEEP: "true"});
    }
    let mut spec = name.kind.settable(live.0);
    if let Some(Value::Object(annotations)) = spec.get_mut("annotations") {
        annotations.retain(|key, _| !is_server_annotation(key) && !BOOKKEEPING.contains(&key.as_str()) && key != KEEP);
    }
    drop_emptied(&mut spec, live.0);
    let mut document = json!({"apiVersion": API_VERSION, "kind": name.kind.name, "metadata": metadata});
    // What windlass did not make was most likely made by `gkectl` or `bmctl`, and is no stack's to delete.
    if live.is_enrolled() || !live.is_marked() {
        document["enroll"] = match name.kind.tier {
            Tier::Admin => json!({"membership": live.0["fleet"]["membership"]}),
            Tier::User => json!({ADMIN_MEMBERSHIP: live.0[ADMIN_MEMBERSHIP]}),
            Tier::Pool => json!({}),
        };
    }
    document["spec"] = spec;
    document
}

/// Removes the messages that held nothing but the server's own fields.
fn drop_emptied(spec: &mut Value, live: &Value) {
    let Value::Object(fields) = spec else { return };
    fields.retain(|key, value| {
        drop_emptied(value, &live[key]);
        !value.as_object().is_some_and(|fields| fields.is_empty()) || *value == live[key]
    });
}

/// These documents are always expanded, so text that looks like an expression must be escaped.
fn escape_expressions(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace("${{", "$${{"),
        Value::Array(items) => items.iter_mut().for_each(escape_expressions),
        Value::Object(fields) => fields.values_mut().for_each(escape_expressions),
        _ => {}
    }
}

fn hide_secrets(document: &mut Value, name: &Name, live: Live) -> Vec<Problem> {
    let hide = |path: FieldPath| {
        let variable = path.to_string().to_uppercase();
        let words: Vec<_> =
            variable.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let variable = words.join("_");
        *path.get_mut(&mut document["spec"])? = format!("${{{{ secret(env.{variable}) }}}}").into();
        let warning = Problem::warning(format!("`{path}` holds a secret, so it is read from {variable} instead"));
        Some(warning.hint("set that variable, or pass --show-secrets").about(&name.address()))
    };
    let (marks, mut texts) = (live.marks().unwrap_or_default().secrets(), Vec::new());
    secret_texts(&name.kind.settable(live.0), &marks, FieldPath::default(), &mut texts);
    texts.into_iter().filter_map(hide).collect()
}

/// Finds each single value that is secret, since a variable cannot hold a list or a message.
fn secret_texts(value: &Value, marks: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    if secret_paths(marks, &path).is_empty() {
        return;
    }
    let all_secret = Value::from(SECRET);
    let in_place = |item: &Value, index: usize| marks.get(index).filter(|marks| is_intact(item, marks));
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            let marks = if marks.is_object() { &marks[key] } else { &all_secret };
            secret_texts(field, marks, path.join(key.as_str()), found);
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            secret_texts(item, in_place(item, index).unwrap_or(&all_secret), path.join(index), found);
        }),
        Value::Null => {}
        _ => found.push(path),
    }
}
