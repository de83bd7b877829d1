//! A token in a file that someone else rotates.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use windlass_transport::{Token, TokenError, TokenSource};

/// The file is read again about halfway through this time, and after a 401.
const ASSUMED_LIFE: SignedDuration = SignedDuration::from_secs(120);

pub(super) struct TokenFile {
    path: PathBuf,
    /// The kubeconfig's own `token`, for when the file cannot be read.
    fallback: Option<SecretString>,
}

impl TokenFile {
    pub fn new(path: &Path, fallback: Option<SecretString>) -> Self {
        Self { path: path.to_owned(), fallback }
    }
}

#[async_trait]
impl TokenSource for TokenFile {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let read = windlass_input::read_text(&self.path).map_err(|error| error.to_string()).and_then(|text| match text
            .trim()
        {
            "" => Err("it is empty".to_owned()),
            token => Ok(SecretString::from(token)),
        });
        let token = read.or_else(|cause| self.fallback.clone().ok_or(cause)).map_err(|cause| {
            TokenError::new(format!("cannot read the token file {}: {cause}", self.path.display()))
                .with_hint("check the kubeconfig's `tokenFile`, or that the Pod mounts its service account's token")
        })?;
        Ok(Token::bearer(token, Timestamp::now().checked_add(ASSUMED_LIFE).ok()))
    }
}
