//! What must not get out: secrets, credentials and escape codes. The rig searches for secrets when each test ends.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::json;
use windlass_transport::Method;

use super::rig::{APPLY, Rig, SITE, Version};
use crate::harness::Project;

/// Sets the window's title, clears the screen in two ways, and goes back to the start of the line.
const ESCAPES: &str = "\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\r";

#[test]
fn no_command_shows_or_keeps_a_secret() {
    let (rig, next) = (Rig::applied(), Version::edition(1));
    let saved = rig.kept("saved.plan").display().to_string();
    rig.declare(next);
    for format in ["text", "json", "markdown"] {
        rig.run(&format!("plan -o {format}")).succeeds().says("login");
    }
    rig.run(&format!("plan --out {saved}")).succeeds();
    rig.run(&format!("{APPLY} --plan {saved}")).succeeds();
    let exports = format!("export VmwareCluster/site Secret/{0}/login ConfigMap/{0}/settings", rig.name);
    for line in ["render", "status", "history -o json", "history --run 2", "run VmwareCluster/site get", &exports] {
        rig.run(line).succeeds();
    }
    rig.run("rollback --to 1 --yes --allow-data-loss").succeeds();

    // Both the offline check and the server would like to quote a value that they refuse.
    rig.project.edit(
        "app/objects.yaml",
        "name: settings, labels: {",
        "name: settings, labels: {key: \"${{ secret(env.API_KEY) }}!\", ",
    );
    rig.project.edit("app/objects.yaml", "stringData: {", "stringData: {'bad key': marker-in-a-mistake, ");
    rig.run("validate").fails();
    rig.run(APPLY).fails();
}

#[test]
fn escape_codes_from_files_and_servers_are_spelt_out() {
    let rig = Rig::applied();
    let run = |line: &str| {
        // Without this, the output is stripped of all escape codes for not going to a terminal.
        let outputs = rig.spawn(rig.command(line).env("CLICOLOR_FORCE", "1")).finish().output();
        let unstyled =
            outputs.split("\u{1b}[").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        assert!(unstyled.skip(1).all(|rest| rest.starts_with('m')), "`{line}` printed {outputs:?}");
        assert!(
            !outputs.contains(['\u{7}', '\u{9b}', '\r']) && !outputs.contains("\u{1b}]"),
            "`{line}` printed {outputs:?}"
        );
        assert!(outputs.contains("title"), "`{line}` printed {outputs:?}");
    };
    rig.google.meddle(Method::PATCH, SITE, ("updateMask", "description"), &json!({"description": ESCAPES}));
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "more"}, "data": {"a": ESCAPES}});
    rig.project.write("app/more.json", &object.to_string().replace('\u{9b}', "\\u009b"));
    for line in ["plan", "plan -o json", "plan -o yaml", "plan -o markdown", "render", "export VmwareCluster/site"] {
        run(line);
    }
    let body = json!({"kind": "Status", "code": 403, "message": ESCAPES, "error": {"code": 403, "message": ESCAPES}});
    let (url, _requests) = answering("403 Forbidden\r\nContent-Type: application/json".into(), body.to_string());
    run(&format!("plan --google-endpoint {url}"));
    run(&format!("call listCoreV1Node --server {url}"));
    rig.project.write(&format!("app/{ESCAPES}.yaml"), &format!("kind: {ESCAPES}"));
    run("validate");
}

#[test]
fn credentials_follow_no_redirect() {
    let (elsewhere, strays) = answering("200 OK".into(), "{}".into());
    let (url, requests) = answering(format!("307 Temporary Redirect\r\nLocation: {elsewhere}/"), String::new());
    let project = Project::new().with_env("GCP_ACCESS_TOKEN", "token");
    for line in calls(&url) {
        project.run(&line).fails();
        assert!(requests.try_iter().filter(|request| request.contains("Bearer token")).count() > 0);
    }
    assert_eq!(strays.try_recv().ok(), None);
}

#[test]
fn credentials_are_not_sent_to_another_host_over_plain_http() {
    // Whatever is sent goes to this proxy, and the name is never looked up.
    let (proxy, requests) = answering("200 OK".into(), "{}".into());
    let project = Project::new().with_env("GCP_ACCESS_TOKEN", "token").with_env("HTTP_PROXY", proxy);
    for line in calls("http://server.invalid") {
        project.run(&line).fails().says("plain HTTP");
    }
    assert_eq!(requests.try_recv().ok(), None);
}

/// One call to each API at this address.
fn calls(url: &str) -> [String; 2] {
    [
        format!("call listCoreV1Node --server {url} --token token"),
        format!("call gkeonprem.projects.locations.list name=projects/acme --google-endpoint {url}"),
    ]
}

/// A server that gives one answer to everything. Returns its URL, and the heads of the requests that it gets.
fn answering(head: String, body: String) -> (String, Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let _ = sender.send(lines.collect());
            let _ =
                write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    (url, requests)
}
