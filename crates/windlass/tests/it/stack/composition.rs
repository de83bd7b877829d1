//! Named sources, their order, patches and substitution, and labels on clusters.

use serde_json::{Value, json};
use windlass_testkit::cluster;

use super::samples::{config_map, deployment, live_value};
use crate::harness::{Project, Ran};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: web}, finalizers: [a/b]}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{key: old}]
      containers:
      - {name: proxy, image: proxy, ports: [{containerPort: 53, protocol: TCP}]}
      - {name: app, image: 'app:1', args: [a], env: [{name: A, value: a}, {name: B, value: b}]}
";

fn documents(ran: Ran) -> Vec<Value> {
    windlass_stack::read_text("the output", &ran.succeeds().stdout).unwrap()
}

#[test]
fn patches_give_what_kustomize_gives() {
    let pod = |spec: Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": {"spec": spec}}});
    let project = Project::new();
    project.write("app/web.yaml", WEB);
    for patch in [
        pod(
            json!({"containers": [{"name": "app", "args": ["b"], "env": [{"name": "C", "value": "c"}, {"name": "B", "value": "x"}]}]}),
        ),
        pod(
            json!({"containers": [{"name": "proxy", "$patch": "delete"}, {"name": "new", "image": "new"}], "tolerations": [{"key": "new"}]}),
        ),
        pod(
            json!({"containers": [{"name": "proxy", "ports": [{"containerPort": 53, "protocol": "TCP", "name": "dns"}]}], "tolerations": null}),
        ),
        pod(json!({"containers": [{"$patch": "replace"}, {"name": "only", "image": "only"}]})),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "_", "finalizers": ["c/d"]}}),
        json!([
            {"op": "add", "path": "/spec/template/spec/containers/1/args/-", "value": "z"},
            {"op": "replace", "path": "/spec/paused", "value": true},
            {"op": "move", "from": "/metadata/labels/tier", "path": "/metadata/labels/a~1b"},
        ]),
    ] {
        let patches =
            json!([{"target": {"name": "w.*", "labelSelector": "tier in (web)"}, "patch": patch.to_string()}]);
        project.write("kustomization.yaml", &json!({"resources": ["app/web.yaml"], "patches": patches}).to_string());
        project.write("windlass.yaml", &json!({"sources": [{"path": "app", "patches": patches}]}).to_string());
        let theirs = documents(Ran::of(project.program(windlass_testkit::kubectl_path()).arg("kustomize"))).remove(0);
        let mut ours = documents(project.run("render")).remove(0);
        ours["metadata"].as_object_mut().unwrap().remove("namespace");
        assert_eq!(ours, theirs, "{patch}");
    }
}

#[test]
fn variables_take_their_fields_types_and_secret_ones_stay_masked_through_patches() {
    let project = Project::new().with_env("TOKEN", "otter-4711");
    let web = WEB.replace("replicas: 1", "replicas: '${N}'").replace("value: a}", "value: '${N}'}");
    project.write(
        "app/web.yaml",
        &web.replace("value: b}", "value: 'x-${TOKEN}'}").replace("[a]", "['${SIZE:=1Gi}', '$${N}', '${HOST}']"),
    );
    project.write("host.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {HOST: YmFkZ2VyLTk5}}");
    project.write(
        "windlass.yaml",
        "vars: {'N': 1}
sources:
- path: app
  substitute: true
  vars: [host.yaml, {'N': 3, TOKEN: '${{ secret(env.TOKEN) }}'}]
  patches:
  - target: {kind: Deployment}
    patch: [{op: add, path: /spec/template/spec/containers/1/env/0, value: {name: P, value: '${{ secret(env.TOKEN) }}'}}]
  - target: {kind: Deployment}
    patch: [{op: remove, path: /spec/template/spec/containers/0}]
",
    );
    let web = documents(project.run("render").never_says("otter").never_says("badger")).remove(0);
    let app = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!((&web["spec"]["replicas"], &app["args"]), (&json!(3), &json!(["1Gi", "${N}", "(secret)"])));
    assert_eq!([0, 1, 2].map(|at| app["env"][at]["value"].clone()), ["(secret)", "3", "(secret)"]);

    project
        .edit("app/web.yaml", "${TOKEN}", "${TOKN}")
        .run("validate")
        .fails()
        .says("`TOKN` is not set")
        .says("web.yaml:");
    project.edit("app/web.yaml", "${TOKN}", "x").edit("windlass.yaml", "containers/0}", "containers/7}");
    project.run("validate").fails().says("does not fit Deployment/web").says("windlass.yaml:");
}

#[test]
fn labels_and_negations_choose_clusters_in_files_and_flags() {
    let (project, name) = Project::on(cluster(), "labels");
    let context = cluster().kubectl(&["config", "current-context"]);
    project.write("a.yaml", &config_map("a", "a")).write("b.yaml", &config_map("b", "b"));
    project.write(
        "windlass.yaml",
        &format!(
            "name: {name}\nnamespace: {name}\nclusters:\n  up: {{context: {}, labels: {{ring: canary}}}}\n  down: {{context: elsewhere}}\n\
             sources: [{{path: a.yaml, cluster: ring=canary}}, {{path: b.yaml, cluster: '!up'}}]",
            context.trim()
        ),
    );
    let plan = project.scratch("plan").display().to_string();
    for flags in ["--cluster !down".into(), format!("--cluster ring=canary --out {plan}")] {
        let changes = project.run(&format!("plan -o json {flags}")).succeeds().changes();
        assert_eq!(changes, [format!("create up:ConfigMap/{name}/a")]);
    }
    project.run(&format!("apply --plan {plan} --yes --stage ring=canary")).succeeds();
    assert!(live_value(&name, "a").is_some());
    project.run("plan --cluster ring=late").fails().says("up (ring=canary), down");
    project.run("plan --cluster !*").fails().says("every cluster");
    project.edit("windlass.yaml", "'!up'", "'!upp'").run("validate").fails().says("matches no entry");
}

#[test]
fn a_source_waits_for_those_that_it_names_also_in_a_saved_plan() {
    // This cluster has no controllers, so a Deployment is never ready.
    let (project, name) = Project::on(cluster(), "order");
    let sources = "- {name: apps, path: apps, depends-on: platform}\n- {name: platform, path: platform, wait: true}\n";
    project.write("windlass.yaml", &format!("name: {name}\nnamespace: {name}\nsources:\n{sources}"));
    project.write("platform/all.yaml", &(config_map("p", "one") + &deployment("operator", "")));
    project.write("apps/a.yaml", &config_map("a", "one")).write("apps/b.yaml", &config_map("b", "one"));
    let plan = project.scratch("plan").display().to_string();
    let apply_saved = |flags: &str| {
        project.run(&format!("plan --out {plan}")).succeeds();
        project.run(&format!("apply --plan {plan} --yes --timeout 1s {flags}"))
    };
    apply_saved("--no-wait").fails().says("operator");
    assert_eq!((live_value(&name, "p").is_some(), live_value(&name, "a")), (true, None));
    project.edit("windlass.yaml", "depends-on: platform", "depends-on: 'Deployment/*'");
    apply_saved("--no-wait").fails().says("operator");
    assert_eq!(live_value(&name, "a"), None);

    project.edit("windlass.yaml", "'Deployment/*'", "platform").edit(
        "windlass.yaml",
        "wait: true",
        "wait: false, prune: false",
    );
    let applied = apply_saved("-o json").succeeds().json();
    assert!(live_value(&name, "a").is_some());

    project.remove("apps/b.yaml").write("platform/all.yaml", &config_map("p", "two"));
    let planned = |flags: &str| project.run(&format!("plan -o json {flags}")).succeeds().changes();
    assert_eq!(planned("--target apps"), [format!("delete ConfigMap/{name}/b")]);
    project.run("plan --target app").fails().says("matches nothing");
    project.run("apply --yes").succeeds();
    cluster().kubectl(&["get", "deployment", "operator", "-n", &name]);
    project.run(&format!("rollback --to {} --yes --adopt --timeout 1s", applied["run"])).succeeds();
    assert!(live_value(&name, "b").is_some());

    project.edit("windlass.yaml", "wait: false", "depends-on: apps").run("validate").fails().says("dependency cycle");
    project
        .edit("windlass.yaml", "depends-on: apps", "depends-on: aps")
        .run("validate")
        .fails()
        .says("did you mean `apps`?");
}
