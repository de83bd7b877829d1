//! One watch, or one repeated list, that serves every wait on a kind.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use windlass_kube_client::{ApiResource, Client, ListOptions, WatchEvent};

pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Polls slow down once a wait proves long, since a whole fleet's share one quota.
const EAGER_POLLS: u32 = 15;
const SLOW_POLL_INTERVAL: Duration = Duration::from_secs(6);

/// What is known of one object.
#[derive(Debug, Clone, Default)]
pub(super) enum Seen {
    #[default]
    Nothing,
    Present(Arc<Value>),
    /// It left the feed in this state: it was deleted, or lost its label.
    Left(Arc<Value>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Starting,
    Live,
    Failing,
    Forbidden,
}

/// Which objects a feed carries.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub resource: ApiResource,
    pub namespace: Option<String>,
    pub metadata_only: bool,
}

/// A cluster's feeds. Each runs for as long as someone holds it.
#[derive(Debug)]
pub(super) struct Feeds {
    client: Client,
    labels: String,
    running: Mutex<HashMap<Scope, Weak<Feed>>>,
}

#[derive(Debug)]
pub(super) struct Feed {
    board: Arc<Board>,
    task: AbortHandle,
}

/// A channel per object, so that an event wakes only the wait that it concerns.
#[derive(Debug)]
struct Board {
    objects: Mutex<HashMap<Key, watch::Sender<Seen>>>,
    state: watch::Sender<State>,
}

/// A namespace, empty if there is none, and a name.
type Key = (String, String);

impl Feeds {
    pub fn new(client: Client, labels: String) -> Self {
        Self { client, labels, running: Mutex::default() }
    }

    pub fn get(&self, scope: Scope) -> Arc<Feed> {
        let mut running = self.running.lock();
        if let Some(feed) = running.get(&scope).and_then(Weak::upgrade) {
            return feed;
        }
        let options = ListOptions {
            namespace: scope.namespace.clone(),
            labels: Some(self.labels.clone()),
            metadata_only: scope.metadata_only,
            ..ListOptions::default()
        };
        let board = Arc::new(Board { objects: Mutex::default(), state: watch::Sender::new(State::Starting) });
        let task = tokio::spawn(run(self.client.clone(), scope.resource.clone(), options, board.clone()));
        let feed = Arc::new(Feed { board, task: task.abort_handle() });
        running.insert(scope, Arc::downgrade(&feed));
        feed
    }
}

impl Feed {
    /// Waits for the outcome of the first list.
    pub async fn started(&self) -> State {
        let mut state = self.board.state.subscribe();
        state.wait_for(|state| *state != State::Starting).await.map_or(State::Failing, |state| *state)
    }

    pub fn is_live(&self) -> bool {
        *self.board.state.borrow() == State::Live
    }

    pub fn subscribe(&self, namespace: &str, name: &str) -> watch::Receiver<Seen> {
        self.board.objects.lock().entry((namespace.to_owned(), name.to_owned())).or_default().subscribe()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn run(client: Client, resource: ApiResource, options: ListOptions, board: Arc<Board>) {
    let mut watch = client.budget().stream_limit().is_none().then(|| client.watch(&resource, options.clone()));
    let mut polls = 0..;
    loop {
        let event = match &mut watch {
            Some(watch) => watch.next().await,
            None => client.list(&resource, &options).await.map(|list| WatchEvent::Listed(list.items)),
        };
        let pause = watch.is_none() || event.is_err();
        match event {
            Ok(event) => board.post(event),
            // The list worked, so it is only watching that this user may not do, or this API cannot.
            Err(error) if matches!(error.code(), Some(403 | 405)) && watch.is_some() && board.has_listed() => {
                watch = None
            }
            Err(error) if error.is_forbidden() => return board.set(State::Forbidden),
            Err(_) => board.set(State::Failing),
        }
        if pause {
            let eager = polls.next().is_some_and(|done| done < EAGER_POLLS);
            tokio::time::sleep(if eager { POLL_INTERVAL } else { SLOW_POLL_INTERVAL }).await;
        }
    }
}

impl Board {
    fn set(&self, state: State) {
        self.state.send_replace(state);
    }

    fn has_listed(&self) -> bool {
        *self.state.borrow() == State::Live
    }

    fn post(&self, event: WatchEvent) {
        let mut objects = self.objects.lock();
        let mut send = |key: Key, seen: Seen| objects.entry(key).or_default().send_replace(seen);
        match event {
            WatchEvent::Changed(object) => drop(send(key(&object), Seen::Present(slim(object)))),
            WatchEvent::Deleted(object) => drop(send(key(&object), Seen::Left(slim(object)))),
            WatchEvent::Listed(items) => {
                let mut listed: HashMap<_, _> = items.into_iter().map(|object| (key(&object), slim(object))).collect();
                for (key, channel) in objects.iter() {
                    let before = channel.borrow().clone();
                    match (listed.remove(key), before) {
                        (Some(object), _) => drop(channel.send_replace(Seen::Present(object))),
                        (None, Seen::Present(last)) => drop(channel.send_replace(Seen::Left(last))),
                        (None, _) => {}
                    }
                }
                objects
                    .extend(listed.into_iter().map(|(key, object)| (key, watch::Sender::new(Seen::Present(object)))));
            }
        }
        self.set(State::Live);
    }
}

fn key(object: &Value) -> Key {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
    (text("namespace"), text("name"))
}

/// Drops the bulk that readiness never reads: ownership, and a CRD's schemas.
fn slim(mut object: Value) -> Arc<Value> {
    let is_definition = object["spec"]["names"]["plural"].is_string();
    let schemas = ["/spec/versions", "/spec/validation"].into_iter().filter(|_| is_definition);
    for pointer in schemas.chain(["/metadata/managedFields"]) {
        object.pointer_mut(pointer).map(Value::take);
    }
    Arc::new(object)
}
