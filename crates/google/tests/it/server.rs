//! A local stand-in for Google's token services, which remembers what it was sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

#[derive(Clone)]
pub struct Seen {
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn form(&self) -> HashMap<String, String> {
        url::form_urlencoded::parse(self.body.as_bytes()).into_owned().collect()
    }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// `answer` is given each request, and the server's own URL.
    pub async fn start(answer: impl Fn(&Seen, &str) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (url, seen) = (server.url.clone(), server.seen.clone());
        let handler = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let request = Seen { target: uri.to_string(), headers, body };
            seen.lock().unwrap().push(request.clone());
            answer(&request, &url)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        server
    }

    /// The requests whose path and query contain the text.
    pub fn seen(&self, text: &str) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|request| request.target.contains(text)).cloned().collect()
    }
}

pub fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}
