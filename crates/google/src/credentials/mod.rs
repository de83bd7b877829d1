//! Finding Google credentials, and turning each type into access tokens.

mod exchange;
mod federation;
mod file;
mod impersonation;
mod metadata;
mod service_account;

use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use windlass_transport::{self as transport, TokenError};

use self::impersonation::Impersonation;
use crate::ClientSettings;

/// The domain of Google's APIs, unless the credentials name another.
pub(crate) const UNIVERSE: &str = "googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Connect Gateway knows a caller by email address, which a token only shows with this scope.
const EMAIL_SCOPE: &str = "https://www.googleapis.com/auth/userinfo.email";
/// How `{"`, and `{` with a line break of either kind, begin in base64.
const BASE64_OF_JSON: [&str; 3] = ["eyJ", "ewo", "ew0K"];
const LOG_IN: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file";

/// Where credentials come from.
#[derive(Clone, Debug, Default)]
pub enum Credentials {
    /// `GCP_ACCESS_TOKEN`, `GOOGLE_APPLICATION_CREDENTIALS_JSON`, `GOOGLE_APPLICATION_CREDENTIALS`, then gcloud's
    /// application default file.
    #[default]
    FromEnvironment,
    /// An access token.
    Token(SecretString),
    /// The text of a credentials file.
    Json(SecretString),
}

/// Credentials that are ready to give tokens.
pub(crate) struct Account {
    pub credentials: transport::Credentials,
    pub quota_project: Option<String>,
    /// The domain of the APIs that its tokens are for.
    pub universe: String,
}

impl From<transport::Credentials> for Account {
    fn from(credentials: transport::Credentials) -> Self {
        Self { credentials, quota_project: None, universe: UNIVERSE.into() }
    }
}

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Reads the credentials that the settings ask for. No request is made until a token is needed.
pub(crate) fn load(settings: &ClientSettings, environment: Environment) -> Result<Account, TokenError> {
    let variable = |key: &str| environment(key).filter(|value| !value.trim().is_empty());
    let mut account = match &settings.credentials {
        Credentials::Token(token) => transport::Credentials::bearer(token.clone()).into(),
        Credentials::Json(text) => file::parse(text.expose_secret(), "the given credentials", &variable)?,
        Credentials::FromEnvironment => from_environment(settings, &variable)?,
    };
    let quota_project = settings.quota_project.clone().or_else(|| variable("GOOGLE_CLOUD_QUOTA_PROJECT"));
    account.quota_project = quota_project.clone().or(account.quota_project);
    let Some(chain) = &settings.impersonate else { return Ok(account) };
    // The login's own quota project pays for the token. The impersonated account may have no right to use it.
    let universe = account.universe.clone();
    let credentials = transport::Credentials::from_source(Impersonation::of_chain(account, chain, settings));
    Ok(Account { credentials, quota_project, universe })
}

fn from_environment(settings: &ClientSettings, variable: Environment) -> Result<Account, TokenError> {
    if let Some(token) = variable("GCP_ACCESS_TOKEN") {
        return Ok(transport::Credentials::bearer(token).into());
    }
    if let Some(text) = variable("GOOGLE_APPLICATION_CREDENTIALS_JSON") {
        return file::parse(&text, "GOOGLE_APPLICATION_CREDENTIALS_JSON", variable);
    }
    if let Some(path) = variable("GOOGLE_APPLICATION_CREDENTIALS") {
        // Quoting such a value as a path would print the key.
        if path.contains('{') || BASE64_OF_JSON.iter().any(|start| path.starts_with(start)) {
            return Err(TokenError::new("GOOGLE_APPLICATION_CREDENTIALS holds a file's content, not its path")
                .with_hint("put the JSON in GOOGLE_APPLICATION_CREDENTIALS_JSON instead"));
        }
        return read(Path::new(&path), variable);
    }
    let gcloud = variable("CLOUDSDK_CONFIG").map(PathBuf::from);
    let gcloud = gcloud.or_else(|| Some(Path::new(&variable("HOME")?).join(".config/gcloud")));
    match gcloud.map(|folder| folder.join("application_default_credentials.json")) {
        Some(path) if path.exists() => read(&path, variable),
        _ if settings.metadata_server => {
            Ok(transport::Credentials::from_source(metadata::Server::at(variable("GCE_METADATA_HOST"))).into())
        }
        _ => Err(TokenError::new("no Google credentials were found")
            .with_hint(format!("{LOG_IN}; to try windlass without an account, add --sandbox"))),
    }
}

fn read(path: &Path, variable: Environment) -> Result<Account, TokenError> {
    let text = windlass_input::read_text(path).map_err(|error| {
        TokenError::new(format!("cannot read the credentials in {}: {error}", path.display())).with_hint(LOG_IN)
    })?;
    file::parse(&text, &path.display().to_string(), variable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_with(variables: &[(&str, &str)]) -> Result<Account, TokenError> {
        let environment = |key: &str| variables.iter().find(|(name, _)| *name == key).map(|(_, it)| (*it).to_owned());
        load(&ClientSettings::default(), &environment)
    }

    fn user(quota_project: &str) -> String {
        serde_json::json!({"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c",
            "quota_project_id": quota_project})
        .to_string()
    }

    #[test]
    fn variables_are_tried_in_order_and_empty_ones_are_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let key = folder.path().join("key.json");
        std::fs::write(&key, format!("\u{feff}{}", user("path"))).unwrap();
        std::fs::write(folder.path().join("application_default_credentials.json"), user("gcloud")).unwrap();
        let inline = user("inline");
        let all = [
            ("GCP_ACCESS_TOKEN", "token"),
            ("GOOGLE_APPLICATION_CREDENTIALS_JSON", &inline),
            ("GOOGLE_APPLICATION_CREDENTIALS", key.to_str().unwrap()),
            ("CLOUDSDK_CONFIG", folder.path().to_str().unwrap()),
            ("GCP_ACCESS_TOKEN", ""),
        ];
        let chosen: Vec<_> =
            (0..4).map(|skip| load_with(&all[skip..]).unwrap().quota_project.unwrap_or_default()).collect();
        assert_eq!(chosen, ["", "inline", "path", "gcloud"]);
    }

    #[test]
    fn errors_give_the_next_step_and_quote_no_secret() {
        assert!(load_with(&[]).err().unwrap().hint.unwrap().contains("application-default login"));
        for text in [
            r#"{"type": "service_account", "private_key": "hunter2"#,
            r#"{"type": "authorized_user", "client_id": ["hunter2"]}"#,
        ] {
            for variable in ["GOOGLE_APPLICATION_CREDENTIALS_JSON", "GOOGLE_APPLICATION_CREDENTIALS"] {
                let error = load_with(&[(variable, text)]).err().unwrap();
                assert!(error.hint.is_some() && !format!("{error:?}").contains("hunter2"), "{error:?}");
            }
        }
    }
}
