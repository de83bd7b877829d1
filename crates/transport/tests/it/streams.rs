use futures::FutureExt;
use windlass_transport::{Budget, Client, ConnectionSettings, Lines, Opened, Request};

use crate::server::{Act, Server};

const HEAD: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

async fn open(client: &Client) -> Lines {
    match client.open(Request::get("/")).await.unwrap() {
        Opened::Stream(lines) => lines,
        Opened::Refused(reply) => panic!("{reply:?}"),
    }
}

#[tokio::test]
async fn lines_are_whole_however_they_are_chunked() {
    let server = Server::start(|_, _| Act::Raw(format!("{HEAD}2\r\non\r\n6\r\ne\n\ntwo\r\n0\r\n\r\n"))).await;
    let mut lines = open(&server.client()).await;
    for expected in ["one", "", "two"] {
        assert_eq!(lines.next().await.unwrap().unwrap(), expected);
    }
    assert_eq!(lines.next().await.unwrap(), None);
}

#[tokio::test]
async fn a_stream_that_is_cut_is_an_error_and_not_an_end() {
    let server = Server::start(|_, _| Act::Raw(format!("{HEAD}6\r\none\ntw\r\n"))).await;
    let mut lines = open(&server.client()).await;
    assert_eq!(lines.next().await.unwrap().unwrap(), "one");
    assert!(lines.next().await.is_err());
}

#[tokio::test]
async fn a_stream_counts_against_the_cap_on_streams_and_not_against_requests() {
    let server =
        Server::start(|_, head| if head.contains("/read") { Act::Reply(200, "") } else { Act::Stall(HEAD) }).await;
    let client = server
        .client_with(ConnectionSettings { budget: Budget::new(1).max_streams(1), ..ConnectionSettings::default() });
    let first = open(&client).await;
    let mut second = Box::pin(open(&client));
    assert!(second.as_mut().now_or_never().is_none());
    client.send(Request::get("/read")).await.unwrap();
    assert_eq!(server.requests().len(), 2);
    drop(first);
    second.await;
}
