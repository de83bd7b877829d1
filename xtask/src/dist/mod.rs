//! `cargo xtask dist`: what a release consists of, which is an archive for each platform and a container image.

mod compile;
mod image;
mod manual;
mod pack;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::compile::Compiler;
use self::pack::{Tarball, gzip, sha256};
use crate::{ROOT, output};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PLATFORMS: [&str; 4] =
    [image::PLATFORM, "aarch64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-apple-darwin"];
/// Each shell, and where below `share` it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/windlass"),
    ("fish", "fish/vendor_completions.d/windlass.fish"),
    ("zsh", "zsh/site-functions/_windlass"),
];

/// Build release archives and the container image, each with its SHA-256 beside it. By default, build only an archive
/// for this machine
#[derive(clap::Args)]
pub struct Args {
    /// Build the archives for Linux and macOS on x86-64 and Arm, and the image
    #[arg(long, conflicts_with_all = ["targets", "image"])]
    all: bool,
    /// Build the archive for this platform, such as aarch64-unknown-linux-gnu. It needs cargo-zigbuild and Zig
    #[arg(long = "target", value_name = "TRIPLE")]
    targets: Vec<String>,
    /// Build the image, and the archive for Linux on x86-64 with it. It needs mmdebstrap too
    #[arg(long)]
    image: bool,
    /// Cargo's profile
    #[arg(long, value_name = "NAME", default_value = "dist")]
    profile: String,
    /// A windlass that runs here, to write the completions and the man page [default: one that is built]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to write [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// More arguments for Cargo
    #[arg(last = true)]
    cargo: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let out = args.out.unwrap_or_else(|| Path::new(ROOT).join("target/dist"));
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let with_image = args.all || args.image;
    let mut targets = if args.all { PLATFORMS.map(String::from).to_vec() } else { args.targets };
    if with_image {
        image::check_tools()?;
        if !targets.iter().any(|target| target == image::PLATFORM) {
            targets.push(image::PLATFORM.into());
        }
    }

    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned();
    let compiler = Compiler { profile: &args.profile, arguments: &args.cargo };
    let build = |target: &String| Ok((target.clone(), compiler.portable(target)?));
    let mut binaries: Vec<_> = targets.iter().map(build).collect::<Result<_>>()?;
    if binaries.is_empty() {
        binaries.push((host.clone(), compiler.native()?));
    }
    let runnable = match (args.binary, binaries.iter().find(|(target, _)| *target == host)) {
        (Some(given), _) => std::path::absolute(given)?,
        (None, Some((_, built))) => built.clone(),
        (None, None) => Compiler { profile: "dev", ..compiler }.native()?,
    };
    let documents = documents(&runnable)?;

    for (target, binary) in &binaries {
        let (name, binary) = (format!("windlass-{VERSION}-{target}"), fs::read(binary)?);
        publish(&out, &format!("{name}.tar.gz"), &archive(&name, &binary, &documents)?)?;
        if with_image && target == image::PLATFORM {
            publish(&out, &format!("windlass-{VERSION}-image.tar"), &image::build(&binary)?)?;
        }
    }
    Ok(())
}

/// The binary that `cargo install` would build.
pub fn build(target: Option<&str>) -> Result<PathBuf> {
    let compiler = Compiler { profile: "release", arguments: &[] };
    target.map_or_else(|| compiler.native(), |target| compiler.portable(target))
}

/// The files that are the same for every platform, by their paths in an archive.
fn documents(windlass: &Path) -> Result<Vec<(String, String)>> {
    let mut documents = vec![("share/man/man1/windlass.1".into(), manual::page(windlass)?)];
    for (shell, path) in COMPLETIONS {
        documents.push((format!("share/{path}"), output(Command::new(windlass).args(["completions", shell]))?));
    }
    for name in ["CHANGELOG.md", "LICENSE", "README.md"] {
        documents.push((name.into(), fs::read_to_string(Path::new(ROOT).join(name))?));
    }
    Ok(documents)
}

fn archive(name: &str, binary: &[u8], documents: &[(String, String)]) -> Result<Vec<u8>> {
    let mut tarball = Tarball::new();
    tarball.program(&format!("{name}/windlass"), binary)?;
    for (path, text) in documents {
        tarball.file(&format!("{name}/{path}"), text.as_bytes())?;
    }
    gzip(&tarball.finish()?)
}

fn publish(out: &Path, name: &str, content: &[u8]) -> Result<()> {
    fs::write(out.join(name), content)
        .and_then(|()| fs::write(out.join(format!("{name}.sha256")), format!("{}  {name}\n", sha256(content))))
        .with_context(|| format!("cannot write into {}", out.display()))?;
    println!("{}", out.join(name).display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_unpacks_to_a_program_that_runs() {
        let folder = tempfile::tempdir().unwrap();
        let packed = archive("release", b"#!/bin/sh\necho hello\n", &[("share/a".into(), "text".into())]).unwrap();
        publish(folder.path(), "release.tar.gz", &packed).unwrap();

        let script = "{ sha256sum -c *.sha256 || shasum -c *.sha256; } && tar xzf release.tar.gz && release/windlass \
            && cat release/share/a";
        let printed = output(Command::new("sh").args(["-c", script]).current_dir(&folder)).unwrap();
        assert_eq!(printed, "release.tar.gz: OK\nhello\ntext");
    }
}
