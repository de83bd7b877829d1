//! What can go wrong with a store, and what to do about it.

use std::io;

use windlass_model::{Code, Problem};

use crate::Location;

/// A failure of the store. No text here holds a password.
#[derive(Debug, Clone, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("the store's location cannot be used: {reason}")]
    BadLocation { reason: String },
    #[error("cannot reach the store {store}: {cause}")]
    Unreachable { store: String, cause: String },
    #[error("cannot make a verified TLS connection to the store {store}: {cause}")]
    Untrusted { store: String, cause: String },
    #[error("cannot use the store {store}: {cause}")]
    Refused { store: String, cause: String },
    #[error("this role lacks a right in the store {store}: {cause}")]
    Forbidden { store: String, cause: String },
    #[error("the disk that holds the store {store} is full")]
    Full { store: String },
    #[error("the store {store} is damaged: {cause}")]
    Damaged { store: String, cause: String },
    #[error("the store {store} has format {found}, and this release knows formats up to {known}")]
    Newer { store: String, found: i64, known: i64 },
    #[error("the stack {stack} is locked by {holder}")]
    Locked { stack: String, holder: String },
    #[error("the lock in the store {store} was lost: {cause}")]
    LockLost { store: String, cause: String },
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::BadLocation { .. } => "give --state a file's path, or a URL such as postgres://USER@HOST/DATABASE",
            Self::Unreachable { .. } => {
                "check that it is up and that --state or WINDLASS_STATE names it, then run again"
            }
            Self::Untrusted { .. } => {
                "use the host name on the server's certificate, and add ?sslrootcert=FILE for a private authority"
            }
            Self::Refused { .. } => {
                "check that it exists and that this user may write to it, or name another with --state"
            }
            Self::Forbidden { .. } => {
                "have the tables' owner run `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ROLE`; \
                 the first user of a database needs CREATE on the schema"
            }
            Self::Full { .. } => "free some space and run again, or name a store elsewhere with --state",
            Self::Damaged { .. } => {
                "restore it from a backup, or move it aside: it holds history, and no resource depends on it"
            }
            Self::Newer { .. } => "upgrade windlass, or name another store with --state",
            Self::Locked { .. } => {
                "wait for that run to end, or raise --lock-timeout; the lock frees itself if its process dies"
            }
            Self::LockLost { .. } => "run the same command again to finish the job",
        }
    }

    pub(crate) fn damaged(store: &Location, cause: impl ToString) -> Self {
        Self::Damaged { store: store.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn from_io(location: &Location, error: &io::Error) -> Self {
        let (store, cause) = (location.to_string(), error.to_string());
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full { store },
            _ if location.file().is_some() => Self::Refused { store, cause },
            _ => Self::Unreachable { store, cause },
        }
    }

    pub(crate) fn from_sql(location: &Location, error: &sqlx::Error) -> Self {
        let store = location.to_string();
        match error {
            sqlx::Error::Io(error) => Self::from_io(location, error),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::RowNotFound => Self::damaged(location, error),
            sqlx::Error::Database(error) => {
                let (code, cause) = (error.code().unwrap_or_default(), error.message().to_owned());
                // SQLite's extended codes keep the primary one in their low byte.
                let sqlite = location.file().and_then(|_| code.parse::<u32>().ok()).map(|code| code & 0xff);
                match (sqlite, code.as_ref()) {
                    (Some(SQLITE_FULL), _) | (None, "53100") => Self::Full { store },
                    (Some(SQLITE_ERROR | SQLITE_CORRUPT | SQLITE_NOTADB), _) => Self::Damaged { store, cause },
                    (None, "XX001" | "XX002" | "42P01" | "42703") => Self::Damaged { store, cause },
                    (Some(SQLITE_BUSY), _) | (None, "53300" | "57P01" | "57P03") => Self::Unreachable { store, cause },
                    (None, INSUFFICIENT_PRIVILEGE) => Self::Forbidden { store, cause },
                    _ => Self::Refused { store, cause },
                }
            }
            other => Self::Unreachable { store, cause: other.to_string() },
        }
    }
}

pub(crate) const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// With our fixed statements, this means a missing table or column.
const SQLITE_ERROR: u32 = 1;
const SQLITE_BUSY: u32 = 5;
const SQLITE_CORRUPT: u32 = 11;
const SQLITE_FULL: u32 = 13;
const SQLITE_NOTADB: u32 = 26;

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Problem::error(&error).code(Code::Store).hint(error.hint())
    }
}
