//! The targets of cargo-fuzz, which `cargo xtask fuzz` runs.
//!
//! Each is a function that says whether its input was taken as valid, and panics on a bug. It has a binary in `src/bin`
//! and a folder in `seeds`, both of its name.

mod api;
mod files;
mod marks;

use windlass_catalog::KubeVersion;
use windlass_model::{FieldPath, Selector};
use windlass_store::Location;

pub use self::api::{arguments, description, emulator};
pub use self::files::{config, expression, manifest, yaml};
pub use self::marks::marks;

/// The body of a target's binary. Outside cargo-fuzz it only says how to run it.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            $crate::$name(input);
        });

        #[cfg(not(fuzzing))]
        fn main() -> Result<(), &'static str> {
            let _: fn(&[u8]) -> bool = $crate::$name;
            Err(concat!("run this with `cargo xtask fuzz ", stringify!($name), "`"))
        }
    };
}

/// Addresses, field paths, versions of Kubernetes and a store's location.
pub fn address(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let shown = [
        text.parse::<Selector>().ok().map(|address| address.to_string()),
        text.parse::<KubeVersion>().ok().map(|version| version.schema_version().to_string()),
        text.parse::<Location>().ok().map(|location| location.to_string()),
        FieldPath::parse(&text).map(|path| path.to_string()),
    ];
    shown.iter().any(Option::is_some)
}

/// The hash syntax of the original Bolt tasks.
pub fn bolt(input: &[u8]) -> bool {
    windlass_bolt::parse_old_syntax(&String::from_utf8_lossy(input)).is_ok()
}

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts").block_on(future)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::*;

    /// A seed that is refused at the door leads the fuzzer nowhere.
    #[test]
    fn every_seed_is_valid() {
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let mut refused = Vec::<PathBuf>::new();
        for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds")) {
            let accepts = match folder.file_name().unwrap().to_str().unwrap() {
                "address" => address,
                "arguments" => arguments,
                "bolt" => bolt,
                "config" => config,
                "description" => description,
                "emulator" => emulator,
                "expression" => expression,
                "manifest" => manifest,
                "marks" => marks,
                "yaml" => yaml,
                other => panic!("there is no target `{other}`"),
            };
            refused.extend(entries(&folder).filter(|seed| !accepts(&fs::read(seed).unwrap())));
        }
        assert!(refused.is_empty(), "{refused:#?}");
    }
}
