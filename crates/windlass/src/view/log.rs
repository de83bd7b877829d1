//! The request log of `-v`.

use std::sync::Arc;

use super::{Terminal, Text, style};

struct RequestLog(Arc<Terminal>);

pub(super) fn install(terminal: Arc<Terminal>) {
    if log::set_boxed_logger(Box::new(RequestLog(terminal))).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

impl log::Log for RequestLog {
    /// Libraries log headers and statements, which can hold secrets.
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("windlass")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.aside(Text::default().styled(style::FAINT, record.args()).line(""));
        }
    }

    fn flush(&self) {}
}
