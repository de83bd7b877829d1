//! The programs that sources need: the user's own on `PATH`, or else a pinned build.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use windlass_model::Problem;
use windlass_programs::Package;

use crate::Context;

pub(crate) struct Program(Package);

pub(crate) const HELM: Program = Program(windlass_programs::HELM);
pub(crate) const KUSTOMIZE: Program = Program(windlass_programs::KUSTOMIZE);

impl Program {
    /// The user's own, or else the pinned one.
    pub async fn find(&self, context: &Context) -> Result<PathBuf, Problem> {
        match self.on_path() {
            Some(own) => Ok(own),
            None => self.pinned(context).await,
        }
    }

    pub fn on_path(&self) -> Option<PathBuf> {
        on_path(self.name())
    }

    /// The pinned build, which is downloaded once.
    pub async fn pinned(&self, context: &Context) -> Result<PathBuf, Problem> {
        let name = self.name();
        let folder = self.0.install(&context.cache()?.join("programs"), &|_| ()).await.map_err(|error| {
            Problem::error(format!("cannot install {name}: {error}"))
                .hint(format!("put a recent `{name}` on PATH, or check the network and HTTPS_PROXY"))
        })?;
        Ok(folder.join(name))
    }

    fn name(&self) -> &'static str {
        self.0.programs[0]
    }
}

/// The program that a shell would run for a name.
pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let found = std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program);
    std::path::absolute(found?).ok()
}
