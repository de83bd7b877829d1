//! A secret that expires, such as an access token, may have a command that gets a new value.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use windlass_model::Problem;

use super::{SUFFIX, Vault};
use crate::files;

const TIMEOUT: Duration = Duration::from_secs(60);

impl Vault<'_> {
    /// The new value, if one was due. The command is encrypted too, so only a holder of the key can have set it.
    pub(super) fn refresh(&self, key: &str) -> Result<Option<String>, Problem> {
        let path = self.folder.join(".refresh").join(format!("{key}{SUFFIX}"));
        let Some(hook) = self.read_secret(&path)? else { return Ok(None) };
        let mut hook: Value = serde_json::from_str(&hook).unwrap_or_default();
        let (Some(command), Some(lifetime)) = (hook["command"].as_str(), hook["ttlMs"].as_i64()) else {
            return Err(Problem::error(format!("{} is damaged", files::shown(&path))));
        };
        let now = Timestamp::now();
        let last = hook["lastRefreshedAt"].as_str().and_then(|text| text.parse::<Timestamp>().ok());
        if last.is_some_and(|last| now.as_millisecond() - last.as_millisecond() < lifetime) {
            return Ok(None);
        }
        if self.vaults.confinement.is_some() {
            return Err(Problem::error("commands are not run here"));
        }
        let value = output(command).map_err(|error| Problem::error(format!("its command failed: {error}")))?;
        self.put(key, &value)?;
        hook["lastRefreshedAt"] = format!("{now:.3}").into();
        files::write_private(&path, &self.vaults.cipher.seal(&hook.to_string(), &self.key(false)?.bytes)?)?;
        Ok(Some(value))
    }
}

/// What a shell command prints. Neither it nor its errors are quoted, as they may hold the secret.
fn output(command: &str) -> std::io::Result<String> {
    use std::io::Error;
    let mut shell = Command::new("sh");
    let mut child =
        shell.args(["-c", command]).stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
    std::thread::spawn(move || stdout.map(|it| sender.send(windlass_input::read_up_to(it, windlass_input::MIB))));
    let late = || Error::other(format!("it took more than {} seconds", TIMEOUT.as_secs()));
    let bytes = receiver.recv_timeout(TIMEOUT).unwrap_or_else(|_| Err(late()));
    if bytes.is_err() {
        child.kill()?;
    }
    let (status, bytes) = (child.wait()?, bytes?);
    match String::from_utf8(bytes) {
        _ if !status.success() => Err(Error::other(status.to_string())),
        Ok(text) if !text.trim().is_empty() => Ok(text.trim_end().to_owned()),
        _ => Err(Error::other("it printed no text")),
    }
}
