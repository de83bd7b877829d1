//! An empty database for one test.

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use url::Url;
use windlass_store::{Location, NewRun, Store};

pub struct Database {
    pub url: String,
    _folder: Option<TempDir>,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        Self { url: format!("sqlite://{}/state.db", folder.path().display()), _folder: Some(folder) }
    }

    pub async fn postgres() -> Self {
        let server = Self { url: std::env::var("WINDLASS_TEST_POSTGRES").expect("a server's URL"), _folder: None };
        let name = format!("windlass_test_{}", fastrand::u64(..));
        server.sql(&format!("CREATE DATABASE {name}")).await;
        let mut url = Url::parse(&server.url).expect("a URL");
        url.set_path(&name);
        Self { url: url.into(), _folder: None }
    }

    pub fn location(&self) -> Location {
        self.url.parse().expect("a location")
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.location()).await.expect("the store opens")
    }

    /// Runs statements behind the store's back.
    pub async fn sql(&self, statements: &str) {
        sqlx::any::install_default_drivers();
        let url = if self.location().file().is_some() { format!("{}?mode=rwc", self.url) } else { self.url.clone() };
        let mut connection = AnyConnection::connect(&url).await.expect("a connection");
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.expect("the statements run");
    }

    /// Ends every other session of a PostgreSQL database, as a restart of its server would.
    pub async fn end_sessions(&self) {
        let others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
        self.sql(&format!("SELECT pg_terminate_backend(pid, 5000) {others}")).await;
    }
}

pub fn an_apply() -> NewRun {
    NewRun {
        stack: "shops".into(),
        verb: "apply".into(),
        target: "lab".into(),
        user: "ci".into(),
        host: "runner".into(),
        commit: Some("0a1b2c3".into()),
    }
}
