//! `cargo xtask dist`: the release archive for one platform.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::ROOT;

/// Build a release archive with the binary, the licence and the README, and write its SHA-256 beside it
#[derive(clap::Args)]
pub struct Args {
    /// The platform to build for, such as aarch64-apple-darwin [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Where to write the archive [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(Args { target, out }: Args) -> Result<()> {
    let (root, binary) = (Path::new(ROOT), build(target.as_deref())?);
    let platform = match target {
        Some(target) => target,
        None => output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned(),
    };
    let name = format!("windlass-{}-{platform}", env!("CARGO_PKG_VERSION"));
    let files = [binary, root.join("LICENSE"), root.join("README.md")];
    println!("{}", pack(&out.unwrap_or_else(|| root.join("target/dist")), &name, &files)?.display());
    Ok(())
}

/// Builds the binary, and asks Cargo where it went, since that depends on its configuration.
pub fn build(target: Option<&str>) -> Result<PathBuf> {
    let mut cargo = crate::cargo();
    cargo.current_dir(ROOT).args(["build", "--release", "--locked", "--package", "windlass"]);
    cargo.arg("--message-format=json-render-diagnostics").args(target.map(|target| format!("--target={target}")));
    let messages = output(&mut cargo).context("another platform needs `rustup target add` and a C compiler for it")?;
    let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("Cargo built no binary")
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// Writes `NAME.tar.gz`, with `files` in a folder `NAME`. The same files always give the same bytes.
fn pack(out: &Path, name: &str, files: &[PathBuf]) -> Result<PathBuf> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    for path in files {
        let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        archive.append_file(Path::new(name).join(path.file_name().unwrap_or_default()), &mut file)?;
    }
    let bytes = archive.into_inner()?.finish()?;
    let sha256: String = digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();

    let file = format!("{name}.tar.gz");
    fs::create_dir_all(out)
        .and_then(|()| fs::write(out.join(&file), bytes))
        .and_then(|()| fs::write(out.join(format!("{file}.sha256")), format!("{sha256}  {file}\n")))
        .with_context(|| format!("cannot write into {}", out.display()))?;
    Ok(out.join(file))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_archive_unpacks_to_a_program_that_runs() {
        let folder = tempfile::tempdir().unwrap();
        let binary = folder.path().join("windlass");
        fs::write(&binary, "#!/bin/sh\necho hello\n").unwrap();
        fs::set_permissions(&binary, fs::Permissions::from_mode(0o700)).unwrap();
        pack(folder.path(), "release", &[binary]).unwrap();

        let script = "{ sha256sum -c *.sha256 || shasum -c *.sha256; } && tar xzf release.tar.gz && release/windlass";
        let printed = output(Command::new("sh").args(["-c", script]).current_dir(&folder)).unwrap();
        assert_eq!(printed, "release.tar.gz: OK\nhello\n");
    }
}
