//! The container image for `serve`, written as an OCI archive with no container engine.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use windlass_programs::{HELM, KUSTOMIZE};

use super::VERSION;
use super::pack::{Tarball, gzip, sha256};
use crate::{ROOT, output};

/// The one platform for which Helm and kustomize are pinned.
pub const PLATFORM: &str = "x86_64-unknown-linux-gnu";
const DEBIAN: &str = "trixie";
/// git is for `serve --repo`. It leaves processes behind, which tini collects.
const PACKAGES: &str = "ca-certificates,git,openssh-client,tini";
const USER: u32 = 65532;
const HOME: &str = "/home/windlass";

/// Fails before the long build, if the image could not be made after it.
pub fn check_tools() -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "the image is built on Linux x86-64");
    output(Command::new("mmdebstrap").arg("--version")).context("the image needs mmdebstrap").map(drop)
}

pub fn build(windlass: &[u8]) -> Result<Vec<u8>> {
    let mut ours = Tarball::new();
    ours.program("usr/local/bin/windlass", windlass)?;
    ours.file("usr/local/share/doc/windlass/LICENSE", &fs::read(Path::new(ROOT).join("LICENSE"))?)?;
    // What changes least comes first, so that a registry can share it between releases.
    assemble(&[debian()?, tools()?, ours.finish()?])
}

/// It keeps dpkg's database, by which scanners find outdated packages.
fn debian() -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let tarball = folder.path().join("debian.tar");
    let mut command = Command::new("mmdebstrap");
    command.args(["--variant=essential", "--architectures=amd64", "--skip=output/dev", "--include", PACKAGES]);
    for unread in ["doc", "info", "locale", "man"] {
        command.arg(format!("--dpkgopt=path-exclude=/usr/share/{unread}/*"));
    }
    command.arg("--dpkgopt=path-include=/usr/share/doc/*/copyright");
    for hook in [
        // ssh refuses a user who has no entry.
        format!(
            r#"chroot "$1" useradd --uid {USER} --user-group --create-home --home-dir {HOME} -K UID_MAX={USER} -K GID_MIN={USER} -K GID_MAX={USER} windlass"#
        ),
        // These are copies of this machine's.
        r#"rm -f "$1/etc/hostname" "$1/etc/resolv.conf""#.into(),
    ] {
        command.arg(format!("--customize-hook={hook}"));
    }
    output(command.arg(DEBIAN).arg(&tarball))?;
    Ok(fs::read(tarball)?)
}

fn tools() -> Result<Vec<u8>> {
    let (runtime, cache) = (tokio::runtime::Runtime::new()?, Path::new(ROOT).join("target/programs"));
    let mut tools = Tarball::new();
    for package in [HELM, KUSTOMIZE] {
        let folder = runtime.block_on(package.install(&cache, &|_| ()))?;
        for name in package.programs {
            tools.program(&format!("usr/local/bin/{name}"), &fs::read(folder.join(name))?)?;
        }
    }
    tools.finish()
}

/// The archive, from the tarball of each layer.
fn assemble(layers: &[Vec<u8>]) -> Result<Vec<u8>> {
    let digest = |content: &[u8]| format!("sha256:{}", sha256(content));
    let path = |blob: &Value| blob["digest"].as_str().unwrap_or_default().replace("sha256:", "blobs/sha256/");
    let mut archive = Tarball::new();
    let mut add = |kind: &str, content: &[u8]| {
        let media_type = format!("application/vnd.oci.image.{kind}");
        let blob = json!({"mediaType": media_type, "digest": digest(content), "size": content.len()});
        archive.file(&path(&blob), content).map(|()| blob)
    };
    let config = json!({
        "architecture": "amd64",
        "os": "linux",
        "config": {
            // Kubernetes can check `runAsNonRoot` only against a number.
            "User": format!("{USER}:{USER}"),
            "Env": ["PATH=/usr/local/bin:/usr/bin:/bin", format!("HOME={HOME}")],
            "WorkingDir": HOME,
            "Entrypoint": ["/usr/bin/tini", "--", "/usr/local/bin/windlass"],
            "Cmd": ["--help"],
            "Labels": {"org.opencontainers.image.title": "windlass", "org.opencontainers.image.version": VERSION},
        },
        "rootfs": {"type": "layers", "diff_ids": Vec::from_iter(layers.iter().map(|layer| digest(layer)))},
    });
    let config = add("config.v1+json", config.to_string().as_bytes())?;
    let layers = layers.iter().map(|layer| add("layer.v1.tar+gzip", &gzip(layer)?)).collect::<Result<Vec<_>>>()?;
    let manifest = json!({
        "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": layers,
    });
    let mut manifest = add("manifest.v1+json", manifest.to_string().as_bytes())?;
    let name = format!("windlass:{VERSION}");
    manifest["annotations"] = json!({"org.opencontainers.image.ref.name": name});

    let for_docker =
        json!([{"Config": path(&config), "RepoTags": [name], "Layers": Vec::from_iter(layers.iter().map(path))}]);
    for (path, content) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        ("manifest.json", for_docker),
    ] {
        archive.file(path, content.to_string().as_bytes())?;
    }
    archive.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs skopeo"]
    fn skopeo_reads_the_image_as_ocis_and_as_dockers() {
        let mut layer = Tarball::new();
        layer.file("hello", b"hello").unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("image.tar"), assemble(&[layer.finish().unwrap()]).unwrap()).unwrap();
        let skopeo = |arguments: &[&str]| output(Command::new("skopeo").args(arguments).current_dir(&folder)).unwrap();
        for image in ["oci-archive:image.tar", "docker-archive:image.tar"] {
            // A copy checks every digest.
            skopeo(&["--insecure-policy", "copy", image, "dir:copy"]);
            let config: Value = skopeo(&["inspect", "--config", "dir:copy"]).parse().unwrap();
            assert_eq!(config["config"]["User"], "65532:65532");
        }
    }
}
