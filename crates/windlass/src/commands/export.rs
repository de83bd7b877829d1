//! `windlass export`.

use clap::Args;
use windlass_model::{Failure, Selector};

use crate::app::{App, Exit};
use crate::flags::VariableFlags;
use crate::view::Format;

/// Print live resources as clean files
#[derive(Args)]
#[command(after_help = "A user cluster comes with its node pools, and a Namespace with the objects in it.\n\
    `windlass apply --adopt` takes the result over with no change.")]
pub struct Export {
    /// Such as VmwareCluster/shop-1, Namespace/shop or site:Deployment/shop/web
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<Selector>,
    /// Print the values of secrets
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

impl Export {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let files = self.variables.into_files(None);
        let export =
            windlass_driver::export::resources(&app.session, &files, &self.addresses, self.show_secrets).await?;
        app.terminal.problems(&export.warnings);
        if app.terminal.format == Format::Json {
            app.terminal.data(&export.documents)?;
        } else {
            let files: Vec<_> = export.documents.iter().map(windlass_stack::to_yaml).collect();
            app.terminal.print(&format!("---\n{}", files.join("---\n")).as_str().into())?;
        }
        Ok(Exit::Success)
    }
}
