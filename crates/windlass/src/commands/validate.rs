//! `windlass validate`.

use clap::Args;
use windlass_catalog::KubeVersion;
use windlass_driver::Validation;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::FileFlags;
use crate::view::{Text, count, style};

/// Check the files, with no cluster
#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    files: FileFlags,
    /// The version of Kubernetes to check for, such as 1.29 [default: the newest known]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
}

impl Validate {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let validation = windlass_driver::validate(&app.session, &self.files.into_files(), self.kube_version).await;
        if !app.terminal.format.is_data() {
            app.terminal.problems(&validation.report.problems);
        }
        app.terminal.result(&validation, verdict)?;
        Ok(if validation.report.failed() { Exit::Failure } else { Exit::Success })
    }
}

fn verdict(validation: &Validation) -> Text {
    let Validation { resources, errors, warnings, kube_version, schema_version, .. } = validation;
    let mut text = Text::default();
    match errors {
        0 => text.styled(style::GOOD, "✓ ").plain(format!("{} valid", count(*resources, "resource"))),
        _ => text.styled(style::BAD, "✗ ").plain(count(*errors, "error")),
    };
    if *warnings > 0 {
        text.plain(format!(", {}", count(*warnings, "warning")));
    }
    text.styled(
        style::FAINT,
        format!(" (for Kubernetes {kube_version}, with fields checked against the {schema_version} schema)"),
    )
    .line("");
    text
}
