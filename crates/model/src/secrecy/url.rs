//! Passwords in URLs. Only the password is hidden, as the text around it may be a whole configuration file.

use std::borrow::Cow;
use std::ops::Range;

use crate::SECRET;

/// Query parameters that hold a password, as in JDBC's URLs.
const PARAMETERS: [&str; 3] = ["password=", "passwd=", "pwd="];

/// One password in a text.
struct Password {
    /// The bytes that say whose it is: from the URL's `://` to the password.
    owner: Range<usize>,
    bytes: Range<usize>,
}

/// The bytes of each password, in order.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    find(text).into_iter().map(|password| password.bytes).collect()
}

/// The text with [`SECRET`] in place of each password.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut shown = Cow::Borrowed(text);
    for bytes in passwords(text).into_iter().rev() {
        shown.to_mut().replace_range(bytes, SECRET);
    }
    shown
}

/// A masked text with the passwords that `source` has for the same users, if it has them all.
pub fn unmasked(masked: &str, source: &str) -> Option<String> {
    let (mut text, mut known) = (masked.to_owned(), find(source));
    for Password { owner, bytes } in find(masked).into_iter().rev() {
        let same = known.iter().rposition(|other| source[other.owner.clone()] == masked[owner.clone()])?;
        text.replace_range(bytes, &source[known.remove(same).bytes]);
    }
    Some(text)
}

fn find(text: &str) -> Vec<Password> {
    let mut found = Vec::new();
    let mut starts = text.match_indices("://").map(|(at, _)| at).peekable();
    while let Some(start) = starts.next() {
        let url = &text[start..starts.peek().copied().unwrap_or(text.len())];
        let url = url.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '`')).next().unwrap_or_default();
        let of_user = after_user(url);
        let in_query = in_query(url, of_user.as_ref().map_or(0, |bytes| bytes.end));
        let real = of_user.into_iter().chain(in_query).filter(|bytes| !is_reference(&url[bytes.clone()]));
        found.extend(real.map(|Range { start: from, end: to }| Password {
            owner: start..start + from,
            bytes: start + from..start + to,
        }));
    }
    found
}

/// The password of `://user:password@host`. People leave `/`, `#` and `@` in it unescaped.
fn after_user(url: &str) -> Option<Range<usize>> {
    let authority = url.strip_prefix("://")?;
    let colon = authority.find([':', '/', '?', '#', '[']).filter(|&at| authority[at..].starts_with(':'))?;
    let rest = &authority[colon + 1..];
    let first_at = rest.find('@')?;
    let host_end = rest[first_at..].find(['/', '?', '#', ',']).map_or(rest.len(), |length| first_at + length);
    let end = rest[..host_end].rfind('@')?;
    let is_port = rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['/', '?', '#', ',', ';'])
        && rest.starts_with(|c: char| c.is_ascii_digit());
    let is_image_tag = rest[end..].starts_with("@sha256:");
    let start = url.len() - rest.len();
    (!is_port && !is_image_tag).then_some(start..start + end)
}

fn in_query(url: &str, from: usize) -> Option<Range<usize>> {
    url[from..].match_indices(['?', '&', ';']).find_map(|(at, _)| {
        let start = from + at + 1;
        let is_here = |name: &&str| url.get(start..start + name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
        let start = start + PARAMETERS.into_iter().find(is_here)?.len();
        Some(start..url[start..].find(['&', ';']).map_or(url.len(), |length| start + length))
    })
}

/// Whether it only names a password that a container, a shell or a template fills in.
fn is_reference(password: &str) -> bool {
    let is_variable = |name: &str| name.split('/').next().is_some_and(|name| !name.contains(char::is_lowercase));
    password.is_empty()
        || ["$(", "${", "{{", "%s", "%(", "<"].iter().any(|start| password.starts_with(start))
        || password.strip_prefix('$').is_some_and(is_variable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_is_hidden() {
        for (text, shown) in [
            ("http://ops:otter@proxy:3128/a@b", "http://ops:(secret)@proxy:3128/a@b"),
            ("url: 'redis://:o@t@cache'\nmail: a@b", "url: 'redis://:(secret)@cache'\nmail: a@b"),
            ("db://me@corp:o/t#r@db", "db://me@corp:(secret)@db"),
            ("amqp://a:one@x,amqp://b:2@y", "amqp://a:(secret)@x,amqp://b:(secret)@y"),
            ("jdbc:mysql://db:3306/x?user=a&Password=é&ssl=1", "jdbc:mysql://db:3306/x?user=a&Password=(secret)&ssl=1"),
        ] {
            assert_eq!(masked(text), shown);
            assert_eq!(unmasked(shown, text).as_deref(), Some(text));
        }
    }

    #[test]
    fn what_only_looks_like_a_password_is_left() {
        for text in [
            "https://registry:5000/app@v1",
            "https://example.com/a:b@c",
            "http://[::1]:80/a@b",
            "docker://nginx:1.25@sha256:abc",
            "ssh://git@example.com:22/ops",
            "db://app:$(PASSWORD)@db db://app:${PASSWORD}@db db://app:$PASSWORD@db db://app:@db",
        ] {
            assert_eq!(masked(text), text);
        }
    }

    #[test]
    fn a_password_goes_back_only_to_its_own_user() {
        let masked = "db://app:(secret)@old";
        assert_eq!(unmasked(masked, "db://root:one@new db://app:two@new").as_deref(), Some("db://app:two@old"));
        assert_eq!(unmasked(masked, "db://root:one@new"), None);
    }
}
