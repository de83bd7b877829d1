//! Renders, kept on disk. Each is encrypted under its own inputs, so only someone who has those can read it.

use std::io::{Read, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use ring::pbkdf2;
use ring::rand::{SystemRandom, generate};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::object::sha256;

/// The folder, whose number changes with the format and with the rules for marks.
const FOLDER: &str = "renders-1";
const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// It is part of what workloads record, so a change would roll their Pods.
const ROUNDS: NonZeroU32 = NonZeroU32::new(20_000).expect("not zero");

/// A cache that cannot be read or written only costs time, so none of its failures is reported.
#[derive(Clone)]
pub(super) struct Cache {
    folder: Option<PathBuf>,
    sweep: Arc<Once>,
}

/// One file of the cache, and the key that opens it.
#[derive(Clone)]
pub(super) struct Entry {
    cache: Cache,
    name: String,
    key: [u8; 32],
}

impl Cache {
    pub fn new(cache: Option<&Path>) -> Self {
        Self { folder: cache.map(|cache| cache.join(FOLDER)), sweep: Arc::new(Once::new()) }
    }

    /// The place for the render whose inputs have this digest.
    pub fn entry(&self, inputs: &str) -> Entry {
        self.under(stretch(FOLDER, inputs))
    }

    /// The place for a fact that holds no secret.
    pub fn note(&self, about: &str) -> Entry {
        self.under(hash(&[about.as_bytes()]))
    }

    fn under(&self, key: [u8; 32]) -> Entry {
        Entry { cache: self.clone(), name: sha256([&key[..]]), key }
    }

    fn remove_unused(&self) {
        for entry in self.folder.iter().flat_map(|folder| folder.read_dir()).flatten().flatten() {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > UNUSED_FOR) {
                _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

impl Entry {
    /// Another place that only the same inputs lead to.
    pub fn beside(&self, label: &str) -> Self {
        self.cache.under(hash(&[&self.key, label.as_bytes()]))
    }

    /// The same place, which opens only with these further inputs. Writing it under others replaces it.
    pub fn locked_with(self, inputs: &str) -> Self {
        Self { key: hash(&[&self.key, &stretch(FOLDER, inputs)]), ..self }
    }

    fn parts(&self) -> Option<(PathBuf, LessSafeKey)> {
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.key).ok()?);
        Some((self.cache.folder.as_ref()?.join(&self.name), key))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let (path, key) = self.parts()?;
        let mut bytes = windlass_input::read(&path).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let packed = key.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, Aad::empty(), sealed).ok()?;
        let mut json = Vec::new();
        DeflateDecoder::new(&*packed).read_to_end(&mut json).ok()?;
        _ = std::fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        serde_json::from_slice(&json).ok()
    }

    pub fn write(&self, contents: &impl Serialize) {
        self.try_write(contents);
    }

    fn try_write(&self, contents: &impl Serialize) -> Option<()> {
        let (path, key) = self.parts()?;
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&serde_json::to_vec(contents).ok()?).ok()?;
        let mut sealed = packer.finish().ok()?;
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed).ok()?;

        let folder = path.parent()?;
        std::fs::create_dir_all(folder).ok()?;
        self.cache.sweep.call_once(|| self.cache.remove_unused());
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&nonce[..], &sealed].concat()).ok()?;
        file.persist(path).ok().map(drop)
    }
}

fn hash(parts: &[&[u8]]) -> [u8; 32] {
    digest(&SHA256, &parts.concat()).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// A digest that is slow to compute, and so to test guesses of a secret against.
pub(super) fn stretch(salt: &str, text: &str) -> [u8; 32] {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), text.as_bytes(), &mut key);
    key
}
