//! Which process holds a Lease, so that the same machine can tell at once when it has died.

use std::fs;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_model::digest;

const FORMAT: u32 = 1;

/// The value of the Lease's `windlass/holder` annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    #[serde(rename = "v")]
    format: u32,
    machine: String,
    pid: u32,
    /// Tells one taking of the lock from another.
    token: String,
}

impl Holder {
    pub fn this_process() -> Self {
        let token = format!("{:016x}", fastrand::u64(..));
        Self { format: FORMAT, machine: this_machine(), pid: std::process::id(), token }
    }

    /// Whether the process has certainly ended. One on another machine never has.
    pub fn is_dead(&self) -> bool {
        let pid = i32::try_from(self.pid).ok().and_then(Pid::from_raw);
        self.format == FORMAT
            && self.machine == this_machine()
            && (pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) || is_zombie(self.pid))
    }
}

/// Containers can share a host name and a kernel without sharing process ids, so on Linux all three count.
fn this_machine() -> String {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let processes = fs::read_link("/proc/self/ns/pid").ok().map(|link| link.to_string_lossy().into_owned());
    digest(&json!([host, boot, processes]))
}

/// A killed process keeps its id until its parent collects it.
fn is_zombie(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ended_process_on_this_machine_is_dead() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let ended = Holder { pid: child.id(), ..Holder::this_process() };
        assert!(ended.is_dead());
        assert!(!Holder { machine: "elsewhere".into(), ..ended }.is_dead());
        assert!(!Holder::this_process().is_dead());
    }
}
