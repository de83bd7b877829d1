//! The cache of renders that look something up or make something up.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use windlass_testkit::cluster;

use crate::harness::Project;

const TEMPLATE: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: till}
data: {password: {{ randAlphaNum 20 | b64enc }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: till}
data: {town: {{ dig "data" "town" "none" (lookup "v1" "ConfigMap" .Release.Namespace "site") }} }
"#;

#[test]
#[ignore = "needs Helm"]
fn a_cached_render_follows_its_lookups_and_never_supplies_a_password() {
    let cluster = cluster();
    let (project, name) = Project::on(cluster, "recall");
    let (wrapper, calls, path) = (project.scratch("helm"), project.scratch("calls"), std::env::var("PATH").unwrap());
    let script = format!("#!/bin/sh\necho \"$1\" >>'{}'\nPATH='{path}' exec helm \"$@\"\n", calls.display());
    std::fs::write(&wrapper, script).unwrap();
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{path}", project.scratch("").display());
    let project = project.with_env("PATH", path);
    project
        .write("till/Chart.yaml", "{apiVersion: v2, name: till, version: 1.0.0}")
        .write("till/templates/all.yaml", TEMPLATE);
    project.edit("windlass.yaml", "\nnamespace:", "\nsources: [{chart: till}]\nnamespace:");
    let renders = |line: &str, code| {
        std::fs::write(&calls, "").unwrap();
        project.run(line).exits(code);
        std::fs::read_to_string(&calls).unwrap().contains("template")
    };
    let (secret, maps) =
        (format!("/api/v1/namespaces/{name}/secrets/till"), format!("/api/v1/namespaces/{name}/configmaps"));
    let plan = "plan --detailed-exitcode";
    assert_eq!([renders("apply --yes", 0), renders(plan, 0), renders(plan, 0)], [true, true, false]);

    cluster.create(&maps, &json!({"metadata": {"name": "site"}, "data": {"town": "Bend"}}));
    assert_eq!([renders("apply --yes", 0), renders(plan, 0)], [true, false]);
    assert_eq!(cluster.get(&format!("{maps}/till")).unwrap()["data"]["town"], "Bend");

    let mut passwords = vec![cluster.get(&secret).unwrap()["data"]["password"].clone()];
    for _ in 0..2 {
        cluster.request("DELETE", &secret, None).unwrap();
        assert!(renders("apply --yes", 0));
        let password = cluster.get(&secret).unwrap()["data"]["password"].clone();
        assert!(!passwords.contains(&password));
        passwords.push(password);
    }
}
