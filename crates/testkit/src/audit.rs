//! What the API server was asked to do, by its own account.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use serde_json::Value;

use crate::Cluster;

/// A place in the audit log.
#[derive(Clone, Copy, Debug)]
pub struct AuditMark(u64);

/// One request. Parts that do not apply are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEntry {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The path and query.
    pub uri: String,
    /// Who authenticated.
    pub user: String,
    /// The client's `User-Agent`.
    pub user_agent: String,
    /// The plural resource name.
    pub resource: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The reply's HTTP status.
    pub status: u64,
}

impl AuditEntry {
    /// Whether this tried to change something. Dry-runs and access reviews do not.
    pub fn is_write(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
    }

    fn parse(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        // A watch is logged when it starts and again when it ends.
        let stage = if event["verb"] == "watch" { "ResponseStarted" } else { "ResponseComplete" };
        (event["stage"] == stage).then(|| Self {
            verb: text("/verb"),
            uri: text("/requestURI"),
            user: text("/user/username"),
            user_agent: text("/userAgent"),
            resource: text("/objectRef/resource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        })
    }
}

impl Cluster {
    /// The present end of the audit log.
    pub fn audit_mark(&self) -> AuditMark {
        AuditMark(self.audit_log().metadata().map_or(0, |file| file.len()))
    }

    /// The requests that `user` has made since `mark`. Tests share clusters, so give yours a [`Cluster::new_admin`].
    pub fn requests_since(&self, mark: AuditMark, user: &str) -> Vec<AuditEntry> {
        let mut log = File::open(self.audit_log()).expect("the audit log exists");
        log.seek(SeekFrom::Start(mark.0)).expect("the audit log is a file");
        let entries = BufReader::new(log).lines().map_while(Result::ok).filter_map(|line| AuditEntry::parse(&line));
        entries.filter(|entry| entry.user == user).collect()
    }

    /// The writes among [`Cluster::requests_since`].
    pub fn writes_since(&self, mark: AuditMark, user: &str) -> Vec<AuditEntry> {
        self.requests_since(mark, user).into_iter().filter(AuditEntry::is_write).collect()
    }
}
