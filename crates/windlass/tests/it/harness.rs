//! A folder to run the binary in, with a home of its own and none of the developer's settings.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use windlass_testkit::Cluster;

/// What a test's commands inherit. All else, such as credentials and proxies, is left out.
const INHERITED: [&str; 3] = ["LLVM_PROFILE_FILE", "SSL_CERT_FILE", "TMPDIR"];

/// A stack's folder, and the environment of the commands that are run in it.
pub struct Project {
    root: TempDir,
    environment: Vec<(String, OsString)>,
    /// Texts that differ between runs, and what a transcript shows for each.
    aliases: Vec<(String, String)>,
}

impl Project {
    /// An empty folder with no cluster.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("stack")).unwrap();
        let inherited =
            INHERITED.iter().chain(&["PATH"]).filter_map(|name| Some((name.to_string(), std::env::var_os(name)?)));
        let aliases = vec![(root.path().display().to_string(), "[root]".to_owned())];
        let project = Self { environment: inherited.collect(), root, aliases };
        let (user_home, home) = (project.scratch("user"), project.home());
        project.with_env("HOME", user_home).with_env("WINDLASS_HOME", home).with_env("USER", "tester")
    }

    /// A stack named after a new namespace on the cluster, which is also the stack's namespace. Returns that name too.
    pub fn on(cluster: &Cluster, prefix: &str) -> (Self, String) {
        let name = cluster.namespace(prefix);
        let project = Self::new().with_env("KUBECONFIG", cluster.kubeconfig()).with_alias(&name, prefix);
        project.write("windlass.yaml", &format!("name: {name}\nnamespace: {name}\n"));
        (project, name)
    }

    /// Sets a variable for every later command.
    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.push((name.to_owned(), value.into()));
        self
    }

    /// Has transcripts show `alias` in place of a text that differs between runs.
    pub fn with_alias(mut self, text: &str, alias: &str) -> Self {
        self.aliases.push((text.to_owned(), alias.to_owned()));
        self
    }

    /// A path in the stack's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("stack").join(name)
    }

    /// A path outside the stack's folder.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// `WINDLASS_HOME`.
    pub fn home(&self) -> PathBuf {
        self.scratch("home")
    }

    /// Writes a file in the stack's folder.
    pub fn write(&self, name: &str, text: &str) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    /// Replaces text that must be in a file.
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} does not have `{old}`");
        self.write(name, &text.replace(old, new))
    }

    /// Removes a file from the stack's folder.
    pub fn remove(&self, name: &str) -> &Self {
        std::fs::remove_file(self.path(name)).unwrap();
        self
    }

    /// Copies a folder's contents into the stack's folder.
    pub fn copy_from(&self, folder: &Path) -> &Self {
        for entry in
            walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
        {
            let name = entry.path().strip_prefix(folder).unwrap().to_str().unwrap();
            self.write(name, &std::fs::read_to_string(entry.path()).unwrap());
        }
        self
    }

    /// Any program, to be run in the stack's folder with the project's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().envs(self.environment.iter().cloned()).stdin(Stdio::null());
        command
    }

    /// The binary with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_windlass"));
        command.args(arguments);
        command
    }

    /// Runs the binary with arguments that are separated by spaces.
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(&line.split_whitespace().collect::<Vec<_>>()))
    }

    /// Runs the binary, and gives what a terminal would show, for a snapshot: the command, both streams in their
    /// order, and the exit status unless it is 0. The stack's name is shown as its prefix.
    pub fn transcript(&self, line: &str) -> String {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut command = self.command(&line.split_whitespace().collect::<Vec<_>>());
        let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        // The command holds the pipe open too.
        drop(command);
        let mut text = format!("$ windlass {line}\n");
        reader.read_to_string(&mut text).unwrap();
        match child.wait().unwrap().code() {
            Some(0) => {}
            Some(code) => text += &format!("[exit {code}]\n"),
            None => text += "[killed]\n",
        }
        windlass_testkit::steady(&self.aliases.iter().fold(text, |text, (own, alias)| text.replace(own, alias)))
    }

    /// Like [`Project::run`], with text on standard input.
    pub fn run_with_input(&self, line: &str, input: &str) -> Ran {
        let mut command = self.command(&line.split_whitespace().collect::<Vec<_>>());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

/// A folder of the repository, such as `examples/edge-site`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A command that has ended. Each assertion prints all of its output when it fails.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "`{text}` is not in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "`{text}` is in:\n{}", self.output());
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }

    /// Each change of a JSON report as `action address`.
    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        let line =
            |change: &Value| format!("{} {}", change["action"].as_str().unwrap(), change["address"].as_str().unwrap());
        self.json()["changes"].as_array().unwrap().iter().map(line).collect()
    }
}
