//! A repository that was written from swamp's formats, and is kept outside ours.

use super::*;

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn its_workflows_do_what_their_readme_says() {
    let cases = std::path::PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").unwrap()).join("cases");
    let mut service = Service::new(Duration::from_millis(100));
    service.project = service.project.with_env("GCP_PROJECT", "acme-edge");
    service.project.remove("windlass.yaml").copy_from(&cases.join("swamp")).copy_from(&cases.join("swamp-workflows"));
    std::fs::rename(service.project.path("dot-swamp"), service.project.path(".swamp")).unwrap();
    let replicas = || service.get("vmwareClusters/vm-site/vmwareNodePools/workers")["config"]["replicas"].take();

    service.run("workflow run build-west").succeeds();
    let count = |verb: &str| service.writes().iter().filter(|write| write.starts_with(verb)).count();
    assert_eq!((count("create"), count("enroll")), (5, 1));
    assert_eq!(
        service.run("workflow run grow --input replicas=5 --json").succeeds().json()["approvalRequired"]["stepId"],
        "sign-off"
    );
    assert_eq!(replicas(), "3");
    service.run("workflow approve grow sign-off").succeeds();
    service.run("workflow resume grow").succeeds();
    assert_eq!(replicas(), "5");
    service.refuses("workflow run grow --input replicas=50").says("50 machines do not fit the rack");

    let check = "{type: assert, expr: \"vault.get(site-keys, BANNER) == 'harbour-' + 'lantern-41'\", message: wrong}";
    workflow(&service, "banner", &format!("jobs: [{{name: j, steps: [{{name: s, task: {check}}}]}}]"));
    service.run("workflow run banner").succeeds();
}
