use serde_json::json;
use windlass_engine::{Journal, Stage, Until};
use windlass_model::FieldPath;
use windlass_store::RunStatus;

use crate::database::{Database, an_apply};

on_both!(a_store_in_format_1_still_opens);

async fn a_store_in_format_1_still_opens(database: Database) {
    if database.location().file().is_none() {
        database.sql("CREATE FUNCTION unhex(text) RETURNS bytea AS $$ SELECT decode($1, 'hex') $$ LANGUAGE sql").await;
    }
    database.sql(include_str!("../fixtures/format-1.sql")).await;
    let store = database.open().await;

    let runs = store.runs("shops", 9).await.expect("runs");
    assert_eq!((runs[0].status, runs[1].status), (RunStatus::Interrupted, RunStatus::Succeeded));
    assert_eq!((&runs[1].details, runs[1].started.as_second()), (&an_apply(), 1_798_210_800));
    assert_eq!(store.report("shops", 1).await.expect("read"), Some(json!({"stack": "shops", "run": 1})));
    let snapshot = store.snapshot("shops", 1).await.expect("read").expect("found");
    assert_eq!(snapshot.resources[0].address.to_string(), "shop-1:Secret/shop/db");
    assert_eq!(snapshot.resources[0].secret, [FieldPath::keys(["data", "password"])]);
    assert_eq!(snapshot.dependencies[0].until, Until::PreferablyWritten);
    assert_eq!(store.last("clusters/a").await, Ok(Some(Stage::Started { operation: "operations/1".into() })));
    assert_eq!(store.latest_state("site").await.expect("read").expect("found").value, json!({"state": "RUNNING"}));
    assert_eq!(store.clusters("shops").await.expect("entries"), ["shop-1"]);
    assert_eq!(store.start_run(&an_apply()).await.expect("a run").number(), 3);
}
