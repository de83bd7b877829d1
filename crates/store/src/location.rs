//! Where a store is, as `--state` names it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

use crate::Error;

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
    let mut url = Url::parse(text).map_err(|_| bad(ENCODE))?;
    // The rest of a password with a bare `/` in it would be taken for the database's name, and printed.
    if url[url::Position::BeforePath..].contains('@') || url.fragment().is_some() || url.cannot_be_a_base() {
        return Err(bad(ENCODE));
    }
    if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&name.as_ref())) {
        return Err(bad(format!("the URL has a parameter other than {}", PARAMETERS.join(", "))));
    }
    let options = PgConnectOptions::from_url(&url).map_err(|error| bad(error.to_string()))?;
    let setting = |name: &str| {
        let given = url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        given.or_else(|| std::env::var(format!("PG{}", name.to_ascii_uppercase())).ok()).filter(|it| !it.is_empty())
    };
    let is_local =
        options.get_socket().is_some() || is_local(&setting("hostaddr").unwrap_or(options.get_host().into()));
    let mode = setting("sslmode").map(|mode| mode.parse::<PgSslMode>()).transpose();
    let mode = mode.map_err(|_| bad("PGSSLMODE names no mode; write one such as verify-full"))?;
    let stricter = match (mode, setting("sslrootcert")) {
        (None, authority) if !is_local || authority.is_some() => Some("verify-full"),
        // As in psql.
        (Some(PgSslMode::Require), Some(_)) => Some("verify-ca"),
        _ => None,
    };
    if let Some(mode) = stricter {
        url.query_pairs_mut().append_pair("sslmode", mode);
    }
    Ok(url)
}

fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || host.starts_with('/') || address.is_ok_and(|address| address.is_loopback())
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

    fn verifies(text: &str) -> bool {
        postgres(text).unwrap().as_str().ends_with("sslmode=verify-full")
    }

    #[test]
    fn tls_is_verified_unless_the_server_is_local_or_the_url_says_otherwise() {
        assert!(verifies("postgres://db.invalid/a"));
        assert!(verifies("postgres://localhost/a?host=db.invalid"));
        assert!(verifies("postgres://localhost/a?hostaddr=192.0.2.1"));
        assert!(verifies("postgres://localhost/a?sslrootcert=ca.pem"));
        let required = postgres("postgres://db.invalid/a?sslmode=require&sslrootcert=ca.pem").unwrap();
        assert!(required.as_str().ends_with("sslmode=verify-ca"));
        for local in
            ["localhost/a", "127.0.0.1/a", "[::1]/a", "/a?host=/run/postgresql", "db.invalid/a?sslmode=disable"]
        {
            assert!(!verifies(&format!("postgres://{local}")), "{local}");
        }
    }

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
