//! `examples/agent`: its Pod is admitted, and its arguments and rights are enough for the real binary.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use windlass_testkit::cluster_with_nodes;

use super::rig::*;
use crate::harness::{Project, repository};

/// Puts a service account's files where a Pod has them, for this process alone.
const AS_IN_A_POD: &str = r#"mount -t tmpfs pod /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@""#;

#[test]
#[ignore = "needs the right to make a mount namespace"]
fn the_example_runs_with_its_service_account_and_can_do_no_more() {
    let cluster = cluster_with_nodes();
    let (followed, name) = Project::on(cluster, "followed");
    let config = format!("name: {name}\nnamespace: {name}\n");
    let fleet = "clusters: {shop-1: {context: a}, shop-2: {context: b}}\nsources: [{path: app, cluster: '*'}]\n";
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: 'app:1'}]}}}}\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: otter}}";
    followed.write("windlass.yaml", &(config + fleet)).write("app/web.yaml", web);
    let first = commit(followed.write("app/a.yaml", &config_map("a", "one")), "First");

    let example = Project::new().with_env("KUBECONFIG", cluster.kubeconfig());
    example.copy_from(&repository("examples/agent"));
    let variables = format!("--var namespace={name} --var site=shop-1 --var repo={}", url(&followed));
    example.run(&format!("apply --yes {variables}")).succeeds().never_says("warning").never_says("file://");

    let read = |path: &str| cluster.get(&path.replace('*', "namespaces/windlass-agent")).unwrap();
    let container = read("/apis/apps/v1/*/deployments/agent")["spec"]["template"]["spec"]["containers"][0].clone();
    let token = cluster.create("/api/v1/namespaces/windlass-agent/serviceaccounts/agent/token", &json!({"spec": {}}));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let pod = Project::new();
    pod.write("token", &text(&token["status"]["token"])).write("ca.crt", cluster.ca_pem());
    pod.write("namespace", "windlass-agent");
    fs::write(pod.scratch("config"), text(&read("/api/v1/*/configmaps/kubeconfig")["data"]["config"])).unwrap();
    let repo = BASE64_STANDARD.decode(text(&read("/api/v1/*/secrets/agent")["data"]["WINDLASS_REPO"])).unwrap();
    let arguments =
        container["args"].as_array().unwrap().iter().map(|it| text(it).replace("0.0.0.0:8477", "127.0.0.1:0"));
    let mut command = pod.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", AS_IN_A_POD]).arg(pod.path(""));
    command.arg(env!("CARGO_BIN_EXE_windlass")).args(arguments).args(["--interval", "200ms"]);
    command.env("WINDLASS_REPO", String::from_utf8(repo).unwrap()).env("KUBECONFIG", pod.scratch("config"));
    command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    command.env("KUBERNETES_SERVICE_PORT", cluster.url().rsplit(':').next().unwrap());
    let mut agent = Agent::of(&mut command);
    assert_eq!(agent.until_it_tells_of(&first), "run 1 made 3 changes");
    let second = commit(followed.remove("app/a.yaml").edit("app/web.yaml", "app:1", "app:2"), "Second");
    assert_eq!(agent.until_it_tells_of(&second), "run 2 made 2 changes");
    agent.until("it sees its health", |agent| agent.get("/").contains("2 of 2 resources healthy"));
    let output = agent.output();
    let mut warnings = output.lines().filter(|line| line.starts_with("warning"));
    assert!(warnings.all(|it| it.contains("could not be judged (unschedulable)")), "{output}");

    for beyond in [
        config_map("kubeconfig", "x").replace("name:", "namespace: windlass-agent, name:"),
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: more}}".into(),
    ] {
        let refused = commit(followed.write("app/beyond.yaml", &beyond), "Reach out");
        assert!(agent.until_it_tells_of(&refused).contains("nothing was written"));
    }
    agent.terminate().succeeds().says("system:serviceaccount:windlass-agent:agent");
}
