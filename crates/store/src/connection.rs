//! Opens a store, and runs statements on it with a time limit.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyConnectOptions, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, ConnectOptions, Connection, FromRow};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::postgres::Relay;
use crate::{Error, Location, migrate};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Statement = Query<'static, Any, AnyArguments>;

/// An open store. Clones share one connection, which is made again when it breaks.
#[derive(Clone, Debug)]
pub struct Store {
    location: Arc<Location>,
    idle: Arc<Mutex<Option<AnyConnection>>>,
}

impl Store {
    /// Opens the store, creating it and bringing its format up to date as needed.
    pub async fn open(location: &Location) -> Result<Self, Error> {
        // SQLite would create the file readable by all. An existing one is not opened here, because closing it would
        // drop the locks that SQLite holds on it elsewhere in this process.
        if let Some(path) = location.file().filter(|path| !path.exists()) {
            open_private(path).map_err(|error| Error::from_io(location, &error))?;
        }
        let mut connection = connect(location).await?;
        let migration = migrate::to_latest(&mut connection, location);
        let found = within(STATEMENT_TIMEOUT, location, migration).await?;
        if found > migrate::LATEST {
            return Err(Error::Newer { store: location.to_string(), found, known: migrate::LATEST });
        }
        Ok(Self { location: Arc::new(location.clone()), idle: Arc::new(Mutex::new(Some(connection))) })
    }

    /// Like [`Store::open`], for commands that only read: a file that does not exist is not created.
    pub async fn open_existing(location: &Location) -> Result<Option<Self>, Error> {
        if location.file().is_some_and(|path| matches!(path.try_exists(), Ok(false))) {
            return Ok(None);
        }
        Self::open(location).await.map(Some)
    }

    /// Whether the store is set up, or an error if a run could not use it. Unlike opening, it creates and migrates nothing.
    pub async fn inspect(location: &Location) -> Result<bool, Error> {
        if let Some(path) = location.file()
            && !path.try_exists().map_err(|error| Error::from_io(location, &error))?
        {
            return Ok(false);
        }
        let mut connection = connect(location).await?;
        match within(STATEMENT_TIMEOUT, location, migrate::found(&mut connection)).await? {
            found if found > migrate::LATEST => {
                Err(Error::Newer { store: location.to_string(), found, known: migrate::LATEST })
            }
            0 => Ok(false),
            _ => Self { location: Arc::new(location.clone()), idle: Arc::default() }
                .check_writable()
                .await
                .map(|()| true),
        }
    }

    /// Fails if nothing could be recorded now, as on a full disk or a read-only replica. It changes nothing.
    pub async fn check_writable(&self) -> Result<(), Error> {
        let mut connection = connect(&self.location).await?;
        let trial = sqlx::raw_sql("BEGIN; INSERT INTO windlass_clusters (stack, entry) VALUES ('', ''); ROLLBACK");
        within(STATEMENT_TIMEOUT, &self.location, trial.execute(&mut connection)).await.map(drop)
    }

    /// Where the store is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) async fn execute(&self, statement: Statement) -> Result<(), Error> {
        self.rows(statement).await.map(drop)
    }

    pub(crate) async fn fetch<T: for<'r> FromRow<'r, AnyRow>>(&self, statement: Statement) -> Result<Vec<T>, Error> {
        let rows = self.rows(statement).await?;
        rows.iter().map(T::from_row).collect::<Result<_, _>>().map_err(|error| Error::from_sql(&self.location, &error))
    }

    /// One column of text, sorted here because the two databases collate differently.
    pub(crate) async fn names(&self, statement: Statement) -> Result<Vec<String>, Error> {
        let mut names: Vec<String> = self.fetch(statement).await?.into_iter().map(|(name,)| name).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Runs an insert that takes the next number and returns it. It inserts nothing when another writer got that
    /// number first, and is then tried again.
    pub(crate) async fn append(&self, insert: impl Fn() -> Statement) -> Result<u64, Error> {
        loop {
            if let Some((number,)) = self.fetch::<(i64,)>(insert()).await?.pop() {
                return Ok(number.unsigned_abs());
            }
        }
    }

    async fn rows(&self, statement: Statement) -> Result<Vec<AnyRow>, Error> {
        let mut idle = self.idle.lock().await;
        // The connection is taken out while in use, so one that fails or is cancelled half way is never used again.
        let mut connection = match still_open(idle.take()).await {
            Some(connection) => connection,
            None => connect(&self.location).await?,
        };
        let rows = within(STATEMENT_TIMEOUT, &self.location, statement.fetch_all(&mut connection)).await?;
        *idle = Some(connection);
        Ok(rows)
    }
}

/// A connection may sit idle for hours while a cluster is built, and a statement is not always safe to send twice.
async fn still_open(connection: Option<AnyConnection>) -> Option<AnyConnection> {
    let mut connection = connection?;
    matches!(timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(()))).then_some(connection)
}

pub(crate) async fn connect(location: &Location) -> Result<AnyConnection, Error> {
    sqlx::any::install_default_drivers();
    let url = location.url()?;
    let relay = match location.file() {
        Some(_) => None,
        None => Some(
            timeout(CONNECT_TIMEOUT, Relay::open(location, &url))
                .await
                .map_err(|_| late(CONNECT_TIMEOUT, location))??,
        ),
    };
    let url = relay.as_ref().map_or(&url, |relay| &relay.url);
    within(CONNECT_TIMEOUT, location, async {
        let mut connection = AnyConnectOptions::from_url(url)?.disable_statement_logging().connect().await?;
        if location.file().is_some() {
            sqlx::raw_sql("PRAGMA busy_timeout = 30000").execute(&mut connection).await?;
        }
        Ok(connection)
    })
    .await
}

pub(crate) async fn within<T>(
    limit: Duration,
    location: &Location,
    work: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, Error> {
    timeout(limit, work).await.map_err(|_| late(limit, location))?.map_err(|error| Error::from_sql(location, &error))
}

fn late(limit: Duration, location: &Location) -> Error {
    Error::Unreachable { store: location.to_string(), cause: format!("no answer in {} s", limit.as_secs()) }
}

/// Opens a file, creating it and its folders for this user alone.
pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_disk_is_named_and_what_was_stored_survives() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("state.db").into()).await.unwrap();
        store.remember_clusters("shops", &["shop-1".into()]).await.unwrap();
        store.execute(sqlx::query("PRAGMA max_page_count = 1")).await.unwrap();
        let error = store.remember_clusters("shops", &["x".repeat(100_000)]).await.unwrap_err();
        assert!(matches!(error, Error::Full { .. }), "{error}");
        assert_eq!(store.clusters("shops").await.unwrap(), ["shop-1"]);
    }
}
