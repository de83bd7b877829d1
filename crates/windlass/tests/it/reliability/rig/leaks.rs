//! The search for marker values in everything that the commands left behind.

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::json;
use windlass_store::Store;

use super::google::wait;

/// Every planted value has this in it.
pub const MARKER: &str = "marker-in-";

/// Fails if a file below `folder` has one of the secrets. A store is also read through, as its records are compressed.
pub(super) fn assert_none(folder: &Path, secrets: &[&str]) {
    let spellings: Vec<_> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
    for file in walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let mut text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        if file.file_name() == "state.db" {
            text += &records(file.path());
        }
        for spelling in &spellings {
            let line = text.lines().find(|line| line.contains(spelling));
            assert_eq!(line, None, "`{spelling}` is in {}", file.path().display());
        }
    }
}

/// The text itself, and its base64 at each of the three offsets that it may have within a longer value.
fn spellings(secret: &str) -> Vec<String> {
    let at_offset = |skipped: usize| {
        let bytes = &secret.as_bytes()[skipped..];
        STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
    };
    (0..3).map(at_offset).chain([secret.to_owned()]).collect()
}

fn records(file: &Path) -> String {
    let location = file.to_owned().into();
    wait(async move {
        let store = Store::open(&location).await.unwrap();
        let mut records = Vec::new();
        for stack in store.stacks().await.unwrap() {
            for run in store.runs(&stack, 100_000).await.unwrap() {
                let (report, snapshot) =
                    (store.report(&stack, run.number).await, store.snapshot(&stack, run.number).await);
                records.push(json!([run, report.unwrap(), snapshot.unwrap()]));
            }
        }
        for resource in store.resources_with_states().await.unwrap() {
            records.push(json!(store.states(&resource, 100_000).await.unwrap()));
        }
        format!("{:#}", json!(records))
    })
}

#[test]
#[should_panic(expected = "is in")]
fn the_search_finds_a_marker_in_base64_in_a_compressed_record() {
    let folder = tempfile::tempdir().unwrap();
    let location = folder.path().join("state.db").into();
    let state = json!(STANDARD_NO_PAD.encode(format!("a{MARKER}z")));
    wait(async move { Store::open(&location).await.unwrap().record_state("site", "get", &state).await.unwrap() });
    assert_none(folder.path(), &[MARKER]);
}
