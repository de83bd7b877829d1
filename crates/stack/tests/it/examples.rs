//! The examples load with no problem and no environment variable.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use windlass_sources::blocking::load;
use windlass_stack::LoadOptions;

use crate::folder::clean;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn each_example_loads() {
    for (name, documents) in [("edge-site", 9), ("bare-metal-site", 5), ("fleet", 20)] {
        let stack = clean(load(&LoadOptions { path: in_repository("examples").join(name), ..LoadOptions::default() }));
        assert_eq!((stack.name.as_deref(), stack.documents.len()), (Some(name), documents));
    }
}

#[test]
fn edge_site_is_what_init_writes() {
    let files = |folder: PathBuf| {
        let entries = WalkDir::new(&folder).sort_by_file_name().into_iter().map(Result::unwrap);
        let read =
            |path: PathBuf| (path.strip_prefix(&folder).unwrap().to_owned(), std::fs::read_to_string(&path).unwrap());
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.into_path())).collect::<Vec<_>>()
    };
    assert_eq!(files(in_repository("examples/edge-site")), files(in_repository("crates/windlass/template/edge-site")));
}
