//! A whole encrypted file in any of sops's formats, as kustomize's generators and patches read it.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value, json};
use windlass_model::secrecy::Secrets;
use windlass_model::{FieldPath, Marked, Problem, Step};
use windlass_stack::read_text;

use super::metadata::Metadata;
use super::value::{Ciphertext, DataKey, PREFIX, decoy, decoy_text};
use super::{BLOCK, Mac, Sops, layout};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// Any bytes, kept as the one value of a JSON file.
    Binary,
}

impl Format {
    /// What the `sops` program calls it.
    fn name(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
            Self::Binary => "binary",
        }
    }
}

/// A file that is to be decrypted.
pub(crate) struct EncryptedFile {
    format: Format,
    text: String,
    documents: Vec<Value>,
}

/// A decrypted file.
pub(crate) struct Plaintext {
    /// What `sops decrypt` prints. A generated Secret's name depends on every byte of it.
    pub real: Vec<u8>,
    /// The same file with other values in place of the encrypted ones.
    pub decoy: Vec<u8>,
}

impl EncryptedFile {
    /// Goes by the content, since names such as `app.env.encrypted` say nothing.
    pub fn recognise(path: &Path, text: &str) -> Option<Self> {
        let text = text.contains(PREFIX).then(|| text.replace("\r\n", "\n"))?;
        let (format, documents) = if text.lines().any(|line| line.starts_with("sops_mac=")) {
            (Format::Dotenv, vec![read_dotenv(&text)])
        } else if text.lines().any(|line| line == "[sops]") {
            (Format::Ini, vec![read_ini(&text)])
        } else {
            let documents = read_text("", &text).ok()?;
            let is_one_value = documents.first()?.as_object()?.len() == 2 && documents[0]["data"].is_string();
            match text.trim_start().starts_with('{') {
                true if is_one_value && path.extension().is_none_or(|it| it != "json") => (Format::Binary, documents),
                true => (Format::Json, documents),
                false => (Format::Yaml, documents),
            }
        };
        documents.iter().any(super::needs_decrypting).then_some(Self { format, text, documents })
    }

    /// Whether it is the output of one run of sops, all of which is to be decrypted.
    fn is_uniform(&self) -> bool {
        let mac = &self.documents[0][BLOCK]["mac"];
        self.documents.iter().all(|document| super::needs_decrypting(document) && document[BLOCK]["mac"] == *mac)
    }

    fn decrypt_with(&self, key: &DataKey, name: &str) -> Result<Vec<u8>, Problem> {
        let values = super::decrypt_values(key, name, &self.documents, Mac::Check)?;
        let values: HashMap<_, _> = values.into_iter().map(|(_, _, ciphertext, plain)| (ciphertext, plain)).collect();
        let contents: Vec<_> = self.documents.iter().map(super::content).collect();
        let leaves: Vec<_> = contents.iter().flat_map(super::leaves).collect();
        let lookup = |ciphertext: &str| {
            // A comment is tied to the map or list that it is in, and at the top to a lone colon.
            let above = leaves.iter().flat_map(|leaf| leaf.place.match_indices(':').map(|(at, _)| &leaf.place[..=at]));
            let comment =
                || [":"].into_iter().chain(above).find_map(|it| Ciphertext::parse(ciphertext)?.decrypt(key, it));
            String::from_utf8(values.get(ciphertext).cloned().or_else(comment)?).ok()
        };
        let text = match self.format {
            Format::Binary => return Ok(values.into_values().next().unwrap_or_default()),
            Format::Dotenv => layout::dotenv(&self.text, &lookup),
            Format::Ini => layout::ini(&self.text, &lookup),
            Format::Json => layout::json(&super::decrypt_with(key, name, &self.documents, Mac::Ignore)?[0]),
            Format::Yaml => {
                let documents = super::decrypt_with(key, name, &self.documents, Mac::Ignore)?;
                // Only the layout that sops wrote can be followed line by line, and a formatter may have changed it.
                Some(layout::yaml(&self.text, &lookup))
                    .filter(|text| read_text(name, text).is_ok_and(|read| read == documents))
                    .unwrap_or_else(|| super::stream(&documents))
            }
        };
        Ok(text.into_bytes())
    }
}

impl Sops {
    /// Decrypts a file, and adds its values to `secrets`.
    pub(crate) async fn decrypt_file(
        &self,
        name: &str,
        file: &EncryptedFile,
        secrets: &mut Secrets,
    ) -> Result<Plaintext, Problem> {
        if !file.is_uniform() {
            let documents = self.decrypt(name, file.documents.clone(), Mac::Check).await?;
            let real = super::stream(documents.iter().map(|document| &document.value)).into_bytes();
            return Ok(Plaintext { real, decoy: decoy_documents(documents, secrets) });
        }
        let metadata = Metadata::of(&file.documents[0]);
        let real = match self.keyring.data_key(&metadata).await {
            Ok(key) => file.decrypt_with(&key, name)?,
            Err(account) => {
                self.admit(name, &metadata)?;
                super::ask_program(name, &file.text, file.format.name(), Mac::Check, &metadata, &account).await?
            }
        };
        let decoy = match file.format {
            Format::Yaml | Format::Json => {
                let pairs = file.documents.iter().zip(super::read_plaintext(name, &real)?);
                decoy_documents(pairs.map(|(encrypted, plain)| super::marked(encrypted, plain)).collect(), secrets)
            }
            Format::Dotenv => decoy_dotenv(&file.documents[0], &String::from_utf8_lossy(&real), secrets),
            Format::Ini | Format::Binary => {
                secrets.add(&String::from_utf8_lossy(&real).into());
                file.text.clone().into_bytes()
            }
        };
        Ok(Plaintext { real, decoy })
    }
}

fn decoy_documents(mut documents: Vec<Marked>, secrets: &mut Secrets) -> Vec<u8> {
    for document in &mut documents {
        if document.value.get("kind").is_some() {
            document.secret.retain(|path| !directs_kustomize(path));
        }
        secrets.add_marked(document);
        for path in &document.secret {
            let other = path.get(&document.value).map(decoy).unwrap_or_default();
            path.set(&mut document.value, other);
        }
    }
    super::stream(documents.iter().map(|document| &document.value)).into_bytes()
}

/// Whether a field says which object a document is, or what kustomize is to do with it.
fn directs_kustomize(path: &FieldPath) -> bool {
    let keys: Vec<_> = path.0.iter().map(|step| if let Step::Key(key) = step { key.as_str() } else { "" }).collect();
    match keys[..] {
        ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"] | [.., "$patch"] => true,
        ["metadata", "annotations", key] => key.contains("config.k8s.io/") || key.contains("config.kubernetes.io/"),
        _ => false,
    }
}

fn decoy_dotenv(encrypted: &Value, plaintext: &str, secrets: &mut Secrets) -> Vec<u8> {
    let line = |line: &str| match line.split_once('=').filter(|(key, _)| Ciphertext::of(&encrypted[*key]).is_some()) {
        Some((key, value)) => {
            secrets.add(&value.into());
            format!("{key}={}\n", decoy_text(value))
        }
        None => format!("{line}\n"),
    };
    plaintext.lines().map(line).collect::<String>().into_bytes()
}

fn read_dotenv(text: &str) -> Value {
    let mut document = json!({});
    for (key, value) in text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('=')) {
        let path =
            key.strip_prefix("sops_").map_or_else(|| FieldPath::keys([key]), |key| FieldPath::keys([BLOCK, key]));
        path.set(&mut document, value.replace("\\n", "\n").into());
    }
    document
}

fn read_ini(text: &str) -> Value {
    let (mut document, mut section, mut lines) = (Value::from(Map::new()), "DEFAULT", text.lines());
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with([';', '#'])) {
            let value = match value.trim().strip_prefix("\"\"\"") {
                Some(first) => {
                    let mut long = first.to_owned();
                    while let Some(line) = (!long.ends_with("\"\"\"")).then(|| lines.next()).flatten() {
                        long.extend(["\n", line]);
                    }
                    long.trim_end_matches("\"\"\"").to_owned()
                }
                None => value.trim().trim_matches('`').to_owned(),
            };
            FieldPath::keys([section, key.trim()]).set(&mut document, value.into());
        }
    }
    document
}
