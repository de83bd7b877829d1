//! What windlass adds to a kustomize build.

use super::config_map;
use crate::harness::Project;

#[test]
#[ignore = "needs kustomize"]
fn components_join_a_kustomization_or_a_plain_folder() {
    let project = Project::new();
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [job.yaml]\ncommonAnnotations: {backup: daily}";
    project.write("app/backup/kustomization.yaml", component).write("app/backup/job.yaml", &config_map("job", "b"));
    project.write("app/a.yaml", &config_map("a", "a")).write("app/values.yaml", "replicas: 2");
    project.write("windlass.yaml", "sources: [{path: app, components: [app/backup]}]");
    assert_eq!(project.run("render").succeeds().stdout.matches("backup: daily").count(), 2);

    let above = "configMapGenerator: [{name: shared, envs: [../shared.env]}]";
    project
        .write("app/kustomization.yaml", &format!("namePrefix: x-\nresources: [a.yaml]\n{above}"))
        .write("shared.env", "A=above");
    project.edit("windlass.yaml", "app/backup", "backup").run("render").succeeds().says("name: x-job").says("A: above");
    project.edit("windlass.yaml", "backup", "absent").run("render").fails().says("the component `absent`");
}
