//! Pure renders, kept on disk. Each is encrypted under its own inputs, so only someone who has those can read it.

use std::io::{Read, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::pbkdf2;
use ring::rand::{SystemRandom, generate};
use windlass_model::FieldPath;

use super::object::sha256;

/// The folder, whose number changes with the format and with the rules for marks.
const FOLDER: &str = "renders-1";
const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// It is part of what workloads record, so a change would roll their Pods.
const ROUNDS: NonZeroU32 = NonZeroU32::new(20_000).expect("not zero");

/// Helm's output, and the secret parts of each object in it.
pub(super) type Contents = (String, Vec<Vec<FieldPath>>);

/// A cache that cannot be read or written only costs time, so none of its failures is reported.
pub(super) struct Cache(Option<PathBuf>);

pub(super) struct Entry(Option<(PathBuf, LessSafeKey)>);

impl Cache {
    pub fn new(cache: Option<&Path>) -> Self {
        Self(cache.map(|cache| cache.join(FOLDER)))
    }

    /// The place for the render whose inputs have this digest.
    pub fn entry(&self, inputs: &str) -> Entry {
        Entry(self.0.as_ref().and_then(|folder| {
            let key = stretch(FOLDER, inputs);
            Some((folder.join(sha256([&key[..]])), LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).ok()?)))
        }))
    }
}

impl Entry {
    pub fn read(&self) -> Option<Contents> {
        let (path, key) = self.0.as_ref()?;
        let mut bytes = windlass_input::read(path).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let packed = key.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, Aad::empty(), sealed).ok()?;
        let mut json = Vec::new();
        DeflateDecoder::new(&*packed).read_to_end(&mut json).ok()?;
        _ = std::fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        serde_json::from_slice(&json).ok()
    }

    pub fn write(&self, contents: &Contents) {
        self.try_write(contents);
    }

    fn try_write(&self, contents: &Contents) -> Option<()> {
        let (path, key) = self.0.as_ref()?;
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&serde_json::to_vec(contents).ok()?).ok()?;
        let mut sealed = packer.finish().ok()?;
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed).ok()?;

        let folder = path.parent()?;
        std::fs::create_dir_all(folder).ok()?;
        for entry in folder.read_dir().ok()?.flatten() {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > UNUSED_FOR) {
                _ = std::fs::remove_file(entry.path());
            }
        }
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&nonce[..], &sealed].concat()).ok()?;
        file.persist(path).ok().map(drop)
    }
}

/// A digest that is slow to compute, and so to test guesses of a secret against.
pub(super) fn stretch(salt: &str, text: &str) -> [u8; 32] {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), text.as_bytes(), &mut key);
    key
}
