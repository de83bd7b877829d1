use std::path::PathBuf;
use std::process::Command;

use windlass_testkit::eventually;

use super::home::Home;
use crate::harness::Ran;

/// The id and the program of each process that works in the home, as all of a sandbox's do.
fn processes(home: &Home) -> Vec<(String, String)> {
    let describe = |process: PathBuf| {
        process.join("cwd").read_link().ok().filter(|folder| folder.starts_with(home.path()))?;
        let program = std::fs::read_to_string(process.join("comm")).ok()?;
        Some((process.file_name()?.to_str()?.to_owned(), program.trim().to_owned()))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| describe(entry.path())).collect()
}

fn ids(home: &Home, programs: &[&str]) -> Vec<String> {
    processes(home).into_iter().filter(|(_, name)| programs.contains(&name.as_str())).map(|(id, _)| id).collect()
}

fn send(signal: &str, ids: &[String]) {
    Ran::of(Command::new("sh").args(["-c", r#"kill -s "$0" "$@""#, signal]).args(ids)).succeeds();
}

#[test]
#[ignore = "slow: starts clusters of its own"]
fn a_cluster_survives_kills_and_down_leaves_no_process() {
    let home = Home::new();
    home.kubectl("default", "create configmap kept");
    let exports = home.json("env");
    let server = home.json("status")["clusters"][0]["server"].take();
    let assert_intact = || {
        assert_eq!(home.kubectl("default", "get configmap kept -o name"), "configmap/kept\n");
        assert_eq!(home.json("env"), exports);
        assert_eq!(home.json("status")["clusters"][0]["server"], server);
        assert_eq!(processes(&home).len(), 6);
    };

    let etcd = ids(&home, &["etcd"]);
    send("KILL", &etcd);
    eventually("etcd is back", || ids(&home, &["etcd"]).iter().any(|id| !etcd.contains(id)));
    assert_intact();

    send("KILL", &ids(&home, &["windlass"]));
    eventually("the control plane has ended too", || processes(&home).is_empty());
    assert_eq!(home.json("status")["running"], false);
    assert_intact();

    // Frozen first, so that neither reacts to the other's death, and the control plane is left with no keeper.
    let keepers = ids(&home, &["windlass", "sh"]);
    send("STOP", &keepers);
    send("KILL", &keepers);
    eventually("only the control plane is left", || processes(&home).len() == 4);
    home.json("down");
    assert_eq!(processes(&home), []);
}

#[test]
fn down_spares_a_process_that_has_a_dead_sandbox_s_id() {
    use std::os::unix::process::CommandExt;

    let home = Home::new();
    let pid = home.json("up")["pid"].to_string();
    send("KILL", std::slice::from_ref(&pid));
    eventually("it has ended", || processes(&home).is_empty());

    let mut bystander = Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
    let (lock, cluster) = (home.path().join("sandbox/daemon.lock"), home.path().join("sandbox/clusters/old"));
    let stale = std::fs::read_to_string(&lock).unwrap().replacen(&pid, &bystander.id().to_string(), 1);
    std::fs::write(lock, stale).unwrap();
    std::fs::create_dir_all(&cluster).unwrap();
    std::fs::write(cluster.join("processes.lock"), bystander.id().to_string()).unwrap();

    home.json("down");
    let ended = bystander.try_wait().unwrap();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    assert_eq!(ended, None);
}

#[test]
fn deleting_the_home_stops_the_sandbox() {
    let home = Home::new();
    let process = PathBuf::from(format!("/proc/{}/cwd", home.json("up")["pid"]));
    std::fs::remove_dir_all(home.path()).unwrap();
    eventually("it has ended", || process.read_link().is_err());
}
