//! Workload identity federation: another issuer's token, traded for one of Google's.

use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_transport::{Credentials, HeaderName, Method, Token, TokenError, TokenSource, plugin_output};

use super::exchange::{Endpoint, OauthClient, grant};
use super::file::{Fields, IMPERSONATION_URL};
use super::{Environment, SCOPE};

const ALLOW_EXECUTABLES: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";
const DEFAULT_COMMAND_TIMEOUT_MS: u64 = 30_000;

pub(super) struct Federation {
    token_url: String,
    audience: String,
    subject_type: String,
    subject: Subject,
    /// The field that holds the subject's token, where that comes as JSON.
    field: Option<String>,
    client: Option<OauthClient>,
    user_project: Option<String>,
    /// The service account that the token is then traded for.
    impersonated: Option<String>,
}

/// Where the other issuer's token is. It is read again for each exchange, since it expires too.
enum Subject {
    File(String),
    Url { url: String, headers: Vec<(HeaderName, String)> },
    Command(Command),
}

struct Command {
    line: String,
    timeout: Duration,
    /// Where it keeps its last reply, which serves until it expires.
    output_file: Option<String>,
}

impl Federation {
    pub fn read(fields: Fields, universe: &str, variable: Environment) -> Result<Self, TokenError> {
        let source = fields.below("credential_source");
        let email_in = |url: String| Some(url.strip_suffix(":generateAccessToken")?.rsplit('/').next()?.to_owned());
        Ok(Self {
            impersonated: fields.optional(IMPERSONATION_URL).and_then(email_in),
            token_url: fields.optional("token_url").unwrap_or_else(|| format!("https://sts.{universe}/v1/token")),
            audience: fields.required("audience")?,
            subject_type: fields.required("subject_token_type")?,
            subject: Subject::read(source, variable)?,
            field: source.below("format").optional("subject_token_field_name"),
            client: fields.optional("client_id").zip(fields.optional("client_secret")),
            user_project: fields.optional("workforce_pool_user_project"),
        })
    }

    async fn subject_token(&self) -> Result<String, TokenError> {
        let text = match &self.subject {
            Subject::File(path) => windlass_input::read_text(path).map_err(|error| no_subject(path, error))?,
            Subject::Url { url, headers } => {
                let endpoint = Endpoint::new(url, Credentials::default())?;
                let request = endpoint.request(Method::GET);
                let request =
                    headers.iter().fold(request, |request, (name, value)| request.header(name.clone(), value));
                let proofs = headers.iter().filter(|(name, _)| name == "authorization");
                let secrets: Vec<_> = proofs.map(|(_, value)| value.as_str()).collect();
                String::from_utf8_lossy(&endpoint.send(request, &secrets).await?.body).into_owned()
            }
            Subject::Command(command) => return self.run(command).await,
        };
        let token = match &self.field {
            Some(field) => serde_json::from_str::<Value>(&text).unwrap_or_default()[field].as_str().map(str::to_owned),
            None => Some(text.trim().to_owned()),
        };
        token.filter(|token| !token.is_empty()).ok_or_else(|| no_subject("its source", "there is no token in it"))
    }

    async fn run(&self, Command { line, timeout, output_file }: &Command) -> Result<String, TokenError> {
        let saved = saved_reply(output_file.as_deref());
        if let Some(token) = token_in(&saved).filter(|_| saved["expiration_time"].is_number()) {
            return Ok(token);
        }
        let mut words = line.split_whitespace();
        let program = words.next().unwrap_or_default();
        let mut command = tokio::process::Command::new(program);
        command.args(words).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        command.envs([
            ("GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE", self.audience.as_str()),
            ("GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE", self.subject_type.as_str()),
            ("GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE", "0"),
        ]);
        command.envs(output_file.iter().map(|path| ("GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE", path)));
        command.envs(self.impersonated.iter().map(|email| ("GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL", email)));
        let child = command.spawn().map_err(|error| no_subject(program, error))?;
        let ended =
            tokio::time::timeout(*timeout, plugin_output(child)).await.map_err(|_| no_subject(program, "timed out"))?;
        let (status, printed) = ended.map_err(|error| no_subject(program, error))?;
        let reply = match printed.trim_ascii() {
            [] => saved_reply(output_file.as_deref()),
            printed => serde_json::from_slice(printed).unwrap_or_default(),
        };
        let why = reply["message"].as_str().unwrap_or("it gave no token, or one that has expired");
        token_in(&reply).filter(|_| status.success()).ok_or_else(|| no_subject(program, why))
    }
}

fn saved_reply(output_file: Option<&str>) -> Value {
    let Some(path) = output_file else { return Value::Null };
    serde_json::from_slice(&windlass_input::read(path).unwrap_or_default()).unwrap_or_default()
}

/// The token in a command's reply, unless the command failed or the token has expired.
fn token_in(reply: &Value) -> Option<String> {
    let is_fresh = reply["expiration_time"].as_i64().is_none_or(|time| time > jiff::Timestamp::now().as_second());
    let token = reply["id_token"].as_str().or(reply["saml_response"].as_str());
    token.filter(|_| is_fresh && reply["success"] == true).map(str::to_owned)
}

fn no_subject(source: &str, why: impl std::fmt::Display) -> TokenError {
    TokenError::new(format!("cannot get the federated identity's token from {source}: {why}"))
        .with_hint("check `credential_source` in the credentials file")
}

impl Subject {
    fn read(source: Fields, variable: Environment) -> Result<Self, TokenError> {
        if source.optional("environment_id").is_some() {
            return Err(source
                .fault("federation from AWS is not supported")
                .with_hint("use an OIDC token from a file, a URL or a command, or set GCP_ACCESS_TOKEN"));
        }
        if let Some(path) = source.optional("file") {
            return Ok(Self::File(path));
        }
        if let Some(url) = source.optional("url") {
            let header = |(name, value): (&String, &Value)| Some((name.parse().ok()?, value.as_str()?.to_owned()));
            let headers = source.json["headers"].as_object().into_iter().flatten().map(header).collect::<Option<_>>();
            return Ok(Self::Url { url, headers: headers.ok_or_else(|| source.fault("`headers` has a bad header"))? });
        }
        let executable = source.below("executable");
        let line = executable.optional("command");
        let line = line.ok_or_else(|| source.fault("`credential_source` has no `file`, `url` or `executable`"))?;
        if variable(ALLOW_EXECUTABLES).as_deref() != Some("1") {
            return Err(source
                .fault("it runs a command")
                .with_hint(format!("to allow that, set {ALLOW_EXECUTABLES}=1")));
        }
        let timeout = executable.json["timeout_millis"].as_u64().unwrap_or(DEFAULT_COMMAND_TIMEOUT_MS);
        Ok(Self::Command(Command {
            line,
            timeout: Duration::from_millis(timeout),
            output_file: executable.optional("output_file"),
        }))
    }
}

#[async_trait]
impl TokenSource for Federation {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let subject_token = self.subject_token().await?;
        let billing = self.user_project.as_ref().filter(|_| self.client.is_none());
        let options = billing.map(|project| json!({"userProject": project}).to_string());
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", SCOPE),
            ("subject_token_type", &self.subject_type),
            ("subject_token", &subject_token),
        ];
        form.extend(options.as_deref().map(|options| ("options", options)));
        grant(&self.token_url, &form, self.client.as_ref()).await
    }
}
