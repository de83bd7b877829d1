use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use windlass_transport::{
    Client, ConnectionSettings, Credentials, Error, Method, Request, Token, TokenError, TokenSource,
};

use crate::server::{Act, Server};

/// Yields `token-0`, `token-1` and so on.
#[derive(Clone, Default)]
struct Numbered {
    fetches: Arc<AtomicUsize>,
    expires: Option<Timestamp>,
}

#[async_trait]
impl TokenSource for Numbered {
    async fn fetch(&self) -> Result<Token, TokenError> {
        Ok(Token::bearer(format!("token-{}", self.fetches.fetch_add(1, Ordering::SeqCst)), self.expires))
    }
}

fn with(credentials: Credentials) -> ConnectionSettings {
    ConnectionSettings { credentials, ..ConnectionSettings::default() }
}

#[tokio::test]
async fn requests_that_are_refused_together_share_one_renewal() {
    let server = Server::start(|_, head| Act::Reply(if head.contains("bearer token-1") { 200 } else { 401 }, "")).await;
    let source = Numbered::default();
    let client = server.client_with(with(Credentials::from_source(source.clone())));
    for reply in join_all((0..10).map(|_| client.send(Request::new(Method::POST, "/")))).await {
        assert_eq!(reply.unwrap().status, 200);
    }
    assert_eq!(source.fetches.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_second_401_is_the_answer() {
    let server = Server::start(|_, _| Act::Reply(401, "")).await;
    let client = server.client_with(with(Credentials::from_source(Numbered::default())));
    assert_eq!(client.send(Request::get("/")).await.unwrap().status, 401);
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn an_expired_token_is_replaced_before_it_is_sent() {
    let server = Server::start(|_, _| Act::Reply(200, "")).await;
    let source = Numbered { expires: Some(Timestamp::now()), ..Numbered::default() };
    let client = server.client_with(with(Credentials::from_source(source)));
    client.send(Request::get("/")).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    client.send(Request::get("/")).await.unwrap();
    assert!(server.requests()[1].1.contains("bearer token-1"));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start(|_, _| Act::Reply(200, "")).await;
    let redirect = format!("HTTP/1.1 307 X\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", elsewhere.url);
    let server = Server::start(move |_, _| Act::Raw(redirect.clone())).await;
    let reply = server.client_with(with(Credentials::bearer("secret"))).send(Request::get("/")).await;
    assert_eq!(reply.unwrap().status, 307);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn plain_http_carries_credentials_only_within_this_machine() {
    let refused = |url, proxy: Option<&str>| {
        let settings =
            ConnectionSettings { proxy: proxy.map(|url| url.parse().unwrap()), ..with(Credentials::bearer("secret")) };
        matches!(Client::new(url, settings), Err(Error::PlainHttp { .. }))
    };
    assert!(refused("http://cluster.example", None) && refused("http://127.0.0.1.example", None));
    assert!(refused("http://127.0.0.1:1", Some("http://proxy.example")));
    assert!(
        !refused("http://127.0.0.1:1", None) && !refused("http://[::1]:1", None) && !refused("http://localhost", None)
    );
}

/// Yields one token that is soon due for renewal, and then fails.
struct Flaky(AtomicUsize);

#[async_trait]
impl TokenSource for Flaky {
    async fn fetch(&self) -> Result<Token, TokenError> {
        match self.0.fetch_add(1, Ordering::SeqCst) {
            0 => Ok(Token::bearer("first", Some(Timestamp::now() + jiff::SignedDuration::from_secs(3)))),
            _ => Err(TokenError::new("down")),
        }
    }
}

#[tokio::test]
async fn a_token_that_cannot_be_renewed_is_used_until_it_expires() {
    let credentials = Credentials::from_source(Flaky(AtomicUsize::new(0)));
    let expires = credentials.token().await.unwrap().unwrap().expires.unwrap();
    while credentials.token().await.is_ok() {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    assert!(Timestamp::now() >= expires);
}
