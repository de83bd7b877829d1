//! `windlass lock`.

use clap::Args;
use windlass_driver::{Locking, Update};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::FileFlags;
use crate::view::{Text, count, style};

/// Fetch the remote sources, and pin them in windlass.lock
#[derive(Args)]
pub struct Lock {
    #[command(flatten)]
    files: FileFlags,
    /// Move every pin to what its source has now, or only those of the sources with these names or addresses
    #[arg(long, value_name = "SOURCE", num_args = 0.., require_equals = true, value_delimiter = ',')]
    update: Option<Vec<String>>,
}

impl Lock {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let update = match self.update {
            None => Update::Nothing,
            Some(sources) if sources.is_empty() => Update::Everything,
            Some(sources) => Update::Only(sources),
        };
        let locking = windlass_driver::lock(&app.session, &self.files.into_files(), update).await?;
        app.terminal.result(&locking, summary)?;
        Ok(Exit::Success)
    }
}

fn summary(Locking { sources }: &Locking) -> Text {
    let mut text = Text::default();
    if sources.is_empty() {
        text.line("The stack has no remote source, so there is nothing to pin.");
        return text;
    }
    let rows = sources.iter().map(|locked| {
        let (request, pin) = (&locked.request, &locked.pin);
        let version = pin.version.as_ref().unwrap_or(&pin.digest).clone();
        vec![request.source.clone(), request.requested.clone().unwrap_or_default(), version, locked.change.into()]
    });
    let heading = ["SOURCE", "REQUESTED", "PINNED", "CHANGE"].map(String::from).to_vec();
    let pinned = sources.iter().filter(|locked| locked.change != "removed").count();
    text.table(&[heading].into_iter().chain(rows).collect::<Vec<_>>());
    text.styled(style::GOOD, "✓ ").line(format!("windlass.lock pins {}", count(pinned, "source")));
    text
}
