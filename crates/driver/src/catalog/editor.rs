//! JSON Schemas for yaml-language-server, and the files that tell an editor about them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_catalog::{Catalog, Family, KindRef, builtin};
use windlass_model::Problem;
use windlass_stack::CONFIG_FILE;

use super::json_schema::Writer;
use super::kinds;

/// In a hidden folder, so that they are not read as part of the stack.
const RESOURCES_SCHEMA: &str = ".windlass/schemas/resources.json";
const CONFIG_SCHEMA: &str = ".windlass/schemas/windlass.json";
const VS_CODE_SETTINGS: &str = ".vscode/settings.json";

/// The schema of one kind, of `windlass.yaml`, or with no name, of every kind that a stack can hold.
pub fn schema(catalog: &Catalog, name: Option<&str>, api_version: Option<&str>) -> Result<Value, Problem> {
    match name {
        None => Ok(every_kind(catalog)),
        Some(CONFIG_FILE | "windlass") => {
            serde_json::from_str(include_str!("windlass.schema.json")).map_err(Problem::error)
        }
        Some(name) => {
            match kinds::find(catalog, name, api_version)? {
                (kind, "") => {
                    let mut writer = Writer::default();
                    let document = writer.document(kind);
                    Ok(writer.finish(document))
                }
                (kind, _) => Err(Problem::error(format!("`{name}` is not a kind"))
                    .hint(format!("did you mean `{}`?", kind.gvk.kind))),
            }
        }
    }
}

/// Writes the schemas into a stack's folder, and VS Code's settings if there are none. Gives the files written.
pub fn write_editor_files(folder: &Path, catalog: &Catalog) -> Result<Vec<PathBuf>, Problem> {
    let mut files = vec![
        (RESOURCES_SCHEMA, every_kind(catalog).to_string()),
        (CONFIG_SCHEMA, format!("{:#}", schema(catalog, Some(CONFIG_FILE), None)?)),
    ];
    if !folder.join(VS_CODE_SETTINGS).exists() {
        let resources = ["*.yaml", "*.yml", &format!("!{CONFIG_FILE}")];
        let settings = json!({"yaml.schemas": {format!("./{CONFIG_SCHEMA}"): CONFIG_FILE, format!("./{RESOURCES_SCHEMA}"): resources}});
        files.push((VS_CODE_SETTINGS, format!("{settings:#}")));
    }
    let write = |(name, text): (&str, String)| {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text + "\n"));
        written.map_err(|error| {
            Problem::error(format!("cannot write {}: {error}", path.display()))
                .hint("choose a folder that you can write to")
        })?;
        Ok(path)
    };
    files.into_iter().map(write).collect()
}

/// The comment that gives a file its schema in any editor. `file` is relative to the stack's folder.
pub fn modeline(file: &Path) -> String {
    let schema = if file == Path::new(CONFIG_FILE) { CONFIG_SCHEMA } else { RESOURCES_SCHEMA };
    let up = "../".repeat(file.components().count().saturating_sub(1));
    format!("# yaml-language-server: $schema={}{schema}\n", if up.is_empty() { "./" } else { &up })
}

/// One schema that picks each document's kind by its `apiVersion` and `kind`, and lets other documents be.
fn every_kind(catalog: &Catalog) -> Value {
    let is_manageable =
        |kind: &KindRef| kind.api.family() == Family::Kubernetes || kind.api.name() == builtin::gke_on_prem().name();
    let kinds: Vec<_> =
        catalog.kinds().filter(|kind| kinds::is_current(catalog, *kind)).filter(is_manageable).collect();
    let mut writer = Writer::default();
    let case = |kind: &KindRef| {
        let identity = json!({"apiVersion": {"const": kind.gvk.api_version()}, "kind": {"const": kind.gvk.kind}});
        json!({"if": {"type": "object", "required": ["apiVersion", "kind"], "properties": identity}, "then": writer.document(*kind)})
    };
    let cases: Vec<_> = kinds.iter().map(case).collect();
    let suggest = |name: fn(&KindRef) -> String| json!({"examples": kinds.iter().map(name).collect::<BTreeSet<_>>()});
    let properties =
        json!({"apiVersion": suggest(|kind| kind.gvk.api_version()), "kind": suggest(|kind| kind.gvk.kind.clone())});
    writer.finish(json!({"title": "A resource of a windlass stack", "properties": properties, "allOf": cases}))
}
