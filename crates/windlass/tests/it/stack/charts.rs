//! Charts, rendered by the real Helm.

use serde_json::{Value, json};
use windlass_testkit::{Cluster, cluster_with_nodes};

use super::samples::{Sandboxed, shell};
use crate::harness::{Project, repository};

const SECRET: &str = r#"{{- $ca := genCA "till-ca" 365 }}{{ $cert := genSignedCert "till" nil (list .Values.host) 365 $ca }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: till}
data:
  password: {{ $password | b64enc }}
  config: {{ printf "user=till\npassword=%s\nlevel=%s\n" $password .Values.level | b64enc }}
  {{- if .Values.copy }}
  copy: {{ printf "db://%s/till" $password | b64enc }}
  {{- end }}
  users: {{ htpasswd "ann" .Values.level | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trust}
data: {ca: {{ $ca.Cert | quote }}, town: {{ .Values.town | quote }} }
"#;

/// As many public charts keep their password themselves.
const LOOKED_UP: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: till}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "till") }}
  level: {{ .Values.level | b64enc }}
"#;

const DEPLOYMENT: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata: {name: till}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata:
      labels: {app: till}
      annotations:
        checksum/secret: {{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers: [{name: till, image: "till:1", envFrom: [{secretRef: {name: till}}]}]
"#;

/// Writes a chart named after its folder, with these files.
fn chart(project: &Project, name: &str, files: &[(&str, &str)]) {
    project.write(&format!("{name}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
    for (file, text) in files {
        project.write(&format!("{name}/{file}"), text);
    }
}

fn till(cluster: &Cluster, secret: &str) -> (Project, String) {
    let (project, name) = Project::on(cluster, "chart");
    chart(&project, "till", &[("templates/secret.yaml", secret), ("templates/deployment.yaml", DEPLOYMENT)]);
    project.write("values.yaml", "{level: info, host: a.example, town: Bend, copy: false}");
    let config = format!("{{name: {name}, namespace: {name}, sources: [{{chart: till, values: [values.yaml]}}]}}");
    project.write("windlass.yaml", &config);
    (project, name)
}

/// The Secret's values, and the Deployment's Pod template.
fn live(cluster: &Cluster, namespace: &str) -> (Value, Value) {
    let template = "go-template={{range $k, $v := .data}}{{$k}}\t{{$v | base64decode | printf \"%q\"}}\n{{end}}";
    let listed = cluster.kubectl(&["get", "secret", "till", "-n", namespace, "-o", template]);
    let entries = listed.lines().filter_map(|line| line.split_once('\t'));
    let values = entries.map(|(key, text)| (key, serde_json::from_str::<Value>(text).unwrap())).collect();
    let deployment = cluster.get(&format!("/apis/apps/v1/namespaces/{namespace}/deployments/till")).unwrap();
    (values, deployment["spec"]["template"].clone())
}

#[test]
#[ignore = "needs Helm"]
fn what_a_chart_makes_up_is_kept_and_real_changes_still_roll() {
    let cluster = cluster_with_nodes();
    let (project, name) = till(cluster, SECRET);
    let trusted = || cluster.get(&format!("/api/v1/namespaces/{name}/configmaps/trust")).unwrap()["data"]["ca"].clone();
    project.run("plan --out ../saved.plan").succeeds();
    project.run("apply --plan ../saved.plan --yes").succeeds();
    project.run("plan --detailed-exitcode").succeeds();
    let ((first, pods), ca) = (live(cluster, &name), trusted());
    let password = first["password"].as_str().unwrap();

    project.edit("values.yaml", "Bend", "Salem").run("apply --yes").succeeds().says("1 updated");
    assert_eq!(live(cluster, &name), (first.clone(), pods.clone()));

    project.edit("values.yaml", "info", "debug").edit("values.yaml", "false", "true");
    project.run("apply --yes").succeeds().never_says(password);
    let (second, rolled) = live(cluster, &name);
    assert_eq!(second["config"], format!("user=till\npassword={password}\nlevel=debug\n"));
    assert_eq!(second["copy"], format!("db://{password}/till"));
    assert_eq!((&second["tls.crt"], &second["tls.key"], trusted()), (&first["tls.crt"], &first["tls.key"], ca.clone()));
    assert!(rolled != pods && second["users"] != first["users"]);

    project.edit("values.yaml", "a.example", "b.example").run("apply --yes").succeeds().says("made anew");
    let (third, _) = live(cluster, &name);
    assert!(third["tls.crt"] != first["tls.crt"] && third["tls.key"] != first["tls.key"] && trusted() != ca);
    assert_eq!(third["password"], password);
    project.run("plan --detailed-exitcode").succeeds();
}

#[test]
#[ignore = "needs Helm"]
fn a_release_with_a_made_up_checksum_is_adopted_with_no_rollout() {
    let cluster = cluster_with_nodes();
    for secret in [SECRET, LOOKED_UP] {
        let (project, name) = till(cluster, secret);
        shell(&project, &format!("helm install till ./till -n {name} -f values.yaml")).succeeds();
        let (values, pods) = live(cluster, &name);
        project.run("apply --adopt --yes").succeeds();
        project.run("plan --detailed-exitcode").succeeds();
        assert_eq!(live(cluster, &name), (values.clone(), pods.clone()));

        // The Secret goes first, as when an apply is cut short.
        project
            .edit("values.yaml", "info", "debug")
            .run(&format!("apply --yes --target Secret/{name}/till"))
            .succeeds();
        project.run("apply --yes").succeeds();
        let (now, rolled) = live(cluster, &name);
        assert!(now["password"] == values["password"] && rolled != pods);
    }
}

#[test]
#[ignore = "needs Helm"]
fn times_and_random_names_hold_still_until_something_changes() {
    let (project, name) = Project::on(cluster_with_nodes(), "times");
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: times}
data:
  at: {{ now | quote }}
  epoch: {{ now | unixEpoch | quote }}
  note: "built {{ now | date "2006-01-02_15-04-05" }} as {{ uuidv4 }} for Bend"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "run-{{ randAlphaNum 5 | lower }}"}
"#;
    chart(&project, "till", &[("templates/a.yaml", template)]);
    project.write("windlass.yaml", &format!("{{name: {name}, namespace: {name}, sources: [{{chart: till}}]}}"));
    project.run("apply --yes").succeeds();
    project.run("plan --detailed-exitcode").succeeds();
    project.edit("till/templates/a.yaml", "Bend", "Salem").run("apply --yes").succeeds();
    let live = cluster_with_nodes().get(&format!("/api/v1/namespaces/{name}/configmaps/times")).unwrap();
    assert!(live["data"]["note"].as_str().unwrap().ends_with("for Salem"));
}

#[test]
#[ignore = "needs Helm"]
fn a_chart_sees_its_cluster_and_the_apis_that_the_run_adds() {
    let cluster = cluster_with_nodes();
    let (project, name) = Project::on(cluster, "sees");
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("tills.{name}.example")},
        "spec": {"group": format!("{name}.example"), "scope": "Namespaced", "names": {"kind": "Till", "plural": "tills"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]},
    });
    let facts = format!(
        r#"apiVersion: v1
kind: ConfigMap
metadata: {{name: facts}}
data:
  facts: >-
    {{{{ .Capabilities.KubeVersion.Minor }}}} {{{{ .Release.IsInstall }}}} {{{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}}}
    {{{{ .Capabilities.APIVersions.Has "{name}.example/v1/Till" }}}} {{{{ lookup "v1" "Namespace" "" "kube-system" | empty }}}}
"#
    );
    chart(&project, "base", &[("crds/till.json", &crd.to_string())]);
    chart(&project, "app", &[("templates/facts.yaml", &facts)]);
    let sources = format!("[{{chart: app, namespace: {name}-new, create-namespace: true}}, {{chart: base}}]");
    project.write("windlass.yaml", &format!("{{name: {name}, namespace: {name}, sources: {sources}}}"));
    project.run("render --kube-version 1.21").succeeds().says("21 true true true true");
    for expected in ["34 true false true false", "34 false false true false"] {
        project.run("apply --yes").succeeds();
        let live = cluster.get(&format!("/api/v1/namespaces/{name}-new/configmaps/facts")).unwrap();
        assert_eq!(live["data"]["facts"], expected);
    }
    project.edit("base/crds/till.json", r#""type":"object""#, r#""type":"object","description":"A till""#);
    assert_eq!(project.run("plan -o json").succeeds().changes().len(), 1);
}

#[test]
#[ignore = "needs Helm"]
fn what_derives_from_a_secret_is_masked_and_renders_are_reused_and_cached() {
    let project = Project::new().with_env("PIN", "hunter2-hunter2").with_env("MODE", "strict");
    let template = r#"{{ if ne .Values.mode "strict" }}{{ fail "unknown mode" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: till}
data:
  copied: "pin={{ .Values.pin }}"
  encoded: {{ printf "x:%s" .Values.pin | b64enc }}
  hashed: {{ .Values.pin | sha256sum | trunc 9 | quote }}
  mode: {{ .Values.mode }}
  town: Bend
"#;
    chart(&project, "till", &[("templates/map.yaml", template)]);
    project.write(
        "windlass.yaml",
        "clusters: {a: {context: a}, b: {context: b}}\nsources:\n- chart: till\n  cluster: '*'\n  \
         values: [{pin: '${{ secret(env.PIN) }}', mode: '${{ secret(env.MODE) }}'}]",
    );
    let script = r#"mkdir ../bin
        printf '#!/bin/sh\necho "$1" >>%s/../calls\nexec %s "$@"\n' "$PWD" "$(command -v helm)" >../bin/helm
        chmod +x ../bin/helm && export PATH=$PWD/../bin:$PATH
        windlass render -o json >../first && grep -c template ../calls
        windlass render -o json | diff - ../first && grep -c template ../calls
        ! grep -r hunter2 "$WINDLASS_HOME""#;
    // Two to see what is made up. Then both secrets are changed, which the chart refuses, and then each alone.
    assert_eq!(shell(&project, script).succeeds().stdout, "5\n5\n");
    let rendered: Value = serde_json::from_slice(&std::fs::read(project.scratch("first")).unwrap()).unwrap();
    let masked = "(secret)";
    let expected = json!({"copied": masked, "encoded": masked, "hashed": masked, "mode": masked, "town": "Bend"});
    assert_eq!([&rendered[0]["data"], &rendered[1]["data"]], [&expected, &expected]);
}

#[test]
#[ignore = "needs Helm"]
fn an_error_names_the_chart_the_file_and_the_line() {
    let project = Project::new().with_env("PIN", "hunter2-hunter2");
    let schema = r#"{"properties": {"web": {"properties": {"replicas": {"type": "integer"}}}}}"#;
    let template = "# A comment\n{{ fail (print \"bad pin \" .Values.pin) }}";
    chart(&project, "till", &[("values.schema.json", schema), ("templates/a.yaml", template)]);
    project.write("windlass.yaml", "sources: [{chart: till, values: [v.yaml, {pin: '${{ secret(env.PIN) }}'}]}]");
    let fails_at = |place: &str| {
        let problem = project.run("validate -o json").fails().never_says("hunter2").json()["problems"][0].clone();
        assert!(problem["message"].as_str().unwrap().starts_with("chart till: "), "{problem}");
        project.run("validate").says(place);
    };
    project.write("v.yaml", "a: 1\nb: [\n");
    fails_at("v.yaml:2");
    project.write("v.yaml", "a: 1\nweb:\n  replicas: two\n");
    fails_at("v.yaml:3");
    project.write("v.yaml", "");
    fails_at("till/templates/a.yaml:2");
}

#[test]
#[ignore = "needs Helm, Python and an OCI registry"]
fn charts_and_dependencies_come_from_repositories_and_registries_and_then_from_the_cache() {
    let project = Project::new();
    for name in ["web", "db", "near"] {
        let map = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{{{{ .Release.Name }}}}-{name}'}}}}");
        chart(&project, name, &[("templates/map.yaml", &map)]);
    }
    let [http, oci] =
        [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap());
    let wrapper = json!({"apiVersion": "v2", "name": "wrapper", "version": "1.0.0", "dependencies": [
        {"name": "web", "version": "1.x", "repository": format!("http://{http}")},
        {"name": "db", "version": "1.0.0", "repository": format!("oci://{oci}/charts")},
        {"name": "near", "version": "1.0.0", "repository": "file://../near"},
    ]});
    let sources = json!({"sources": [
        {"chart": "wrapper"},
        {"chart": "web", "repository": format!("http://{http}"), "version": "1.x"},
        {"chart": format!("oci://{oci}/charts/db")},
        {"chart": "served/near-1.0.0.tgz"},
    ]});
    project.write("wrapper/Chart.yaml", &wrapper.to_string()).write("windlass.yaml", &sources.to_string());
    let registry = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": oci},
        "auth": {"htpasswd": {"realm": "test", "path": "users"}}});
    project.write("registry.yaml", &registry.to_string());
    chart(&project, "users-file", &[("templates/a.yaml", "line: {{ htpasswd \"ann\" \"pw\" }}")]);
    let script = format!(
        r#"export HELM_CONFIG_HOME=$PWD/../helm HELM_CACHE_HOME=$PWD/../helm DOCKER_CONFIG=$PWD/../docker
        helm template users-file | sed -n 's/^line: //p' >users
        helm package web db near -d served && helm repo index served
        python3 -m http.server -b 127.0.0.1 -d served {port} >/dev/null 2>&1 & servers=$!
        docker-registry serve registry.yaml >/dev/null 2>&1 & servers="$servers $!"
        trap 'kill $servers 2>/dev/null || true' EXIT
        for server in {http} {oci}; do curl -s --retry 20 --retry-connrefused --retry-delay 1 -o /dev/null $server; done
        if windlass lock; then exit 1; fi
        helm registry login {oci} --plain-http -u ann -p pw && helm push served/db-1.0.0.tgz oci://{oci}/charts --plain-http
        windlass lock
        kill $servers && test ! -e wrapper/charts
        windlass render"#,
        port = http.port()
    );
    let ran = shell(&project, &script).succeeds().says("helm registry login");
    ["wrapper-web", "wrapper-db", "wrapper-near", "web-web", "db-db", "near-near"]
        .into_iter()
        .fold(ran, |ran, name| ran.says(name));
}

#[test]
#[ignore = "needs Helm"]
fn each_site_of_the_example_keeps_its_own_password() {
    let project = Sandboxed::new();
    let guide = std::fs::read_to_string(repository("docs/guides/helm.md")).unwrap();
    let commands = guide.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    project.copy_from(&repository("examples/till"));
    shell(&project, &commands.replace("examples/till", "."))
        .succeeds()
        .says("No changes")
        .never_says("example-payments-key");
    let password = |site| project.kubectl(site, "get secret till -n till -o jsonpath={.data.ADMIN_PASSWORD}");
    let before = ["shop-1", "shop-2"].map(password);
    assert_ne!(before[0], before[1]);

    let windlass =
        |line: &str| shell(&project, &format!("SOPS_AGE_KEY_FILE=example-key.txt windlass {line} --sandbox"));
    windlass("apply --yes --var greeting=Welcome").succeeds().says("2 updated");
    assert_eq!(["shop-1", "shop-2"].map(password), before);

    project
        .write("charts/till/templates/closed.yaml", r#"{{ if eq .Values.town "Bend" }}{{ fail "closed" }}{{ end }}"#);
    windlass("plan").fails().says("closed");
    windlass("plan --cluster shop-1").succeeds();
}

#[test]
#[ignore = "needs Helm"]
fn a_chart_goes_onto_a_cluster_that_the_same_run_builds() {
    let project = Sandboxed::with_example("edge-site");
    chart(&project, "till", &[("templates/secret.yaml", LOOKED_UP), ("templates/deployment.yaml", DEPLOYMENT)]);
    project.edit("windlass.yaml", "sources:\n", "sources:\n  - {chart: till, values: [{level: info}]}\n");
    project.run("apply --sandbox --yes").succeeds().says("11 created");
    project.run("plan --sandbox --detailed-exitcode").succeeds();
}
