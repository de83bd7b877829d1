//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::app::Exit;
use crate::view::Terminal;

/// `timeout` and some CI runners signal the process and then its group. So soon after, that is the same request.
const ECHO: Duration = Duration::from_millis(50);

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
            stop.cancel();
            let _ = tokio::time::timeout(ECHO, next()).await;
            terminal.note("Stopping: nothing new is started. Interrupt again to exit at once.");
            next().await;
        }
        terminal.clear_progress();
        std::process::exit(Exit::Interrupted as i32);
    });
}
