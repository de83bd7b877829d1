//! Authenticated requests to Google's APIs.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use url::Url;
use windlass_transport::{self as transport, Budget, HeaderMap, HeaderValue, Method, Pagination, Request, TokenError};

use crate::conformance;
use crate::credentials::{self, Credentials, UNIVERSE};
use crate::error::ApiError;
use crate::gateway::Gateways;
use crate::kind::{KINDS, Tier};
use crate::live::Live;
use crate::name::{Name, url_path};

/// Where GKE On-Prem is served.
pub(crate) const ON_PREM: &str = "https://gkeonprem.googleapis.com/";
pub(crate) const QUOTA_HEADER: &str = "x-goog-user-project";
/// The largest page that GKE On-Prem gives.
const PAGE_SIZE: &str = "1000";
/// Without this, reads leave out a cluster that `allowPreflightFailure` left behind.
const WITH_FAILED: (&str, &str) = ("allowMissing", "true");
/// Where gcloud asks for versions when any region will do.
const ANY_REGION: &str = "us-west1";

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
    pub(crate) fn root(&self, root_url: &str, universe: &str) -> String {
        let root = self.endpoint.as_deref().unwrap_or(root_url).trim_end_matches('/');
        match root.strip_suffix(&format!(".{UNIVERSE}")).filter(|_| self.endpoint.is_none()) {
            Some(service) => format!("{service}.{universe}"),
            None => root.to_owned(),
        }
    }
}

/// A connection to Google's APIs. Clones share their connections and their token.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    settings: ClientSettings,
    account: OnceLock<Result<credentials::Account, TokenError>>,
    connections: Mutex<HashMap<String, transport::Client>>,
    gateways: Gateways,
    /// How replies have differed from the API's description, if that is being noted.
    misfits: Mutex<Option<BTreeSet<String>>>,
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
        Self(Arc::new(Shared {
            settings,
            account: OnceLock::new(),
            connections: Mutex::default(),
            gateways: Gateways::default(),
            misfits: Mutex::default(),
        }))
    }

    /// Where requests go for the API with this root URL, with no trailing slash.
    pub fn root(&self, root_url: &str) -> String {
        self.0.settings.root(root_url, self.universe())
    }

    /// The domain of the APIs, as far as is known before the credentials are read.
    fn universe(&self) -> &str {
        self.0.account.get().and_then(|account| account.as_ref().ok()).map_or(UNIVERSE, |account| &account.universe)
    }

    /// Sends a request to the API with this root URL, and returns the body of a successful reply.
    pub async fn send(&self, root_url: &str, request: Request) -> Result<Value, ApiError> {
        let connection = self.connection(root_url)?;
        let is_compared = root_url == ON_PREM && self.0.misfits.lock().is_some();
        let url = is_compared.then(|| connection.url(&request)).transpose()?;
        let response = connection.send(request).await?;
        if !response.status.is_success() {
            return Err(ApiError::refusal(&response));
        }
        if response.status == transport::StatusCode::NO_CONTENT {
            return Ok(Value::Object(Default::default()));
        }
        match response.json() {
            Ok(body @ Value::Object(_)) => {
                if let Some((url, misfits)) = url.zip(self.0.misfits.lock().as_mut()) {
                    let path = url.path().strip_prefix(connection.base_url().path().trim_end_matches('/'));
                    misfits.extend(conformance::misfits(path.unwrap_or_default(), &body));
                }
                Ok(body)
            }
            _ => Err(ApiError::Unreadable("it is not a JSON object".into())),
        }
    }

    /// From now on, compares each reply of GKE On-Prem with the API's description.
    pub fn note_misfits(&self) {
        self.0.misfits.lock().get_or_insert_default();
    }

    /// A line for each difference that was noted. None holds a user's name or value.
    pub fn misfits(&self) -> Vec<String> {
        self.0.misfits.lock().iter().flatten().cloned().collect()
    }

    /// A cluster or a pool; `None` only if it surely does not exist.
    pub(crate) async fn get(&self, name: &Name) -> Result<Option<Value>, ApiError> {
        let request = Request::get(url_path("v1", name)).queries((name.kind.tier != Tier::Pool).then_some(WITH_FAILED));
        match self.send(ON_PREM, request).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Whether a cluster is only the record that `allowPreflightFailure` left, which a plain read does not find.
    pub(crate) async fn is_only_recorded(&self, name: &Name, live: Live<'_>) -> bool {
        name.kind.tier != Tier::Pool
            && live.state() == "ERROR"
            && self.send(ON_PREM, Request::get(url_path("v1", name))).await.is_err_and(|error| error.is_not_found())
    }

    /// Everything in a collection of GKE On-Prem.
    pub(crate) async fn list(&self, collection: &impl Display, query: &[(&str, &str)]) -> Result<Listing, ApiError> {
        let path = url_path("v1", collection);
        let Some(kind) = KINDS.iter().find(|kind| kind.tier != Tier::Pool && path.ends_with(kind.collection)) else {
            return self.pages(&path, query).await;
        };
        let query = [query, &[WITH_FAILED]].concat();
        let listed = self.pages(&path, &query).await;
        let is_refused = |error: &ApiError| error.status().is_some_and(|status| status != 401);
        if !listed.as_ref().map_or_else(is_refused, |listing| !listing.unreachable.is_empty()) {
            return listed;
        }
        // A new project has no service agent until something asks for versions, which is why gcloud does before a list.
        let place =
            path.trim_end_matches(kind.collection).replace("/locations/-/", &format!("/locations/{ANY_REGION}/"));
        let versions =
            Request::new(Method::POST, format!("{place}{}:queryVersionConfig", kind.at(Tier::User).collection));
        match self.send(ON_PREM, versions.json(&serde_json::json!({})).repeatable(true)).await {
            Ok(_) => self.pages(&path, &query).await,
            Err(_) => listed,
        }
    }

    async fn pages(&self, path: &str, query: &[(&str, &str)]) -> Result<Listing, ApiError> {
        let field = path.rsplit('/').next().unwrap_or_default();
        let first = Request::get(path).query("pageSize", PAGE_SIZE).queries(query.iter().copied());
        let (mut listing, mut request, mut pagination) = (Listing::default(), first.clone(), Pagination::default());
        loop {
            let mut page = self.send(ON_PREM, request).await?;
            if let Value::Array(items) = page[field].take() {
                listing.items.extend(items);
            }
            listing.unreachable.extend(items(&page["unreachable"]).filter_map(Value::as_str).map(str::to_owned));
            match page["nextPageToken"].as_str() {
                None | Some("") => return Ok(listing),
                Some(token) => {
                    pagination.follow(&self.root(ON_PREM), token)?;
                    request = first.clone().query("pageToken", token);
                }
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

    pub(crate) fn gateways(&self) -> &Gateways {
        &self.0.gateways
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
            _ => {
                url.scheme() == "https"
                    && url.domain().is_some_and(|host| host.ends_with(&format!(".{}", self.universe())))
            }
        }
    }

    fn connection(&self, root_url: &str) -> Result<transport::Client, transport::Error> {
        // The credentials say which domain the APIs are in, but a URL that is not Google's is the first thing to report.
        let account = self.account();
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
        let account = account?;
        let settings = transport::ConnectionSettings {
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
        headers.insert(QUOTA_HEADER, HeaderValue::from_str(project).map_err(bad)?);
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
