//! `local_encryption` vaults.

use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use windlass_swamp::Vaults;

/// `grüner otter` under `a test key`, encrypted by Python's `cryptography` from the format's description.
const SEALED: &str = r#"{"iv": "AAECAwQFBgcICQoL", "data": "i3AGmT1nG90sDM3Ern391Tehh5YKdTTHTaw71b8=",
"salt": "AAECAwQFBgcICQoLDA0ODw==", "version": 2}"#;
const SECRETS: &str = ".swamp/secrets/local_encryption/keys";

struct Folder(TempDir);

impl Folder {
    fn new(config: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder
            .write("vaults/local_encryption/1.yaml", &format!("name: keys\ntype: local_encryption\nconfig: {config}"));
        folder
    }

    fn with_secret(config: &str) -> Self {
        let folder = Self::new(config);
        folder.write(&format!("{SECRETS}/A.enc"), SEALED);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    }

    fn vaults(&self) -> Vaults {
        Vaults::new(self.0.path(), None)
    }

    fn get(&self, key: &str) -> Result<String, String> {
        self.vaults().get("keys", key, &mut Vec::new()).map_err(|problem| problem.message)
    }
}

#[test]
fn a_secret_opens_with_a_key_file_or_an_ssh_key_and_in_another_checkout() {
    let ssh_key = "-----BEGIN KEY-----\r\nYSB0ZXN0\r\n\r\nIGtleQ==\r\n-----END KEY-----\r\n";
    for (config, file, key) in [
        ("{auto_generate: true, base_dir: /nowhere}", &*format!("{SECRETS}/.key"), "a test key"),
        ("{auto_generate: true, key_file: key, ssh_key_path: missing}", "key", "a test key"),
        ("{ssh_key_path: id}", "id", ssh_key),
    ] {
        let folder = Folder::with_secret(config);
        folder.write(file, key);
        assert_eq!(folder.get("A").unwrap(), "grüner otter", "{config}");
    }
}

#[test]
fn an_ssh_key_with_a_passphrase_or_open_to_others_is_refused() {
    let folder = Folder::with_secret("{ssh_key_path: id}");
    folder.write("id", "b3BlbnNzaC1rZXktdjEAAAAACmFlczI1Ni1jdHI=");
    assert!(folder.get("A").unwrap_err().ends_with("has a passphrase"));
    std::fs::set_permissions(folder.0.path().join("id"), PermissionsExt::from_mode(0o640)).unwrap();
    assert!(folder.get("A").unwrap_err().ends_with("is open to other users"));
}

#[test]
fn the_first_secret_makes_a_private_key_file() {
    let folder = Folder::new("{auto_generate: true}");
    folder.vaults().open("keys").unwrap().put("B", "two\nlines").unwrap();
    assert_eq!(folder.get("B").unwrap(), "two\nlines");
    let metadata = |name: &str| folder.0.path().join(SECRETS).join(name).metadata().unwrap();
    assert_eq!(["", ".key", "B.enc"].map(|name| metadata(name).permissions().mode() & 0o777), [0o700, 0o600, 0o600]);
    assert_eq!(metadata(".key").len(), 72);
    assert!(folder.vaults().open("keys").unwrap().put("../B", "").is_err());
}

#[test]
fn nothing_is_stored_under_a_missing_or_wrong_key() {
    let folder = Folder::with_secret("{auto_generate: true}");
    let put = || folder.vaults().open("keys").unwrap().put("A", "new").unwrap_err().message;
    assert!(put().ends_with("is missing or empty"));
    folder.write(&format!("{SECRETS}/.key"), "a test key\n");
    assert!(put().contains("does not open the vault"));
    folder.write(&format!("{SECRETS}/.key"), "a test key");
    assert_eq!(folder.get("A").unwrap(), "grüner otter");
}

#[test]
fn a_stale_secret_is_refreshed_once_and_kept_if_that_fails() {
    let folder = Folder::with_secret("{auto_generate: true, key_file: key}");
    folder.write("key", "a test key");
    let (vaults, mut warnings) = (folder.vaults(), Vec::new());
    let set_command = |command: &str| {
        let hook = serde_json::json!({"command": command, "ttlMs": 3_600_000, "lastRefreshedAt": null});
        vaults.open("keys").unwrap().put("HOOK", &hook.to_string()).unwrap();
        let sealed = std::fs::read(folder.0.path().join(SECRETS).join("HOOK.enc")).unwrap();
        folder.write(&format!("{SECRETS}/.refresh/A.enc"), &String::from_utf8(sealed).unwrap());
    };
    set_command("exit 3");
    assert_eq!((&*vaults.get("keys", "A", &mut warnings).unwrap(), warnings.len()), ("grüner otter", 1));

    set_command("echo token-$$");
    let confined = Vaults::new(folder.0.path(), Some(folder.0.path()));
    assert_eq!(confined.get("keys", "A", &mut Vec::new()).unwrap(), "grüner otter");
    let [first, second] = [(); 2].map(|()| vaults.get("keys", "A", &mut warnings).unwrap());
    assert!(first.starts_with("token-") && first == second && warnings.len() == 1);
}

#[test]
fn a_confined_vault_reads_no_key_outside_its_folder() {
    let outside = Folder::new("{}");
    outside.write("key", "a test key");
    let folder = Folder::with_secret(&format!("{{auto_generate: true, key_file: {}/key}}", outside.0.path().display()));
    let confined = Vaults::new(folder.0.path(), Some(folder.0.path()));
    assert!(confined.get("keys", "A", &mut Vec::new()).unwrap_err().message.contains("is outside"));
}
