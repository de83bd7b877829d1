//! The credential plugins that the user's kuberc allows.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{ConfigError, kubeconfig};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preferences {
    credential_plugin_policy: Option<Policy>,
    credential_plugin_allowlist: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
enum Policy {
    #[serde(alias = "")]
    AllowAll,
    DenyAll,
    Allowlist,
}

#[derive(Deserialize)]
struct Entry {
    /// kubectl 1.35 calls it `name`.
    #[serde(alias = "name")]
    command: PathBuf,
}

/// The user's file, unless kubectl's variables turn it off.
pub(super) fn find() -> Option<PathBuf> {
    let is_off = std::env::var("KUBECTL_KUBERC").is_ok_and(|value| value.eq_ignore_ascii_case("false"));
    let named = std::env::var_os("KUBERC").filter(|path| !path.is_empty()).map(PathBuf::from);
    named
        .or_else(|| Some(std::env::home_dir()?.join(".kube/kuberc")))
        .filter(|path| !is_off && path != Path::new("off"))
}

/// Fails unless `command` may be run.
pub(super) fn check(kuberc: &Path, command: &Path) -> Result<(), ConfigError> {
    let preferences: Preferences = kubeconfig::read("kuberc", kuberc, false)?;
    let is_allowed = match (preferences.credential_plugin_policy, preferences.credential_plugin_allowlist) {
        (None | Some(Policy::AllowAll), None) => true,
        (Some(Policy::Allowlist), Some(list)) => list.iter().any(|entry| located(&entry.command) == located(command)),
        // kubectl refuses a list without its policy, and the reverse.
        _ => false,
    };
    if is_allowed { Ok(()) } else { Err(ConfigError::PluginDenied { kuberc: kuberc.into(), command: command.into() }) }
}

/// The program that a command stands for. As in kubectl, links are not followed.
fn located(command: &Path) -> PathBuf {
    if command.components().count() > 1 {
        return command.to_owned();
    }
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(command)).find(is_program).unwrap_or(command.to_owned())
}
