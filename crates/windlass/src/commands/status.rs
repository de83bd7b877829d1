//! `windlass status`.

use std::time::Duration;

use clap::Args;
use windlass_driver::status::Watcher;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{FileFlags, NarrowingFlags};
use crate::view::{self, Format};

const WATCH_INTERVAL: Duration = Duration::from_secs(3);

/// Show health, versions, drift and running operations; exit 1 if something is unhealthy
#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    /// Keep looking, and print the status again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Show a table of sites by source, with each chart's version, the commit and the health
    #[arg(long)]
    versions: bool,
}

impl Status {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let watcher = Watcher::new(&app.session, self.files.into_files(), self.narrowing.into()).await?;
        let mut last_shown = None;
        loop {
            let status = watcher.status().await;
            app.terminal.clear_progress();
            let seen = Some(serde_json::json!(status));
            if seen != last_shown {
                if self.watch {
                    app.terminal.start_screen();
                }
                let show = match app.terminal.format {
                    Format::Html => view::status_page,
                    _ if self.versions => view::versions,
                    _ => view::status,
                };
                app.terminal.result(&status, show)?;
                app.terminal.problems(&status.problems);
                last_shown = seen;
            }
            if !self.watch {
                return Ok(if status.healthy { Exit::Success } else { Exit::Failure });
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
}
