//! Certificates and keys of unusual kinds, with openssl as the server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::certificates::{Certificates, key_on, leaf_on};
use super::{both_connect, kubectl, project, windlass};

/// Serves a page about the connection with `server.crt`, until dropped.
struct Server(Child, String);

impl Server {
    fn start(certificates: &Certificates, options: &str) -> Self {
        let line = format!("s_server -accept 127.0.0.1:0 -www -cert server.crt -key server.key {options}");
        let mut command = Command::new("openssl");
        command.args(line.split_whitespace()).current_dir(certificates.path(""));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let url = lines.find_map(|line| Some(format!("https://{}", line.strip_prefix("ACCEPT ")?))).unwrap();
        Self(child, url)
    }

    fn cluster(&self, certificates: &Certificates) -> Value {
        json!({"server": self.1, "certificate-authority": certificates.path("ca.crt")})
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_server_that_our_library_cannot_verify_is_explained_and_works_unverified() {
    let policies = format!("{} -addext certificatePolicies=critical,1.2.3", leaf_on("P-256"));
    for (authority, leaf, words) in [
        ("P-521", leaf_on("P-256"), "P-521"),
        ("P-256", leaf_on("P-521"), "P-521"),
        ("P-384", leaf_on("P-256") + " -sha512", "SHA-512"),
        ("P-256", key_on("P-256"), "CA:TRUE"),
        ("P-256", policies, "certificatePolicies"),
    ] {
        let certificates = Certificates::new();
        certificates.authority(authority);
        certificates.issue("server", &leaf);
        let server = Server::start(&certificates, "");
        let verified = project(server.cluster(&certificates), json!({"token": "t"}));
        kubectl(&verified, "").succeeds();
        windlass(&verified, "").fails().says("TLS library").says(words).says("kubectl proxy").never_says("Unsupported");
        both_connect(
            &project(json!({"server": server.1, "insecure-skip-tls-verify": true}), json!({"token": "t"})),
            "",
        );
    }
}

#[test]
fn a_version_1_certificate_works_unverified() {
    let certificates = Certificates::new();
    certificates.openssl(&format!("req -nodes -subj /CN=old -keyout server.key -out request {}", key_on("P-256")));
    certificates.openssl("x509 -req -in request -key server.key -out server.crt");
    for version in ["-tls1_2", "-tls1_3"] {
        let server = Server::start(&certificates, version);
        both_connect(
            &project(json!({"server": server.1, "insecure-skip-tls-verify": true}), json!({"token": "t"})),
            "",
        );
    }
}

#[test]
fn a_client_key_is_read_in_any_form() {
    let certificates = Certificates::new();
    certificates.authority("P-256");
    certificates.issue("server", &leaf_on("P-256"));
    let server = Server::start(&certificates, "-Verify 1 -verify_return_error -CAfile ca.crt");
    let user = json!({"client-certificate": certificates.path("me.crt"), "client-key": certificates.path("key")});
    let project = project(server.cluster(&certificates), user);
    for curve in ["P-256", "P-384"] {
        certificates.issue("me", &leaf_on(curve));
        certificates.openssl("ec -in me.key -no_public -out key");
        both_connect(&project, "");
    }

    certificates.issue("me", "-newkey rsa:2048");
    certificates.openssl("rsa -in me.key -traditional -out key");
    let mislabelled = std::fs::read_to_string(certificates.path("key")).unwrap().replace("RSA PRIVATE", "PRIVATE");
    std::fs::write(certificates.path("key"), mislabelled).unwrap();
    both_connect(&project, "");

    certificates.issue("me", &leaf_on("P-521"));
    certificates.openssl("ec -in me.key -out key");
    kubectl(&project, "").succeeds();
    windlass(&project, "").fails().says("the client key is P-521, which windlass's TLS library cannot use");
}
