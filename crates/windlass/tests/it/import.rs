//! `import`, from files as each tool's users keep them to a stack that renders.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// Imports a path, saves the result, and returns its sources.
fn import(project: &Project, path: &str) -> (Value, Ran) {
    let ran = project.run(&format!("import {path}")).succeeds();
    project.write("windlass.yaml", &ran.stdout);
    (windlass_stack::read_text("the output", &ran.stdout).unwrap()[0]["sources"].clone(), ran)
}

fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

fn kustomization(name: &str, spec: &str) -> String {
    let spec =
        format!("spec: {{path: ./{name}, prune: true, sourceRef: {{kind: GitRepository, name: flux-system}}, {spec}}}");
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

#[test]
fn fluxs_kustomizations_and_releases_become_sources() {
    let project = Project::new();
    let post_build = "postBuild: {substitute: {DOMAIN: example.com}, substituteFrom: [{kind: Secret, name: keys}]}";
    let apps = kustomization("apps", &format!("dependsOn: [{{name: infra}}], serviceAccountName: a, {post_build}"));
    project.write("cluster/all.yaml", &(apps + &kustomization("infra", "wait: true")));
    project.write("infra/keys.yaml", &object("v1", "Secret", "keys", "stringData: {TOKEN: otter-4711}"));
    project.write("apps/settings.yaml", &object("v1", "ConfigMap", "settings", "data: {host: 'a.${DOMAIN}'}"));
    let release = "spec:\n  targetNamespace: shop\n  chart: {spec: {chart: till, version: 6.x, sourceRef: {kind: HelmRepository, name: ours}}}\n  \
                   values: {host: 'till.${DOMAIN}', token: '${TOKEN}', ci: '${{ github.sha }}'}";
    let repository =
        object("source.toolkit.fluxcd.io/v1", "HelmRepository", "ours", "spec: {url: 'https://charts.example'}");
    project
        .write("apps/till.yaml", &(object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "till", release) + &repository));
    project.run("validate apps --stack a").fails().says("the Kustomization apps in cluster/all.yaml");

    let script = object("v1", "ConfigMap", "script", "data: {run: 'echo ${HOME}'}");
    project.write("infra/script.yaml", &script).run("validate infra --stack a").succeeds();

    let (sources, ran) = import(&project, "cluster");
    ran.says("`spec.serviceAccountName` has no counterpart").says("2 of 3").never_says("otter");
    let expected = json!({
        "name": "till", "chart": "till", "repository": "https://charts.example", "version": "6.x", "release": "shop-till",
        "namespace": "shop", "depends-on": ["infra"], "vars": ["infra/keys.yaml"],
        "values": [{"host": "till.example.com", "token": "${{ vars.TOKEN }}", "ci": "$${{ github.sha }}"}],
    });
    assert_eq!((&sources[2], &sources[1]["wait"]), (&expected, &json!(false)));
    project.write("windlass.yaml", &json!({"sources": [sources[0], sources[1]]}).to_string());
    project.run("render").succeeds().says("a.example.com").never_says("HelmRelease");
}

#[test]
fn an_artifact_of_a_part_of_the_repository_is_followed_back_to_its_folder() {
    let project = Project::new();
    let generator = "spec:\n  sources: [{alias: all, kind: OCIRepository, name: flux-system}]\n  \
                     artifacts: [{name: web, copy: [{from: '@all/apps/web/', to: '@artifact/site/'}]}]";
    let health = "healthCheckExprs: [{apiVersion: a.io/v1, kind: Db, current: status.up}]";
    let web = kustomization("site", health).replace("GitRepository, name: flux-system", "ExternalArtifact, name: web");
    project.write("kube/cluster/all.yaml", &(web + &kustomization("flux", "wait: true")));
    project
        .write("kube/flux/a.yaml", &object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "a", generator));
    project.write("kube/apps/web/a.yaml", &object("v1", "ConfigMap", "a", ""));
    let (sources, ran) = import(&project, "kube/cluster");
    ran.says("2 of 2").says("kind: Db.a.io");
    assert_eq!(sources, json!([{"name": "site", "path": "kube/apps/web", "wait": false}]));
    project.run("validate").succeeds();
}

#[test]
fn what_only_kustomize_does_for_flux_becomes_patches() {
    let project = Project::new().with_env("PATH", windlass_testkit::kubectl_path().parent().unwrap());
    project
        .write("cluster/web.yaml", &kustomization("web", "targetNamespace: shop, images: [{name: app, newTag: '2'}]"));
    let pod = object("v1", "Pod", "web, namespace: old", "spec: {containers: [{name: a, image: 'app:1'}]}");
    import(project.write("web/pod.yaml", &pod), "cluster");
    project.run("render").succeeds().says("namespace: shop").says("app:2").never_says("old");
}

#[test]
fn argos_applications_become_sources() {
    let project = Project::new();
    let application = |name: &str, source: &str| {
        let spec = format!(
            "spec:\n  destination: {{namespace: shop}}\n  syncPolicy: {{syncOptions: [CreateNamespace=true]}}\n  source: {source}"
        );
        object("argoproj.io/v1alpha1", "Application", name, &spec)
    };
    let helm = "helm: {values: 'a: 1', parameters: [{name: b.c, value: '2'}]}";
    let all = [
        application("web", "{repoURL: 'https://git.example/ops', path: web}"),
        application(
            "till",
            &format!("{{repoURL: registry.example/charts, chart: till, targetRevision: 6.1.0, {helm}}}"),
        ),
        application("odd", "{repoURL: 'https://git.example/ops', path: web, plugin: {name: odd}}"),
    ];
    project.write("argo/all.yaml", &all.concat());
    project
        .write("web/a.yaml", &object("v1", "ConfigMap", "read", ""))
        .write("web/old/a.yaml", &object("v1", "ConfigMap", "unread", ""));

    let (sources, ran) = import(&project, "argo");
    ran.says("Application odd is not carried over: a plugin builds it").says("2 of 3");
    assert_eq!(sources[1]["chart"], "oci://registry.example/charts/till");
    assert_eq!(sources[1]["values"], json!([{"a": 1}, {"b": {"c": 2}}]));
    project.write("windlass.yaml", &json!({"sources": [sources[0]]}).to_string());
    project.run("render").succeeds().says("name: read").says("kind: Namespace").never_says("unread");
}

#[test]
fn a_helmfiles_releases_become_sources() {
    let project = Project::new();
    project.write(
        "ops/helmfile.yaml",
        "repositories: [{name: ours, url: 'https://charts.example'}]
helmDefaults: {wait: true}
releases:
- {name: db, namespace: data, chart: ours/db, version: 1.2.3, installed: false}
- {name: till, namespace: shop, chart: ./till, needs: [data/db], values: [till.yaml], set: [{name: a.b, value: 2}], hooks: [{}]}
",
    );
    let (sources, ran) = import(project.write("ops/till/Chart.yaml", "name: till"), "ops");
    ran.says("the release till: `hooks` has no counterpart");
    assert_eq!((&sources[0]["repository"], &sources[0]["when"]), (&json!("https://charts.example"), &json!(false)));
    let expected = json!({
        "name": "till", "chart": "ops/till", "namespace": "shop", "create-namespace": true, "release": "till",
        "depends-on": ["db"], "values": ["ops/till.yaml", {"a": {"b": 2}}],
    });
    assert_eq!(sources[1], expected);
    project.run("import ops/till").fails().says("nothing to import");
}
