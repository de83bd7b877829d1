//! Hands a connection to sqlx through a Unix socket that only this user can open.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::oneshot;
use url::Url;

use super::server::{Duplex, Server, socket_name};
use crate::{Error, Location};

/// sqlx's start-up parameter that PgBouncer refuses. The store holds no floats.
const FLOAT_DIGITS: &[u8] = b"extra_float_digits\x002\0";

/// The way to one connection. Drop it once sqlx has connected: the connection lasts until either end closes it.
pub(crate) struct Relay {
    /// What to give sqlx.
    pub url: Url,
    _folder: TempDir,
    _is_awaited: oneshot::Sender<()>,
}

impl Relay {
    pub async fn open(location: &Location, url: &Url) -> Result<Self, Error> {
        let server = Server::of(url)?;
        let upstream = server.connect(location).await?;
        // A socket's path must be short, and a Pod with a read-only root can still write to /dev/shm.
        let (folder, listener) = (listen(&std::env::temp_dir(), server.port))
            .or_else(|_| listen(Path::new("/tmp"), server.port))
            .or_else(|_| listen(Path::new("/dev/shm"), server.port))
            .map_err(|error| Error::Refused {
                store: location.to_string(),
                cause: format!("cannot make a socket in TMPDIR: {error}"),
            })?;
        let (is_awaited, abandoned) = oneshot::channel();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                client = listener.accept() => pass(client?.0, upstream).await,
                _ = abandoned => Ok(()),
            }
        });
        // The URL's own host stays, as it is the one to look for in `~/.pgpass`.
        let mut url = url.clone();
        url.query_pairs_mut().append_pair("host", &folder.path().to_string_lossy()).append_pair("sslmode", "disable");
        Ok(Self { url, _folder: folder, _is_awaited: is_awaited })
    }
}

fn listen(parent: &Path, port: u16) -> io::Result<(TempDir, UnixListener)> {
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
    let listener = UnixListener::bind(folder.path().join(socket_name(port)))?;
    Ok((folder, listener))
}

async fn pass(mut client: tokio::net::UnixStream, mut server: Box<dyn Duplex>) -> io::Result<()> {
    // The start-up message is its own length, the protocol's version, and names and values that each end in a zero.
    let mut startup = vec![0; (client.read_u32().await? as usize).saturating_sub(4)];
    client.read_exact(&mut startup).await?;
    if let Some(at) = startup.windows(FLOAT_DIGITS.len()).position(|bytes| bytes == FLOAT_DIGITS) {
        startup.drain(at..at + FLOAT_DIGITS.len());
    }
    server.write_all(&[&(startup.len() as u32 + 4).to_be_bytes(), &startup[..]].concat()).await?;
    server.flush().await?;

    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), tokio::io::split(server));
    // Either end's closing must close the other at once, since a lock lasts as long as its session.
    tokio::select! {
        sent = tokio::io::copy(&mut from_client, &mut to_server) => sent.map(drop),
        received = tokio::io::copy(&mut from_server, &mut to_client) => received.map(drop),
    }
}
