//! Where a PostgreSQL server is, and how far to trust it.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use url::Url;
use windlass_transport::{Handshake, Identity, Tls, TlsFault, Trust};

use crate::{Error, Location};

/// The message that asks a server to start TLS: its length, and the code 1234.5679.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// As a value of `sslrootcert`, the system's authorities.
const SYSTEM: &str = "system";

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A URL's settings, with those of the `PG…` variables where it has none.
pub(crate) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    host: String,
    /// Where to connect in place of looking `host` up.
    address: Option<String>,
    pub(super) port: u16,
    security: Security,
    authority: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Security {
    Plain,
    /// TLS if the server offers it.
    Preferred(Check),
    Required(Check),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Check {
    Nothing,
    Authority,
    AuthorityAndName,
}

impl Server {
    pub fn of(url: &Url) -> Result<Self, Error> {
        let bad = |reason: String| Error::BadLocation { reason };
        let options = PgConnectOptions::from_url(url).map_err(|error| bad(error.to_string()))?;
        let setting = |name: &str| {
            let given = url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned());
            given.or_else(|| std::env::var(format!("PG{}", name.to_ascii_uppercase())).ok()).filter(|it| !it.is_empty())
        };
        let host = options.get_socket().map_or(options.get_host().to_owned(), |folder| folder.display().to_string());
        let (host, address) = (host.trim_matches(['[', ']']).to_owned(), setting("hostaddr"));
        let mode = setting("sslmode").map(|mode| mode.parse::<PgSslMode>()).transpose();
        let mode = mode.map_err(|_| bad("PGSSLMODE names no mode; write one such as verify-full".into()))?;
        // A `sslmode` that was written for psql may count on the authority in psql's default place.
        let authority = setting("sslrootcert").or_else(|| {
            let default = mode.and(std::env::home_dir())?.join(".postgresql/root.crt");
            default.is_file().then(|| default.display().to_string())
        });
        let security = security(mode, authority.as_deref(), is_loopback(address.as_ref().unwrap_or(&host)));
        let (certificate, key) = (setting("sslcert"), setting("sslkey"));
        Ok(Self { host, address, port: options.get_port(), security, authority, certificate, key })
    }

    /// Connects, and secures the connection. No password has been sent when this returns.
    pub(super) async fn connect(&self, location: &Location) -> Result<Box<dyn Duplex>, Error> {
        let untrusted = |cause: String| Error::Untrusted { store: location.to_string(), cause };
        let failed = |error: io::Error| match TlsFault::of(&error) {
            Some(fault) => untrusted(fault.cause),
            None => Error::from_io(location, &error),
        };
        if self.host.starts_with('/') {
            let socket = PathBuf::from(&self.host).join(socket_name(self.port));
            return Ok(Box::new(UnixStream::connect(socket).await.map_err(failed)?));
        }
        let handshake = match self.security {
            Security::Plain => None,
            Security::Preferred(check) | Security::Required(check) => Some(self.handshake(check).map_err(untrusted)?),
        };
        let address = (self.address.as_deref().unwrap_or(&self.host), self.port);
        let mut stream = TcpStream::connect(address).await.map_err(failed)?;
        stream.set_nodelay(true).map_err(failed)?;
        let Some(handshake) = handshake else { return Ok(Box::new(stream)) };
        stream.write_all(&SSL_REQUEST).await.map_err(failed)?;
        match (stream.read_u8().await.map_err(failed)?, self.security) {
            (b'S', _) => Ok(Box::new(handshake.run(&self.host, stream).await.map_err(failed)?)),
            (b'N', Security::Preferred(_)) => Ok(Box::new(stream)),
            (b'N', _) => Err(untrusted("it does not offer TLS".into())),
            _ => Err(failed(io::Error::other("it does not answer as PostgreSQL does"))),
        }
    }

    fn handshake(&self, check: Check) -> Result<Handshake, String> {
        let trust = match (check, self.authority.as_deref()) {
            (Check::Nothing, _) => Trust::Insecure,
            (_, None | Some(SYSTEM)) => Trust::System,
            (Check::Authority, Some(file)) => Trust::BundleForAnyName(pem("sslrootcert", file)?),
            (Check::AuthorityAndName, Some(file)) => Trust::Bundle(pem("sslrootcert", file)?),
        };
        let identity = match (&self.certificate, &self.key) {
            (None, None) => None,
            (Some(certificate), Some(key)) => {
                let identity = Identity::from_pem(&pem("sslcert", certificate)?, &pem("sslkey", key)?);
                Some(identity.map_err(|error| error.to_string())?)
            }
            _ => return Err("sslcert and sslkey must be given together".into()),
        };
        Tls { trust, ..Tls::default() }.handshake(identity.as_ref()).map_err(|error| error.to_string())
    }
}

/// psql's rules, but with no `sslmode` a server elsewhere is verified in full.
fn security(mode: Option<PgSslMode>, authority: Option<&str>, is_loopback: bool) -> Security {
    let check = if authority.is_some() { Check::Authority } else { Check::Nothing };
    match (mode, authority) {
        (Some(PgSslMode::Disable), _) => Security::Plain,
        (None, None) if is_loopback => Security::Preferred(Check::Nothing),
        // Anyone can get a public certificate for some name, so the system's authorities mean nothing without the name.
        (None | Some(PgSslMode::VerifyFull), _) | (Some(PgSslMode::VerifyCa), None) | (_, Some(SYSTEM)) => {
            Security::Required(Check::AuthorityAndName)
        }
        (Some(PgSslMode::Require | PgSslMode::VerifyCa), _) => Security::Required(check),
        (Some(PgSslMode::Allow | PgSslMode::Prefer), _) => Security::Preferred(check),
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A setting that names a PEM file, or holds its text.
fn pem(setting: &str, value: &str) -> Result<Vec<u8>, String> {
    if value.contains("-----BEGIN") {
        return Ok(value.into());
    }
    windlass_input::read(value).map_err(|error| format!("cannot read its {setting}, {value}: {error}"))
}

pub(super) fn socket_name(port: u16) -> String {
    format!(".s.PGSQL.{port}")
}

#[cfg(test)]
mod tests {
    use super::Check::*;
    use super::Security::*;
    use super::*;

    #[test]
    fn tls_is_verified_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, expected) in [
            ("db.invalid/a", Required(AuthorityAndName)),
            ("localhost/a?host=db.invalid", Required(AuthorityAndName)),
            ("localhost/a?hostaddr=192.0.2.1", Required(AuthorityAndName)),
            ("localhost/a?sslrootcert=ca.pem", Required(AuthorityAndName)),
            ("db.invalid/a?sslmode=require&sslrootcert=ca.pem", Required(Authority)),
            ("db.invalid/a?sslmode=prefer&sslrootcert=ca.pem", Preferred(Authority)),
            ("db.invalid/a?sslmode=require&sslrootcert=system", Required(AuthorityAndName)),
            ("db.invalid/a?sslmode=disable", Plain),
            ("localhost/a", Preferred(Nothing)),
            ("[::1]/a", Preferred(Nothing)),
        ] {
            assert_eq!(Server::of(&format!("postgres://{url}").parse().unwrap()).unwrap().security, expected, "{url}");
        }
        assert_eq!(security(Some(PgSslMode::VerifyCa), None, false), Required(AuthorityAndName));
    }
}
