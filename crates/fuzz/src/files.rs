//! The targets that read a stack's files.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_catalog::KubeVersion;
use windlass_driver::{Files, Session, SessionSettings};
use windlass_model::Problem;
use windlass_stack::{CONFIG_FILE, LoadOptions};

const MANIFEST: &str = "app/input.yaml";
/// The keys of a source that cannot run a program, reach a server or lead out of the folder.
const HARMLESS_KEYS: [&str; 13] = [
    "cluster",
    "create-namespace",
    "depends-on",
    "expand",
    "name",
    "namespace",
    "optional",
    "path",
    "prune",
    "substitute",
    "vars",
    "wait",
    "when",
];

/// The YAML reader, and the writer, whose output must read back the same.
pub fn yaml(input: &[u8]) -> bool {
    let Some(documents) = Stack::new().read(MANIFEST, input) else { return false };
    for document in documents {
        let again = windlass_stack::read_text("written", &windlass_stack::to_yaml(&document));
        assert_eq!(again, Ok(vec![document]));
    }
    true
}

/// `windlass.yaml`. Its sources are read only if they are all harmless.
pub fn config(input: &[u8]) -> bool {
    let stack = Stack::new();
    let is_harmless = |source: &Value| {
        let keys = source.as_object().into_iter().flat_map(|source| source.keys());
        source["path"] == "app" && keys.map(String::as_str).all(|key| HARMLESS_KEYS.contains(&key))
    };
    let reads_sources = match stack.read(CONFIG_FILE, input).as_deref() {
        Some([config]) => config["sources"].as_array().is_some_and(|all| all.iter().all(is_harmless)),
        _ => false,
    };
    stack.write(MANIFEST, config_map("${{ vars }}"));
    stack.loads(!reads_sources)
}

/// Expressions, parsed and evaluated.
pub fn expression(input: &[u8]) -> bool {
    let stack = Stack::new();
    stack.write(MANIFEST, config_map(&format!("${{{{ {} }}}}", String::from_utf8_lossy(input))));
    stack.loads(false)
}

/// Objects, GKE On-Prem resources and swamp definitions, through all offline checks and version conversion.
pub fn manifest(input: &[u8]) -> bool {
    let stack = Stack::new();
    // An encrypted file could name a key server for `sops` to call.
    if stack.read(MANIFEST, input).into_iter().flatten().any(|document| document.get("sops").is_some()) {
        return false;
    }
    let files = Files { path: stack.0.path().into(), ..Files::default() };
    let session = Session::new(SessionSettings::default());
    !crate::block_on(windlass_driver::validate(&session, &files, Some(KubeVersion::default()))).report.failed()
}

/// The folder around one input.
struct Stack(TempDir);

impl Stack {
    fn new() -> Self {
        let stack = Self(TempDir::new().expect("a temporary folder can be made"));
        fs::create_dir(stack.0.path().join("app")).expect("the temporary folder can be written");
        stack.write(CONFIG_FILE, include_str!("surroundings.yaml"));
        stack
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, content).expect("the temporary folder can be written");
        path
    }

    /// Writes a file, and reads its documents.
    fn read(&self, name: &str, content: &[u8]) -> Option<Vec<Value>> {
        windlass_sources::read_file(&self.write(name, content), &mut Vec::new()).ok()
    }

    fn loads(&self, config_only: bool) -> bool {
        let options = LoadOptions { path: self.0.path().into(), config_only, ..LoadOptions::default() };
        !windlass_sources::blocking::load(&options).problems.iter().any(Problem::is_error)
    }
}

fn config_map(value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "input"}, "data": {"value": value}})
        .to_string()
}
