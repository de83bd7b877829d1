//! Tarballs and digests. The same files always give the same bytes.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};
use tar::{EntryType, Header};

pub struct Tarball(tar::Builder<Vec<u8>>);

impl Tarball {
    pub fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    pub fn file(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.add(path, 0o644, content)
    }

    pub fn program(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.add(path, 0o755, content)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.0.into_inner()?)
    }

    fn add(&mut self, path: &str, mode: u32, content: &[u8]) -> Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        // The first day of 2000, since GNU tar warns of a time of zero.
        header.set_mtime(946_684_800);
        header.set_size(content.len() as u64);
        Ok(self.0.append_data(&mut header, path, content)?)
    }
}

/// By the program, since xtask is not optimised and would take minutes over the image.
pub fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(content)?;
    input.rewind()?;
    let packed =
        Command::new("gzip").arg("-n").stdin(input).stderr(Stdio::inherit()).output().context("cannot run gzip")?;
    ensure!(packed.status.success(), "gzip failed");
    Ok(packed.stdout)
}

pub fn sha256(content: &[u8]) -> String {
    digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
