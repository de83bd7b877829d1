//! The `helm` program.

use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use windlass_model::Problem;
use windlass_stack::ChartLocation;

use super::cache::Cache;
use super::render::Job;
use super::stand_in::{Read, StandIn};
use crate::Context;
use crate::process::Run;
use crate::programs::HELM;

/// The first with `template --take-ownership`.
const OLDEST: (u32, u32) = (3, 17);
/// The user's own choices of cluster and of storage, which would win over ours.
const OVERRIDES: [&str; 7] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBECONTEXT",
    "HELM_KUBECAFILE",
    "HELM_KUBETOKEN",
    "HELM_KUBEASUSER",
    "HELM_DRIVER",
    "HELM_DEBUG",
];
/// Helm itself is several times larger than this, and a script that chooses a version of it is far smaller.
const SMALLEST_PROGRAM: u64 = 10 << 20;
/// Helm lists every value that breaks a schema, and every template that included the one that failed.
const SHOWN_LINES: usize = 40;

static UNKNOWN_KIND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"no matches for kind "(\w+)" in version "([^"]+)""#).expect("a valid pattern"));

pub(super) struct Helm {
    program: PathBuf,
    pub version: String,
    /// A render takes a core and a good hundred megabytes.
    turns: Semaphore,
}

/// How one render departs from the job as it is.
#[derive(Default)]
pub(super) struct Variation {
    pub values: Option<Value>,
    /// Whether the Secrets that the chart looks up have other values.
    pub disguises_secrets: bool,
    /// Whether it is another time of day, so that `now` differs even within one second.
    pub shifts_clock: bool,
}

/// What a render printed, or why it failed, and what it read of the cluster.
pub(super) struct Outcome {
    pub output: Result<String, Problem>,
    pub reads: Vec<Read>,
}

impl Helm {
    /// The user's own if it is recent enough, or else the pinned one.
    pub async fn find(context: &Context, cache: &Cache) -> Result<Self, Problem> {
        if let Some(own) = HELM.on_path() {
            let own = Self::at(own, cache).await?;
            if own.release() >= OLDEST {
                return Ok(own);
            }
        }
        Self::at(HELM.pinned(context).await?, cache).await
    }

    async fn at(program: PathBuf, cache: &Cache) -> Result<Self, Problem> {
        let note = fingerprint(&program).map(|fingerprint| cache.note(&fingerprint));
        let version = match note.as_ref().and_then(|note| note.read()) {
            Some(version) => version,
            None => {
                let output = Run::new(&program, ["version", "--short"]).output().await?;
                let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
                note.inspect(|note| note.write(&version));
                version
            }
        };
        let turns = Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from));
        Ok(Self { program, version, turns })
    }

    fn release(&self) -> (u32, u32) {
        let mut numbers = self.version.trim_start_matches('v').split(['.', '+', '-']).map(|it| it.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// Renders a chart. Helm refuses to print a kind that it has not discovered, so it is told of those and asked again:
    /// whether the cluster will have them is for the plan to judge.
    pub async fn template(&self, job: &Job, variation: Variation) -> Outcome {
        let first = self.template_once(job, &variation).await;
        let Err(problem) = &first.output else { return first };
        let mut capabilities = job.cluster.capabilities.clone();
        UNKNOWN_KIND.captures_iter(&problem.message).for_each(|found| capabilities.assume(&found[2], &found[1]));
        if capabilities == job.cluster.capabilities {
            return first;
        }
        Box::pin(self.template(&Job { cluster: job.cluster.with(capabilities), ..job.clone() }, variation)).await
    }

    async fn template_once(&self, job: &Job, variation: &Variation) -> Outcome {
        let _turn = self.turns.acquire().await;
        let stand_in = match StandIn::start(&job.cluster, variation.disguises_secrets).await {
            Ok(stand_in) => stand_in,
            Err(error) => {
                let problem = Problem::error(format!("cannot serve Helm on loopback: {error}"));
                return Outcome { output: Err(problem), reads: Vec::new() };
            }
        };
        let mut arguments = vec!["template", "--dry-run=server", "--take-ownership", "--disable-openapi-validation"];
        arguments.extend(["--include-crds", "--skip-tests", "--values=-", "--qps=1000", "--namespace", &job.namespace]);
        // Helm 3 takes the version and the APIs from the server only with this.
        arguments.extend((self.release().0 == 3).then_some("--validate"));
        arguments.extend(job.is_upgrade.then_some("--is-upgrade"));
        arguments.extend(variation.values.is_some().then_some("--skip-schema-validation"));
        let chart = job.package.path.to_string_lossy();
        arguments.extend(["--", &job.release, &chart]);

        // Values go through a pipe, as they may have been decrypted.
        let values = windlass_stack::to_yaml(variation.values.as_ref().unwrap_or(&job.values.merged.value));
        let mut run = Run::new(&self.program, arguments).stdin(values).shown_lines(SHOWN_LINES);
        run = OVERRIDES.iter().fold(run, |run, name| run.without_env(name));
        run = run.env("KUBECONFIG", stand_in.kubeconfig()).env("KUBECACHEDIR", stand_in.folder.path());
        if variation.shifts_clock {
            run = run.env("TZ", "Pacific/Chatham");
        }
        let output = run.output().await.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        Outcome { output: output.map_err(in_helms_words), reads: stand_in.into_reads() }
    }

    /// Downloads a chart's archive to `into`, with the credentials that the user gave Helm or Docker.
    pub async fn pull(&self, location: &ChartLocation, version: Option<&str>, into: &Path) -> Result<(), Problem> {
        let failed = |error| Problem::error(format!("cannot keep the chart's archive: {error}"));
        let folder = tempfile::tempdir_in(into.parent().unwrap_or(into)).map_err(failed)?;
        let pull = async |chart: &[&str]| {
            let version = version.into_iter().flat_map(|version| ["--version", version]);
            let run = Run::new(&self.program, ["pull"].into_iter().chain(version).chain(chart.iter().copied()));
            run.folder(folder.path()).output().await.map(drop).map_err(in_helms_words)
        };
        match location {
            ChartLocation::Oci(reference) => match pull(&["--", reference]).await {
                // As for Docker, only a registry on this machine may do without TLS.
                Err(problem) if is_loopback(reference) && problem.message.contains("HTTP response to HTTPS") => {
                    pull(&["--plain-http", "--", reference]).await?
                }
                pulled => pulled?,
            },
            ChartLocation::Repository { url, name } => match self.alias_of(url).await {
                Some(alias) => {
                    let update = Run::new(&self.program, ["repo", "update", "--", &alias]);
                    update.output().await.map_err(in_helms_words)?;
                    pull(&["--", &format!("{alias}/{name}")]).await?;
                }
                None => pull(&["--repo", url, "--", name]).await?,
            },
            ChartLocation::Local(path) => return std::fs::copy(path, into).map(drop).map_err(failed),
        }
        let archive = folder.path().read_dir().map_err(failed)?.flatten().next();
        std::fs::rename(archive.ok_or_else(|| Problem::error("Helm downloaded nothing"))?.path(), into).map_err(failed)
    }

    /// The name under which `helm repo add` keeps a repository, and so its credentials.
    async fn alias_of(&self, url: &str) -> Option<String> {
        if let Some(alias) = url.strip_prefix('@').or(url.strip_prefix("alias:")) {
            return Some(alias.to_owned());
        }
        let output = Run::new(&self.program, ["repo", "list", "--output=json"]).output().await.ok()?;
        let added: Vec<Value> = serde_json::from_slice(&output.stdout).ok()?;
        let is_it =
            |it: &&Value| it["url"].as_str().is_some_and(|it| it.trim_end_matches('/') == url.trim_end_matches('/'));
        added.iter().find(is_it)?["name"].as_str().map(str::to_owned)
    }
}

/// What changes when the program does. A version manager's shim has none, as it stays while what it runs changes.
fn fingerprint(program: &Path) -> Option<String> {
    let real =
        program.canonicalize().ok().filter(|real| real.ends_with("helm") && !real.iter().any(|it| it == "shims"))?;
    let file = real.metadata().ok().filter(|file| file.len() >= SMALLEST_PROGRAM)?;
    Some(json!([real.to_str()?, file.ino(), file.len(), file.ctime(), file.ctime_nsec()]).to_string())
}

fn is_loopback(reference: &str) -> bool {
    let url = url::Url::parse(reference).ok();
    let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Leaves out the exit status, Helm's warnings, and its advice about a flag that the user cannot pass.
fn in_helms_words(problem: Problem) -> Problem {
    let said = problem.message.split_once("Error: ").map_or(&*problem.message, |(_, said)| said);
    Problem { message: said.split("Use --debug flag").next().unwrap_or_default().trim().to_owned(), ..problem.clone() }
}
