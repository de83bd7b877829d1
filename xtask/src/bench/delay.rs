//! Distance on loopback: a TCP relay that delivers bytes late without limiting throughput.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::Result;

pub const ROUND_TRIP: Duration = Duration::from_millis(20);

/// The URL of a loopback server, one round trip away. The relay lasts as long as the process.
pub fn far_from(url: &str) -> Result<String> {
    let (scheme, address) = url.split_once("://").unwrap_or(("http", url));
    let upstream: SocketAddr = address.trim_end_matches('/').parse()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let near = listener.local_addr()?;
    spawn(move || {
        for client in listener.incoming().flatten() {
            spawn(move || -> std::io::Result<()> {
                // What the TCP handshake would cost.
                sleep(ROUND_TRIP);
                let server = TcpStream::connect(upstream)?;
                relay(client.try_clone()?, server.try_clone()?)?;
                relay(server, client)
            });
        }
    });
    Ok(format!("{scheme}://{near}"))
}

fn relay(mut from: TcpStream, mut to: TcpStream) -> std::io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
    spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec()));
        }
    });
    spawn(move || {
        for (due, bytes) in in_flight {
            sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
