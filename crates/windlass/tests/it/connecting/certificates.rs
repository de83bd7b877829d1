//! Keys and certificates made by openssl, which can make the kinds that our TLS library cannot.

use std::path::PathBuf;

use crate::harness::{Project, Ran};

pub struct Certificates(Project);

impl Certificates {
    pub fn new() -> Self {
        Self(Project::new())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    pub fn openssl(&self, line: &str) {
        Ran::of(self.0.program("openssl").args(line.split_whitespace())).succeeds();
    }

    /// Makes `ca.crt`.
    pub fn authority(&self, curve: &str) -> PathBuf {
        self.openssl(&format!("req -x509 -nodes -subj /CN=ca -keyout ca.key -out ca.crt {}", key_on(curve)));
        self.path("ca.crt")
    }

    /// Makes `NAME.key`, and `NAME.crt` for loopback and `api.corp.test`, signed by the authority.
    pub fn issue(&self, name: &str, options: &str) {
        let names = "-addext subjectAltName=IP:127.0.0.1,DNS:api.corp.test";
        let files = format!("-keyout {name}.key -out {name}.crt -CA ca.crt -CAkey ca.key");
        self.openssl(&format!("req -x509 -nodes -subj /CN={name} {files} {names} {options}"));
    }
}

/// openssl's options for a new key.
pub fn key_on(curve: &str) -> String {
    format!("-newkey ec -pkeyopt ec_paramgen_curve:{curve}")
}

/// The same, with the mark that an ordinary certificate has.
pub fn leaf_on(curve: &str) -> String {
    format!("{} -addext basicConstraints=CA:FALSE", key_on(curve))
}
