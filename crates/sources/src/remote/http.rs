//! Downloads one file. Unlike an API's client it follows redirects, as every release page needs.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use reqwest::redirect::{Action, Attempt, Policy};
use windlass_model::Problem;

use super::public;
use crate::cache::too_large;

const REDIRECTS: usize = 10;
const SILENCE: Duration = Duration::from_secs(30);
const WHOLE_DOWNLOAD: Duration = Duration::from_secs(600);

type Fault = Box<dyn Error + Send + Sync>;

/// Saves what a URL gives, up to `limit` bytes.
pub async fn download(url: &str, into: &Path, limit: usize) -> Result<(), Problem> {
    save(url, into, limit).await.map_err(|fault| {
        let cause = std::iter::successors(Some(&*fault as &dyn Error), |&fault| fault.source()).last();
        let cause = cause.map(ToString::to_string).unwrap_or_default();
        Problem::error(format!("cannot fetch {}: {}", public(url), super::address::scrub(&cause, url)))
            .hint("check the address and the network; a source that is pinned and in the cache needs neither")
    })
}

#[expect(deprecated, reason = "ring is the one provider that this workspace builds")]
async fn save(url: &str, into: &Path, limit: usize) -> Result<(), Fault> {
    // This fails only when a provider is installed already.
    _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().user_agent("windlass").redirect(Policy::custom(redirect)).referer(false);
    // An archive must keep the bytes that its digest is of.
    let client = client.no_gzip().connect_timeout(SILENCE).read_timeout(SILENCE).timeout(WHOLE_DOWNLOAD).build()?;
    let mut response = client.get(url).send().await.map_err(reqwest::Error::without_url)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()).into());
    }
    let (mut file, mut allowance) = (File::create_new(into)?, limit);
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        allowance = allowance.checked_sub(chunk.len()).ok_or_else(|| too_large(limit))?;
        file.write_all(&chunk)?;
    }
    Ok(())
}

fn redirect(attempt: Attempt) -> Action {
    if attempt.url().scheme() != "https" && attempt.previous().iter().any(|url| url.scheme() == "https") {
        attempt.error("it redirects from HTTPS to plain HTTP")
    } else if attempt.previous().len() > REDIRECTS {
        attempt.error("it redirects too often")
    } else {
        attempt.follow()
    }
}
