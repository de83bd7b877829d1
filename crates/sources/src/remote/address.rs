//! A remote's address in what programs and users say.

use url::Url;

use super::public;

/// A program's words about an address, without that address's credentials.
pub(super) fn scrub(text: &str, address: &str) -> String {
    let text = text.replace(address, &public(address));
    match Url::parse(address) {
        Ok(url) if !url.username().is_empty() && url.scheme() != "ssh" => {
            text.replace(&format!("{}@", url.username()), "")
        }
        _ => text,
    }
}

/// Whether a user who types `word` means this address: all of it, or its last part.
pub(super) fn is_called(address: &str, word: &str) -> bool {
    let last = address.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    public(word) == address || word == last || word == last.trim_end_matches(".git")
}
