//! A chart's files, from a folder or an archive, with the dependencies that it lacks.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;
use windlass_input::MIB;
use windlass_model::Problem;
use windlass_stack::{Chart, ChartLocation};

use super::object::sha256;
use super::{Charts, private_folder};

/// Helm's own limit on an unpacked chart.
const LARGEST: usize = 100 * MIB;
/// Folders that depend on each other through `file://` may form a loop.
const DEEPEST: usize = 10;

/// By path within the chart.
#[derive(Default)]
struct Files(BTreeMap<PathBuf, Vec<u8>>, usize);

/// A chart that is ready to be rendered.
pub(super) struct Package {
    pub name: String,
    pub version: Option<String>,
    /// What Helm is given.
    pub path: PathBuf,
    /// Of all its files.
    pub digest: String,
    /// Those in its `crds/` folders, and in its subcharts', without their schemas.
    pub crds: Vec<Value>,
    defaults: OnceLock<Value>,
    files: Files,
    /// Its folder as the user would name it, if it is one of theirs.
    folder: Option<String>,
    /// A copy with its dependencies, since the user's folder is not ours to write in.
    _assembled: Option<TempDir>,
}

impl Package {
    pub async fn get(chart: &Chart, source: Option<&str>, charts: &Charts<'_>) -> Result<Self, Problem> {
        let mut path = charts.fetch(chart, source).await?;
        let shown = charts.context.root.name(&path);
        let folder = path.is_dir().then(|| shown.clone());
        let mut files = Files::read(&path, &shown)?;
        let description = files.document("Chart.yaml")?;
        let (name, version) = (text(&description["name"]), text(&description["version"]));
        let name = name.ok_or_else(|| Problem::error(format!("{shown} has no Chart.yaml that names the chart")))?;
        let mut assembled = None;
        if files.add_dependencies(&path, source, charts, 0).await? {
            let copy = files.write().map_err(|error| Problem::error(format!("cannot copy the chart: {error}")))?;
            path = assembled.insert(copy).path().to_owned();
        }
        let digest = sha256(files.0.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]));
        // They are most of a large chart, and take longer to read than the rest of a plan.
        let note = charts.cache.note(&digest);
        let crds = note.read().unwrap_or_else(|| {
            let crds = files.crds();
            note.write(&crds);
            crds
        });
        Ok(Self { name, version, path, digest, defaults: OnceLock::new(), crds, files, folder, _assembled: assembled })
    }

    /// Its `values.yaml`.
    pub fn defaults(&self) -> &Value {
        self.defaults.get_or_init(|| self.files.document("values.yaml").unwrap_or_default())
    }

    /// What to call a template that Helm names, and its text.
    pub fn template(&self, name: &str) -> (String, Option<&str>) {
        let inner = name.split_once('/').map_or(name, |(_, inner)| inner);
        let text = self.files.0.get(Path::new(inner)).and_then(|bytes| std::str::from_utf8(bytes).ok());
        let folder = self.folder.as_ref().filter(|_| text.is_some());
        (folder.map_or_else(|| name.to_owned(), |folder| format!("{folder}/{inner}")), text)
    }
}

/// The version of the chart in an archive.
pub(super) fn version_of(archive: &Path) -> Result<Option<String>, Problem> {
    Ok(text(&Files::read(archive, "the chart's archive")?.document("Chart.yaml")?["version"]))
}

impl Files {
    fn read(path: &Path, name: &str) -> Result<Self, Problem> {
        let files =
            if path.is_dir() { Self::in_folder(path) } else { std::fs::File::open(path).and_then(Self::in_archive) };
        files.map_err(|error| {
            Problem::error(format!("cannot read {name} as a chart: {error}"))
                .hint("give a chart's folder or its .tgz, an oci:// reference, or a name beside `repository: URL`")
        })
    }

    fn in_folder(folder: &Path) -> io::Result<Self> {
        let mut files = Self::default();
        for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|it| it.file_name() != ".git") {
            let entry = entry?;
            if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
                files.add(path.to_owned(), std::fs::File::open(entry.path())?)?;
            }
        }
        Ok(files)
    }

    /// Links, and paths that lead out of the chart, are left out.
    fn in_archive(archive: impl io::Read) -> io::Result<Self> {
        let mut files = Self::default();
        for entry in tar::Archive::new(io::Read::take(GzDecoder::new(archive), 2 * LARGEST as u64)).entries()? {
            let entry = entry?;
            let path: PathBuf = entry.path()?.components().skip(1).collect();
            if entry.header().entry_type().is_file() && path.components().all(|it| matches!(it, Component::Normal(_))) {
                files.add(path, entry)?;
            }
        }
        Ok(files)
    }

    fn add(&mut self, path: PathBuf, file: impl io::Read) -> io::Result<()> {
        let bytes = windlass_input::read_up_to(file, LARGEST)?;
        self.1 += bytes.len();
        self.0.insert(path, bytes);
        if self.1 > LARGEST {
            Err(io::Error::other(format!("it holds more than {} MiB", LARGEST / MIB)))
        } else {
            Ok(())
        }
    }

    fn write(&self) -> io::Result<TempDir> {
        let folder = private_folder()?;
        for (path, bytes) in &self.0 {
            let path = folder.path().join(path);
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::fs::write(path, bytes)?;
        }
        Ok(folder)
    }

    fn documents(&self, path: &Path) -> Result<Vec<Value>, Problem> {
        let text = self.0.get(path).map(|bytes| String::from_utf8_lossy(bytes)).unwrap_or_default();
        windlass_stack::read_text(&path.to_string_lossy(), &text)
    }

    /// A file's first document, or null.
    fn document(&self, path: &str) -> Result<Value, Problem> {
        Ok(self.documents(Path::new(path))?.into_iter().next().unwrap_or_default())
    }

    fn subchart_archives(&self) -> impl Iterator<Item = Self> {
        let is_subchart = |path: &Path| path.extension() == Some("tgz".as_ref()) && path.starts_with("charts");
        self.0
            .iter()
            .filter(move |(path, _)| is_subchart(path))
            .filter_map(|(_, bytes)| Self::in_archive(&bytes[..]).ok())
    }

    fn crds(&self) -> Vec<Value> {
        let is_crd = |path: &&PathBuf| path.iter().any(|it| it == "crds") && !path.iter().any(|it| it == "templates");
        let own = self.0.keys().filter(is_crd).flat_map(|path| self.documents(path).unwrap_or_default());
        own.map(|crd| without_schemas(&crd))
            .chain(self.subchart_archives().flat_map(|subchart| subchart.crds()))
            .collect()
    }

    /// Adds those that are not under `charts/`, as `helm dependency build` would. Returns whether there were any.
    async fn add_dependencies(
        &mut self,
        folder: &Path,
        source: Option<&str>,
        charts: &Charts<'_>,
        depth: usize,
    ) -> Result<bool, Problem> {
        let missing = self.missing_dependencies(folder)?;
        if depth == DEEPEST && !missing.is_empty() {
            return Err(Problem::error("its dependencies form a loop").hint("check each `file://` in their Chart.yaml"));
        }
        for (position, dependency) in missing.iter().enumerate() {
            let path = charts.fetch(dependency, source).await?;
            let mut files = Self::read(&path, &charts.context.root.name(&path))?;
            Box::pin(files.add_dependencies(&path, source, charts, depth + 1)).await?;
            // Helm knows a subchart by its Chart.yaml, whatever its folder is called.
            let place = PathBuf::from(format!("charts/dependency-{position}"));
            for (path, bytes) in files.0 {
                self.add(place.join(path), &bytes[..]).map_err(Problem::error)?;
            }
        }
        Ok(!missing.is_empty())
    }

    fn missing_dependencies(&self, folder: &Path) -> Result<Vec<Chart>, Problem> {
        let listed = |files: [&str; 2]| {
            let [one, other] = files.map(|file| self.document(file));
            let lists = [one?, other?].map(|document| document["dependencies"].as_array().cloned().unwrap_or_default());
            Ok::<_, Problem>(lists.concat())
        };
        let (wanted, locked) =
            (listed(["Chart.yaml", "requirements.yaml"])?, listed(["Chart.lock", "requirements.lock"])?);
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let is_metadata =
            |path: &&PathBuf| path.starts_with("charts") && path.iter().count() == 3 && path.ends_with("Chart.yaml");
        let in_folders = self.0.keys().filter(is_metadata).flat_map(|path| self.documents(path).unwrap_or_default());
        let in_archives = self.subchart_archives().filter_map(|subchart| subchart.document("Chart.yaml").ok());
        let present: Vec<_> = in_folders.chain(in_archives).collect();

        let mut missing = Vec::new();
        for dependency in wanted.iter().filter(|it| !present.iter().any(|subchart| subchart["name"] == it["name"])) {
            let [name, url] = ["name", "repository"].map(|key| text(&dependency[key]).unwrap_or_default());
            let location = match url.strip_prefix("file://") {
                Some(path) if folder.is_dir() => ChartLocation::Local(folder.join(path)),
                None if url.starts_with("oci://") => {
                    ChartLocation::Oci(format!("{}/{name}", url.trim_end_matches('/')))
                }
                None if !url.is_empty() => ChartLocation::Repository { url, name },
                _ => {
                    let problem = Problem::error(format!("its dependency {name} is not under charts/"));
                    return Err(problem.hint("put it there, or give it a `repository` in Chart.yaml"));
                }
            };
            // A lock file narrows a range. An exact version that differs from it is newer than the file.
            let asked = text(&dependency["version"]);
            let is_range =
                asked.as_ref().is_none_or(|it| it.contains(['^', '~', '*', '<', '>', '|', ' ']) || it.contains(".x"));
            let lock = locked.iter().find(|it| it["name"] == dependency["name"] && is_range);
            let chart = Chart { location, version: lock.and_then(|lock| text(&lock["version"])).or(asked) };
            if !missing.contains(&chart) {
                missing.push(chart);
            }
        }
        Ok(missing)
    }
}

fn without_schemas(crd: &Value) -> Value {
    let spec = &crd["spec"];
    let versions = spec["versions"].as_array().into_iter().flatten();
    let versions = Value::from_iter(versions.map(|it| json!({"name": it["name"], "served": it["served"]})));
    let [group, names, scope, version] = ["group", "names", "scope", "version"].map(|key| &spec[key]);
    let spec = json!({"group": group, "names": names, "scope": scope, "version": version, "versions": versions});
    json!({"kind": crd["kind"], "spec": spec})
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
