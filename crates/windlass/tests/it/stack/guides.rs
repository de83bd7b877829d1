//! Runs the commands of the guides as they are printed. Only the situation that each guide starts from is made here.

use windlass_testkit::cluster_with_nodes;

use super::samples::{Sandboxed, config_map, deployment, shell};
use crate::harness::{Project, Ran, repository};

/// The `sh` blocks of a guide, or of one of its sections, as one script.
fn commands(guide: &str, section: Option<&str>) -> String {
    let text = std::fs::read_to_string(repository(&format!("docs/guides/{guide}.md"))).unwrap();
    let text = section.map_or(text.as_str(), |title| text.split("\n## ").find(|part| part.starts_with(title)).unwrap());
    let script: String = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    assert!(script.contains("windlass "));
    script
}

/// The first block of YAML in a section, which is its `windlass.yaml`.
fn config(guide: &str, section: &str) -> String {
    let text = std::fs::read_to_string(repository(&format!("docs/guides/{guide}.md"))).unwrap();
    let section = text.split("\n## ").find(|part| part.starts_with(section)).unwrap();
    section.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

fn beside_a_cluster() -> Project {
    Project::new().with_env("KUBECONFIG", cluster_with_nodes().kubeconfig())
}

/// Runs a script with the variables that make the sandbox stand for Google, and with no `--sandbox`.
fn as_if_at_google(project: &Sandboxed, script: &str) -> Ran {
    shell(project, &format!("eval \"$(windlass sandbox env | grep GCP_)\"\n{script}")).succeeds()
}

#[test]
fn a_folder_of_manifests_is_applied_changed_and_removed() {
    let project = beside_a_cluster();
    // Each file is printed below its name.
    let guide = std::fs::read_to_string(repository("docs/guides/manifests.md")).unwrap();
    let parts: Vec<_> = guide.split("`:\n\n```yaml\n").collect();
    for pair in parts.windows(2) {
        project.write(pair[0].rsplit('`').next().unwrap(), pair[1].split("```").next().unwrap());
    }
    let ran = shell(&project, &commands("manifests", None)).succeeds();
    ran.says("nginx:1.28 → nginx:1.27").says("spec.replicas: 5 → 2").says("Namespace/hello deleted");
}

#[test]
fn a_first_cluster_is_built_and_then_taken_over_from_terraform() {
    let project = Sandboxed::new();
    as_if_at_google(&project, &commands("first-cluster", None)).says("9 created").says("9 healthy");
    project.write("platform/windlass.yaml", &config("moving", "From Terraform"));
    as_if_at_google(&project, &commands("moving", Some("From Terraform"))).says("No changes, 3 unchanged");
}

#[test]
fn a_reviewed_plan_goes_through_ci() {
    let (project, _) = Project::on(cluster_with_nodes(), "ci");
    project.write("web.yaml", &deployment("web", ""));
    shell(&project, &commands("ci", None)).succeeds().says("1 created");
    assert!(std::fs::read_to_string(project.path("plan.md")).unwrap().contains("1 to create"));
}

#[test]
fn kubectls_objects_are_taken_over() {
    let project = beside_a_cluster();
    project.write("manifests/all.yaml", &(config_map("shop", "a") + &deployment("shop", "")));
    let script = format!(
        "kubectl create namespace shop\nkubectl apply -n shop -f manifests\n{}",
        commands("moving", Some("From kubectl"))
    );
    shell(&project, &script).succeeds().says("No changes, 2 unchanged");
}

#[test]
#[ignore = "needs Helm"]
fn a_helm_release_is_taken_over_with_no_restart() {
    let project = beside_a_cluster();
    project.write("windlass.yaml", &config("helm", "Take over")).write("values.yaml", "replicaCount: 2");
    let pods = "kubectl get pods -n mesh -o name";
    let before = format!(
        "mkdir charts\nhelm create charts/mesh\nhelm install mesh charts/mesh -n mesh --create-namespace -f values.yaml --wait\n{pods} >../before"
    );
    let script = format!(
        "{before}\n{}{pods} | diff - ../before\nhelm list -q -n mesh | diff - /dev/null",
        commands("helm", Some("Take over"))
    );
    shell(&project, &script).succeeds().says("No changes");
}

#[test]
#[ignore = "needs sops and age"]
fn a_secret_is_encrypted_and_applied() {
    let (project, _) = Project::on(cluster_with_nodes(), "sops");
    let script = format!("export SOPS_DISABLE_VERSION_CHECK=1\n{}", commands("sops", None));
    shell(&project, &script).succeeds().says("1 created").never_says("correct-horse");
}

#[test]
fn a_swamp_repository_works_as_it_is() {
    let project = Sandboxed::new();
    let definition = "type: '@swamp/gcp/gkeonprem/baremetaladminclusters'\nname: depot-admin\n\
        globalArguments: {location: us-west1, bareMetalAdminClusterId: depot-admin}\n\
        methods: {enroll: {arguments: {membership: projects/acme-edge/locations/global/memberships/depot-admin}}}";
    project.write("models/@swamp/gcp/gkeonprem/baremetaladminclusters/depot-admin.yaml", definition);
    let script = format!(
        "export GCP_PROJECT=acme-edge\nwindlass run depot-admin enroll\n{}",
        commands("moving", Some("From swamp"))
    );
    as_if_at_google(&project, &script).says("No changes, 1 unchanged");
}

#[test]
fn the_bolt_module_is_written() {
    let project = beside_a_cluster();
    shell(&project, &commands("moving", Some("From the Bolt tasks"))).succeeds();
    assert!(project.path("modules/kubernetes/tasks/swagger_k8s_create_core_v1_node.json").exists());
}
