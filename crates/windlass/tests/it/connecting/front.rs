//! A server that notes what it is sent, standing where a proxy, a gateway or an issuer would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::certificates::{Certificates, leaf_on};

/// Gives the status and the body for a request's text.
type Answer = dyn Fn(&str) -> (u16, String) + Send + Sync;

/// One port takes HTTP, HTTPS, and HTTPS inside a CONNECT to anywhere.
pub struct Front {
    pub address: String,
    certificates: Certificates,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Front {
    pub fn start() -> Self {
        Self::answering(|_| (200, "{}".into()))
    }

    #[expect(deprecated, reason = "ring is the one provider that is built")]
    pub fn answering(answer: impl Fn(&str) -> (u16, String) + Send + Sync + 'static) -> Self {
        let certificates = Certificates::new();
        certificates.authority("P-256");
        certificates.issue("front", &leaf_on("P-256"));
        let chain = vec![CertificateDer::from_pem_file(certificates.path("front.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certificates.path("front.key")).unwrap();
        let tls = Arc::new(ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front =
            Self { address: listener.local_addr().unwrap().to_string(), certificates, requests: Arc::default() };
        let requests = front.requests.clone();
        let serve = move |mut stream: std::net::TcpStream| {
            let (mut first, mut route) = ([0], String::new());
            stream.peek(&mut first)?;
            if first == *b"C" {
                route = read_request(&mut stream)?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            } else if first[0].is_ascii_uppercase() {
                return reply(&read_request(&mut stream)?, &mut stream, &answer, &requests);
            }
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
            let request = read_request(&mut stream)?;
            let request = format!("{route}sni: {}\r\n{request}", stream.conn.server_name().unwrap_or_default());
            reply(&request, &mut stream, &answer, &requests)
        };
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve(stream))));
        front
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address)
    }

    pub fn authority(&self) -> PathBuf {
        self.certificates.path("ca.crt")
    }

    /// The requests since the last call, in lower case.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Checks that kubectl and windlass have each sent one request, and that both have some words.
    #[track_caller]
    pub fn both_sent(&self, words: &[&str]) {
        let requests = self.take();
        assert_eq!(requests.len(), 2, "{requests:#?}");
        assert!(words.iter().all(|word| requests.iter().all(|request| request.contains(word))), "{requests:#?}");
    }
}

fn read_request(stream: &mut impl Read) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let mut request = head.to_lowercase();
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

fn reply(request: &str, stream: &mut impl Write, answer: &Answer, log: &Mutex<Vec<String>>) -> io::Result<()> {
    log.lock().unwrap().push(request.to_owned());
    let (status, body) = answer(request);
    let headers = format!("connection: close\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    let retry = if status == 429 { "\r\nretry-after: 1" } else { "" };
    stream.write_all(format!("HTTP/1.1 {status} X\r\n{headers}{retry}\r\n\r\n{body}").as_bytes())
}
