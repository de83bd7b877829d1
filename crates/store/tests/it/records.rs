use futures::future::join_all;
use serde_json::json;
use windlass_engine::{Journal, Recorded, Snapshot, Stage};
use windlass_model::Address;
use windlass_store::{Ending, NewRun, RunStatus};

use crate::database::{Database, an_apply};

on_both!(
    a_run_is_kept_with_its_report_and_snapshot,
    runs_are_numbered_within_their_stack,
    the_journal_gives_the_last_stage,
    states_recorded_at_once_each_get_a_version,
    clusters_are_remembered_until_forgotten,
);

async fn a_run_is_kept_with_its_report_and_snapshot(database: Database) {
    let address = Address::new("", "ConfigMap", Some("shop"), "flags");
    let body = json!({"data": {"text": "it's \0 café"}});
    let resource = Recorded {
        address,
        site: None,
        sources: vec![],
        body: body.into(),
        secret: vec![],
        unknown: vec![],
        referred: vec![],
        provenance: None,
        no_wait: false,
        outside: false,
    };
    let mut snapshot = Snapshot::default();
    snapshot.resources.push(resource);
    let open = database.open().await.start_run(&an_apply()).await.expect("a run");
    open.save_snapshot(&Snapshot::default()).await.expect("saved");
    open.save_snapshot(&snapshot).await.expect("saved again");

    let store = database.open().await;
    assert_eq!(store.runs("shops", 9).await.expect("runs")[0].status, RunStatus::Running);
    assert_eq!(store.report("shops", 1).await.expect("no report"), None);
    open.finish(Ending::Failed, &json!({"create": 1}), &json!({"changes": []})).await.expect("finished");

    let run = store.run("shops", 1).await.expect("read").expect("found");
    assert_eq!((run.details, run.status, run.summary), (an_apply(), RunStatus::Failed, json!({"create": 1})));
    assert!(run.ended.is_some());
    assert_eq!(store.report("shops", 1).await.expect("a report"), Some(json!({"changes": []})));
    assert_eq!(store.snapshot("shops", 1).await.expect("a snapshot"), Some(snapshot));
    assert_eq!(store.run("shops", u64::MAX).await.expect("no run"), None);
}

async fn runs_are_numbered_within_their_stack(database: Database) {
    let store = database.open().await;
    for (stack, number) in [("shops", 1), ("shops", 2), ("lab", 1), ("shops", 3)] {
        let run = NewRun { stack: stack.into(), commit: None, ..an_apply() };
        assert_eq!(store.start_run(&run).await.expect("a run").number(), number);
    }
    let newest: Vec<_> = store.runs("shops", 2).await.expect("runs").iter().map(|run| run.number).collect();
    assert_eq!(newest, [3, 2]);
    assert_eq!(store.stacks().await.expect("stacks"), ["lab", "shops"]);
}

async fn the_journal_gives_the_last_stage(database: Database) {
    let store = database.open().await;
    let started = Stage::Started { operation: "operations/1".into() };
    store.record("clusters/a", Stage::Intended { method: "create".into() }).await.expect("recorded");
    store.record("clusters/a", started.clone()).await.expect("recorded");
    assert_eq!(database.open().await.last("clusters/a").await, Ok(Some(started)));
    assert_eq!(store.last("clusters/b").await, Ok(None));
}

async fn states_recorded_at_once_each_get_a_version(database: Database) {
    let record = async |index: u64| {
        (database.open().await.record_state("site", "sync", &json!(index)).await.expect("recorded"), json!(index))
    };
    let recorded = join_all((0..8).map(record)).await;
    let store = database.open().await;
    for (version, value) in recorded {
        assert_eq!(store.state("site", version).await.expect("read").expect("found").value, value);
    }
    assert_eq!(store.latest_state("site").await.expect("read").expect("found").version, 8);
    assert_eq!(store.resources_with_states().await.expect("names"), ["site"]);
}

async fn clusters_are_remembered_until_forgotten(database: Database) {
    let store = database.open().await;
    store.remember_clusters("shops", &["b".into(), "a".into()]).await.expect("remembered");
    store.remember_clusters("shops", &["c".into(), "a".into()]).await.expect("remembered");
    store.forget_cluster("shops", "b").await.expect("forgotten");
    assert_eq!(store.clusters("shops").await.expect("entries"), ["a", "c"]);
    assert!(store.clusters("lab").await.expect("entries").is_empty());
}
