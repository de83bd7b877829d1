//! What can be known to fail is found before the first write, at its line.

use serde_json::json;

use super::lab::*;

#[test]
fn the_servers_refusal_points_at_the_line() {
    let lab = Lab::new();
    lab.write("web.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports:\n  - port: 99999\n");
    let report = lab.refused("-o json").json();
    let problems = report["problems"].as_array().unwrap();
    assert!(
        problems.iter().any(|it| it["file"] == "web.yaml" && it["line"] == 6 && it["code"] == "rejected"),
        "{report:#}"
    );
}

#[test]
fn objects_in_a_new_namespace_are_judged_in_one_that_exists() {
    let lab = Lab::new();
    let space = format!("{}-new", lab.name);
    let inside = |object| with(&object, "/metadata/namespace", space.as_str());
    lab.create_as("ana", &service("taken"));
    let no_ports = |name| inside(with(&service(name), "/spec/ports", json!([])));
    lab.declare([&namespace(&space), &no_ports("one"), &no_ports("two"), &no_ports("taken")]);
    lab.refused("").says("/one").says("/two").says("/taken").says("spec.ports");
    let misspelt = inside(with(&deployment("web"), &format!("{CONTAINER}/imagePulPolicy"), "Always"));
    lab.declare([&namespace(&space), &misspelt]).refused("").says("imagePullPolicy");
    lab.declare([&namespace(&space), &inside(service("taken"))]).apply("");
}

#[test]
fn a_namespace_or_a_kind_that_is_neither_there_nor_coming_is_refused() {
    let lab = Lab::new();
    lab.declare([&with(&service("web"), "/metadata/namespace", "nowhere")]).refused("").says("add the Namespace");
    lab.declare([&widget(&lab.name, "one", json!({}))]).refused("").says("does not serve");
}

#[test]
fn the_servers_warnings_are_shown_once() {
    let lab = Lab::new();
    let web = with(&deployment("web"), &format!("{POD}/nodeSelector"), json!({"beta.kubernetes.io/os": "linux"}));
    assert_eq!(lab.declare([&web]).apply("").output().matches("deprecated since").count(), 1);
}

#[test]
fn another_tools_parent_is_refused() {
    let lab = Lab::new();
    let parent = config_map(&format!("windlass-{}", lab.name), json!({}));
    lab.create_as(
        "kubectl",
        &with(&parent, "/metadata/annotations", json!({"applyset.kubernetes.io/tooling": "kubectl/v1.34"})),
    );
    lab.declare([&service("web")]).refused("").says("that kubectl manages");
}
