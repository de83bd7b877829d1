//! A run that was killed, interrupted or failed goes on where it was.

use std::process::Stdio;

use super::*;
use crate::gke::service::SLOW;

const ONCE_EACH: [&str; 4] = ["create a", "create admin", "create b", "create site"];

fn sorted_writes(service: &Service) -> Vec<String> {
    let mut writes = service.writes();
    writes.sort();
    writes
}

#[test]
fn a_run_that_is_killed_at_random_creates_each_cluster_once() {
    let rounds = std::env::var("WINDLASS_TEST_WORKFLOWS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..rounds {
        let (service, mut random) = (repository(Duration::from_millis(200)), fastrand::Rng::with_seed(seed));
        workflow(&service, "build", BUILD);
        let mut child = service.start_until("workflow run build", "create admin");
        for _ in 0..5 {
            std::thread::sleep(Duration::from_millis(random.u64(0..700)));
            child.kill().and_then(|()| child.wait()).unwrap();
            child = service
                .project
                .command(&["workflow", "resume", "build"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
        }
        assert!(child.wait().unwrap().success(), "seed {seed}");
        assert_eq!(sorted_writes(&service), ONCE_EACH, "seed {seed}");
        assert_eq!(service.run("workflow resume build --json").succeeds().json()["status"], "succeeded");
    }
}

#[test]
fn a_run_has_one_process_and_goes_on_after_its_time_ran_out_whatever_its_guard_says_by_then() {
    let service = repository(SLOW);
    let guard = "guard: '${{ model.method(\"admin\", \"sync\").status != \"not_found\" }}'";
    workflow(
        &service,
        "build",
        &format!("jobs: [{{name: j, steps: [{{name: admin, {guard}, task: {{run(admin, create)}}}}]}}]"),
    );
    let child = service.start_until("workflow run build --timeout 2 --json", "create admin");
    service.run("workflow resume build").fails().says("another process is at work");
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).fails().json()["status"], "cancelled");
    assert_eq!(steps(&service.run("workflow resume build --json").succeeds()), ["admin succeeded"]);
    assert_eq!(service.writes(), ["create admin"]);
}

#[test]
fn a_failed_run_is_redone_from_a_step_with_new_inputs() {
    let service = repository(Duration::ZERO);
    let gate = "  - {name: gate, after(admin), task: {type: assert, expr: inputs.go, message: not yet}}\n  - {name: site, after(gate)";
    workflow(
        &service,
        "build",
        &format!("inputs: {{go: {{type: boolean}}}}\n{}", BUILD.replace("  - {name: site, after(admin)", gate)),
    );
    assert_eq!(
        steps(&service.run("workflow run build --input go=false --json").fails())[..3],
        ["admin succeeded", "gate failed", "site pending"]
    );
    service.run("workflow resume build --from gate --input go=true").succeeds().never_says("build/admin");
    assert_eq!(sorted_writes(&service), ONCE_EACH);
}
