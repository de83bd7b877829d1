//! `windlass render`.

use clap::Args;
use windlass_catalog::KubeVersion;
use windlass_driver::Rendering;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::FileFlags;
use crate::view::{Format, Text};

/// Print the resources as windlass reads them
#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    files: FileFlags,
    /// Convert objects in API versions that this version of Kubernetes no longer serves
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
    /// Print secret values too
    #[arg(long)]
    show_secrets: bool,
}

impl Render {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let Rendering { documents, warnings } =
            windlass_driver::render(&app.session, &self.files.into_files(), self.kube_version, self.show_secrets)
                .await?;
        app.terminal.problems(&warnings);
        if app.terminal.format == Format::Json {
            app.terminal.data(&documents.iter().map(|(_, document)| document).collect::<Vec<_>>())?;
            return Ok(Exit::Success);
        }
        let mut text = Text::default();
        for (cluster, document) in &documents {
            text.line("---").plain(cluster.as_ref().map(|name| format!("# cluster: {name}\n")).unwrap_or_default());
            text.plain(windlass_stack::to_yaml(document));
        }
        app.terminal.print(&text)?;
        Ok(Exit::Success)
    }
}
