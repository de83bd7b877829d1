//! A bcrypt hash, as from `htpasswd`, differs at each render by its salt alone. It is kept while its password is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use windlass_model::FieldPath;

use crate::chart::object::{leaves, sha256};
use crate::chart::render::Job;

static HASH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$2[aby]\$(?:0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}").expect("a valid pattern"));

/// What the path of a value that may be a password has in it, the likeliest first.
const HINTS: [&str; 6] = ["pass", "pw", "secret", "auth", "user", "token"];
/// Trying one takes a tenth of a second, which is what bcrypt is for.
const MOST_TRIED: usize = 24;

/// Puts the fresh hash back wherever it is of one of the job's values, and the kept hash is of none. `sound` has the
/// digests of kept hashes that have passed this test, and gains those that do now.
pub(super) fn follow_passwords(fresh: &str, kept: &str, job: &Job, sound: &mut BTreeSet<String>) -> String {
    let values = || candidates([&job.values.merged.value, job.package.defaults()]);
    let is_of_a_value = |hash: &str| values().any(|text| bcrypt::verify(text, hash).unwrap_or(false));
    let pairs = HASH.find_iter(fresh).zip(HASH.find_iter(kept)).map(|(new, old)| (new.as_str(), old.as_str()));
    let mut text = kept.to_owned();
    for (new, old) in pairs.filter(|(new, old)| new != old) {
        let digest = sha256([old.as_bytes()]);
        if sound.contains(&digest) || is_of_a_value(old) || !is_of_a_value(new) {
            sound.insert(digest);
        } else {
            text = text.replace(old, new);
        }
    }
    text
}

/// The texts among the user's values and, where those set nothing, the chart's defaults.
fn candidates([given, defaults]: [&Value; 2]) -> impl Iterator<Item = String> {
    let all = [given, defaults].into_iter().flat_map(|values| leaves(values, &FieldPath::default()));
    let rank = |path: FieldPath| {
        let (name, value) = (path.to_string().to_lowercase(), path.get(given).or(path.get(defaults))?);
        let text = value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string))?;
        // A value that the user gave may be a password under any name.
        let hint = HINTS.iter().position(|hint| name.contains(hint)).or(path.get(given).map(|_| HINTS.len()))?;
        (!text.is_empty()).then_some((hint, text))
    };
    let ranked: BTreeSet<_> = all.filter_map(rank).collect();
    ranked.into_iter().map(|(_, text)| text).take(MOST_TRIED)
}
