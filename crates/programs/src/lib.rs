//! Installs conda-forge's builds of the programs that windlass runs: the sandbox's control plane, Helm and kustomize.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use ring::digest;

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

/// The Helm for a machine that has none, and for the container image.
pub const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    size: 14_583_884,
    programs: &["helm"],
};

/// The same for kustomize.
pub const KUSTOMIZE: Package = Package {
    file: "kustomize-5.8.1-ha8f183a_0.conda",
    sha256: "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
    size: 8_858_163,
    programs: &["kustomize"],
};

/// How far one download has come.
#[derive(Clone, Copy, Debug)]
pub struct Download {
    /// The archive's name.
    pub package: &'static str,
    /// Bytes received so far.
    pub received: u64,
    /// Bytes in all.
    pub total: u64,
}

/// Receives the progress of downloads, several of which may run at once.
pub type OnProgress<'a> = &'a (dyn Fn(Download) + Sync);

/// Why a package could not be installed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was tried, such as `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// No build is pinned for this machine.
    #[error("there is no build to download for {0}")]
    UnsupportedPlatform(String),
    /// It could not be fetched, or is not the pinned one.
    #[error("cannot download {package}: {reason}")]
    Download {
        /// The package's file name.
        package: &'static str,
        /// Why not.
        reason: String,
    },
}

impl Error {
    fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |cause| Self::File { action, path, cause }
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

    fn name(&self) -> &'static str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }

    async fn install_from(&self, channel: &str, cache: &Path, progress: OnProgress<'_>) -> Result<PathBuf, Error> {
        let cache = std::path::absolute(cache).map_err(Error::file("find", cache))?;
        let name = self.name();
        let folder = cache.join(name);
        let installed = || self.programs.iter().all(|program| folder.join(program).is_file());
        if installed() {
            return Ok(folder);
        }
        create_dir(&cache)?;
        let lock = lock(&cache.join(format!("{name}.lock"))).await?;
        if installed() {
            return Ok(folder);
        }

        let partial = cache.join(format!("{name}.partial"));
        remove_dir(&partial)?;
        create_dir(&partial)?;
        self.download(channel, &partial.join(self.file), progress).await?;
        let (package, source) = (*self, partial.clone());
        // The lock goes along, since unpacking continues when this future is dropped.
        let unpacked = tokio::task::spawn_blocking(move || package.unpack(&source).map(|()| lock)).await;
        let _lock = unpacked.map_err(io::Error::other).flatten().map_err(Error::file("unpack into", &partial))?;
        remove_dir(&folder)?;
        std::fs::rename(&partial, &folder).map_err(Error::file("create", &folder))?;
        Ok(folder)
    }

    async fn download(&self, channel: &str, archive: &Path, progress: OnProgress<'_>) -> Result<(), Error> {
        let failed = |error: reqwest::Error| Error::Download { package: self.file, reason: root_cause(&error) };
        let client = client().map_err(failed)?;
        let sent = client.get(format!("{channel}{}", self.file)).send().await;
        let mut response = sent.and_then(reqwest::Response::error_for_status).map_err(failed)?;

        let mut file = File::create(archive).map_err(Error::file("create", archive))?;
        let mut digest = digest::Context::new(&digest::SHA256);
        let mut received = 0;
        while received <= self.size
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            file.write_all(&chunk).map_err(Error::file("write", archive))?;
            digest.update(&chunk);
            received += chunk.len() as u64;
            progress(Download { package: self.file, received, total: self.size });
        }
        let sha256 = digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>();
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
            // A zip of two tarballs: the package's files, and its metadata.
            let mut zip = zip::ZipArchive::new(archive)?;
            let files = zip.by_name(&format!("pkg-{}.tar.zst", self.name()))?;
            self.copy_programs(tar::Archive::new(zstd::Decoder::new(files)?), folder)?;
        } else {
            self.copy_programs(tar::Archive::new(bzip2::bufread::BzDecoder::new(archive)), folder)?;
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

#[expect(deprecated, reason = "ring is the one provider that this workspace builds")]
fn client() -> reqwest::Result<reqwest::Client> {
    // This fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().user_agent("windlass").connect_timeout(Duration::from_secs(20));
    builder.read_timeout(Duration::from_secs(60)).build()
}

/// The innermost reason: an HTTP client's outer errors only say that a request failed.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn create_dir(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file("create", path))
}

fn remove_dir(path: &Path) -> Result<(), Error> {
    match std::fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file("remove", path)(error)),
        _ => Ok(()),
    }
}

/// Waits for a lock, which lasts while the file is open. It polls, so that the wait can be cancelled.
async fn lock(path: &Path) -> Result<File, Error> {
    let file = File::create(path).map_err(Error::file("open", path))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(25)).await,
            Err(TryLockError::Error(error)) => return Err(Error::file("lock", path)(error)),
        }
    }
}

#[cfg(test)]
mod tests;
