use std::time::Duration;

use windlass_store::{Attempt, Error};

use crate::database::Database;

on_both!(
    a_second_run_is_told_who_holds_the_lock,
    a_waiter_gets_the_lock_once_it_is_dropped,
    a_holder_learns_of_its_loss
);

async fn a_second_run_is_told_who_holds_the_lock(database: Database) {
    let (first, second) = (database.open().await, database.open().await);
    let lock = first.lock("shops", "ci@runner", Duration::ZERO).await.expect("free");
    let refusal = second.lock("shops", "other", Duration::ZERO).await.expect_err("held");
    assert_eq!(refusal.to_string(), "the stack shops is locked by ci@runner");
    assert!(matches!(second.try_lock("../lab", "other").await, Ok(Attempt::Acquired(_))));
    lock.release().await;
    assert!(matches!(second.try_lock("shops", "other").await, Ok(Attempt::Acquired(_))));
}

async fn a_waiter_gets_the_lock_once_it_is_dropped(database: Database) {
    let store = database.open().await;
    let lock = store.lock("shops", "first", Duration::ZERO).await.expect("free");
    let leave = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        drop(lock);
    };
    let (second, ()) = tokio::join!(store.lock("shops", "second", Duration::from_secs(60)), leave);
    assert!(second.is_ok());
    assert!(matches!(store.try_lock("shops", "third").await, Ok(Attempt::HeldBy(holder)) if holder == "second"));
}

async fn a_holder_learns_of_its_loss(database: Database) {
    let lock = database.open().await.lock("shops", "ci", Duration::ZERO).await.expect("free");
    assert!(tokio::time::timeout(Duration::from_millis(100), lock.lost()).await.is_err());
    match database.location().file() {
        Some(file) => std::fs::remove_dir_all(file.with_added_extension("locks")).expect("removed"),
        None => database.end_sessions().await,
    }
    assert!(matches!(lock.lost().await, Error::LockLost { .. }));
}
