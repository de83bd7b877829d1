//! The request log of `-v`.

use std::io::{self, Write};
use std::sync::Arc;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{Terminal, Text, style};

pub(super) fn install(terminal: Arc<Terminal>) {
    // Libraries log headers and statements, which can hold secrets.
    let ours = Targets::new().with_target("windlass", Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().without_time().with_level(false).with_target(false);
    tracing_subscriber::registry().with(ours).with(lines.with_writer(move || Aside(terminal.clone()))).init();
}

/// Prints above the progress display. Each write is one whole line.
struct Aside(Arc<Terminal>);

impl Write for Aside {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.aside(Text::default().styled(style::FAINT, String::from_utf8_lossy(line).trim_end()).line(""));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
