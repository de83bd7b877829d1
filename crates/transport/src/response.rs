//! A whole reply.

use std::time::Duration;

use bytes::Bytes;
use http::header::{RETRY_AFTER, WARNING};
use http::{HeaderMap, StatusCode};

/// A reply of any status, read to its end.
#[derive(Clone)]
pub struct Response {
    /// The status.
    pub status: StatusCode,
    /// The headers.
    pub headers: HeaderMap,
    /// The body, decompressed.
    pub body: Bytes,
    /// An earlier attempt may have been done too, which can explain a 404 or a 409 now.
    pub repeated: bool,
}

impl Response {
    /// Parses the body.
    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.body)
    }

    /// Whether this failure leaves it open if the server acted: a gateway can fail after passing a write on.
    pub fn may_have_been_done(&self) -> bool {
        self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED
    }

    /// The texts of the `Warning` headers.
    pub fn warnings(&self) -> Vec<String> {
        warnings(&self.headers)
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        if let Ok(seconds) = text.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let at = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        at.duration_since(jiff::Timestamp::now()).try_into().ok()
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Response({}, {} bytes)", self.status, self.body.len())
    }
}

/// Each header is a list of `299 agent "text"`, in which a backslash escapes the next character.
pub(crate) fn warnings(headers: &HeaderMap) -> Vec<String> {
    let mut texts = Vec::new();
    for header in headers.get_all(WARNING) {
        let header = String::from_utf8_lossy(header.as_bytes());
        let mut rest = header.chars();
        loop {
            let code_and_agent: String = rest.by_ref().take_while(|c| *c != '"').collect();
            if code_and_agent.is_empty() {
                break;
            }
            let mut text = String::new();
            while let Some(c) = rest.next().filter(|c| *c != '"') {
                text.extend(if c == '\\' { rest.next() } else { Some(c) });
            }
            // A quoted string with nothing before it is the optional date.
            if !code_and_agent.trim().is_empty() && !text.is_empty() {
                texts.push(text);
            }
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn reads_escaped_joined_and_dated_warnings() {
        let mut headers = HeaderMap::new();
        headers.append(WARNING, r#"299 - "unknown field \"a\", ignored""#.parse().unwrap());
        headers.append(WARNING, r#"299 - "one" "Sat, 25 Aug 2012 23:34:45 GMT", 299 - "two""#.parse().unwrap());
        assert_eq!(warnings(&headers), [r#"unknown field "a", ignored"#, "one", "two"]);
    }

    #[test]
    fn any_warning_survives_quoting() {
        let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        proptest::proptest!(config, |(texts in proptest::collection::vec("[ -~é]{1,20}", 1..4))| {
            let quoted: Vec<_> = texts.iter().map(|text| format!("299 - {}", serde_json::json!(text))).collect();
            let headers = HeaderMap::from_iter([(WARNING, quoted.join(", ").into_bytes().try_into().unwrap())]);
            assert_eq!(warnings(&headers), texts);
        });
    }
}
