//! Ctrl-C, SIGTERM and SIGHUP.

use std::io::IsTerminal;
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
    let mut hang_up = if is_under_nohup() { None } else { signal(SignalKind::hangup()).ok() };
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                Some(()) = async { hang_up.as_mut()?.recv().await } => {}
            }
        };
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

/// Whether the process was started with SIGHUP ignored, which listening for it would undo.
fn is_under_nohup() -> bool {
    // Only Linux tells without unsafe code. Elsewhere, `nohup` is known by its taking the terminal away.
    let Ok(status) = std::fs::read_to_string("/proc/self/status") else { return !std::io::stdout().is_terminal() };
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & (1 << (SignalKind::hangup().as_raw_value() - 1)) != 0)
}
