use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;
use windlass_testkit::{Fault, FaultProxy, cluster_with_nodes};

/// Sends a request, and returns the lines of the reply.
fn send(proxy: &FaultProxy, request: &str, body: &str) -> impl Iterator<Item = io::Result<String>> + use<> {
    let mut stream = TcpStream::connect(proxy.url().trim_start_matches("http://")).expect("the proxy listens");
    let (token, length) = (cluster_with_nodes().token(), body.len());
    let head = format!("Host: proxy\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
    write!(stream, "{request} HTTP/1.1\r\n{head}\r\n\r\n{body}").expect("the proxy reads");
    BufReader::new(stream).lines()
}

#[test]
fn only_a_late_reset_lets_the_write_through() {
    let cluster = cluster_with_nodes();
    let proxy = FaultProxy::for_cluster(cluster);
    let path = format!("/api/v1/namespaces/{}/configmaps", cluster.namespace("faults"));
    for (fault, reply, is_written) in [
        (Fault::TooManyRequests, Ok("HTTP/1.1 429 Too Many Requests"), false),
        (Fault::Unavailable, Ok("HTTP/1.1 503 Service Unavailable"), false),
        (Fault::ResetBefore, Err(io::ErrorKind::ConnectionReset), false),
        (Fault::ResetAfter, Err(io::ErrorKind::ConnectionReset), true),
    ] {
        proxy.fail_once(fault, |request| request.method == "POST");
        let line = send(&proxy, &format!("POST {path}"), r#"{"metadata": {"name": "a"}}"#).next().unwrap();
        assert_eq!(line.as_deref().map_err(io::Error::kind), reply);
        assert_eq!(cluster.get(&format!("{path}/a")).is_some(), is_written, "{fault:?}");
    }
    assert_eq!(proxy.requests().len(), 4);
}

#[test]
fn a_seed_gives_the_same_faults() {
    let proxy = FaultProxy::for_cluster(cluster_with_nodes());
    let run = || {
        proxy.fail_at_rate(0.5, 7);
        (0..20).for_each(|_| drop(send(&proxy, "GET /version", "").next()));
        proxy.take_requests().into_iter().map(|request| request.fault).collect::<Vec<_>>()
    };
    let faults = run();
    assert!(faults.contains(&None) && faults.iter().any(Option::is_some));
    assert_eq!(faults, run());
}

#[test]
fn watches_are_streamed() {
    let cluster = cluster_with_nodes();
    let proxy = FaultProxy::for_cluster(cluster);
    let path = format!("/api/v1/namespaces/{}/configmaps", cluster.namespace("watch"));
    let mut lines =
        send(&proxy, &format!("GET {path}?watch=true&resourceVersion=0&fieldSelector=metadata.name=later"), "")
            .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "HTTP/1.1 200 OK");
    cluster.create(&path, &json!({"metadata": {"name": "later"}}));
    assert!(lines.find(|line| line.contains("object")).unwrap().contains("later"));
}
