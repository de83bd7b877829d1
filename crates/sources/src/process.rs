//! Runs a program with no shell. It is killed when its future is dropped, which is how a run cancels it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use windlass_input::FILE_BYTES;
use windlass_model::Problem;
use windlass_stack::{COMMAND_TIMEOUT, Text};

/// How much of a program's standard error is shown, from its end.
const SHOWN_LINES: usize = 8;
const KEPT_BYTES: usize = 16 * 1024;
/// A program's own children can keep its standard error open after it has ended.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A program that is about to be run.
pub(crate) struct Run {
    program: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    unset: Vec<OsString>,
    folder: Option<PathBuf>,
    input: Vec<u8>,
    timeout: Duration,
    shown_lines: usize,
    limit: usize,
}

/// What a program that succeeded printed.
pub(crate) struct Output {
    pub stdout: Vec<u8>,
    /// The last lines of its standard error.
    pub said: String,
}

impl Run {
    pub fn new(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
            environment: Vec::new(),
            folder: None,
            input: Vec::new(),
            timeout: COMMAND_TIMEOUT,
            shown_lines: SHOWN_LINES,
            limit: FILE_BYTES,
            unset: Vec::new(),
        }
    }

    pub fn folder(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn shown_lines(self, shown_lines: usize) -> Self {
        Self { shown_lines, ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Keeps one of our own variables from it.
    pub fn without_env(mut self, name: &str) -> Self {
        self.unset.push(name.into());
        self
    }

    /// Lets it print more than a file may hold.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Runs it. If it ran and failed, the problem ends with its last lines, and leaves the hint to the caller.
    pub async fn output(self) -> Result<Output, Problem> {
        let name = self.program.display();
        let is_path = self.program.components().count() > 1;
        let mut command = match &self.folder {
            Some(folder) if is_path => Command::new(folder.join(&self.program)),
            _ => Command::new(&self.program),
        };
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        for name in &self.unset {
            command.env_remove(name);
        }
        command.args(&self.arguments).envs(self.environment.clone()).kill_on_drop(true);
        command.stdin(if self.input.is_empty() { Stdio::null() } else { Stdio::piped() });
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
            Problem::error(format!("cannot run `{name}`: {error}")).hint("install it, and check that it is on PATH")
        })?;
        tokio::time::timeout(self.timeout, self.collect(child)).await.unwrap_or_else(|_| {
            Err(Problem::error(format!("`{name}` did not finish within {}", humantime::format_duration(self.timeout)))
                .hint("check that it waits for no input, or give its source a longer `timeout`"))
        })
    }

    async fn collect(&self, mut child: Child) -> Result<Output, Problem> {
        let name = self.program.display();
        let broken = |error| Problem::error(format!("cannot read the output of `{name}`: {error}"));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program that stops reading says why when it exits.
                _ = stdin.write_all(&self.input).await;
            }
            Ok(())
        };
        let finish = async {
            let mut bytes = Vec::new();
            if let Some(stdout) = stdout {
                stdout.take(self.limit as u64 + 1).read_to_end(&mut bytes).await.map_err(broken)?;
            }
            if bytes.len() > self.limit {
                return Err(Text::too_large(&format!("the output of `{name}`")));
            }
            Ok((bytes, child.wait().await.map_err(broken)?))
        };
        let mut tail = Vec::new();
        let ((), (stdout, status)) = {
            let mut work = std::pin::pin!(async { tokio::try_join!(feed, finish) });
            let mut listen = std::pin::pin!(keep_tail(stderr, &mut tail));
            tokio::select! {
                () = &mut listen => work.await?,
                done = &mut work => {
                    let done = done?;
                    _ = tokio::time::timeout(LAST_WORDS, listen).await;
                    done
                }
            }
        };
        let tail = String::from_utf8_lossy(&tail);
        let lines: Vec<_> = tail.trim().lines().collect();
        let said = lines[lines.len().saturating_sub(self.shown_lines)..].join("\n");
        if !status.success() {
            let colon = if said.is_empty() { "" } else { ": " };
            return Err(Problem::error(format!("`{name}` failed with {status}{colon}{said}")));
        }
        Ok(Output { stdout, said })
    }
}

/// Reads all of a stream, since a full pipe would block the program, and keeps its end.
async fn keep_tail(stream: Option<impl AsyncRead + Unpin>, tail: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    let mut chunk = vec![0; KEPT_BYTES];
    while let Ok(length @ 1..) = stream.read(&mut chunk).await {
        tail.extend_from_slice(&chunk[..length]);
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_shows_the_last_lines_however_much_was_printed() {
        let run = Run::new("sh", ["-c", "seq 200000 >&2; cat >&2; exit 3"]).stdin("the cause");
        let message = run.output().await.err().unwrap().message;
        assert!(message.starts_with("`sh` failed with exit status: 3: 199994\n"), "{message}");
        assert!(message.ends_with("200000\nthe cause"), "{message}");
    }
}
