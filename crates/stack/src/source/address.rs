//! A remote's address as it may be shown and stored.

use url::Url;

/// Parts of the names of query parameters that hold a credential.
const CREDENTIALS: [&str; 7] = ["token", "key", "sig", "secret", "passw", "credential", "auth"];

/// The address without its credentials, so that a new token neither shows nor loses the pin.
pub fn public_address(address: &str) -> String {
    let Some(mut url) = Url::parse(address).ok().filter(Url::has_host) else { return address.to_owned() };
    let original = url.clone();
    _ = url.set_password(None);
    // Over HTTP a token often stands in the user's place, while SSH's user is only `git`.
    if url.scheme() != "ssh" {
        _ = url.set_username("");
    }
    let is_public = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_lowercase();
        !CREDENTIALS.iter().any(|part| name.contains(part))
    };
    let query = original.query().map(|query| query.split('&').filter(is_public).collect::<Vec<_>>().join("&"));
    url.set_query(query.as_deref().filter(|query| !query.is_empty()));
    if url == original { address.to_owned() } else { url.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_credentials_are_left_out() {
        for (address, shown) in [
            ("https://ops:otter@example.com/a.git", "https://example.com/a.git"),
            ("https://otter@example.com/a?ref=v1&private_token=otter", "https://example.com/a?ref=v1"),
            ("https://example.com/a?X-Amz-Signature=otter", "https://example.com/a"),
            ("ssh://git@example.com/a", "ssh://git@example.com/a"),
            ("git@example.com:a/b.git", "git@example.com:a/b.git"),
            ("../a b", "../a b"),
        ] {
            assert_eq!(public_address(address), shown);
        }
    }
}
