//! Plans as a reviewer reads them, from a real server. The views' own tests cover their forms and the pages.

use insta::assert_snapshot;
use windlass_testkit::cluster;

use crate::harness::Project;

const APP: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy, labels: {version: "1.0"}}
data:
  proxy.conf: |
    listen 80
    timeout 30
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, labels: {version: "1.0"}}
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {version: "1.0"}}
spec: {ports: [{port: 80, targetPort: 8080}]}
"#;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: amber-otter}}";

#[test]
fn an_upgrade_shows_its_version_label_once_and_its_text_as_a_diff() {
    let (project, name) = Project::on(cluster(), "upgrade");
    project
        .write("windlass.yaml", &format!("{{name: {name}, namespace: {name}, sources: [{{name: web, path: app}}]}}"));
    assert_snapshot!(project.write("app/all.yaml", APP).transcript("plan"), @r"
    $ windlass plan
    upgrade → test (https://127.0.0.1:[port])

    web
      + ConfigMap/upgrade/proxy
          keys: proxy.conf
      + ServiceAccount/upgrade/web
      + Service/upgrade/web
          ports: 80 to 8080

    3 to create
    ");
    project.run("apply --yes").succeeds();
    project.edit("app/all.yaml", "1.0", "1.1").edit("app/all.yaml", "timeout 30", "timeout 90");
    assert_snapshot!(project.transcript("plan"), @r#"
    $ windlass plan
    upgrade → test (https://127.0.0.1:[port])

    web
      ~ 3 resources                   files changed
          ConfigMap/upgrade/proxy, ServiceAccount/upgrade/web, Service/upgrade/web
          metadata.labels.version: 1.0 → 1.1
      ~ ConfigMap/upgrade/proxy   files changed
          data["proxy.conf"]:
              listen 80
            - timeout 30
            + timeout 90

    3 to update
    "#);
}

#[test]
fn no_view_of_a_whole_object_shows_a_secret() {
    let (project, _) = Project::on(cluster(), "whole");
    let views = || {
        for format in ["text", "markdown", "html", "json"] {
            let ran = project.run(&format!("plan --full -o {format}")).succeeds();
            ran.says("password").says("(secret)").never_says("amber-otter").never_says("YW1iZXItb3R0ZXI");
        }
    };
    project.write("app.yaml", APP).write("db.yaml", SECRET);
    views();
    project.run("apply --yes").succeeds();
    project.remove("db.yaml");
    views();
}
