//! Programs that print a credential.

use std::io;
use std::process::ExitStatus;

use tokio::io::AsyncReadExt;
use tokio::process::Child;
use windlass_input::FILE_BYTES;

/// Waits for a plugin to end, and gives up to [`FILE_BYTES`] of what it printed.
pub async fn plugin_output(mut plugin: Child) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut output = Vec::new();
    // Closing the pipe at the limit ends a plugin that would print for ever.
    if let Some(stdout) = plugin.stdout.take() {
        stdout.take(FILE_BYTES as u64).read_to_end(&mut output).await?;
    }
    Ok((plugin.wait().await?, output))
}
