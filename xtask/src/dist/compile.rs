//! Builds the binary, for this machine or for others.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{ROOT, output};

/// The oldest C library that the Linux builds run on. It is that of RHEL 8.
const GLIBC: &str = "2.28";
/// Those of macOS that our dependencies link to.
const FRAMEWORKS: [&str; 3] = ["CoreFoundation", "Security", "SystemConfiguration"];

pub struct Compiler<'a> {
    pub profile: &'a str,
    /// More arguments for Cargo.
    pub arguments: &'a [String],
}

impl Compiler<'_> {
    /// With this machine's C compiler, so the result may need a C library as new as this machine's.
    pub fn native(&self) -> Result<PathBuf> {
        self.run(crate::cargo().arg("build"))
    }

    /// With Zig as the C compiler and linker, since it has every platform's C library.
    pub fn portable(&self, target: &str) -> Result<PathBuf> {
        let mut cargo = crate::cargo();
        let suffix = if target.ends_with("-linux-gnu") { format!(".{GLIBC}") } else { String::new() };
        cargo.args(["zigbuild", "--target", &format!("{target}{suffix}")]);
        if target.ends_with("-apple-darwin") && !cfg!(target_os = "macos") && std::env::var_os("SDKROOT").is_none() {
            let search = format!("-Lframework={}", describe_frameworks()?.display());
            let flags = json!([search, "-Clink-arg=-undefined", "-Clink-arg=dynamic_lookup"]);
            cargo.arg("--config").arg(format!("target.{target}.rustflags={flags}"));
        }
        self.run(&mut cargo).with_context(|| {
            format!("cannot build for {target}, which needs cargo-zigbuild, Zig and `rustup target add {target}`")
        })
    }

    /// Asks Cargo where the binary went, since that depends on its configuration.
    fn run(&self, cargo: &mut Command) -> Result<PathBuf> {
        cargo.current_dir(ROOT).args(["--locked", "--package", "windlass", "--profile", self.profile]);
        let messages = output(cargo.arg("--message-format=json-render-diagnostics").args(self.arguments))?;
        let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("Cargo built no binary")
    }
}

/// Only Apple's SDK says what the frameworks export. Without it, the linker is told just where macOS keeps them, and
/// their symbols are looked up when the program starts.
fn describe_frameworks() -> Result<PathBuf> {
    let folder = Path::new(ROOT).join("target/frameworks");
    for name in FRAMEWORKS {
        let framework = folder.join(format!("{name}.framework"));
        let description = format!(
            "--- !tapi-tbd\n\
             tbd-version: 4\n\
             targets: [ x86_64-macos, arm64-macos ]\n\
             install-name: '/System/Library/Frameworks/{name}.framework/Versions/A/{name}'\n\
             ...\n"
        );
        fs::create_dir_all(&framework)?;
        fs::write(framework.join(format!("{name}.tbd")), description)?;
    }
    Ok(folder)
}
