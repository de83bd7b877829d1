//! A running agent, a repository for it to follow, and a server for it to post to.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Project, Ran};

pub fn config_map(name: &str, value: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: \"{value}\"}}}}\n")
}

pub fn config_map_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps/{name}")
}

/// The `value` of a ConfigMap on the shared cluster, which is empty if there is none.
pub fn live(namespace: &str, name: &str) -> String {
    let live = windlass_testkit::cluster().get(&config_map_path(namespace, name)).unwrap_or_default();
    live["data"]["value"].as_str().unwrap_or_default().to_owned()
}

#[track_caller]
pub fn git(project: &Project, arguments: &[&str]) -> String {
    let mut git = project.program("git");
    git.args(["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]).args(arguments);
    Ran::of(&mut git).succeeds().stdout.trim().to_owned()
}

/// Commits all of the project's folder to `main`, and returns the hash.
#[track_caller]
pub fn commit(project: &Project, subject: &str) -> String {
    if !project.path(".git").exists() {
        git(project, &["init", "--quiet", "--initial-branch=main"]);
    }
    git(project, &["add", "--all"]);
    git(project, &["commit", "--quiet", "--allow-empty", "--message", subject]);
    git(project, &["rev-parse", "HEAD"])
}

/// The project's folder as a repository's address.
pub fn url(project: &Project) -> String {
    format!("file://{}", project.path("").display())
}

/// It is killed when dropped.
pub struct Agent {
    child: Child,
    logs: TempDir,
    /// The host and port of its first line.
    pub address: String,
}

impl Agent {
    /// `windlass serve` with arguments that are separated by spaces.
    pub fn command(project: &Project, line: &str) -> Command {
        let mut command = project.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(line.split_whitespace());
        command
    }

    pub fn start(project: &Project, line: &str) -> Self {
        Self::of(&mut Self::command(project, line))
    }

    /// One that follows the project's repository.
    pub fn following(project: &Project, line: &str) -> Self {
        Self::start(project, &format!("--repo {} {line}", url(project)))
    }

    pub fn of(command: &mut Command) -> Self {
        let logs = tempfile::tempdir().unwrap();
        let file = |name| File::create(logs.path().join(name)).unwrap();
        let child = command.stdout(file("out")).stderr(file("err")).spawn().unwrap();
        let mut agent = Self { child, logs, address: String::new() };
        agent.until("it prints its URL", |agent| agent.read("out").contains('\n'));
        agent.address = agent.read("out").lines().next().unwrap().strip_prefix("http://").unwrap().to_owned();
        agent
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(stream)).unwrap()).into_owned()
    }

    pub fn output(&self) -> String {
        self.read("out") + &self.read("err")
    }

    /// Its folder in /proc.
    pub fn process(&self) -> PathBuf {
        format!("/proc/{}", self.child.id()).into()
    }

    /// Unlike testkit's `eventually`, it shows what the agent said, and does not wait for one that has died.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(90);
        while !condition(self) {
            let is_alive = self.child.try_wait().unwrap().is_none();
            assert!(is_alive && Instant::now() < deadline, "never saw that {what}:\n{}", self.output());
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) {
        self.until(&format!("it says `{text}`"), |agent| agent.output().contains(text));
    }

    /// Waits for the line that tells what came of a commit.
    #[track_caller]
    pub fn until_it_tells_of(&mut self, commit: &str) -> String {
        let start = format!(" at {commit:.10}: ");
        self.until_it_says(&start);
        self.read("out").split_once(&start).unwrap().1.lines().next().unwrap().to_owned()
    }

    /// Lets this many more cycles end.
    #[track_caller]
    pub fn goes_round(&mut self, times: u64) {
        let goal = self.cycles() + times;
        self.until("it goes round", |agent| agent.cycles() >= goal);
    }

    pub fn cycles(&self) -> u64 {
        self.metric("cycles_total") as u64
    }

    /// The sum of the samples whose names start so.
    pub fn metric(&self, start: &str) -> f64 {
        let (metrics, start) = (self.get("/metrics"), format!("windlass_{start}"));
        let samples = metrics.lines().filter(|line| line.starts_with(&start));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// The whole reply, with its status line and headers.
    pub fn ask(&self, method: &str, path: &str, host: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    pub fn get(&self, path: &str) -> String {
        self.ask("GET", path, &self.address)
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    pub fn terminate(mut self) -> Ran {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        Ran { code: self.child.wait().unwrap().code(), stdout: self.read("out"), stderr: self.read("err") }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.kill();
    }
}

type HeadAndBody = (String, Vec<u8>);

/// An HTTP server that keeps what it is sent.
pub struct Receiver {
    pub address: String,
    requests: Arc<Mutex<Vec<HeadAndBody>>>,
}

impl Receiver {
    /// It answers with each of the statuses in turn, and then with the last for ever.
    pub fn start(statuses: &'static [u16], text: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = receiver.requests.clone();
        let answer = move |stream: TcpStream, status| {
            let (mut reader, mut head) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut head)? > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut body)?;
            requests.lock().push((head, body));
            write!(&stream, "HTTP/1.1 {status} X\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n{text}")
        };
        let statuses = statuses.iter().chain(statuses.last().into_iter().cycle());
        std::thread::spawn(move || {
            listener.incoming().zip(statuses).for_each(|(it, status)| drop(answer(it.unwrap(), status)))
        });
        receiver
    }

    pub fn heads(&self) -> Vec<String> {
        self.requests.lock().iter().map(|(head, _)| head.clone()).collect()
    }

    pub fn messages(&self) -> Vec<Value> {
        self.requests.lock().iter().map(|(_, body)| serde_json::from_slice(body).unwrap()).collect()
    }
}
