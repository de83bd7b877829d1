//! Pruning trusts only what it could read.

use serde_json::{Value, json};

use super::lab::*;

fn with_sources(lab: &Lab, sources: &str) {
    lab.write("windlass.yaml", &format!("name: {0}\nnamespace: {0}\nsources: {sources}\n", lab.name));
}

fn put(lab: &Lab, file: &str, name: &str) -> Value {
    let object = config_map(name, json!({}));
    lab.write(file, &object.to_string());
    object
}

#[test]
fn a_file_or_a_source_that_gives_nothing_prunes_only_with_consent() {
    let lab = Lab::new();
    with_sources(&lab, "[{path: app}, {path: db}]");
    put(&lab, "app/web.yaml", "web");
    let key = put(&lab, "db/old.yaml", "key");
    lab.apply("");
    // Only the record changes here, and it must.
    put(&lab, "db/key.yaml", "key");
    lab.remove("db/old.yaml").run("apply --yes").succeeds();
    put(&lab, "db/other.yaml", "other");
    for text in ["", "---\n", "404: Not Found\n", "version 1\noid sha256:4d7a\nsize 12345\n"] {
        lab.write("db/key.yaml", text);
        lab.refused("").says("--allow-data-loss: db/key.yaml");
    }
    lab.run("plan --out ../saved").succeeds();
    lab.refused("--plan ../saved").says("db/key.yaml");
    lab.remove("db/key.yaml").remove("db/other.yaml");
    lab.refused("").says("the source db gives no resource");
    lab.apply("--allow-data-loss");
    assert!(lab.live(&key).is_null());
}

#[test]
fn what_is_turned_off_on_purpose_is_pruned_beside_a_stray_file() {
    let lab = Lab::new();
    let sources = "[{path: app}, {path: one.yaml}, {path: extra, optional: true}, {path: backups, when: ON}]";
    with_sources(&lab, &sources.replace("ON", "'${{ 1 == 1 }}'"));
    put(&lab, "app/web.yaml", "web");
    lab.write("app/values.yaml", "replicas: 3");
    let files = ["app/deleted.yaml", "one.yaml", "extra/a.yaml", "backups/a.yaml"];
    let leaving: Vec<_> = files.iter().zip(["a", "b", "c", "d"]).map(|(file, name)| put(&lab, file, name)).collect();
    lab.run("plan --out ../saved").succeeds();
    lab.apply("--plan ../saved");
    lab.remove("app/deleted.yaml").write("one.yaml", "# for now\n");
    std::fs::remove_dir_all(lab.path("extra")).unwrap();
    with_sources(&lab, &sources.replace("ON", "'${{ 1 == 2 }}'"));
    lab.apply("");
    assert!(leaving.iter().all(|object| lab.live(object).is_null()));
}

#[test]
fn a_sources_dependency_still_orders_its_removal_once_it_has_left() {
    let lab = Lab::new();
    with_sources(&lab, "[{path: web.yaml}, {path: a.yaml, depends-on: ConfigMap/b}, {path: b.yaml}]");
    let [_, child, parent] = ["web", "a", "b"].map(|name| put(&lab, &format!("{name}.yaml"), name));
    lab.apply("");
    lab.meddle(&parent, json!({"metadata": {"finalizers": ["example.com/clean"]}}));
    with_sources(&lab, "[{path: web.yaml}]");
    lab.apply("--timeout 300ms");
    assert!(lab.live(&child).is_null());
}

#[test]
fn a_forgotten_namespace_is_named() {
    let lab = Lab::new();
    lab.declare([&service("web")]).apply("");
    lab.write("windlass.yaml", &format!("name: {}\n", lab.name));
    lab.refused("").says(&format!("-n {}", lab.name));
    lab.run("plan -n default").succeeds();
}
