//! Builds a folder that has a kustomization.

use std::path::Path;

use windlass_stack::Reading;

use crate::process::Run;
use crate::{Context, command};

pub(crate) async fn build(folder: &Path, context: &Context) -> Reading {
    let name = format!("<kubectl kustomize {}>", context.root.name(folder));
    command::read(&name, Run::new("kubectl", ["kustomize", "."]).folder(folder), context).await
}
