use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use futures::future::join_all;
use windlass_transport::{Budget, Client, ConnectionSettings, Error, Method, Request, Timeouts};

use crate::server::{Act, Server};

const OPEN_ENDED: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";
const HALF_A_REPLY: &str = "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf";

fn post() -> Request {
    Request::new(Method::POST, "/things")
}

#[tokio::test]
async fn two_thousand_requests_get_through_when_one_in_five_fails() {
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    let server = Server::start(move |_, _| match random.lock().unwrap().u8(..20) {
        0 => Act::Reply(429, ""),
        1 => Act::Reply(503, ""),
        2 => Act::Reset,
        3 => Act::Raw(HALF_A_REPLY.into()),
        _ => Act::Reply(200, "whole"),
    })
    .await;
    let client = server.client();
    for reply in join_all((0..2000).map(|_| client.send(post().repeatable(true)))).await {
        assert_eq!(reply.unwrap().body, "whole");
    }
    assert!(server.requests().len() > 2300);
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_repeated() {
    let server = Server::start(|_, _| Act::Reset).await;
    assert!(server.client().send(post()).await.unwrap_err().may_have_been_done());
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_write_is_repeated_after_429_but_not_after_503() {
    let server = Server::start(|number, _| Act::Reply(if number < 2 { 429 } else { 503 }, "")).await;
    let reply = server.client().send(post()).await.unwrap();
    assert!(reply.may_have_been_done() && !reply.repeated);
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_repeated_write_says_that_it_may_have_been_done_before() {
    let server = Server::start(|number, _| if number == 0 { Act::Reset } else { Act::Reply(409, "") }).await;
    assert!(server.client().send(post().repeatable(true)).await.unwrap().repeated);
}

#[tokio::test]
async fn a_caller_can_declare_a_500_final() {
    let server = Server::start(|number, _| Act::Reply(500, if number == 0 { "busy" } else { "your fault" })).await;
    let request = Request::get("/").retry_for(|reply| (reply.body == "your fault").then_some(Duration::ZERO));
    assert_eq!(server.client().send(request).await.unwrap().status, 500);
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn retry_after_is_obeyed_unless_it_is_absurd() {
    let throttled =
        |seconds| Act::Raw(format!("HTTP/1.1 429 X\r\nretry-after: {seconds}\r\nconnection: close\r\n\r\n"));
    let server = Server::start(move |number, _| throttled(if number == 0 { 1 } else { u64::MAX })).await;
    assert_eq!(server.client().send(Request::get("/")).await.unwrap().status, 429);
    let [(first, _), (second, _)] = &server.requests()[..] else { panic!("two requests") };
    assert!(*second - *first >= Duration::from_secs(1));
}

#[tokio::test]
async fn an_unreachable_server_is_named_and_certainly_did_nothing() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let error = Client::new(&url, ConnectionSettings::default()).unwrap().send(post()).await.unwrap_err();
    assert!(error.to_string().starts_with(&format!("cannot reach {url}: ")), "{error}");
    assert!(!error.may_have_been_done() && error.hint().is_some());
}

#[tokio::test]
async fn silence_before_or_within_a_reply_times_out() {
    for start in ["", HALF_A_REPLY] {
        let server = Server::start(move |_, _| Act::Stall(start)).await;
        let timeouts = Timeouts { reply: Duration::from_millis(200), ..Timeouts::default() };
        let error = server
            .client_with(ConnectionSettings { timeouts, ..ConnectionSettings::default() })
            .send(post())
            .await
            .unwrap_err();
        assert!(matches!(error, Error::ReplyLost { .. }), "{error}");
    }
}

#[tokio::test]
async fn a_full_budget_holds_back_every_client_but_not_an_urgent_request() {
    let server =
        Server::start(|_, head| if head.contains("/slow") { Act::Stall("") } else { Act::Reply(200, "") }).await;
    let budget = Budget::new(1);
    let client = || server.client_with(ConnectionSettings { budget: budget.clone(), ..ConnectionSettings::default() });
    let (one, other) = (client(), client());
    tokio::select! {
        biased;
        _ = one.send(Request::get("/slow")) => panic!("the slow request was answered"),
        _ = other.send(Request::get("/queued")) => panic!("the budget was exceeded"),
        reply = other.send(Request::get("/lease").urgent()) => assert_eq!(reply.unwrap().status, 200),
    }
    assert!(server.requests().iter().all(|(_, head)| !head.contains("/queued")));
}

#[tokio::test]
async fn a_reply_that_drips_is_given_up_and_not_asked_for_again() {
    let server = Server::start(|_, _| Act::Repeat(OPEN_ENDED, b" ".into(), Duration::from_millis(10))).await;
    let timeouts = Timeouts { reply: Duration::from_secs(2), ..Timeouts::default() };
    let client = server.client_with(ConnectionSettings { timeouts, ..ConnectionSettings::default() });
    assert!(matches!(client.send(Request::get("/")).await, Err(Error::Unending { .. })));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn replies_that_never_end_share_one_limit() {
    let server = Server::start(|_, _| Act::Repeat(OPEN_ENDED, vec![b' '; 4 << 20], Duration::ZERO)).await;
    let client = server.client();
    for result in join_all((0..3).map(|_| client.send(Request::get("/")))).await {
        assert!(matches!(result, Err(Error::TooLarge { .. })), "{result:?}");
    }
}

#[tokio::test]
async fn a_compressed_reply_is_unpacked() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&[b'a'; 100_000]).unwrap();
    let body = encoder.finish().unwrap();
    let chunked = [format!("{:x}\r\n", body.len()).as_bytes(), &body, b"\r\n0\r\n\r\n"].concat();
    let head = "HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ntransfer-encoding: chunked\r\n\r\n";
    let server = Server::start(move |_, _| Act::Repeat(head, chunked.clone(), Duration::from_secs(60))).await;
    assert_eq!(server.client().send(Request::get("/")).await.unwrap().body, "a".repeat(100_000));
}
