//! A command that has been started.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use windlass_testkit::eventually;

use crate::harness::Ran;

/// Its output goes to files, where it can be read at any time. It is killed when dropped.
pub struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    pub(super) fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = |stream| File::create(log.with_extension(stream)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), log }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for something that must happen while the command runs.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        eventually(what, || self.has_ended() || condition());
        assert!(condition(), "it ended before {what}:\n{}{}", self.read("out"), self.read("err"));
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) {
        let log = self.log.with_extension("err");
        self.until(&format!("it says `{text}`"), || fs::read_to_string(&log).is_ok_and(|said| said.contains(text)));
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Ran {
        let code = self.child.wait().unwrap().code();
        // The log of requests would bury the rest in a failed test's output.
        let is_request = |line: &str| line.split_once(" http").is_some_and(|(verb, _)| !verb.contains(' '));
        let stderr = self.read("err").split_inclusive('\n').filter(|line| !is_request(line)).collect();
        Ran { code, stdout: self.read("out"), stderr }
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log.with_extension(stream)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
