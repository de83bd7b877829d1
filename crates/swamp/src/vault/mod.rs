//! swamp's `local_encryption` vaults: a file of settings in `vaults/`, and an encrypted file for each secret.

mod cipher;
mod key;
mod refresh;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use windlass_catalog::nearest;
use windlass_model::Problem;

use self::cipher::{Cipher, Unopened};
use crate::files::{self, shown};

/// The only type of vault that is read.
pub const LOCAL_ENCRYPTION: &str = "local_encryption";

const SUFFIX: &str = ".enc";
/// How many of a vault's secrets are tried to see whether a key is the right one. Some may be damaged.
const SECRETS_TRIED: usize = 3;

/// The vaults of one repository. Nothing is read until a secret is asked for.
pub struct Vaults {
    folder: PathBuf,
    confinement: Option<PathBuf>,
    cipher: Cipher,
}

/// One vault.
pub struct Vault<'a> {
    vaults: &'a Vaults,
    name: String,
    config: Config,
    /// The folder of its secrets.
    folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    auto_generate: bool,
    ssh_key_path: Option<PathBuf>,
    key_file: Option<PathBuf>,
    base_dir: Option<PathBuf>,
}

impl Vaults {
    /// The vaults below `folder`. With a `confinement`, no file outside that folder is read and no command is run.
    pub fn new(folder: &Path, confinement: Option<&Path>) -> Self {
        Self { folder: folder.to_owned(), confinement: confinement.map(Path::to_owned), cipher: Cipher::default() }
    }

    /// A secret's value, refreshed if it has a command for that and is due.
    pub fn get(&self, vault: &str, key: &str, warnings: &mut Vec<Problem>) -> Result<String, Problem> {
        let vault = self.open(vault)?;
        let value = vault.read_secret(&vault.path_of(key)?)?;
        let refreshed = vault.refresh(key).unwrap_or_else(|cause| {
            let message = format!("`{key}` of the vault `{}` was not refreshed: {}", vault.name, cause.message);
            warnings.extend(value.is_some().then(|| Problem::warning(message).hint("its last value is used")));
            None
        });
        refreshed.or(value).ok_or_else(|| {
            let keys = vault.keys().unwrap_or_default();
            let near = nearest(key, keys.iter().map(String::as_str)).map(|near| format!("did you mean `{near}`?"));
            Problem::error(format!("the vault `{}` has no secret `{key}`", vault.name))
                .code(windlass_model::Code::UnknownReference)
                .hint(near.unwrap_or(format!("store it with `windlass vault put {} {key}`", vault.name)))
        })
    }

    /// A vault by its name.
    pub fn open(&self, name: &str) -> Result<Vault<'_>, Problem> {
        let (mut names, mut damaged) = (Vec::new(), None);
        for types in files::list(&self.folder.join("vaults"))? {
            // The type of an extension, such as `@swamp/aws-sm`, is two folders deep.
            for entry in walkdir::WalkDir::new(types).max_depth(2).sort_by_file_name().into_iter().flatten() {
                let path = entry.path();
                if path.extension().is_none_or(|extension| extension != "yaml") {
                    continue;
                }
                match self.read(path).and_then(|bytes| files::parse_document(path, &bytes.unwrap_or_default())) {
                    Ok(file) if file.value["name"] == name => return self.vault(name, path, &file.value),
                    Ok(file) => names.extend(file.value["name"].as_str().map(str::to_owned)),
                    Err(problem) => damaged = damaged.or(Some(format!("{}: {}", shown(path), problem.message))),
                }
            }
        }
        let near = nearest(name, names.iter().map(String::as_str)).map(|near| format!("did you mean `{near}`?"));
        let hint = near.or(damaged).unwrap_or(format!("a vault is a file in vaults/{LOCAL_ENCRYPTION}/"));
        Err(Problem::error(format!("there is no vault `{name}`")).hint(hint))
    }

    fn vault(&self, name: &str, path: &Path, file: &serde_json::Value) -> Result<Vault<'_>, Problem> {
        let written_type = file["type"].as_str().unwrap_or_default();
        if !written_type.eq_ignore_ascii_case(LOCAL_ENCRYPTION) {
            let message =
                format!("the vault `{name}` is of type `{written_type}`, and only {LOCAL_ENCRYPTION} is read");
            let hint =
                "put the value in an environment variable, and write `${{ secret(env.X) }}` in place of vault.get";
            return Err(Problem::error(message).hint(hint));
        }
        let config = Option::<Config>::deserialize(&file["config"])
            .map_err(|error| Problem::error(format!("`config` in {} is not valid: {error}", shown(path))))?
            .unwrap_or_default();
        if !files::is_file_name(name) {
            return Err(Problem::error(format!("`{name}` cannot be a vault's name")).hint("leave out `/` and `..`"));
        }
        let below = |base: &Path| base.join(".swamp/secrets").join(LOCAL_ENCRYPTION).join(name);
        let here = below(&self.folder);
        // swamp writes the path of the first checkout as `base_dir`, which is wrong in any other.
        let base = config.base_dir.as_ref().map(|base| self.folder.join(base));
        let base = base.filter(|base| below(base).is_dir() || (base.is_dir() && !here.is_dir()));
        Ok(Vault { vaults: self, name: name.to_owned(), config, folder: base.map_or(here, |base| below(&base)) })
    }

    /// Every file of a vault is read here. `None` if it does not exist.
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Problem> {
        if let Some(limit) = &self.confinement {
            let real = path.ancestors().find_map(|above| above.canonicalize().ok());
            if !real.zip(limit.canonicalize().ok()).is_some_and(|(real, limit)| real.starts_with(limit)) {
                let message = format!("a vault needs {}, which is outside {}", shown(path), limit.display());
                return Err(Problem::error(message).hint("write `${{ secret(env.X) }}` in place of vault.get"));
            }
        }
        match windlass_input::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => bytes.map(Some).map_err(|error| files::unreadable(path, &error)),
        }
    }
}

impl Vault<'_> {
    /// The names of its secrets, sorted.
    pub fn keys(&self) -> Result<Vec<String>, Problem> {
        let key = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(SUFFIX)?.to_owned());
        let mut keys: Vec<_> = files::list(&self.folder)?.into_iter().filter_map(key).collect();
        keys.sort();
        Ok(keys)
    }

    /// Stores a secret, in place of any of that name.
    pub fn put(&self, key: &str, value: &str) -> Result<(), Problem> {
        let (path, keys) = (self.path_of(key)?, self.keys()?);
        let material = self.key(keys.is_empty())?;
        // A secret under the wrong key would be lost once the right one is back, and so would the one it replaced.
        let tried = keys.iter().take(SECRETS_TRIED).map(|key| {
            let sealed = self.vaults.read(&self.folder.join(format!("{key}{SUFFIX}")))?.unwrap_or_default();
            Ok(self.vaults.cipher.open(&sealed, &material.bytes).map(drop))
        });
        let tried = tried.collect::<Result<Vec<_>, Problem>>()?;
        if tried.contains(&Err(Unopened::WrongKey)) && !tried.contains(&Ok(())) {
            let message = format!("the key in {} does not open the vault `{}`", shown(&material.path), self.name);
            return Err(Problem::error(message).hint(material.advice()));
        }
        files::write_private(&path, &self.vaults.cipher.seal(value, &material.bytes)?)
    }

    fn path_of(&self, key: &str) -> Result<PathBuf, Problem> {
        if !files::is_file_name(key) {
            return Err(
                Problem::error("that cannot be a secret's key").hint("it may not be empty, or hold `..`, `/` or `\\`")
            );
        }
        Ok(self.folder.join(format!("{key}{SUFFIX}")))
    }

    fn read_secret(&self, path: &Path) -> Result<Option<String>, Problem> {
        let Some(sealed) = self.vaults.read(path)? else { return Ok(None) };
        let material = self.key(false)?;
        self.vaults.cipher.open(&sealed, &material.bytes).map(Some).map_err(|cause| match cause {
            Unopened::Damaged => Problem::error(format!("{} is damaged", shown(path)))
                .hint("restore it, or store the secret again with `windlass vault put`"),
            Unopened::WrongKey => {
                let message = format!("cannot decrypt {}: the key is wrong, or the file is damaged", shown(path));
                Problem::error(message).hint(material.advice())
            }
        })
    }
}
