//! A vault's key material, which is an SSH key or a file of its own.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use windlass_model::Problem;

use super::Vault;
use crate::files::{self, new_uuid, shown};

const DEFAULT_SSH_KEY: &str = "~/.ssh/id_rsa";
/// How an OpenSSH key starts, and the name of the cipher that follows if it has no passphrase.
const OPENSSH: &[u8] = b"openssh-key-v1\0";
const NO_CIPHER: &[u8] = b"\0\0\0\x04none";

pub(super) struct Material {
    pub bytes: Vec<u8>,
    pub path: PathBuf,
}

impl Material {
    /// What to do if it opens nothing.
    pub fn advice(&self) -> String {
        let was_edited =
            self.bytes.is_ascii() && self.bytes.ends_with(b"\n") || self.bytes.starts_with(b"\xef\xbb\xbf");
        let note =
            if was_edited { "; an editor may have added its line end or byte-order mark, which count" } else { "" };
        format!("{} must be the key that the secrets were stored with{note}", shown(&self.path))
    }
}

impl Vault<'_> {
    /// A key file is made only for a vault that `is_empty`, as a new key would open none of the old secrets.
    pub(super) fn key(&self, is_empty: bool) -> Result<Material, Problem> {
        match (&self.config.ssh_key_path, self.config.auto_generate) {
            (Some(path), true) => self.ssh_key(path).or_else(|_| self.key_file(is_empty)),
            (Some(path), false) => self.ssh_key(path),
            (None, true) => self.key_file(is_empty),
            (None, false) => self.ssh_key(Path::new(DEFAULT_SSH_KEY)),
        }
    }

    fn key_file(&self, may_create: bool) -> Result<Material, Problem> {
        let path = self.config.key_file.as_ref().map_or(self.folder.join(".key"), |path| self.resolve(path));
        if may_create && !path.exists() {
            files::write_private_once(&path, (new_uuid()? + &new_uuid()?).as_bytes())?;
        }
        Ok(Material { bytes: self.read_key(&path)?, path })
    }

    fn ssh_key(&self, path: &Path) -> Result<Material, Problem> {
        let path = self.resolve(path);
        let refuse = |why: &str, hint: &str| {
            Problem::error(format!("{}, the key of the vault `{}`, {why}", shown(&path), self.name)).hint(hint)
        };
        let text = String::from_utf8_lossy(&self.read_key(&path)?).into_owned();
        if path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0) {
            return Err(refuse("is open to other users", "run chmod 600 on it"));
        }
        let has_passphrase = || refuse("has a passphrase", "use a key with none, or `auto_generate: true`");
        if text.contains("ENCRYPTED") {
            return Err(has_passphrase());
        }
        let body: String = text.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let bytes = STANDARD.decode(body).ok().filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| refuse("is not a private SSH key", "check `ssh_key_path`"))?;
        if bytes.strip_prefix(OPENSSH).is_some_and(|rest| !rest.starts_with(NO_CIPHER)) {
            return Err(has_passphrase());
        }
        Ok(Material { bytes, path })
    }

    fn read_key(&self, path: &Path) -> Result<Vec<u8>, Problem> {
        self.vaults.read(path)?.filter(|bytes| !bytes.is_empty()).ok_or_else(|| {
            Problem::error(format!("{}, the key of the vault `{}`, is missing or empty", shown(path), self.name))
                .hint("copy it from where the secrets were stored; git does not carry it")
        })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.vaults.folder.join(path),
        }
    }
}
