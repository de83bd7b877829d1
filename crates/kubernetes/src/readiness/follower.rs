//! Following one object: through its kind's feed, and by reading it where the feed cannot tell.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use windlass_kube_client::{ApiResource, Client, Error};

use super::feed::{Feed, Feeds, POLL_INTERVAL, Scope, Seen, State};

/// How long a feed outlives its last wait, so that waits that come one after another share it too.
const LINGER: Duration = Duration::from_secs(2);
/// How long to wait for news. It is longer than a poll's interval, so that a polled feed has had its chance.
const QUIET: Duration = POLL_INTERVAL.saturating_add(Duration::from_secs(1));

/// The object that a wait is for.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    /// Its kind.
    pub resource: &'a ApiResource,
    /// Its namespace.
    pub namespace: Option<&'a str>,
    /// Its name.
    pub name: &'a str,
    /// Its UID, if known.
    pub uid: Option<&'a str>,
    /// The version that this run wrote. Earlier states, which a watch may still deliver, are ignored.
    pub resource_version: Option<&'a str>,
}

impl Subject<'_> {
    pub(super) fn is(&self, object: &Value) -> bool {
        self.uid.is_none_or(|uid| object["metadata"]["uid"] == uid)
    }

    fn is_news(&self, object: &Value) -> bool {
        let number = |version: Option<&str>| version?.parse::<u128>().ok();
        let seen = number(object["metadata"]["resourceVersion"].as_str());
        seen.zip(number(self.resource_version)).is_none_or(|(seen, written)| seen >= written)
    }

    /// Reads the object. `None` means that it certainly does not exist.
    pub(super) async fn read(&self, client: &Client) -> Result<Option<Value>, Error> {
        match client.get(self.resource.object(self.namespace, self.name)).await {
            // The route of a kind whose CRD was deleted answers with a bare 404, but so does a confused proxy.
            Err(error) if error.code() == Some(404) => {
                let discovery = client.refresh_discovery().await?;
                match discovery.preferred(&self.resource.group, &self.resource.kind) {
                    Ok(None) => Ok(None),
                    _ => Err(error),
                }
            }
            other => other,
        }
    }
}

pub(super) struct Follower<'a> {
    subject: Subject<'a>,
    feed: Arc<Feed>,
    /// The feed across namespaces that was forbidden. Holding it spares other waits from asking again.
    refused: Option<Arc<Feed>>,
    channel: watch::Receiver<Seen>,
}

impl<'a> Follower<'a> {
    pub async fn start(feeds: &Feeds, subject: Subject<'a>, metadata_only: bool) -> Self {
        let namespace = subject.namespace.filter(|_| subject.resource.namespaced);
        let scope = |namespace: Option<&str>| Scope {
            resource: subject.resource.clone(),
            namespace: namespace.map(str::to_owned),
            metadata_only,
        };
        let (mut feed, mut refused) = (feeds.get(scope(None)), None);
        if feed.started().await == State::Forbidden && namespace.is_some() {
            refused = Some(std::mem::replace(&mut feed, feeds.get(scope(namespace))));
            feed.started().await;
        }
        let channel = feed.subscribe(namespace.unwrap_or_default(), subject.name);
        Self { subject, feed, refused, channel }
    }

    /// What the feed knows now. A failing feed knows nothing.
    pub fn seen(&mut self) -> Seen {
        let seen = self.channel.borrow_and_update().clone();
        match &seen {
            Seen::Present(object) | Seen::Left(object) if self.feed.is_live() && self.subject.is_news(object) => seen,
            _ => Seen::Nothing,
        }
    }

    pub fn is_live(&self) -> bool {
        self.feed.is_live()
    }

    /// Waits for the object to change, or for a quiet spell.
    pub async fn pause(&mut self) {
        let _ = tokio::time::timeout(QUIET, self.channel.changed()).await;
    }
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        let feeds = (self.feed.clone(), self.refused.take());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(LINGER).await;
                drop(feeds);
            });
        }
    }
}
