//! `windlass.lock`, which pins each remote source by version and digest.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_model::Problem;
use windlass_stack::to_yaml;

use crate::cache::is_digest;
use crate::text::read_file;

/// The lock's name, beside `windlass.yaml`.
pub const LOCK_FILE: &str = "windlass.lock";
const FORMAT: u64 = 1;
const KINDS: [&str; 3] = ["chart", "git", "url"];
const HEADING: &str = "# Written by `windlass lock`. Commit this file, and do not edit it.\n";

/// What a stack asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    /// `url`, `git` or `chart`.
    pub kind: String,
    /// Its address, with no credentials.
    pub source: String,
    /// The ref or the range of versions, as it is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<String>,
}

/// What that was found to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// The commit, or the chart's version. A URL has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The digest of its content.
    pub digest: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    request: Request,
    #[serde(flatten)]
    pin: Pin,
}

/// Sorted, so that the file changes only where a pin does.
pub(crate) type Pins = BTreeMap<Request, Pin>;

/// The pins in a file, or none if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Pins, Problem> {
    const CURE: &str = "restore it from version control, or pin everything anew with `windlass lock --update`";
    if path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return Ok(Pins::new());
    }
    let unusable = |cause: &str| Problem::error(format!("cannot use {LOCK_FILE}: {cause}")).hint(CURE);
    if windlass_input::read_text(path).is_ok_and(|text| text.lines().any(|line| line.starts_with("<<<<<<<"))) {
        return Err(unusable("it has a merge conflict"));
    }
    let documents = read_file(path, &mut Vec::new()).map_err(|problem| problem.hint(CURE))?;
    let [lock] = &documents[..] else { return Err(unusable("it must hold exactly one document")) };
    match lock["windlassLock"].as_u64() {
        Some(FORMAT) => {}
        Some(_) => return Err(unusable("a newer release of windlass wrote it").hint("upgrade windlass")),
        None => return Err(unusable("`windlassLock` must be the number of its format")),
    }
    let entries =
        Vec::<Entry>::deserialize(&lock["sources"]).map_err(|error| unusable(&format!("in `sources`, {error}")))?;
    let mut pins = Pins::new();
    for Entry { request, mut pin } in entries {
        pin.digest.make_ascii_lowercase();
        if !is_digest(&pin.digest) {
            return Err(unusable(&format!("the digest of {} is not `sha256:` and 64 digits", request.source)));
        }
        if !KINDS.contains(&request.kind.as_str()) {
            return Err(unusable(&format!("`{}` is not a kind of source", request.kind)));
        }
        if pins.insert(request.clone(), pin.clone()).is_some_and(|other| other != pin) {
            return Err(unusable(&format!("it pins {} twice", request.source)));
        }
    }
    Ok(pins)
}

/// Replaces the file in one step.
pub(crate) fn write(path: &Path, pins: &Pins) -> Result<(), Problem> {
    let entries: Vec<_> = pins.clone().into_iter().map(|(request, pin)| Entry { request, pin }).collect();
    let text = HEADING.to_owned() + &to_yaml(&json!({"windlassLock": FORMAT, "sources": entries}));
    let replace = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))
}
