//! Plants one mistake at a time in valid manifests. `validate` must find it, at its line, exactly when a real server
//! refuses the object.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_catalog::{Api, Catalog};
use windlass_model::{FieldPath, Step};
use windlass_sources::read_file;
use windlass_stack::to_yaml;
use windlass_testkit::{Cluster, Version, cluster, eventually};

use crate::harness::{Project, repository};

#[test]
fn a_mistake_planted_in_the_example_is_found_at_its_line() {
    let objects = read_objects(&repository("examples/edge-site/app"));
    plant_and_compare(cluster(), &objects, 150);
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn a_mistake_planted_in_the_shared_corpus_is_found_at_its_line() {
    let corpus = PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").unwrap()).join("corpus");
    for project in std::fs::read_dir(&corpus).unwrap() {
        Project::new().run(&format!("validate {}", project.unwrap().path().display())).succeeds().never_says("warning");
    }
    // The projects' definitions would get in the way of other tests on the shared server.
    plant_and_compare(&Cluster::start_without_controllers(Version::V1_34), &read_objects(&corpus), 600);
}

fn read_objects(folder: &Path) -> Vec<Value> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let documents = files
        .filter(|file| file.extension().is_some_and(|it| it == "yaml"))
        .flat_map(|file| read_file(&file, &mut Vec::new()).unwrap());
    documents.flat_map(|document| document["items"].as_array().cloned().unwrap_or_else(|| vec![document])).collect()
}

fn plant_and_compare(cluster: &Cluster, objects: &[Value], count: usize) {
    let project = Project::new();
    let mut catalog = Catalog::builtin();
    let (definitions, others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| object["kind"] == "CustomResourceDefinition");
    for (number, definition) in definitions.into_iter().enumerate() {
        cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition);
        catalog.add(Api::import(definition).unwrap());
        project.write(&format!("definition-{number}.json"), &definition.to_string());
    }
    // Each copy needs a name of its own, and an APIService's name is fixed. Dashboards are only large.
    let originals: Vec<_> = others
        .into_iter()
        .filter(|it| it["kind"] != "APIService" && it.to_string().len() < 20_000 && !places(&copy(it, "a")).is_empty())
        .collect();
    for original in &originals {
        eventually("the original is accepted", || cluster.refusal(&catalog, &copy(original, "original")).is_none());
    }

    let mut random = fastrand::Rng::with_seed(6);
    let mut planted = Vec::new();
    for number in 0..count {
        let name = format!("planted-{number}");
        let clean = copy(random.choice(&originals).unwrap(), &name);
        let (mistaken, path) = plant(&clean, &mut random);
        let text = to_yaml(&mistaken);
        let first_change = text.lines().zip(to_yaml(&clean).lines()).take_while(|(a, b)| a == b).count() + 1;
        project.write(&format!("{name}.yaml"), &text);
        planted.push((format!("{name}.yaml"), path, first_change, cluster.refusal(&catalog, &mistaken)));
    }

    let report = project.run("validate -o json").fails().json();
    let mut lines: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for error in report["problems"].as_array().unwrap().iter().filter(|problem| problem["severity"] == "error") {
        lines.entry(error["file"].as_str().unwrap()).or_default().push(&error["line"]);
    }
    let disagreements = planted.iter().filter_map(|(file, path, line, refusal)| {
        let found = lines.get(file.as_str());
        let agrees =
            if refusal.is_some() { found.is_some_and(|lines| lines.contains(&&json!(line))) } else { found.is_none() };
        (!agrees).then(|| format!("{file}:{line} {path}: found at {found:?}, and the server said {refusal:?}"))
    });
    assert_eq!(disagreements.collect::<Vec<_>>().join("\n"), "");
    let refused = planted.iter().filter(|(.., refusal)| refusal.is_some()).count();
    assert!(refused > count / 2, "the server refused only {refused} of {count}");
}

fn copy(original: &Value, name: &str) -> Value {
    let mut copy = original.clone();
    copy["metadata"]["name"] = name.into();
    copy["metadata"].as_object_mut().unwrap().shift_remove("namespace");
    copy
}

/// Misspells one key, or gives one scalar another type.
fn plant(clean: &Value, random: &mut fastrand::Rng) -> (Value, FieldPath) {
    let paths = places(clean);
    loop {
        let (mut object, path) = (clean.clone(), random.choice(&paths).unwrap().clone());
        match (path.0.split_last(), path.get(clean).unwrap(), random.bool()) {
            (Some((Step::Key(key), above)), _, true) => {
                let map = FieldPath(above.to_vec()).get_mut(&mut object).unwrap().as_object_mut().unwrap();
                let position = map.keys().position(|other| other == key).unwrap();
                let value = map.shift_remove(key).unwrap();
                let at = random.usize(..key.len());
                map.shift_insert(position, format!("{}x{}", &key[..at], &key[at..]), value);
            }
            (_, Value::String(_), false) => {
                *path.get_mut(&mut object).unwrap() = random.choice([json!(7), json!(true)]).unwrap()
            }
            (_, Value::Bool(_) | Value::Number(_), false) => *path.get_mut(&mut object).unwrap() = json!("seven"),
            _ => continue,
        }
        return (object, path);
    }
}

/// Every part of the object but those that say which object it is.
fn places(clean: &Value) -> Vec<FieldPath> {
    let identity = [&["apiVersion"][..], &["kind"], &["metadata"], &["metadata", "name"]]
        .map(|keys| FieldPath::keys(keys.iter().copied()));
    let mut paths = Vec::new();
    collect_paths(clean, &FieldPath::default(), &mut paths);
    paths.retain(|path| !identity.contains(path));
    paths
}

fn collect_paths(value: &Value, path: &FieldPath, paths: &mut Vec<FieldPath>) {
    let keys = value.as_object().into_iter().flatten().map(|(key, child)| (path.join(key.as_str()), child));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, child)| (path.join(index), child));
    for (path, child) in keys.chain(items) {
        collect_paths(child, &path, paths);
        paths.push(path);
    }
}
