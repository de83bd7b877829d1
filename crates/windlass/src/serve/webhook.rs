//! `--notify`. Any part of its address may be a credential, so no message names it.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use url::Url;
use windlass_model::Problem;

use super::board::Board;
use crate::view::Terminal;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The wait before each attempt, in seconds.
const ATTEMPTS: [u64; 4] = [0, 1, 5, 30];
const MOST_WAITING: usize = 64;
const LAST_CALL: Duration = Duration::from_secs(5);

pub struct Webhook {
    client: reqwest::Client,
    url: Url,
}

/// Messages on their way, in order. A slow receiver holds up no run.
pub struct Outbox {
    queue: mpsc::Sender<Value>,
    courier: JoinHandle<()>,
    lost: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Webhook {
    #[expect(deprecated, reason = "ring is the one provider that this workspace builds")]
    pub fn new(url: &str) -> Result<Self, Problem> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Problem::error("--notify is not a URL that starts with https:// or http://"))?;
        _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().user_agent("windlass").timeout(TIMEOUT);
        let client = if windlass_transport::is_loopback(&url) { client.no_proxy() } else { client };
        let client = client.redirect(reqwest::redirect::Policy::none()).build();
        Ok(Self {
            client: client.map_err(|error| Problem::error(format!("cannot use --notify: {}", cause(error))))?,
            url,
        })
    }

    pub(super) fn start(self, board: Arc<Board>, terminal: Arc<Terminal>) -> Outbox {
        let lost = Arc::new(move |why: &str| {
            board.write(|state| state.lost_messages += 1);
            terminal.problems(&[Problem::warning(format!("a message for --notify was not delivered: {why}"))]);
        });
        let (queue, mut waiting) = mpsc::channel(MOST_WAITING);
        let give_up = lost.clone();
        let courier = tokio::spawn(async move {
            while let Some(message) = waiting.recv().await {
                self.deliver(&message).await.unwrap_or_else(|why| give_up(&why));
            }
        });
        Outbox { queue, courier, lost }
    }

    async fn deliver(&self, message: &Value) -> Result<(), String> {
        let mut why = String::new();
        for wait in ATTEMPTS {
            tokio::time::sleep(Duration::from_secs(wait)).await;
            match self.client.post(self.url.clone()).json(message).send().await.map(|reply| reply.status()) {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) => {
                    why = format!("the server answered {status}");
                    if !status.is_server_error() && status != reqwest::StatusCode::TOO_MANY_REQUESTS {
                        break;
                    }
                }
                Err(error) => why = cause(error),
            }
        }
        Err(why)
    }
}

impl Outbox {
    pub fn post(&self, message: Value) {
        self.queue.try_send(message).unwrap_or_else(|_| (self.lost)("too many are waiting"));
    }

    /// Gives what is waiting a last chance.
    pub async fn close(self) {
        drop(self.queue);
        if tokio::time::timeout(LAST_CALL, self.courier).await.is_err() {
            (self.lost)("the agent is stopping");
        }
    }
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
