//! Helm charts, rendered by Helm itself for the cluster that each copy goes to.
//!
//! A chart is fetched (`package`) and given its `values`. `helm` renders it against a `stand_in` for its `cluster`.
//! `render` does that more than once, to learn what is made up and what is secret (`secrecy`), and keeps what it can
//! (`stored`) in the `cache`. Last, `made_up` puts the live values in place of the made-up ones.

mod apis;
mod cache;
mod cluster;
mod explain;
mod helm;
mod made_up;
mod object;
mod package;
mod render;
mod secrecy;
mod stand_in;
mod stored;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::OnceCell;
use windlass_model::Problem;
use windlass_stack::{Batch, Chart, ChartLocation, Extent, Input, Loader, Reading, Source};

use self::apis::Capabilities;
use self::cache::Cache;
pub use self::cluster::Cluster;
use self::helm::Helm;
use self::object::Object;
use self::package::Package;
use self::render::{Job, Render, Renderer};
use self::values::Values;
use crate::Context;
use crate::remote::Remote;
use crate::root::selects;

/// What the charts of one run share.
struct Charts<'a> {
    context: &'a Context,
    helm: OnceCell<Helm>,
    cache: Cache,
}

/// One source's chart, for one cluster.
struct Release {
    /// Its position in [`Loader::sources`].
    source: usize,
    job: Job,
    /// Whether the path that the user gave holds the chart or its values.
    selected: bool,
}

/// Fetches a chart and its dependencies, which pins them.
pub(crate) async fn pin(chart: &Chart, source: &Source, context: &Context) -> Result<(), Problem> {
    let charts = Charts::new(context);
    Package::get(chart, source.name.as_deref(), &charts).await.map(drop).map_err(|problem| named(chart, None, problem))
}

/// Renders every chart of a stack, and hands the loader the objects. A cluster that `cluster_of` does not give is left out.
pub(crate) async fn render_all(
    loader: &mut Loader,
    context: &Context,
    cluster_of: impl AsyncFn(Option<&str>) -> Option<Cluster>,
) {
    let (stack, _) = loader.so_far();
    let only = if let [only] = &stack.clusters[..] { Some(only.name.clone()) } else { None };
    let namespace = stack.namespace.clone().unwrap_or_else(|| "default".into());
    let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (position, source) in loader.sources().iter().enumerate() {
        if let Input::Chart(chart) = &source.input {
            sites.entry(source.cluster.clone().or(only.clone())).or_default().push((position, chart.clone()));
        }
    }
    if let Some(tell) = context.on_objects.as_ref().filter(|_| !sites.is_empty()) {
        tell();
    }
    let clusters = join_all(sites.keys().map(|site| cluster_of(site.as_deref()))).await;

    let (charts, mut packages) = (Charts::new(context), HashMap::new());
    let (mut prepared, mut failures) = (Vec::new(), Vec::new());
    for ((site, copies), cluster) in sites.iter().zip(clusters) {
        let Some(cluster) = cluster else { continue };
        let mut releases = Vec::new();
        for (position, chart) in copies {
            let source = &loader.sources()[*position];
            if !packages.contains_key(chart) {
                packages.insert(chart, Package::get(chart, source.name.as_deref(), &charts).await.map(Arc::new));
            }
            let release =
                async { charts.release(*position, source, packages[chart].clone()?, &namespace, &cluster).await };
            match release.await {
                Ok(release) => releases.push(release),
                Err(problem) => failures.push((*position, problem)),
            }
        }
        prepared.extend((!releases.is_empty()).then_some((site.as_deref(), cluster, releases)));
    }

    let mut results: Vec<_> = failures.into_iter().map(|(source, problem)| (source, Err(problem))).collect();
    if let Some(helm) = charts.helm.get() {
        let (renderer, (_, documents)) = (Renderer::new(helm, charts.cache.clone()), loader.so_far());
        let mut crds: HashMap<_, Vec<_>> = HashMap::new();
        for document in documents.iter().filter(|it| it.body.value["kind"] == "CustomResourceDefinition") {
            crds.entry(document.cluster.as_deref()).or_default().push(&document.body.value);
        }
        let declared = |site| crds.get(&site).map_or(&[][..], Vec::as_slice);
        let sites = prepared
            .into_iter()
            .map(|(site, cluster, releases)| render_site(&renderer, declared(site), cluster, releases));
        results.extend(join_all(sites).await.into_iter().flatten());
    }
    results.sort_by_key(|(source, _)| *source);
    for (source, result) in results {
        let Input::Chart(chart) = &loader.sources()[source].input else { continue };
        let package = packages.get(chart).and_then(|package| package.as_deref().ok());
        let failed = |problem| vec![Batch { reading: named(chart, package, problem).into(), ..Batch::default() }];
        let batches = result.unwrap_or_else(failed);
        loader.take_chart(source, package.and_then(|package| package.version.clone()), batches);
    }
}

impl<'a> Charts<'a> {
    fn new(context: &'a Context) -> Self {
        Self { context, helm: OnceCell::new(), cache: Cache::new(context.cache().ok()) }
    }

    async fn helm(&self) -> Result<&Helm, Problem> {
        self.helm.get_or_try_init(|| Helm::find(self.context, &self.cache)).await
    }

    /// A chart's folder or archive, which is in the cache if the chart is remote. `source` is the name of its source.
    async fn fetch(&self, chart: &Chart, source: Option<&str>) -> Result<PathBuf, Problem> {
        if let ChartLocation::Local(path) = &chart.location {
            return self.context.admit(path).map(|()| path.clone());
        }
        let (location, requested) = (address(chart), chart.version.as_deref());
        let pull = |pinned: Option<String>, into: PathBuf| async move {
            self.helm().await?.pull(&chart.location, pinned.as_deref().or(requested), &into).await.map_err(
                |problem| {
                    let message =
                        format!("cannot fetch {}: {}", crate::remote::public(&address(chart)), problem.message);
                    let hint =
                        "check the address and the version; log in with `helm registry login` or `helm repo add`";
                    Problem::error(message).hint(hint)
                },
            )?;
            package::version_of(&into)
        };
        let remote = Remote { kind: "chart", location: &location, requested, name: source };
        Ok(self.context.remotes()?.get(&remote, pull).await?.path)
    }

    async fn release(
        &self,
        position: usize,
        source: &Source,
        package: Arc<Package>,
        namespace: &str,
        cluster: &Cluster,
    ) -> Result<Release, Problem> {
        self.helm().await?;
        let (settings, root) = (source.release.as_ref(), &self.context.root);
        let values = settings.map_or(&[][..], |settings| &settings.values);
        let namespace = source.namespace.as_deref().unwrap_or(namespace).to_owned();
        let is_asked = |item: &windlass_stack::Values| matches!(item, windlass_stack::Values::File(path, _) if selects(root, path));
        let is_chart_asked = matches!(&source.input, Input::Chart(Chart { location: ChartLocation::Local(path), .. }) if selects(root, path));
        let job = Job {
            release: settings.and_then(|settings| settings.name.clone()).unwrap_or_else(|| package.name.clone()),
            values: Arc::new(Values::read(values, self.context).await?),
            cluster: cluster.clone(),
            is_upgrade: false,
            package,
            namespace,
        };
        Ok(Release {
            source: position,
            job,
            selected: root.extent != Extent::Narrowed || is_chart_asked || values.iter().any(is_asked),
        })
    }
}

/// The batches of each release on one cluster, by source.
async fn render_site(
    renderer: &Renderer<'_>,
    declared: &[&Value],
    cluster: Cluster,
    mut releases: Vec<Release>,
) -> Vec<(usize, Result<Vec<Batch>, Problem>)> {
    let renders = render_with_apis(renderer, &cluster, declared, &mut releases).await;

    let finish = async |(release, render): (&Release, Result<Arc<Render>, Problem>)| {
        (release.source, async { release.batches(render?, renderer).await }.await)
    };
    join_all(releases.iter().zip(renders).map(finish)).await
}

/// Renders with the APIs that the cluster will have after this run. Charts add CRDs themselves, so a first round guesses
/// them from their `crds/`, and a second follows if the guess was wrong.
async fn render_with_apis(
    renderer: &Renderer<'_>,
    cluster: &Cluster,
    declared: &[&Value],
    releases: &mut [Release],
) -> Vec<Result<Arc<Render>, Problem>> {
    let round = async |releases: &mut [Release], capabilities: &Capabilities| {
        releases.iter_mut().for_each(|release| release.job.cluster = cluster.with(capabilities.clone()));
        join_all(releases.iter_mut().map(|release| renderer.render_release(&mut release.job))).await
    };
    let guess =
        async |Release { job, .. }: &mut Release| job.is_upgrade = !cluster.lacks_namespace(&job.namespace).await;
    join_all(releases.iter_mut().map(guess)).await;
    let sure = cluster.capabilities.clone().with_crds(declared.iter().copied());
    let guess = sure.clone().with_crds(releases.iter().flat_map(|release| &release.job.package.crds));
    let first = round(releases, &guess).await;
    let actual = sure.with_crds(first.iter().flatten().flat_map(|render| &render.objects).map(Object::value));
    if actual == guess {
        return first;
    }
    // A chart that brings a CRD only if the cluster lacks it must not be told that it is there.
    let crds = |render: &Render| render.objects.iter().filter(|it| it.kind() == "CustomResourceDefinition").count();
    let better = |pair: (Result<Arc<Render>, Problem>, Result<Arc<Render>, Problem>)| match pair {
        (Ok(first), Ok(second)) => {
            let (chosen, unused) = if crds(&second) < crds(&first) { (first, second) } else { (second, first) };
            // The next run will need it too, to come to the same choice.
            unused.remember(Default::default());
            Ok(chosen)
        }
        (_, second) => second,
    };
    first.into_iter().zip(round(releases, &actual).await).map(better).collect()
}

impl Release {
    async fn batches(&self, mut render: Arc<Render>, renderer: &Renderer<'_>) -> Result<Vec<Batch>, Problem> {
        let mut kept = made_up::keep(&render, &self.job).await?;
        if render.is_recalled() && !kept.is_all_live {
            render = renderer.again(render).await?;
            kept = made_up::keep(&render, &self.job).await?;
        }
        if kept.is_doubtful {
            render = renderer.again(render).await?;
            kept = made_up::keep(&render, &self.job).await?;
        }
        if kept.is_all_live {
            render.remember(kept.sound_hashes);
        }
        let batch = |reading, path| Batch { reading, selected: self.selected, path, gap: None };
        let mut batches = vec![batch(Reading { documents: Vec::new(), problems: kept.warnings }, None)];
        for Object { mut document, template, made_up, .. } in kept.objects {
            document.place = document.place.with_made_up(made_up);
            batches.push(batch(Reading { documents: vec![document], problems: Vec::new() }, Some(template)));
        }
        Ok(batches)
    }
}

fn address(chart: &Chart) -> String {
    match &chart.location {
        ChartLocation::Local(path) => path.to_string_lossy().into(),
        ChartLocation::Oci(reference) => reference.clone(),
        ChartLocation::Repository { url, name } => format!("{}/{name}", url.trim_end_matches('/')),
    }
}

fn named(chart: &Chart, package: Option<&Package>, problem: Problem) -> Problem {
    let address = address(chart);
    let name = package.map_or_else(|| address.rsplit('/').next().unwrap_or_default(), |package| &package.name);
    Problem { message: format!("chart {name}: {}", problem.message), ..problem }
}

/// A folder that only the user can open, and that goes when it is dropped.
fn private_folder() -> std::io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("windlass-").permissions(PermissionsExt::from_mode(0o700)).tempdir()
}
