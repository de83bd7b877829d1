use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use url::Url;
use windlass_store::{Error, Location, Store};

use crate::database::{Database, an_apply};

on_both!(a_store_from_a_newer_release_is_refused, a_missing_table_is_damage, an_unreadable_record_is_damage);

async fn a_store_from_a_newer_release_is_refused(database: Database) {
    database.open().await;
    database.sql("INSERT INTO windlass_format VALUES (99)").await;
    assert!(matches!(Store::open(&database.location()).await, Err(Error::Newer { found: 99, .. })));
}

async fn a_missing_table_is_damage(database: Database) {
    let store = database.open().await;
    database.sql("DROP TABLE windlass_runs").await;
    assert!(matches!(store.start_run(&an_apply()).await, Err(Error::Damaged { .. })));
}

async fn an_unreadable_record_is_damage(database: Database) {
    let store = database.open().await;
    store.record_state("site", "get", &json!({"name": "site"})).await.expect("recorded");
    database.sql("UPDATE windlass_states SET state = substr(state, 1, 12)").await;
    assert!(matches!(store.latest_state("site").await, Err(Error::Damaged { .. })));
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_as_it_is() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "name: shops\n").unwrap();
    let error = Store::open(&file.path().to_owned().into()).await.unwrap_err();
    assert!(matches!(error, Error::Damaged { .. }), "{error}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "name: shops\n");
}

#[tokio::test]
async fn files_are_private_and_made_only_by_a_writer_whatever_their_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("café 100%41 #1?/state.db");
    let location = Location::from(path.clone());
    assert!(Store::open_existing(&location).await.unwrap().is_none());
    assert!(!path.exists());

    let _run = Store::open(&location).await.unwrap().start_run(&an_apply()).await.unwrap();
    let lock = path.with_added_extension("locks").read_dir().unwrap().next().unwrap().unwrap().path();
    for file in [path, lock] {
        let metadata = file.metadata().unwrap();
        assert!(metadata.len() > 0);
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_is_unreachable_and_its_password_is_not_shown() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let location = format!("postgres://ci:hunter2@{}/a", listener.local_addr().unwrap()).parse().unwrap();
    let (result, ()) = tokio::join!(Store::open(&location), async { drop(listener.accept().await) });
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run under .ci/with-postgres"]
async fn a_broken_connection_is_made_again() {
    let database = Database::postgres().await;
    let store = database.open().await;
    database.end_sessions().await;
    assert_eq!(store.record_state("site", "get", &json!(1)).await.unwrap(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL with a certificate for localhost: run under .ci/with-postgres"]
async fn tls_checks_the_authority_and_the_host_name() {
    let database = Database::postgres().await;
    let authority = std::env::var("WINDLASS_TEST_POSTGRES_CA").unwrap();
    let open = async |host: &str, parameter: &str, value: &str| {
        let mut url = Url::parse(&database.url).unwrap();
        url.set_host(Some(host)).unwrap();
        url.query_pairs_mut().append_pair(parameter, value);
        Store::open(&url.as_str().parse().unwrap()).await
    };
    open("localhost", "sslrootcert", &authority).await.unwrap();
    assert!(matches!(open("127.0.0.1", "sslrootcert", &authority).await, Err(Error::Untrusted { .. })));
    assert!(matches!(open("localhost", "sslmode", "verify-full").await, Err(Error::Untrusted { .. })));
    assert!(matches!(open("localhost", "password", "wrong").await, Err(Error::Refused { .. })));
}
