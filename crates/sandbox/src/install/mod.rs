//! Finds the control plane's programs, or installs conda-forge's builds of them.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use ring::digest;
use serde::{Deserialize, Serialize};

use crate::error::root_cause;
use crate::fingerprint::hex;
use crate::{Error, private_files, upstream};

/// A conda-forge package for linux-64, pinned by its digest.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// The archive's name in the channel.
    pub file: &'static str,
    /// The archive's SHA-256, in hexadecimal.
    pub sha256: &'static str,
    /// The archive's size in bytes.
    pub size: u64,
    /// The programs to keep from its `bin` folder.
    pub programs: &'static [&'static str],
}

/// The Kubernetes release of the sandbox's clusters.
pub const KUBERNETES: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    size: 62_080_794,
    programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
};

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    size: 23_939_076,
    programs: &["etcd"],
};

/// How far one download has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The archive's name.
    pub package: &'static str,
    /// Bytes received so far.
    pub received: u64,
    /// Bytes in all.
    pub total: u64,
}

/// Receives the progress of downloads, several of which may run at once.
pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

/// Where a control plane's programs are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Programs {
    /// The folder that holds `etcd`.
    pub etcd: PathBuf,
    /// The folder that holds the API server, the controller manager and the scheduler.
    pub kubernetes: PathBuf,
}

impl Programs {
    /// The user's own programs, all in one folder.
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(folder).map_err(Error::file("find", folder))?;
        let mut programs = ETCD.programs.iter().chain(KUBERNETES.programs).map(|name| folder.join(name));
        match programs.find(|program| !program.is_file()) {
            Some(missing) => Err(Error::MissingProgram(missing)),
            None => Ok(Self { etcd: folder.clone(), kubernetes: folder }),
        }
    }

    /// Installs etcd and a Kubernetes release into `cache`, unless they are there.
    pub async fn install(cache: &Path, kubernetes: &Package, progress: OnProgress<'_>) -> Result<Self, Error> {
        let (etcd, kubernetes) = tokio::try_join!(ETCD.install(cache, progress), kubernetes.install(cache, progress))?;
        Ok(Self { etcd, kubernetes })
    }
}

impl Package {
    /// Returns the folder of this package's programs, after installing them into `cache` if need be.
    ///
    /// The folder appears in one step, so an interrupted install is never mistaken for a finished one.
    pub async fn install(&self, cache: &Path, progress: OnProgress<'_>) -> Result<PathBuf, Error> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Error::UnsupportedPlatform(format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH)));
        }
        let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(cache.to_owned()));
        self.install_from(channel.platform_url(Subdir::Linux64).as_str(), cache, progress).await
    }

    async fn install_from(&self, channel: &str, cache: &Path, progress: OnProgress<'_>) -> Result<PathBuf, Error> {
        let cache = std::path::absolute(cache).map_err(Error::file("find", cache))?;
        let name = self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
        let folder = cache.join(name);
        let installed = || self.programs.iter().all(|program| folder.join(program).is_file());
        if installed() {
            return Ok(folder);
        }
        private_files::create_dir(&cache)?;
        let lock = private_files::lock(&cache.join(format!("{name}.lock"))).await?;
        if installed() {
            return Ok(folder);
        }

        let partial = cache.join(format!("{name}.partial"));
        private_files::remove_dir(&partial)?;
        private_files::create_dir(&partial)?;
        self.download(channel, &partial.join(self.file), progress).await?;
        let (package, source) = (*self, partial.clone());
        // The lock goes along, since unpacking continues when this future is dropped.
        let unpacked = tokio::task::spawn_blocking(move || package.unpack(&source).map(|()| lock)).await;
        let _lock = unpacked.map_err(io::Error::other).flatten().map_err(Error::file("unpack into", &partial))?;
        private_files::remove_dir(&folder)?;
        std::fs::rename(&partial, &folder).map_err(Error::file("create", &folder))?;
        Ok(folder)
    }

    async fn download(&self, channel: &str, archive: &Path, progress: OnProgress<'_>) -> Result<(), Error> {
        let failed = |error: reqwest::Error| Error::Download { package: self.file, reason: root_cause(&error) };
        let client = upstream::client_builder().read_timeout(Duration::from_secs(60)).build().map_err(failed)?;
        let sent = client.get(format!("{channel}{}", self.file)).send().await;
        let mut response = sent.and_then(reqwest::Response::error_for_status).map_err(failed)?;

        let mut file = private_files::append(archive)?;
        let mut digest = digest::Context::new(&digest::SHA256);
        let mut received = 0;
        while received <= self.size
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            file.write_all(&chunk).map_err(Error::file("write", archive))?;
            digest.update(&chunk);
            received += chunk.len() as u64;
            progress(Progress { package: self.file, received, total: self.size });
        }
        let sha256 = hex(digest.finish().as_ref());
        if sha256 != self.sha256 {
            let reason = format!("its SHA-256 is {sha256}, and {} was expected", self.sha256);
            return Err(Error::Download { package: self.file, reason });
        }
        Ok(())
    }

    /// Replaces the archive in `folder` with the programs that it holds.
    fn unpack(&self, folder: &Path) -> io::Result<()> {
        let path = folder.join(self.file);
        let archive = io::BufReader::new(File::open(&path)?);
        if self.file.ends_with(".conda") {
            let content = rattler_package_streaming::seek::stream_conda_content(archive).map_err(io::Error::other)?;
            self.copy_programs(content, folder)?;
        } else {
            self.copy_programs(rattler_package_streaming::read::stream_tar_bz2(archive), folder)?;
        }
        std::fs::remove_file(path)
    }

    fn copy_programs(&self, mut archive: tar::Archive<impl Read>, folder: &Path) -> io::Result<()> {
        let mut wanted = self.programs.to_vec();
        for entry in archive.entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(index) = wanted.iter().position(|program| path == Path::new("bin").join(program)) {
                let mut program = File::create(folder.join(wanted.swap_remove(index)))?;
                io::copy(&mut entry, &mut program)?;
                program.set_permissions(Permissions::from_mode(0o755))?;
                program.sync_all()?;
            }
            if wanted.is_empty() {
                return Ok(());
            }
        }
        Err(io::Error::other(format!("{} lacks {}", self.file, wanted.join(" and "))))
    }
}

#[cfg(test)]
mod tests;
