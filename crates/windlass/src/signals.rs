//! Ctrl-C and SIGTERM.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::Exit;
use crate::view::Terminal;

/// For a command that stops gracefully, the first signal fires `stop` and the second exits. Others exit at the first.
pub fn listen(stop: CancellationToken, terminal: Arc<Terminal>, graceful: bool) {
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return;
    };
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        next().await;
        if graceful {
            terminal.note("Stopping: nothing new is started. Interrupt again to exit at once.");
            stop.cancel();
            next().await;
        }
        terminal.clear_progress();
        std::process::exit(Exit::Interrupted as i32);
    });
}
