//! The agent over many cycles, kills and rivals. `cargo xtask soak` runs these at full size.

use std::fs;
use std::path::Path;
use std::time::Duration;

use windlass_testkit::{Identity, cluster};

use super::rig::*;
use crate::harness::Project;

const OBJECTS: usize = 5;

fn setting(name: &str, quick: u64) -> u64 {
    std::env::var(format!("WINDLASS_TEST_{name}")).map_or(quick, |value| value.parse().unwrap())
}

fn stack(prefix: &str) -> (Project, String, Identity) {
    let ((project, name), user) = (Project::on(cluster(), prefix), cluster().new_admin());
    (project.with_env("KUBECONFIG", &user.kubeconfig), name, user)
}

fn release(project: &Project, version: u64) -> String {
    let objects: String = (0..OBJECTS).map(|n| config_map(&format!("c{n}"), &version.to_string())).collect();
    commit(project.write("all.yaml", &objects), "Release")
}

fn bytes_in(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.flat_map(|file| file.metadata()).map(|file| file.len()).sum()
}

/// Its resident memory in KiB, and its open files. Each is the least of a few looks, as a cycle holds more for a while.
fn footprint(agent: &mut Agent) -> (u64, usize) {
    let look = |_| {
        agent.goes_round(1);
        let status = fs::read_to_string(agent.process().join("status")).unwrap();
        let memory =
            status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
        (memory.unwrap(), fs::read_dir(agent.process().join("fd")).unwrap().count())
    };
    (0..10).map(look).fold((u64::MAX, usize::MAX), |least, it: (u64, _)| (least.0.min(it.0), least.1.min(it.1)))
}

#[test]
#[cfg(target_os = "linux")]
fn memory_files_and_disk_stay_flat_and_an_idle_cycle_costs_a_plan() {
    let (project, _, user) = stack("flat");
    let first = release(&project, 0);
    let mut agent = Agent::following(&project, "--interval 5ms");
    agent.until_it_tells_of(&first);
    // Each round has a commit, a look at the page, and idle cycles.
    let mut version = 0;
    let mut work = |agent: &mut Agent, cycles: u64| {
        let goal = agent.cycles() + cycles;
        while agent.cycles() < goal {
            version += 1;
            assert!(agent.until_it_tells_of(&release(&project, version)).ends_with("made 5 changes"));
            agent.get("/");
            agent.goes_round(cycles.min(50));
        }
    };
    let cycles = setting("CYCLES", 20);
    work(&mut agent, cycles / 5);
    let before = footprint(&mut agent);
    work(&mut agent, cycles);
    let after = footprint(&mut agent);

    let (disk, mark, from) = (bytes_in(&project.home()), cluster().audit_mark(), agent.cycles());
    agent.goes_round(30);
    let idle = cluster().requests_since(mark, &user.name);
    let (idle_cycles, total) = (agent.cycles() - from, agent.cycles());
    assert_eq!(bytes_in(&project.home()), disk);
    agent.terminate().succeeds();
    let (planner, mark) = (cluster().new_admin(), cluster().audit_mark());
    project.with_env("KUBECONFIG", &planner.kubeconfig).run("plan --detailed-exitcode").succeeds();
    let plan = cluster().requests_since(mark, &planner.name).len() as u64;
    println!("{total} cycles: (KiB, files) went from {before:?} to {after:?}, with {disk} bytes on disk");
    println!("{} requests in {idle_cycles} idle cycles, and {plan} in a plan", idle.len());

    assert!(after.0 <= before.0 + 8 * 1024 && after.1 <= before.1 + 4, "from {before:?} to {after:?}");
    assert!(idle.iter().all(|request| !request.is_write()));
    // The count starts and ends inside a cycle.
    assert!(idle.len() as u64 <= (idle_cycles + 2) * plan, "{plan} in a plan, and in {idle_cycles} cycles {idle:#?}");
}

#[test]
#[ignore = "slow: a crowd"]
fn two_agents_and_a_stale_third_settle_on_the_last_commit_however_they_are_killed() {
    let (project, name, user) = stack("rivals");
    let mut random = fastrand::Rng::with_seed(setting("SEED", 1));
    let first = release(&project, 0);
    git(&project, &["branch", "stale"]);
    let start = |number: usize, reference: &str| {
        let line = format!("--interval 50ms --ref {reference} --state ../{number}.db");
        Agent::following(&project, &line)
    };
    let mut agents = [start(0, "main"), start(1, "main")];
    agents.iter_mut().for_each(|agent| drop(agent.until_it_tells_of(&first)));
    let mut stale = start(2, "stale");
    let kills = setting("AGENT_KILLS", 3);
    let values = || (0..OBJECTS).map(|n| live(&name, &format!("c{n}"))).collect::<Vec<_>>();
    for version in 1..=kills {
        let mark = cluster().audit_mark();
        release(&project, version);
        agents[0].until("a run begins", |_| !cluster().writes_since(mark, &user.name).is_empty());
        std::thread::sleep(Duration::from_millis(random.u64(0..100)));
        let victim = random.usize(0..2);
        agents[victim].kill();
        agents[victim] = start(victim, "main");
        agents[0].until("the commit is out", |_| values() == vec![version.to_string(); OBJECTS]);
        agents.iter_mut().for_each(|agent| agent.goes_round(2));
    }
    let mark = cluster().audit_mark();
    agents.iter_mut().chain([&mut stale]).for_each(|agent| agent.goes_round(5));
    assert_eq!(cluster().writes_since(mark, &user.name), []);
    assert_eq!(values(), vec![kills.to_string(); OBJECTS]);
    stale.terminate().succeeds().never_says(" made ");
    // A killed agent's checkout is taken over by the next.
    assert!(!project.home().join("cache/checkouts/3").exists());
}
