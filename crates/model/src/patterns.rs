//! How users choose clusters and sources, in files and in flags.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::{Address, BadAddress, Selector};

/// The labels of an entry of `clusters`.
pub type Labels = BTreeMap<String, String>;

/// Chooses clusters: a glob of names, or `KEY=VALUE` of labels, with an optional `!` in front.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ClusterPattern {
    text: String,
    is_negated: bool,
    /// Globs that must all match: of a label's value, or with no key of the name.
    terms: Vec<(Option<String>, GlobMatcher)>,
}

impl ClusterPattern {
    /// Whether a list chooses a cluster: a pattern without `!` names it, if there is any, and none with `!` does.
    pub fn choose(patterns: &[Self], name: &str, labels: &Labels) -> bool {
        let (excluding, including): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.is_negated);
        let names_it = |pattern: &&Self| pattern.names(name, labels);
        (including.is_empty() || including.iter().any(names_it)) && !excluding.iter().any(names_it)
    }

    /// Whether it is about a cluster, to include it or to leave it out.
    pub fn names(&self, name: &str, labels: &Labels) -> bool {
        self.terms.iter().all(|(key, glob)| match key {
            None => glob.is_match(name),
            Some(key) => labels.get(key).is_some_and(|value| glob.is_match(value)),
        })
    }

    /// The name that it is, if it is nothing more.
    pub fn as_name(&self) -> Option<&str> {
        (!self.text.contains(['!', '=']) && globset::escape(&self.text) == self.text).then_some(&self.text)
    }
}

impl FromStr for ClusterPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let bad = || format!("`{text}` chooses no clusters: write a name, a glob or KEY=VALUE, with an optional `!`");
        let (is_negated, rest) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
        let term = |term: &str| {
            let (key, glob) = term.split_once('=').map_or((None, term), |(key, value)| (Some(key.trim()), value));
            let is_sound = key.map_or(!glob.is_empty(), |key| !key.is_empty() && !key.contains('!'));
            let glob = Glob::new(glob.trim()).ok().filter(|_| is_sound && !glob.contains('=')).ok_or_else(bad)?;
            Ok((key.map(str::to_owned), glob.compile_matcher()))
        };
        // As for kubectl, a comma joins labels. Anywhere else it belongs to a glob, as in `ring={canary,early}`.
        let terms: Result<Vec<_>, String> = match rest.split(',').all(|part| part.contains('=')) {
            true => rest.split(',').map(term).collect(),
            false => term(rest).map(|only| vec![only]),
        };
        Ok(Self { text: text.to_owned(), is_negated, terms: terms? })
    }
}

impl TryFrom<String> for ClusterPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ClusterPattern> for String {
    fn from(pattern: ClusterPattern) -> Self {
        pattern.text
    }
}

impl fmt::Display for ClusterPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Chooses sources by their `name`: `[cluster:]name`, where both may be globs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SourcePattern {
    cluster: Option<GlobMatcher>,
    name: GlobMatcher,
}

impl SourcePattern {
    /// Whether it names a source, on some cluster or other.
    pub fn matches_name(&self, name: &str) -> bool {
        self.name.is_match(name)
    }

    /// Whether it may name copies on this entry of `clusters`.
    pub fn matches_cluster(&self, cluster: Option<&str>) -> bool {
        self.cluster.as_ref().is_none_or(|glob| cluster.is_some_and(|cluster| glob.is_match(cluster)))
    }

    /// Whether it says which clusters it means.
    pub fn has_cluster(&self) -> bool {
        self.cluster.is_some()
    }
}

impl TryFrom<String> for SourcePattern {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, BadAddress> {
        let glob = |part: &str| {
            let glob = Glob::new(part).ok().filter(|_| !part.is_empty() && !part.contains(['/', ':']));
            glob.map(|glob| glob.compile_matcher()).ok_or_else(|| BadAddress(text.clone()))
        };
        let (cluster, name) = text.split_once(':').map_or((None, &*text), |(cluster, name)| (Some(cluster), name));
        Ok(Self { cluster: cluster.map(glob).transpose()?, name: glob(name)? })
    }
}

impl From<SourcePattern> for String {
    fn from(pattern: SourcePattern) -> Self {
        pattern.to_string()
    }
}

impl fmt::Display for SourcePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cluster) = &self.cluster {
            write!(f, "{}:", cluster.glob())?;
        }
        self.name.glob().fmt(f)
    }
}

/// A part of a stack, as `--target` and `depends-on` name it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Subset {
    /// The resources with an address.
    Resources(Selector),
    /// The resources of a source.
    Sources(SourcePattern),
}

impl Subset {
    /// Whether it has a resource, given that one's site and the names of its sources.
    pub fn contains(&self, address: &Address, site: Option<&str>, sources: &[String]) -> bool {
        match self {
            Self::Resources(selector) => selector.matches(address),
            Self::Sources(it) => it.matches_cluster(site) && sources.iter().any(|name| it.matches_name(name)),
        }
    }
}

impl FromStr for Subset {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        text.parse().map(Self::Resources).or_else(|_| text.trim().to_owned().try_into().map(Self::Sources))
    }
}

impl fmt::Display for Subset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resources(selector) => selector.fmt(f),
            Self::Sources(pattern) => pattern.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(patterns: &[&str]) -> Vec<&'static str> {
        let patterns: Vec<ClusterPattern> = patterns.iter().map(|text| text.parse().unwrap()).collect();
        let labels = |ring: &str| Labels::from([("ring".into(), ring.into()), ("zone".into(), "eu".into())]);
        let clusters = [("shop-1", labels("canary")), ("shop-2", labels("late")), ("lab", Labels::new())];
        clusters
            .iter()
            .filter(|(name, labels)| ClusterPattern::choose(&patterns, name, labels))
            .map(|it| it.0)
            .collect()
    }

    #[test]
    fn a_list_adds_up_its_patterns_and_takes_away_the_negated_ones() {
        assert_eq!(chosen(&["ring=canary", "lab"]), ["shop-1", "lab"]);
        assert_eq!(chosen(&["!ring=canary"]), ["shop-2", "lab"]);
        assert_eq!(chosen(&["!shop-1", "shop-*"]), ["shop-2"]);
        assert_eq!(chosen(&["!shop-1", "!lab"]), ["shop-2"]);
        assert_eq!(chosen(&["zone=eu, ring=l*"]), ["shop-2"]);
        assert_eq!(chosen(&["ring={canary,late}"]), ["shop-1", "shop-2"]);
    }

    #[test]
    fn half_a_pattern_is_refused() {
        for text in ["", "!", "=canary", "ring!=canary", "ring==canary", "shop-[1"] {
            assert!(text.parse::<ClusterPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_word_with_no_slash_names_sources() {
        assert!(matches!("shop-1:plat*".parse(), Ok(Subset::Sources(it)) if it.matches_name("platform")));
        assert!(matches!("Service/web".parse(), Ok(Subset::Resources(_))));
        assert!("Service/".parse::<Subset>().is_err());
    }
}
