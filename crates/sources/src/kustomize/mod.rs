//! Builds a kustomization with the real kustomize.
//!
//! kustomize can neither decrypt nor follow a lock. So its `inputs` are found first, and if any is encrypted or remote
//! (`address`), it runs in a `mirror` of them. What it then makes of a secret is found by a second build (`taint`).

mod address;
mod inputs;
mod mirror;
mod taint;

use std::path::{Path, PathBuf};

use windlass_model::Problem;
use windlass_model::secrecy::Secrets;
use windlass_stack::{Reading, Source, Strictness, Text};

use self::inputs::Input;
pub(crate) use self::inputs::Inputs;
use self::mirror::Mirror;
use crate::process::{Output, Run};
use crate::programs::{KUSTOMIZE, on_path};
use crate::sops::Mac;
use crate::walk::{self, Found, kustomization_in};
use crate::{Context, text};

/// A folder to build.
pub(crate) struct Target {
    pub folder: PathBuf,
    /// What to add to its `components`.
    components: Vec<PathBuf>,
    /// Its `resources`, if it has no kustomization of its own.
    resources: Vec<PathBuf>,
    /// The `name` of its source.
    source: Option<String>,
}

impl Target {
    /// A folder that has a kustomization, as it is.
    pub fn new(folder: PathBuf, source: &Source) -> Self {
        Self { folder, components: Vec::new(), resources: Vec::new(), source: source.name.clone() }
    }

    /// All that is at a source's path, with that source's components.
    pub fn with_components(path: &Path, source: &Source, context: &Context) -> Result<Self, Problem> {
        let root = &context.root;
        let folder = if path.is_file() { path.parent().unwrap_or(path) } else { path };
        let top = root.repository_of(path).unwrap_or_else(|| root.folder.clone());
        let find = |name: &String| {
            let found =
                [&top, folder].into_iter().map(|base| base.join(name)).find(|it| kustomization_in(it).is_some());
            found.and_then(|found| found.canonicalize().ok()).ok_or_else(|| {
                Problem::error(format!("the component `{name}` is not a folder with a kustomization.yaml"))
                    .hint(format!("write its path from {}", root.name(&top)))
            })
        };
        let components = source.components.iter().map(find).collect::<Result<_, _>>()?;
        let mut resources = Vec::new();
        for found in walk::find(path, root, &context.excluded) {
            match found? {
                Found::Kustomization(own) if own == folder => {}
                Found::Kustomization(other) if is_component(&other) => {}
                // kustomize refuses what the reader of a folder skips, such as a file of values.
                Found::File(file, _) if !text::open(&file, &root.name(&file))?.content.contains("apiVersion") => {}
                Found::Kustomization(path) | Found::File(path, _) => resources.push(path),
            }
        }
        Ok(Self { components, resources, ..Self::new(folder.to_owned(), source) })
    }
}

fn is_component(folder: &Path) -> bool {
    let read = kustomization_in(folder).and_then(|file| text::read_file(&file, &mut Vec::new()).ok());
    read.is_some_and(|documents| documents.iter().any(|document| document["kind"] == "Component"))
}

/// Whether a folder is a component that merely lies below a source's path. A component applies only where it is asked for.
pub(crate) fn is_unnamed_component(folder: &Path, source: &Path) -> bool {
    !source.starts_with(folder) && is_component(folder)
}

/// All that is built for a source's path.
pub(crate) fn targets(path: &Path, source: &Source, context: &Context) -> Result<Vec<Target>, Problem> {
    if !source.components.is_empty() {
        return Ok(vec![Target::with_components(path, source, context)?]);
    }
    let target = |found| match found {
        Ok(Found::Kustomization(folder)) if is_unnamed_component(&folder, path) => None,
        Ok(Found::Kustomization(folder)) => Some(Ok(Target::new(folder, source))),
        Ok(Found::File(..)) => None,
        Err(problem) => Some(Err(problem)),
    };
    walk::find(path, &context.root, &context.excluded).into_iter().filter_map(target).collect()
}

/// The resources of a kustomization.
pub(crate) async fn build(target: &Target, context: &Context) -> Reading {
    let name = format!("<kustomize build {}>", context.root.name(&target.folder));
    match render(&name, target, context).await {
        Ok(parsed) => context.resources(&name, parsed, Strictness::Required, Mac::Ignore).await,
        Err(problem) => problem.into(),
    }
}

async fn render(name: &str, target: &Target, context: &Context) -> Result<Reading, Problem> {
    let inputs = Inputs::gather(target, context).await?;
    let (mut secrets, mut real, mut decoys) = (Secrets::default(), Vec::new(), Vec::new());
    for (path, input) in &inputs.entries {
        if let Input::Encrypted(file) = input {
            let plaintext = context.sops.decrypt_file(&context.root.name(path), file, &mut secrets).await?;
            real.push((path.clone(), plaintext.real));
            decoys.push((path.clone(), plaintext.decoy));
        }
    }
    let output = run(&inputs, real, context).await.map_err(|mut problem| {
        secrets.scrub_problem(&mut problem);
        problem.hint.get_or_insert_with(|| format!("nothing was read from {name}"));
        problem
    })?;
    let text = Text::decode(name, &output.stdout).map(|text| Text { is_confidential: !decoys.is_empty(), ..text });
    let mut reading = context.parse(text);
    if !decoys.is_empty() {
        // These could quote a value, and are about text that no user wrote.
        reading.problems.retain(Problem::is_error);
        let other = run(&inputs, decoys, context).await;
        let other = other.and_then(|it| windlass_stack::read_text(name, &String::from_utf8_lossy(&it.stdout)));
        taint::mark(&mut reading.documents, &other.unwrap_or_default());
    }
    Ok(reading)
}

/// The program that builds kustomizations, and its first argument.
pub(crate) async fn program(context: &Context) -> Result<(PathBuf, &'static str), Problem> {
    Ok(match (KUSTOMIZE.on_path(), on_path("kubectl")) {
        (None, Some(kubectl)) => (kubectl, "kustomize"),
        _ => (KUSTOMIZE.find(context).await?, "build"),
    })
}

/// `plaintexts` has the content of each encrypted input.
async fn run(inputs: &Inputs, plaintexts: Vec<(PathBuf, Vec<u8>)>, context: &Context) -> Result<Output, Problem> {
    let (program, verb) = program(context).await?;
    // Flux lets a kustomization read files above its folder. One from elsewhere must not read this machine's.
    let reach = (!inputs.is_confined).then_some("--load-restrictor=LoadRestrictionsNone");
    let command = Run::new(program, [verb, "."].into_iter().chain(reach));
    if !inputs.needs_mirror() {
        return command.folder(&inputs.folder).output().await;
    }
    let mirror = Mirror::of(inputs, plaintexts)
        .map_err(|error| Problem::error(format!("cannot make a folder for kustomize: {error}")).hint("check TMPDIR"))?;
    let output = command.folder(&mirror.path(&inputs.folder)).output().await;
    output.map_err(|problem| Problem { message: mirror.with_real_paths(&problem.message), ..problem })
}
