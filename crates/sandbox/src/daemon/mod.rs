//! The background process: one port that serves the emulator, Connect Gateway and commands' own requests.

mod fleet;
mod gateway;
mod infrastructure;
mod meter;
mod server;
mod supervisor;

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use fleet::Fleet;
use meter::Meter;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::gke::{self, Emulator};
use crate::home::{Home, Launch, Presence};
use crate::{Error, SandboxSettings, private_files};

/// What the request handlers share.
struct Daemon {
    url: String,
    token: String,
    settings: SandboxSettings,
    fleet: Arc<Fleet>,
    meter: Meter,
    stop: Notify,
}

/// Serves the sandbox in `folder` until it is told to stop, or the folder is deleted.
pub async fn run(folder: &Path) -> Result<(), Error> {
    // Leaves the terminal of the command that started it. This fails only for a process that leads its own group.
    let _ = rustix::process::setsid();
    let home = Home::new(folder)?;
    let mut lock = take_lock(&home).await?;
    let launch = private_files::read_json(&home.launch_file())?;
    let missing = || Error::file("read", &home.launch_file())(io::ErrorKind::NotFound.into());
    let Launch { programs, settings } = launch.ok_or_else(missing)?;

    let mut identity = home.identity()?;
    let (listener, address) = listen(identity.port).await?;
    identity.port = address.port();
    private_files::write_json(&home.identity_file(), &identity)?;
    let (url, token) = (format!("http://{address}"), identity.token);
    let release = env!("CARGO_PKG_VERSION").to_owned();
    let presence = Presence { pid: std::process::id(), url: url.clone(), token: token.clone(), release };
    let announced = serde_json::to_vec(&presence).map_err(io::Error::from).and_then(|text| lock.write_all(&text));
    announced.map_err(Error::file("write", &home.daemon_lock()))?;

    let fleet = Arc::new(Fleet::new(home.clone(), programs));
    let emulator = Emulator::start(gke::EmulatorSettings {
        operation_time: settings.operation_time,
        state_file: Some(home.emulator_file()),
        provisioner: Some(fleet.clone()),
        ..gke::EmulatorSettings::default()
    })?;
    fleet.resume(emulator.clone()).await?;

    let meter = Meter::new(settings.quota);
    let daemon = Arc::new(Daemon { url, token, settings, fleet: fleet.clone(), meter, stop: Notify::new() });
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        _ = axum::serve(listener, server::router(daemon.clone(), &emulator)) => {}
        () = fleet.follow(&emulator) => {}
        () = daemon.stop.notified() => {}
        () = orphaned(&home, &lock) => {}
    }
    fleet.stop().await;
    // Left to the system, so that the lock is free only once this process has ended.
    std::mem::forget(lock);
    Ok(())
}

/// Waits a moment, since a command holds the lock briefly whenever it looks for this process.
async fn take_lock(home: &Home) -> Result<File, Error> {
    let path = home.daemon_lock();
    let lock = tokio::time::timeout(Duration::from_secs(5), private_files::lock(&path)).await;
    let lock = lock.map_err(|elapsed| Error::file("lock", &path)(elapsed.into()))??;
    lock.set_len(0).map_err(Error::file("write", &path))?;
    Ok(lock)
}

/// Listens on the port of the last start if that is free, or else on any.
async fn listen(port: u16) -> Result<(TcpListener, SocketAddr), Error> {
    let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let failed = |cause| Error::Listen { address: any, cause };
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Ok(listener) => listener,
        Err(_) => TcpListener::bind(any).await.map_err(failed)?,
    };
    let address = listener.local_addr().map_err(failed)?;
    Ok((listener, address))
}

/// Ends when the folder has been deleted, after which no command could find this process to stop it.
async fn orphaned(home: &Home, lock: &File) {
    let inode = |metadata: io::Result<std::fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
    while inode(home.daemon_lock().metadata()) == inode(lock.metadata()) {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
