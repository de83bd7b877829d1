//! Where a store is, as `--state` names it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

use crate::Error;
use crate::postgres::Server;

/// Anything else is refused, since a misspelt `sslmode` would otherwise be ignored.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// A SQLite file or a PostgreSQL database. It prints without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct Location(Place);

#[derive(Clone, PartialEq, Eq)]
enum Place {
    File(PathBuf),
    Postgres(Url),
}

impl Location {
    /// The file, unless this is a PostgreSQL database.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Place::File(path) => Some(path),
            Place::Postgres(_) => None,
        }
    }

    /// The URL to connect to, password and all.
    pub(crate) fn url(&self) -> Result<Url, Error> {
        match &self.0 {
            Place::Postgres(url) => Ok(url.clone()),
            Place::File(path) => {
                let path = path.canonicalize().map_err(|error| Error::from_io(self, &error))?;
                let escaped = path.to_str().ok_or_else(|| bad("its path is not UTF-8"))?.replace('%', "%25");
                Ok(SqliteConnectOptions::new().filename(escaped).to_url_lossy())
            }
        }
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self(Place::File(path))
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        match text.split_once(':') {
            Some(("postgres" | "postgresql", _)) => postgres(text).map(|url| Self(Place::Postgres(url))),
            Some(("sqlite", path)) => file(path.strip_prefix("//").unwrap_or(path)),
            _ if text.contains("://") => Err(bad("only sqlite:// and postgres:// are known")),
            _ if text.contains("host=") || text.contains("password=") => {
                Err(bad("it is a list of keywords, not a URL"))
            }
            _ => file(text),
        }
    }
}

fn file(path: &str) -> Result<Location, Error> {
    if path.is_empty() { Err(bad("it is empty")) } else { Ok(PathBuf::from(path).into()) }
}

fn postgres(text: &str) -> Result<Url, Error> {
    const ENCODE: &str = "the URL is malformed; percent-encode any /, ?, # or @ in its user and password";
    let url = Url::parse(text).map_err(|_| bad(ENCODE))?;
    // The rest of a password with a bare `/` in it would be taken for the database's name, and printed.
    if url[url::Position::BeforePath..].contains('@') || url.fragment().is_some() || url.cannot_be_a_base() {
        return Err(bad(ENCODE));
    }
    if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&name.as_ref())) {
        return Err(bad(format!("the URL has a parameter other than {}", PARAMETERS.join(", "))));
    }
    Server::of(&url).map(|_| url)
}

fn bad(reason: impl Into<String>) -> Error {
    Error::BadLocation { reason: reason.into() }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::File(path) => path.display().fmt(f),
            Place::Postgres(url) => {
                write!(f, "postgres://{}", &url[url::Position::BeforeHost..url::Position::AfterPath])
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_printed_however_it_was_typed() {
        for text in [
            "postgres://ana:hunter2@db.invalid/a",
            "postgres://db.invalid/a?password=hunter2",
            "postgres://db.invalid/a?sslpassword=hunter2",
            "postgres://ana:12/hunter2@db.invalid/a",
            "postgres://ana:a#hunter2@db.invalid/a",
            "postgres:/ana:hunter2@db.invalid/a",
            "mysql://ana:hunter2@db.invalid/a",
            "host=db.invalid password=hunter2",
        ] {
            let printed = format!("{:?}", text.parse::<Location>());
            assert!(!printed.contains("hunter2"), "{printed}");
        }
    }
}
