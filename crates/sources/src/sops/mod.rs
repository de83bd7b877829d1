//! Decrypts what SOPS encrypted, in memory.
//!
//! A file's values share one data key, which its `sops` block (`metadata`) holds once for each recipient. If one of
//! the user's age keys (`keys`, `age`) opens it, each `value` is decrypted here. Otherwise the `sops` program is asked.

mod age;
mod file;
mod keys;
mod layout;
mod metadata;
mod value;

use ring::digest::{Context, SHA256, SHA512, digest};
use serde_json::Value;
use windlass_model::secrecy::is_meant_to_stay_encrypted;
use windlass_model::{FieldPath, Marked, Problem};
use windlass_stack::{read_text, to_yaml};

pub(crate) use self::file::EncryptedFile;
use self::keys::Keyring;
use self::metadata::Metadata;
pub(crate) use self::value::decoy;
use self::value::{Ciphertext, DataKey};
use crate::cache::hex;
use crate::process::Run;

/// The top-level key of the metadata.
const BLOCK: &str = "sops";
/// Flux never checks a MAC, so a repository that it deploys may have files that were edited by hand.
const IGNORE_MAC: &str = "WINDLASS_SOPS_IGNORE_MAC";

/// Whether the documents are still the whole file that sops wrote, so that its MAC must hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mac {
    /// They come from a file.
    Check,
    /// They come from a program, which may have reordered or renamed them.
    Ignore,
}

impl Mac {
    fn is_checked(self) -> bool {
        self == Self::Check
            && !std::env::var(IGNORE_MAC).is_ok_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"))
    }
}

/// Whether sops encrypted a document.
fn is_encrypted(document: &Value) -> bool {
    document[BLOCK]["mac"].as_str().is_some_and(|mac| mac.starts_with("ENC["))
}

/// Decrypts with the user's keys, which it looks for once.
#[derive(Default)]
pub struct Sops {
    keyring: Keyring,
    /// Whether a file may name a Vault server, to which the `sops` program would send the user's token.
    trusts_files: bool,
}

impl Sops {
    /// One that has not looked for keys yet.
    pub fn new(trusts_files: bool) -> Self {
        Self { trusts_files, ..Self::default() }
    }

    fn admit(&self, name: &str, metadata: &Metadata) -> Result<(), Problem> {
        if self.trusts_files || !metadata.names_a_vault() {
            return Ok(());
        }
        Err(Problem::error(format!("{name} names a Vault server, which would be sent this machine's token"))
            .hint("encrypt it for an age key too, or give `serve` --allow-commands"))
    }

    /// All the documents of one text, with what was encrypted marked as secret. Those that are not encrypted, or are
    /// meant to stay so, come back as they are.
    pub async fn decrypt(&self, name: &str, documents: Vec<Value>, mac: Mac) -> Result<Vec<Marked>, Problem> {
        let mut result = Vec::with_capacity(documents.len());
        // The documents of one encryption share their MAC. A text may be several such files, joined.
        let groups: Vec<_> = documents.chunk_by(|a, b| a[BLOCK]["mac"] == b[BLOCK]["mac"]).collect();
        for group in groups {
            let plain = if group.iter().any(needs_decrypting) {
                self.decrypt_group(name, group, mac).await?
            } else {
                Vec::new()
            };
            let mut plain = plain.into_iter();
            result.extend(group.iter().map(|document| match plain.next().filter(|_| needs_decrypting(document)) {
                Some(value) => marked(document, value),
                None => document.clone().into(),
            }));
        }
        Ok(result)
    }

    async fn decrypt_group(&self, name: &str, group: &[Value], mac: Mac) -> Result<Vec<Value>, Problem> {
        let metadata = Metadata::of(&group[0]);
        match self.keyring.data_key(&metadata).await {
            Ok(key) => decrypt_with(&key, name, group, mac),
            Err(account) => {
                self.admit(name, &metadata)?;
                let plain = ask_program(name, &stream(group), "yaml", mac, &metadata, &account).await?;
                read_plaintext(name, &plain)
            }
        }
    }
}

/// Whether a document is encrypted, and is not for an operator to decrypt.
pub fn needs_decrypting(document: &Value) -> bool {
    is_encrypted(document) && !is_meant_to_stay_encrypted(document)
}

/// An encrypted document's values, without its metadata and the comments that sops turned into list items.
fn content(document: &Value) -> Value {
    fn drop_comments(value: &mut Value) {
        match value {
            Value::Object(map) => map.values_mut().for_each(drop_comments),
            Value::Array(items) => {
                items.retain(|item| !Ciphertext::of(item).is_some_and(|it| it.is_comment()));
                items.iter_mut().for_each(drop_comments);
            }
            _ => {}
        }
    }
    let mut content = document.clone();
    FieldPath::keys([BLOCK]).remove(&mut content);
    drop_comments(&mut content);
    content
}

/// A value that is neither a map nor a list, or is an empty one.
struct Leaf<'a> {
    path: FieldPath,
    /// What sops ties a ciphertext to: the keys above it, each followed by a colon.
    place: String,
    value: &'a Value,
}

/// In the order of the file, on which the MAC depends.
fn leaves(content: &Value) -> Vec<Leaf<'_>> {
    fn walk<'a>(value: &'a Value, path: FieldPath, place: &str, found: &mut Vec<Leaf<'a>>) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                map.iter()
                    .for_each(|(key, item)| walk(item, path.join(key.as_str()), &format!("{place}{key}:"), found));
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().enumerate().for_each(|(index, item)| walk(item, path.join(index), place, found));
            }
            _ => found.push(Leaf { path, place: place.to_owned(), value }),
        }
    }
    let mut found = Vec::new();
    walk(content, FieldPath::default(), "", &mut found);
    found
}

fn marked(encrypted: &Value, value: Value) -> Marked {
    let content = content(encrypted);
    let secret = leaves(&content).into_iter().filter(|leaf| Ciphertext::of(leaf.value).is_some()).map(|leaf| leaf.path);
    Marked { value, secret: secret.collect(), unknown: Vec::new() }
}

fn decrypt_with(key: &DataKey, name: &str, group: &[Value], mac: Mac) -> Result<Vec<Value>, Problem> {
    let mut documents: Vec<_> = group.iter().map(content).collect();
    for (index, path, ciphertext, plaintext) in decrypt_values(key, name, group, mac)? {
        let value = Ciphertext::parse(&ciphertext).and_then(|ciphertext| ciphertext.typed(&plaintext));
        let value = value.ok_or_else(|| {
            Problem::error(format!("`{path}` in {name} is neither text, a number nor a boolean"))
                .hint("put binary data in base64 before encrypting it")
        })?;
        path.set(&mut documents[index], value);
    }
    Ok(documents)
}

/// The position of a value's document, its path there, its ciphertext and its plaintext.
type Decrypted = (usize, FieldPath, String, Vec<u8>);

fn decrypt_values(key: &DataKey, name: &str, group: &[Value], mac: Mac) -> Result<Vec<Decrypted>, Problem> {
    let (metadata, mut hash, mut values) = (Metadata::of(&group[0]), Context::new(&SHA512), Vec::new());
    let counts_readable = !metadata.mac_only_encrypted();
    if !counts_readable {
        hash.update(digest(&SHA256, b"sops").as_ref());
    }
    for (index, content) in group.iter().map(content).enumerate() {
        for Leaf { path, place, value } in leaves(&content) {
            if let Some(ciphertext) = Ciphertext::of(value) {
                let plaintext = ciphertext.decrypt(key, &place).ok_or_else(|| {
                    Problem::error(format!("`{path}` in {name} does not decrypt: it was changed, moved or renamed"))
                        .hint("restore the file, and make the change with `sops edit`")
                })?;
                hash.update(&plaintext);
                values.push((index, path, value::spelling(value), plaintext));
            } else if counts_readable {
                hash.update(value::spelling(value).as_bytes());
            }
        }
    }
    let stated = Ciphertext::parse(metadata.text("mac")).and_then(|it| it.decrypt(key, &metadata.last_modified()));
    if mac.is_checked() && stated != Some(hex(hash.finish().as_ref()).to_uppercase().into_bytes()) {
        return Err(was_edited(name));
    }
    Ok(values)
}

fn was_edited(name: &str) -> Problem {
    Problem::error(format!("{name} was changed after sops encrypted it: its MAC does not match")).hint(format!(
        "if the change is yours, renew the MAC with `sops --rotate --ignore-mac --in-place FILE`; {IGNORE_MAC}=true skips \
         this check, as Flux does"
    ))
}

/// Has the `sops` program decrypt a text, through pipes. `account` says why no age key would do.
async fn ask_program(
    name: &str,
    text: &str,
    format: &str,
    mac: Mac,
    metadata: &Metadata<'_>,
    account: &[String],
) -> Result<Vec<u8>, Problem> {
    // This spelling also works before sops 3.9, which has no `decrypt` command.
    let mut arguments = vec!["--decrypt", "--input-type", format, "--output-type", format];
    arguments.extend((!mac.is_checked()).then_some("--ignore-mac"));
    arguments.push("/dev/stdin");
    let output = Run::new("sops", arguments).env("SOPS_DISABLE_VERSION_CHECK", "1").stdin(text).output().await;
    output.map(|output| output.stdout).map_err(|problem| {
        let program = match problem.hint {
            Some(_) => format!("other kinds of key need sops itself, but {}", problem.message),
            None if problem.message.contains("MAC mismatch") => return was_edited(name),
            // What it prints may quote a key file, or a key that was given in place of one.
            None => "the `sops` program failed too, and `sops decrypt` on the file says why".to_owned(),
        };
        let found = account.iter().map(|line| format!("{line}; ")).collect::<String>();
        Problem::error(format!("found no key for {name}, which is encrypted for {}", metadata.recipients().join(", ")))
            .hint(format!("{found}{program}. Set SOPS_AGE_KEY_FILE to the key's file, or sign in to the key's service"))
    })
}

fn stream<'a>(documents: impl IntoIterator<Item = &'a Value>) -> String {
    documents.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// The parser's own error could quote the text.
fn read_plaintext(name: &str, plaintext: &[u8]) -> Result<Vec<Value>, Problem> {
    read_text(name, &String::from_utf8_lossy(plaintext))
        .map_err(|_| Problem::error(format!("{name} does not decrypt to YAML")).hint("look at it with `sops decrypt`"))
}
