//! Finds age keys where sops looks for them. The keys of all places are pooled.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::OnceLock;

use tokio::sync::Mutex;

use super::age::Identity;
use super::metadata::Metadata;
use super::value::DataKey;
use crate::process::Run;

const FILE_VARIABLES: [&str; 2] = ["SOPS_AGE_KEY_FILE", "SOPS_AGE_SSH_PRIVATE_KEY_FILE"];
const COMMAND_VARIABLES: [&str; 2] = ["SOPS_AGE_KEY_CMD", "SOPS_AGE_SSH_PRIVATE_KEY_CMD"];
/// How the keys begin that only the `sops` program can use: post-quantum, of a plugin, under a passphrase, or RSA.
const FOR_THE_PROGRAM: [&str; 4] = ["AGE-SECRET-KEY-PQ-", "AGE-PLUGIN-", "age-encryption.org/", "-----BEGIN "];

/// The user's keys. Nothing is read until a file needs it.
#[derive(Default)]
pub(super) struct Keyring {
    stored: OnceLock<Found>,
    /// What the commands gave for each recipient. One may ask for a password, so each runs once.
    printed: Mutex<HashMap<String, Found>>,
}

#[derive(Default)]
struct Found {
    identities: Vec<Identity>,
    /// What each place had, for a user whose key is not found. It never quotes a key.
    account: Vec<String>,
}

impl Keyring {
    /// A file's data key, or else an account of where keys were looked for.
    pub async fn data_key(&self, metadata: &Metadata<'_>) -> Result<DataKey, Vec<String>> {
        let stored = self.stored.get_or_init(Found::stored);
        if let Some(key) = stored.data_key(metadata) {
            return Ok(key);
        }
        let (mut printed, mut account) = (self.printed.lock().await, stored.account.clone());
        let mut recipients = metadata.recipients();
        recipients.retain(|it| it.starts_with("age1") || it.starts_with("ssh-"));
        for recipient in recipients {
            if !printed.contains_key(recipient) {
                printed.insert(recipient.to_owned(), Found::printed(recipient).await);
            }
            let found = &printed[recipient];
            match found.data_key(metadata) {
                Some(key) => return Ok(key),
                None => account.extend(found.account.iter().cloned()),
            }
        }
        account.dedup();
        Err(account)
    }
}

impl Found {
    fn stored() -> Self {
        let mut found = Self::default();
        if let Some(keys) = variable("SOPS_AGE_KEY") {
            found.add("SOPS_AGE_KEY", Ok(keys));
        }
        for (name, path) in FILE_VARIABLES.iter().filter_map(|name| Some((name, variable(name)?))) {
            // A key that was put in this variable by mistake must not be shown as a file's name.
            found.add(&format!("the file in {name}"), windlass_input::read_text(path).map_err(|it| it.to_string()));
        }
        for path in default_files() {
            match windlass_input::read_text(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                read => found.add(&path.to_string_lossy(), read.map_err(|error| error.to_string())),
            }
        }
        found
    }

    async fn printed(recipient: &str) -> Self {
        let mut found = Self::default();
        for name in COMMAND_VARIABLES {
            let Some(line) = variable(name) else { continue };
            found.add(&format!("the output of {name}"), run(&line, recipient).await);
        }
        found
    }

    fn add(&mut self, place: &str, text: Result<String, String>) {
        let text = match text {
            Ok(text) => text,
            Err(cause) => return self.account.push(format!("{place} cannot be read: {cause}")),
        };
        let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
        let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));
        let keys: Vec<_> = words.filter_map(Identity::from_age).chain(Identity::from_ssh(&text)).collect();
        let what = match keys.len() {
            0 if FOR_THE_PROGRAM.iter().any(|start| text.contains(start)) => "a key that needs the `sops` program",
            0 if text.contains("AGE-SECRET-KEY-") => "a key that is mistyped or cut short",
            0 => "no private key",
            1 => "a key that does not fit",
            _ => "keys that do not fit",
        };
        self.account.push(format!("{place} has {what}"));
        self.identities.extend(keys);
    }

    /// A file with several key groups wraps shares of its key, which are longer and are left to the program.
    fn data_key(&self, metadata: &Metadata) -> Option<DataKey> {
        let wrapped = metadata.wrapped_keys();
        self.identities.iter().find_map(|key| wrapped.iter().find_map(|file| key.decrypt(file)?.try_into().ok()))
    }
}

fn default_files() -> Vec<PathBuf> {
    let home = std::env::home_dir();
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let config = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(home.as_ref()?.join(usual)));
    let ssh = home.map(|home| home.join(".ssh/id_ed25519"));
    config.map(|config| config.join("sops/age/keys.txt")).into_iter().chain(ssh).collect()
}

async fn run(line: &str, recipient: &str) -> Result<String, String> {
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or("it is not a command")?;
    let output = Run::new(program, arguments).env("SOPS_AGE_RECIPIENT", recipient).output().await;
    // What such a command complains of may hold the key.
    let output = output.map_err(|_| format!("`{program}` failed"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
