//! Reads files and pipes up to a limit. Any path that a user gives may name a device or a pipe that never ends.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// A mebibyte.
pub const MIB: usize = 1 << 20;

/// The most bytes in a manifest, a kubeconfig, a certificate or any other file that people write.
pub const FILE_BYTES: usize = 32 * MIB;

/// All that `reader` gives, or [`ErrorKind::FileTooLarge`] if that is more than `limit` bytes.
pub fn read_up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let message = format!("it is larger than the limit of {} MiB", limit / MIB);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// A file of up to [`FILE_BYTES`].
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_up_to(File::open(path)?, FILE_BYTES)
}

/// The same as text: UTF-8, or whatever its byte-order mark says.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_an_endless_file_is_refused() {
        assert_eq!(read_up_to(&b"four"[..], 4).unwrap(), b"four");
        assert_eq!(read_up_to(&b"four"[..], 3).unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert_eq!(read_text("/dev/zero").unwrap_err().to_string(), "it is larger than the limit of 32 MiB");
    }
}
