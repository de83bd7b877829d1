//! An HTTP/1.1 server that does what a script says.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use windlass_transport::{Client, ConnectionSettings};

/// What to do with a request. Requests in these tests have no body.
pub enum Act {
    Reply(u16, &'static str),
    /// Send exactly this, and close.
    Raw(String),
    /// Send exactly this, and say no more.
    Stall(&'static str),
    /// Send the head, then the bytes again and again, with a pause between.
    Repeat(&'static str, Vec<u8>, Duration),
    Reset,
}

type Script = dyn Fn(usize, &str) -> Act + Send + Sync;
type Log = Mutex<Vec<(Instant, String)>>;

pub struct Server {
    pub url: String,
    log: Arc<Log>,
}

impl Server {
    /// The script gets each request's number, from 0, and its head in lower case.
    pub async fn start(script: impl Fn(usize, &str) -> Act + Send + Sync + 'static) -> Self {
        Self::start_with(None, Arc::new(script)).await
    }

    pub async fn start_with(tls: Option<TlsAcceptor>, script: Arc<Script>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let server = Self { url, log: Arc::default() };
        let log = server.log.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (tls, script, log) = (tls.clone(), script.clone(), log.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(socket).await?, &*script, &log).await,
                        None => serve(socket, &*script, &log).await,
                    }
                });
            }
        });
        server
    }

    pub fn client(&self) -> Client {
        self.client_with(ConnectionSettings::default())
    }

    pub fn client_with(&self, settings: ConnectionSettings) -> Client {
        Client::new(&self.url, settings).unwrap()
    }

    pub fn requests(&self) -> Vec<(Instant, String)> {
        self.log.lock().unwrap().clone()
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, script: &Script, log: &Log) -> std::io::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let head = head.to_lowercase();
        let number = {
            let mut log = log.lock().unwrap();
            log.push((Instant::now(), head.clone()));
            log.len() - 1
        };
        match script(number, &head) {
            Act::Reply(status, body) => {
                let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                socket.write_all(reply.as_bytes()).await?;
            }
            Act::Raw(text) => return socket.write_all(text.as_bytes()).await,
            Act::Stall(text) => {
                socket.write_all(text.as_bytes()).await?;
                std::future::pending::<()>().await;
            }
            Act::Repeat(head, bytes, pause) => {
                socket.write_all(head.as_bytes()).await?;
                loop {
                    socket.write_all(&bytes).await?;
                    tokio::time::sleep(pause).await;
                }
            }
            Act::Reset => return Ok(()),
        }
    }
}
