//! Authenticated requests to Google's APIs.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use url::Url;
use windlass_transport::{self as transport, Budget, HeaderMap, HeaderValue, Request, TokenError};

use crate::credentials::{self, Credentials};
use crate::error::ApiError;
use crate::name::{Name, url_path};

/// Where GKE On-Prem is served.
pub(crate) const ON_PREM: &str = "https://gkeonprem.googleapis.com/";
/// The largest page that GKE On-Prem gives.
const PAGE_SIZE: &str = "1000";

/// How to reach Google.
#[derive(Clone, Debug)]
pub struct ClientSettings {
    /// Replaces the root URL of every Google API.
    pub endpoint: Option<String>,
    /// Who is asking.
    pub credentials: Credentials,
    /// A service account to act as, after any delegates, separated by commas.
    pub impersonate: Option<String>,
    /// The project whose quota is used. Without one, `GOOGLE_CLOUD_QUOTA_PROJECT` or the credentials say.
    pub quota_project: Option<String>,
    /// Whether to ask the metadata server when the environment has no credentials.
    pub metadata_server: bool,
    /// The most requests in flight to one API.
    pub parallel: usize,
}

impl Default for ClientSettings {
    fn default() -> Self {
        Self {
            endpoint: None,
            credentials: Credentials::FromEnvironment,
            impersonate: None,
            quota_project: None,
            metadata_server: false,
            parallel: Budget::default().parallel(),
        }
    }
}

impl ClientSettings {
    pub(crate) fn root<'a>(&'a self, root_url: &'a str) -> &'a str {
        self.endpoint.as_deref().unwrap_or(root_url).trim_end_matches('/')
    }
}

/// A connection to Google's APIs. Clones share their connections and their token.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    settings: ClientSettings,
    account: OnceLock<Result<credentials::Account, TokenError>>,
    connections: Mutex<HashMap<String, transport::Client>>,
}

/// Every page of a list.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub items: Vec<Value>,
    /// Locations that did not answer, so that the list may be incomplete.
    pub unreachable: Vec<String>,
}

impl Client {
    /// Makes no request and reads no credentials.
    pub fn new(settings: ClientSettings) -> Self {
        Self(Arc::new(Shared { settings, account: OnceLock::new(), connections: Mutex::default() }))
    }

    /// Where requests go for the API with this root URL, with no trailing slash.
    pub fn root(&self, root_url: &str) -> String {
        self.0.settings.root(root_url).to_owned()
    }

    /// Sends a request to the API with this root URL, and returns the body of a successful reply.
    pub async fn send(&self, root_url: &str, request: Request) -> Result<Value, ApiError> {
        let response = self.connection(root_url)?.send(request).await?;
        if !response.status.is_success() {
            return Err(ApiError::refusal(&response));
        }
        if response.status == transport::StatusCode::NO_CONTENT {
            return Ok(Value::Object(Default::default()));
        }
        match response.json() {
            Ok(body @ Value::Object(_)) => Ok(body),
            _ => Err(ApiError::Unreadable("it is not a JSON object".into())),
        }
    }

    /// A cluster or a pool; `None` only if it surely does not exist.
    pub(crate) async fn get(&self, name: &Name) -> Result<Option<Value>, ApiError> {
        match self.send(ON_PREM, Request::get(url_path("v1", name))).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Everything in a collection of GKE On-Prem.
    pub(crate) async fn list(&self, collection: &impl Display, query: &[(&str, &str)]) -> Result<Listing, ApiError> {
        let path = url_path("v1", collection);
        let field = path.rsplit('/').next().unwrap_or_default();
        let first = Request::get(&path).query("pageSize", PAGE_SIZE).queries(query.iter().copied());
        let (mut listing, mut request, mut tokens) = (Listing::default(), first.clone(), HashSet::new());
        loop {
            let mut page = self.send(ON_PREM, request).await?;
            if let Value::Array(items) = page[field].take() {
                listing.items.extend(items);
            }
            listing.unreachable.extend(items(&page["unreachable"]).filter_map(Value::as_str).map(str::to_owned));
            match page["nextPageToken"].as_str() {
                None | Some("") => return Ok(listing),
                Some(token) if tokens.insert(token.to_owned()) => request = first.clone().query("pageToken", token),
                Some(_) => return Err(ApiError::Unreadable("its pages go round in a circle".into())),
            }
        }
    }

    /// A user cluster's pools; none if the cluster does not exist.
    pub(crate) async fn pools(&self, cluster: &Name) -> Result<Vec<(Name, Value)>, ApiError> {
        let listing = match self.list(&cluster.pool("").collection(), &[]).await {
            Err(error) if error.is_not_found() => Listing::default(),
            other => other?,
        };
        if let Some(location) = listing.unreachable.first() {
            return Err(ApiError::Unreadable(format!("it leaves out {location}, which did not answer")));
        }
        let named = |pool: Value| Some((Name::reported(&pool["name"], &cluster.place.project)?, pool));
        Ok(listing.items.into_iter().filter_map(named).collect())
    }

    pub(crate) fn account(&self) -> Result<&credentials::Account, transport::Error> {
        let account =
            self.0.account.get_or_init(|| credentials::load(&self.0.settings, &|key| std::env::var(key).ok()));
        account.as_ref().map_err(|error| error.clone().into())
    }

    /// Whether our token may be sent to this URL: one of Google's, or the endpoint that the user chose.
    pub(crate) fn may_receive_token(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let chosen = self.0.settings.endpoint.as_deref().and_then(|endpoint| Url::parse(endpoint).ok());
        match chosen {
            Some(chosen) if chosen.origin() == url.origin() => true,
            _ => url.scheme() == "https" && url.domain().is_some_and(|host| host.ends_with(".googleapis.com")),
        }
    }

    fn connection(&self, root_url: &str) -> Result<transport::Client, transport::Error> {
        let root = self.root(root_url);
        let mut connections = self.0.connections.lock();
        if let Some(connection) = connections.get(&root) {
            return Ok(connection.clone());
        }
        if self.0.settings.endpoint.is_none() && !self.may_receive_token(&root) {
            let why =
                format!("{root} is not a Google API, so it gets no Google token unless --google-endpoint names it");
            return Err(transport::Error::Settings(why));
        }
        let account = self.account()?;
        let settings = transport::Settings {
            credentials: account.credentials.clone(),
            headers: quota_header(account.quota_project.as_deref())?,
            budget: Budget::new(self.0.settings.parallel),
            ..Default::default()
        };
        let connection = transport::Client::new(&root, settings)?;
        connections.insert(root, connection.clone());
        Ok(connection)
    }
}

fn quota_header(project: Option<&str>) -> Result<HeaderMap, transport::Error> {
    let mut headers = HeaderMap::new();
    if let Some(project) = project {
        let bad = |_| transport::Error::Settings(format!("{project:?} cannot be a quota project"));
        headers.insert("x-goog-user-project", HeaderValue::from_str(project).map_err(bad)?);
    }
    Ok(headers)
}

/// The items of a repeated field, which is absent when it is empty.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_goes_only_to_google_or_the_chosen_endpoint() {
        let client = Client::new(ClientSettings { endpoint: Some("http://127.0.0.1:81".into()), ..Default::default() });
        for url in ["https://us-west1-connectgateway.googleapis.com/v1/x", "http://127.0.0.1:81/v1/x"] {
            assert!(client.may_receive_token(url), "{url}");
        }
        for url in [
            "http://a.googleapis.com",
            "https://a.googleapis.com@b.test",
            "https://agoogleapis.com",
            "http://127.0.0.1:82",
        ] {
            assert!(!client.may_receive_token(url), "{url}");
        }
    }
}
