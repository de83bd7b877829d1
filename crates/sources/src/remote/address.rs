//! A remote's address in what programs and users say.

use url::Url;
use windlass_model::secrecy::Secrets;

use super::public;

/// A program's words about an address, without that address's credentials.
pub(super) fn scrub(text: &str, address: &str) -> String {
    let shown = public(address);
    let text = text.replace(address, &shown);
    let Some(url) = Url::parse(address).ok().filter(|url| url.scheme() != "ssh") else { return text };
    // git respells an address, and a server may quote the token that it refused.
    let token = url.password().unwrap_or(url.username());
    let in_query = url.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !shown.contains(pair));
    let mut secrets = Secrets::default();
    for part in in_query.filter_map(|pair| Some(pair.split_once('=')?.1)).chain([token]) {
        secrets.add(&part.into());
    }
    secrets.scrub(&if url.username().is_empty() { text } else { text.replace(&format!("{}@", url.username()), "") })
}

/// Whether a user who types `word` means this address: all of it, or its last part.
pub(super) fn is_called(address: &str, word: &str) -> bool {
    let last = address.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    public(word) == address || word == last || word == last.trim_end_matches(".git")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_hidden_however_it_is_quoted() {
        for (address, said) in [
            ("https://ops:otter@example.com/a", "remote: otter has expired"),
            ("https://otter@example.com/a", "could not read Password for 'https://otter@example.com'"),
            ("https://ops:lynx@example.com/a?token=otter", "unable to access 'https://example.com/a?token=otter/'"),
        ] {
            assert!(!scrub(said, address).contains("otter"), "{said}");
        }
    }
}
