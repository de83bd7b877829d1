//! The flags that say which stack, and with what variables.

use std::path::PathBuf;

use clap::Args;
use windlass_driver::Files;

#[derive(Args)]
pub struct FileFlags {
    /// The stack's folder, a part of it, one file, or - for standard input [default: .]
    pub path: Option<PathBuf>,
    #[command(flatten)]
    pub variables: VariableFlags,
}

#[derive(Args)]
pub struct VariableFlags {
    /// The stack's name, in place of the one in windlass.yaml [env: WINDLASS_STACK]
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    /// Set a variable
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Read variables from a YAML or JSON file
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,
}

impl FileFlags {
    pub fn into_files(self) -> Files {
        self.variables.into_files(self.path)
    }
}

impl VariableFlags {
    /// The files at `path`, or in the current folder.
    pub fn into_files(self, path: Option<PathBuf>) -> Files {
        Files {
            path: path.unwrap_or_else(|| ".".into()),
            stack_is_from_environment: self.stack.is_none(),
            stack: self.stack.or_else(|| windlass_driver::variable("WINDLASS_STACK")),
            vars: self.vars,
            var_files: self.var_files,
            confinement: None,
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
