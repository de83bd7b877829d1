//! The addresses that kustomize takes for a remote resource.

/// Something that a kustomization takes from elsewhere.
#[derive(Debug, PartialEq)]
pub(super) enum Address {
    File(String),
    Folder { repository: String, reference: Option<String>, path: String },
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("git::").unwrap_or(text);
        let text = if text.starts_with("github.com/") { format!("https://{text}") } else { text.to_owned() };
        let (location, query) = text.split_once('?').unwrap_or((&text, ""));
        let start = match location.split_once("://") {
            Some((scheme, rest)) => scheme.len() + "://".len() + rest.find('/')? + 1,
            None => location.find(':').filter(|&colon| location[..colon].contains('@'))? + 1,
        };
        let (host, path) = location.split_at(start);
        let parameter = |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
        let reference = parameter("ref").or_else(|| parameter("version")).map(|(_, value)| value.into_owned());

        // The repository ends at a marker, or else after an owner and a name.
        let after = |from: usize, parts: usize| {
            path[from..].match_indices('/').nth(parts - 1).map_or(path.len(), |it| from + it.0)
        };
        let marked = (path.find("_git/").map(|at| after(at, 2)))
            .or_else(|| path.find("//"))
            .or_else(|| format!("{path}/").find(".git/").map(|at| at + ".git".len()));
        let is_manifest = [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending));
        let is_repository =
            marked.is_some() || (!is_manifest && (reference.is_some() || host.ends_with("/github.com/")));
        if host.starts_with("http") && !is_repository {
            return Some(Self::File(text.clone()));
        }
        let (repository, inner) = path.split_at(marked.unwrap_or_else(|| after(0, 2)));
        Some(Self::Folder {
            repository: format!("{host}{repository}"),
            reference,
            path: inner.trim_matches('/').into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_told_from_the_path_in_it() {
        for (text, repository, reference, path) in [
            ("https://example.com/a/b/c//d/e?ref=v1&timeout=9", "https://example.com/a/b/c", Some("v1"), "d/e"),
            ("github.com/a/b/c", "https://github.com/a/b", None, "c"),
            ("git@example.com:a/b.git/c?version=x%2Fy", "git@example.com:a/b.git", Some("x/y"), "c"),
            ("git::https://example.com/a/_git/b/c", "https://example.com/a/_git/b", None, "c"),
            ("file:///srv/a.git", "file:///srv/a.git", None, ""),
        ] {
            let (repository, reference, path) = (repository.into(), reference.map(Into::into), path.into());
            assert_eq!(Address::parse(text), Some(Address::Folder { repository, reference, path }));
        }
        let release = "https://github.com/a/b/releases/download/v1/all.yaml";
        assert_eq!(Address::parse(release), Some(Address::File(release.into())));
        assert_eq!(Address::parse("../base"), None);
    }
}
