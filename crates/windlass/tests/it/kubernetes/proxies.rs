//! Reaching a cluster whose name only a proxy knows.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;
use windlass_testkit::cluster;

use crate::harness::Project;

const HOST: &str = "cluster.invalid";

/// Takes a client's request for a tunnel, and returns the host that it names.
type Handshake = fn(&mut TcpStream) -> io::Result<String>;

fn http(client: &mut TcpStream) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(&*client), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head.split([' ', ':']).nth(1).unwrap_or_default().to_owned())
}

fn socks5(client: &mut TcpStream) -> io::Result<String> {
    let read = |mut from: &TcpStream, count: u8| {
        let mut bytes = vec![0; count.into()];
        from.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = read(client, 2)?[1];
    read(client, methods)?;
    client.write_all(&[5, 0])?;
    let name_length = read(client, 5)?[4];
    let (name, _port) = (read(client, name_length)?, read(client, 2)?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8_lossy(&name).into_owned())
}

/// Starts a proxy that leads from `HOST` to the cluster, and returns its URL.
fn proxy(scheme: &str, handshake: Handshake) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            assert_eq!(handshake(&mut client).unwrap(), HOST);
            let server = TcpStream::connect(cluster().url().trim_start_matches("https://")).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    url
}

fn reaches_the_cluster(project: Project, proxy_url: Option<&str>) {
    let server = json!({
        "server": format!("https://{HOST}"),
        "tls-server-name": "127.0.0.1",
        "certificate-authority": "ca.crt",
        "proxy-url": proxy_url,
    });
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": server}],
        "users": [{"name": "u", "user": {"token": cluster().token()}}],
    });
    project.write("ca.crt", cluster().ca_pem()).write("config", &config.to_string());
    project.run("call readCoreV1Namespace name=kube-system --kubeconfig config").succeeds().says("kube-system");
}

#[test]
fn a_proxy_of_either_kind_is_named_in_the_kubeconfig_or_the_environment() {
    for url in [proxy("http", http), proxy("socks5", socks5)] {
        reaches_the_cluster(Project::new(), Some(&url));
        reaches_the_cluster(Project::new().with_env("HTTPS_PROXY", &url), None);
    }
}
