use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_bolt::{Engine, ModuleError, ModuleOptions, WrittenModule, write_module};
use windlass_catalog::Catalog;

use super::caller::file;

pub fn write(root: &Path, all: bool, only: &[&str]) -> Result<WrittenModule, ModuleError> {
    let binary = file("a build");
    let only = only.iter().map(|pattern| pattern.to_string()).collect();
    write_module(
        root,
        &ModuleOptions { name: "kubernetes".into(), all, only, engine: Engine::Embedded(binary.path().into()) },
    )
}

/// The text of each file in `tasks`.
fn task_files(root: &Path) -> BTreeMap<String, String> {
    let files = fs::read_dir(root.join("tasks")).expect("a folder").map(|entry| entry.expect("an entry"));
    files
        .map(|file| (file.file_name().to_string_lossy().into(), fs::read_to_string(file.path()).expect("text")))
        .collect()
}

fn metadata(all: bool) -> BTreeMap<String, Value> {
    let root = TempDir::new().expect("a folder");
    write(root.path(), all, &[]).expect("a module");
    let parse =
        |(name, text): (String, String)| Some((name.strip_suffix(".json")?.to_owned(), text.parse().expect("JSON")));
    task_files(root.path()).into_iter().filter_map(parse).collect()
}

pub fn original_tasks() -> Vec<String> {
    metadata(false).into_keys().filter(|name| name.starts_with("swagger_k8s_")).collect()
}

fn existing(files: &[&str]) -> TempDir {
    let root = TempDir::new().expect("a folder");
    fs::create_dir(root.path().join("tasks")).expect("a folder");
    for name in files {
        fs::write(root.path().join(name), "theirs").expect("written");
    }
    root
}

#[test]
fn every_task_supports_noop_and_hides_its_token() {
    let mut tasks = metadata(true);
    assert_eq!(tasks.remove("engine").unwrap()["private"], true);
    for (name, task) in &tasks {
        let token = if name.starts_with("gkeonprem_") { "google_token" } else { "token" };
        assert!(task["supports_noop"] == true && task["parameters"][token]["sensitive"] == true, "{name}");
    }
    assert_eq!(tasks["call"]["parameters"]["arguments"]["sensitive"], true);
    assert_eq!(tasks["swagger_k8s_create_core_v1_namespaced_secret"]["parameters"]["stringdata"]["sensitive"], true);
}

#[test]
fn all_adds_current_operations_and_gke_on_prem() {
    let (plain, all) = (metadata(false), metadata(true));
    assert_eq!(plain.len(), 528 + ["engine", "call", "plan", "apply"].len());
    assert_eq!(all.keys().filter(|name| name.starts_with("gkeonprem_")).count(), 79);
    for name in ["swagger_k8s_patch_apps_v1_namespaced_deployment", "swagger_k8s_read_core_v1_namespaced_pod_log"] {
        assert!(all.contains_key(name) && !plain.contains_key(name), "{name}");
    }
}

#[test]
fn an_existing_module_loses_only_its_swagger_tasks() {
    let old = "tasks/swagger_k8s_create_core_v1_node";
    let root = existing(&["metadata.json", "tasks/backup.sh", &format!("{old}.rb"), &format!("{old}.json")]);
    assert_eq!(write(root.path(), false, &[]).unwrap(), WrittenModule { tasks: 531, removed: 1 });
    let files = task_files(root.path());
    assert_eq!((files.len(), files["backup.sh"].as_str(), files["engine"].as_str()), (534, "theirs", "a build"));
    assert_eq!(fs::read_to_string(root.path().join("metadata.json")).unwrap(), "theirs");
    assert_eq!(root.path().join("tasks/engine").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_smaller_selection_drops_our_earlier_tasks_and_keeps_theirs() {
    let root = existing(&["tasks/swagger_k8s_list_core_v1_namespace.rb"]);
    write(root.path(), true, &["gkeonprem_*", "*_config_map"]).unwrap();
    write(root.path(), false, &["create_core_v1_node"]).unwrap();
    let expected = "apply.json call.json engine engine.json plan.json swagger_k8s_create_core_v1_node.json \
                    swagger_k8s_list_core_v1_namespace.rb";
    assert_eq!(task_files(root.path()).into_keys().collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn a_refusal_comes_before_any_write() {
    let root = existing(&["tasks/apply.sh", "tasks/swagger_k8s_create_core_v1_node.rb"]);
    let before = task_files(root.path());
    assert!(matches!(write(root.path(), false, &[]), Err(ModuleError::InTheWay(_))));
    assert!(matches!(write(root.path(), false, &["*_cactus"]), Err(ModuleError::NoMatch(_))));
    let options = ModuleOptions {
        name: "my-module".into(),
        all: false,
        only: vec![],
        engine: windlass_bolt::Engine::Embedded("missing".into()),
    };
    assert!(matches!(write_module(root.path(), &options), Err(ModuleError::Name(_))));
    assert_eq!(task_files(root.path()), before);
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn the_module_has_every_task_in_the_shared_data_with_its_route_and_parameters() {
    let file = Path::new(&std::env::var("WINDLASS_TEST_SHARED").unwrap()).join("data/bolt-tasks.json");
    let originals: BTreeMap<String, Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let (ours, catalog) = (metadata(false), Catalog::builtin());
    let extra: Vec<_> = ours.keys().filter(|name| !originals.contains_key(*name)).collect();
    assert_eq!(extra, ["apply", "call", "engine", "plan"]);
    let mut missing = Vec::new();
    for (name, original) in &originals {
        let operation = catalog.operation(name).unwrap();
        assert_eq!(json!([operation.method.as_str(), operation.path]), json!([original["method"], original["path"]]));
        let declared = ["path_params", "query_params", "body_params"].map(|list| original[list].as_array().unwrap());
        let declared = declared.into_iter().flatten().filter_map(Value::as_str).chain(["kube_api", "token", "ca_file"]);
        missing.extend(
            declared
                .filter(|parameter| ours[name]["parameters"][parameter].is_null())
                .map(|parameter| (name, parameter)),
        );
    }
    assert_eq!(missing, []);
}
