//! A store that cannot be used stops a run before its first write, and one that fails later hides nothing.

use std::net::TcpListener;
use std::path::PathBuf;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use super::rig::{APPLY, Rig, Version, wait};
use crate::harness::Ran;

fn file(rig: &Rig) -> PathBuf {
    rig.home().join("state.db")
}

fn tamper(rig: &Rig, statement: &'static str) {
    let options = SqliteConnectOptions::new().filename(file(rig));
    wait(async move {
        let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
        sqlx::query(statement).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}

#[test]
fn a_store_that_cannot_be_used_stops_the_run_before_any_write() {
    let rig = Rig::applied();
    rig.declare(Version::edition(1)).take_writes();
    let assert_stopped = |ran: Ran, cause: &str| {
        let ran = ran.fails().says(cause).says("hint");
        assert_eq!(rig.take_writes(), [""; 0], "{}", ran.output());
    };

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ci:marker-in-password@{}/windlass", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().for_each(drop));
    assert_stopped(rig.run(&format!("{APPLY} --state {url}")), "reach");

    // A limit on the size of files stands in for a full disk.
    let mut limited = rig.project.program("/bin/sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 1; exec "$@""#, "sh", env!("CARGO_BIN_EXE_windlass")]);
    assert_stopped(Ran::of(limited.args(APPLY.split(' ')).env("WINDLASS_HOME", rig.home())), "state.db");

    tamper(&rig, "INSERT INTO windlass_format VALUES (99)");
    assert_stopped(rig.run(APPLY), "format 99");

    std::fs::remove_dir_all(rig.home()).unwrap();
    let damaged = rig.project.scratch("damaged.db");
    std::fs::write(&damaged, "not a database\n".repeat(100)).unwrap();
    assert_stopped(rig.run(&format!("{APPLY} --state {}", damaged.display())), "damaged");

    rig.run(APPLY).succeeds();
    rig.assert_is(Version::edition(1));
}

#[test]
fn a_store_that_fails_during_a_run_does_not_hide_what_was_applied() {
    let (rig, next) = (Rig::applied(), Version::edition(1));
    let before = rig.google.writes().len();
    rig.google.hold_operations(true);
    let mut run = rig.declare(next).start(&format!("{APPLY} -o json"));
    run.until("an operation has started", || rig.google.writes().len() > before);
    tamper(&rig, "DROP TABLE windlass_snapshots");
    rig.google.hold_operations(false);
    let ran = run.finish().fails().says("the changes stand");
    assert_eq!(ran.changes().len(), 10);
    assert!(ran.json()["changes"].as_array().unwrap().iter().all(|change| change["result"] == "done"));
    std::fs::remove_dir_all(rig.home()).unwrap();
    rig.assert_is(next);
}
