//! Real processes, which are this test binary running the same test again.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use windlass_store::{RunStatus, Store};

use crate::database::{Database, an_apply};

const CHILD: &str = "WINDLASS_TEST_CHILD_STORE";

on_both!(eight_processes_open_a_new_store_and_leave_no_lock_when_killed);

async fn eight_processes_open_a_new_store_and_leave_no_lock_when_killed(database: Database) {
    if let Ok(url) = std::env::var(CHILD) {
        return run_until_killed(&url).await;
    }
    let mut children: Vec<Child> = (0..8).map(|_| spawn(&database)).collect();
    for child in &mut children {
        let mut lines = BufReader::new(child.stdout.as_mut().expect("a pipe")).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.ends_with("started")), "a process could not start its run");
    }
    let store = database.open().await;
    assert_eq!(statuses(&store).await, [RunStatus::Running; 8]);
    assert!(store.lock("shops", "parent", Duration::ZERO).await.is_err());

    for child in &mut children {
        child.kill().expect("killed");
        child.wait().expect("gone");
    }
    assert!(store.lock("shops", "parent", Duration::from_secs(30)).await.is_ok());
    // PostgreSQL takes a moment to see that a socket has closed.
    for _ in 0..100 {
        if statuses(&store).await.contains(&RunStatus::Running) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    assert_eq!(statuses(&store).await, [RunStatus::Interrupted; 8]);
}

async fn statuses(store: &Store) -> Vec<RunStatus> {
    store.runs("shops", 99).await.expect("runs").iter().map(|run| run.status).collect()
}

fn spawn(database: &Database) -> Child {
    Command::new(std::env::current_exe().expect("this binary"))
        .args(["eight_processes_open_a_new_store_and_leave_no_lock_when_killed::sqlite", "--nocapture"])
        .env(CHILD, &database.url)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("a process")
}

async fn run_until_killed(url: &str) {
    let store = Store::open(&url.parse().expect("a location")).await.expect("the store opens");
    let _run = store.start_run(&an_apply()).await.expect("a run");
    let _lock = store.try_lock("shops", "child").await.expect("an attempt");
    std::io::Write::write_all(&mut std::io::stdout(), b"started\n").expect("written");
    // Standard input closes if the parent fails first.
    let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
}
