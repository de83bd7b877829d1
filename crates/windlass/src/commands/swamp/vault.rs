//! `windlass vault`.

use std::io::IsTerminal;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use windlass_driver::swamp::workflow::folder;
use windlass_model::{Failure, Problem};
use windlass_swamp::{LOCAL_ENCRYPTION, Vaults};

use super::JsonFlag;
use crate::app::{App, Exit};
use crate::view::Text;

/// Store secrets in swamp's local_encryption vaults
#[derive(Args)]
pub struct Vault {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Store a secret
    Put {
        /// The vault's name
        vault: String,
        /// The secret's key, or KEY=VALUE
        key: String,
        /// The secret. Leave it out to read standard input, which keeps it out of the shell's history
        #[arg(allow_hyphen_values = true)]
        value: Option<String>,
        /// Replace a secret that is there, without asking
        #[arg(short, long, visible_alias = "yes", visible_short_alias = 'y')]
        force: bool,
        #[command(flatten)]
        json: JsonFlag,
    },
    /// List the keys of a vault's secrets
    ListKeys {
        /// The vault's name
        vault: String,
        #[command(flatten)]
        json: JsonFlag,
    },
}

impl Vault {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let vaults = Vaults::new(&folder()?, None);
        match self.command {
            Command::Put { vault, key, value, force, json } => {
                let stored = put(app, &vaults, &vault, key, value, force || json.is_wanted(app)).await;
                json.show(app, stored.map_err(Failure::from), |it| {
                    format!("Stored {} in {vault}.\n", it["secretKey"].as_str().unwrap_or_default()).as_str().into()
                })
            }
            Command::ListKeys { vault, json } => {
                let keys = vaults.open(&vault).and_then(|vault| vault.keys());
                let mut text = Text::default();
                keys.iter().flatten().for_each(|key| _ = text.line(key));
                let found = keys.map(|it| json!({"vaultName": vault, "vaultType": LOCAL_ENCRYPTION, "count": it.len(), "secretKeys": it}));
                json.show(app, found.map_err(Failure::from), |_| text)
            }
        }
        .map(|_| Exit::Success)
    }
}

async fn put(
    app: &App,
    vaults: &Vaults,
    name: &str,
    key: String,
    value: Option<String>,
    is_sure: bool,
) -> Result<Value, Problem> {
    let vault = vaults.open(name)?;
    let (key, value) = match (value, key.split_once('=')) {
        (Some(value), _) => (key, value),
        (None, Some((key, value))) => (key.to_owned(), value.to_owned()),
        (None, None) if std::io::stdin().is_terminal() => {
            return Err(
                Problem::error("there is no value to store").hint("pipe it in, so that it is not shown as you type")
            );
        }
        (None, None) => {
            let text = windlass_input::read_text("/dev/stdin")
                .map_err(|error| Problem::error(format!("cannot read the value: {error}")))?;
            let line = text.strip_suffix('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
            (key, line.unwrap_or(&text).to_owned())
        }
    };
    if value.is_empty() {
        return Err(Problem::error("the value is empty, so nothing was stored")
            .hint("an empty secret is nearly always a missing one"));
    }
    let overwritten = vault.keys()?.contains(&key);
    if overwritten
        && !is_sure
        && app.terminal.is_interactive()
        && !app.terminal.confirm("Replace the secret that is there?").await
    {
        return Err(Problem::error("not approved, so nothing was changed"));
    }
    vault.put(&key, &value)?;
    let timestamp = jiff::Timestamp::now();
    Ok(
        json!({"vaultName": name, "secretKey": key, "vaultType": LOCAL_ENCRYPTION, "overwritten": overwritten, "timestamp": timestamp}),
    )
}
