//! The parsers, each with the inputs that mutation starts from and the way to feed it.

use std::fmt;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use clap::ValueEnum;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use windlass_catalog::{Api, Arguments, Catalog, KubeVersion};
use windlass_driver::{Files, Session, Settings};
use windlass_model::{Problem, Selector};
use windlass_sandbox::gke::Emulator;
use windlass_stack::{CONFIG_FILE, LoadOptions};
use windlass_store::Location;

/// The stack around a fuzzed manifest or expression.
const CONFIG: &str = include_str!("../seeds/surroundings.yaml");
const MANIFEST: &str = "app/input.yaml";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Parser {
    /// The YAML reader, and the writer, whose output must read back the same
    Yaml,
    /// windlass.yaml
    Config,
    /// Expressions, parsed and evaluated
    Expression,
    /// Objects, GKE On-Prem resources and swamp definitions, through all offline checks and version conversion
    Manifest,
    /// Addresses, field paths, versions of Kubernetes and a store's location
    Address,
    /// The operation and the arguments of `call`
    Arguments,
    /// CRDs, OpenAPI and Discovery documents, imported and then used
    Description,
    /// The hash syntax of the original Bolt tasks
    Bolt,
    /// Requests to the GKE On-Prem emulator, with their filters, masks and bodies
    Emulator,
}

impl Parser {
    /// A file of seeds has a line of `%%` between each two.
    pub fn seeds(self) -> Vec<Vec<u8>> {
        let text = match self {
            Self::Yaml => include_str!("../seeds/yaml.txt"),
            Self::Config => include_str!("../seeds/config.txt"),
            Self::Expression => include_str!("../seeds/expression.txt"),
            Self::Manifest => include_str!("../seeds/manifest.txt"),
            Self::Address => include_str!("../seeds/address.txt"),
            Self::Arguments => include_str!("../seeds/arguments.txt"),
            Self::Description => include_str!("../seeds/description.txt"),
            Self::Bolt => include_str!("../seeds/bolt.txt"),
            Self::Emulator => include_str!("../seeds/emulator.txt"),
        };
        text.trim_end().split("\n%%\n").map(Vec::from).collect()
    }
}

impl fmt::Display for Parser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// A parser with what it needs around it.
pub struct Subject {
    parser: Parser,
    stack: TempDir,
    runtime: Runtime,
}

impl Subject {
    pub fn new(parser: Parser) -> Result<Self> {
        let subject =
            Self { parser, stack: TempDir::new()?, runtime: Builder::new_current_thread().enable_all().build()? };
        fs::create_dir(subject.stack.path().join("app"))?;
        subject.write(CONFIG_FILE, CONFIG)?;
        subject.write(MANIFEST, config_map("${{ vars }}"))?;
        Ok(subject)
    }

    /// Whether the input was taken as valid. An error is a bug in the parser, as a panic is.
    pub fn accepts(&self, input: &[u8]) -> Result<bool> {
        let text = String::from_utf8_lossy(input);
        match self.parser {
            Parser::Yaml => self.yaml(input),
            Parser::Config => self.config(input),
            Parser::Expression => {
                self.write(MANIFEST, config_map(&format!("${{{{ {text} }}}}")))?;
                Ok(self.loads(false))
            }
            Parser::Manifest => self.manifest(input),
            Parser::Address => Ok(address(&text)),
            Parser::Arguments => Ok(arguments(&text).is_some()),
            Parser::Description => Ok(description(&text).is_some()),
            Parser::Bolt => Ok(windlass_bolt::parse_old_syntax(&text).is_ok()),
            Parser::Emulator => self.runtime.block_on(emulator(&text)),
        }
    }

    fn yaml(&self, input: &[u8]) -> Result<bool> {
        let Ok(documents) = windlass_sources::read_file(&self.write(MANIFEST, input)?, &mut Vec::new()) else {
            return Ok(false);
        };
        for document in documents {
            let again = windlass_stack::read_text("written", &windlass_stack::to_yaml(&document));
            ensure!(again.as_deref() == Ok(std::slice::from_ref(&document)), "{document} reads back as {again:?}");
        }
        Ok(true)
    }

    /// Sources are read only if none could run a program or lead out of the folder.
    fn config(&self, input: &[u8]) -> Result<bool> {
        let documents = windlass_sources::read_file(&self.write(CONFIG_FILE, input)?, &mut Vec::new());
        let is_harmless = |source: &Value| source["path"] == "app" && source.get("command").is_none();
        let reads_sources = matches!(documents.as_deref(), Ok([config]) if config["sources"].as_array().is_some_and(|all| all.iter().all(is_harmless)));
        Ok(self.loads(!reads_sources))
    }

    fn manifest(&self, input: &[u8]) -> Result<bool> {
        self.write(MANIFEST, input)?;
        let files = Files { path: self.stack.path().into(), ..Files::default() };
        let session = Session::new(Settings::default());
        let validation = windlass_driver::validate(&session, &files, Some(KubeVersion::default()));
        Ok(!self.runtime.block_on(validation).report.failed())
    }

    fn loads(&self, config_only: bool) -> bool {
        let options = LoadOptions { path: self.stack.path().into(), config_only, ..LoadOptions::default() };
        !windlass_sources::blocking::load(&options).problems.iter().any(Problem::is_error)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.stack.path().join(name);
        fs::write(&path, content)?;
        Ok(path)
    }
}

fn config_map(value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "input"}, "data": {"value": value}})
        .to_string()
}

fn address(text: &str) -> bool {
    let shown = [
        text.parse::<Selector>().ok().map(|address| address.to_string()),
        text.parse::<KubeVersion>().ok().map(|version| version.schema_version().to_string()),
        text.parse::<Location>().ok().map(|location| location.to_string()),
        windlass_model::FieldPath::parse(text).map(|path| path.to_string()),
    ];
    shown.iter().any(Option::is_some)
}

/// The first line names the operation, and each of the others is an argument.
fn arguments(text: &str) -> Option<String> {
    let (catalog, mut lines) = (Catalog::builtin(), text.lines());
    let operation = catalog.operation(lines.next()?).ok()?;
    Some(operation.request(&Arguments::parse(lines).ok()?).ok()?.path_and_query())
}

fn description(text: &str) -> Option<()> {
    let document = serde_json::from_str(text).ok()?;
    let api = Api::import(&document).ok()?;
    for schema in api.schema_names().filter_map(|name| api.schema(name)) {
        drop((schema.type_name(), schema.check(&document), schema.check(&document["example"])));
    }
    let arguments = Arguments::parse(["name=a", "namespace=a", "body.spec.size=1"]).ok()?;
    for operation in api.operations() {
        drop((operation.task_name(), operation.request(&arguments), api.route(operation.method, &operation.path)));
    }
    let kinds: Vec<_> = api.kinds().map(|kind| kind.gvk.kind.clone()).collect();
    let mut catalog = Catalog::builtin();
    catalog.add(api);
    for kind in kinds {
        drop(windlass_driver::catalog::schema(&catalog, Some(&kind), None));
        drop(windlass_driver::catalog::explain(&catalog, &kind, None, 3));
    }
    Some(())
}

/// Each line is a method, a path below one location and a body. They go to a new emulator, through no socket.
async fn emulator(text: &str) -> Result<bool> {
    let service = TowerToHyperService::new(Emulator::start(Default::default())?.router());
    let send = async |line: &str| -> Result<Option<Value>> {
        let mut words = line.splitn(3, ' ');
        let mut word = || words.next().unwrap_or_default();
        let request = Request::builder().method(word()).uri(format!("/v1/projects/acme/locations/us-west1/{}", word()));
        let Ok(request) = request.body(Body::from(word().to_owned())) else { return Ok(None) };
        let (head, body) = service.call(request).await?.into_parts();
        ensure!(head.status != StatusCode::INTERNAL_SERVER_ERROR, "the emulator failed on {line}");
        Ok(serde_json::from_slice(&to_bytes(body, usize::MAX).await?).ok().filter(|_| head.status.is_success()))
    };
    for line in text.lines() {
        if send(line).await?.is_none() {
            return Ok(false);
        }
        while send("GET operations?filter=done=false").await?.is_some_and(|list| list["operations"][0].is_object()) {}
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_is_valid() {
        let mut refused = Vec::new();
        for &parser in Parser::value_variants() {
            let subject = Subject::new(parser).unwrap();
            let seeds = parser.seeds().into_iter().filter(|seed| !subject.accepts(seed).unwrap());
            refused.extend(seeds.map(|seed| format!("{parser}: {}", String::from_utf8_lossy(&seed))));
        }
        assert!(refused.is_empty(), "{}", refused.join("\n\n"));
    }
}
