//! Renders a chart for a cluster, and learns by rendering it again what it makes up and what it derives from secrets.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use windlass_model::Problem;

use super::cache::{Cache, Entry};
use super::cluster::Cluster;
use super::helm::{Helm, Outcome, Variation};
use super::object::{self, Object, sha256};
use super::package::Package;
use super::stand_in::Read;
use super::stored::Stored;
use super::values::Values;
use super::{explain, secrecy};

/// All that a render depends on.
#[derive(Clone)]
pub(super) struct Job {
    pub package: Arc<Package>,
    pub release: String,
    pub namespace: String,
    pub values: Arc<Values>,
    pub cluster: Cluster,
    pub is_upgrade: bool,
}

/// A chart's objects, with their secret and made-up parts marked.
pub(super) struct Render {
    pub objects: Vec<Object>,
    lookups: Vec<Read>,
    /// Digests of the live salted hashes that are known to need no renewal.
    pub sound_hashes: BTreeSet<String>,
    /// Nothing if it is pure: if it looked nothing up and made nothing up, and so holds for any cluster with these
    /// capabilities.
    particular: Option<Particular>,
}

/// Where a render for one cluster came from.
struct Particular {
    job: Job,
    inputs: Entry,
    is_recalled: bool,
    /// What the cache may keep of a new one.
    stored: Option<Stored>,
}

impl Render {
    /// The Secrets and ConfigMaps that the chart found by name with `lookup`.
    pub fn looked_up(&self) -> impl Iterator<Item = &Value> {
        let found = self.lookups.iter().filter_map(|(_, found)| found.as_ref());
        found.filter(|found| found["kind"] == "Secret" || found["kind"] == "ConfigMap")
    }

    /// Whether what it made up is from the cache, and so must not be applied.
    pub fn is_recalled(&self) -> bool {
        self.particular.as_ref().is_some_and(|it| it.is_recalled)
    }

    /// Has the cache keep it for its cluster. Nothing that it made up may be applied.
    pub fn remember(&self, sound_hashes: BTreeSet<String>) {
        if let Some(Particular { job, inputs, stored: Some(stored), .. }) = &self.particular {
            let mut stored = stored.clone();
            stored.sound_hashes = sound_hashes;
            stored.remember(inputs, &job.cluster, &self.lookups);
        }
    }
}

/// A pure render, or nothing if these inputs give none.
type Shared = Arc<OnceCell<Option<Arc<Render>>>>;

pub(super) struct Renderer<'a> {
    helm: &'a Helm,
    cache: Cache,
    shared: Mutex<HashMap<String, Shared>>,
}

impl<'a> Renderer<'a> {
    pub fn new(helm: &'a Helm, cache: Cache) -> Self {
        Self { helm, cache, shared: Mutex::default() }
    }

    /// Renders an install or an upgrade, whichever it is. Only a render tells which objects to look for, so the job has
    /// a guess, which this corrects.
    pub async fn render_release(&self, job: &mut Job) -> Result<Arc<Render>, Problem> {
        let guessed = self.render(job).await;
        if let Ok(render) = &guessed
            && job.cluster.has_any(&render.objects).await? == job.is_upgrade
        {
            return guessed;
        }
        job.is_upgrade = !job.is_upgrade;
        let other = self.render(job).await;
        match (guessed, other) {
            (Ok(_), other) => other,
            (Err(_), Ok(render)) if job.cluster.has_any(&render.objects).await? == job.is_upgrade => Ok(render),
            (failed, _) => failed,
        }
    }

    /// Copies with equal inputs wait for the first, and share its render if it is pure.
    async fn render(&self, job: &Job) -> Result<Arc<Render>, Problem> {
        let Job { package, release, namespace, values, cluster, is_upgrade } = job;
        let (version, values) = (&self.helm.version, &values.merged);
        let inputs = json!([
            version,
            package.digest,
            release,
            namespace,
            values.value,
            values.secret,
            cluster.capabilities,
            is_upgrade
        ]);
        let key = sha256([inputs.to_string().as_bytes()]);
        let shared = self.shared.lock().entry(key.clone()).or_default().clone();
        let mut own = None;
        let first = async {
            let render = self.recall_or_render(job, &key).await.map(Arc::new);
            own.insert(render).clone().ok().filter(|render| render.particular.is_none())
        };
        let pure = shared.get_or_init(|| first).await.clone();
        match (pure, own) {
            (Some(render), _) => Ok(render),
            (None, Some(own)) => own,
            (None, None) => self.recall_or_render(job, &key).await.map(Arc::new),
        }
    }

    /// The same render with new made-up values.
    pub async fn again(&self, render: Arc<Render>) -> Result<Arc<Render>, Problem> {
        match &render.particular {
            Some(Particular { job, inputs, .. }) => self.render_anew(job, inputs.clone()).await.map(Arc::new),
            None => Ok(render),
        }
    }

    async fn recall_or_render(&self, job: &Job, key: &str) -> Result<Render, Problem> {
        let inputs = self.cache.entry(key);
        let (stored, lookups, particular) = if let Some(stored) = inputs.read::<Stored>() {
            (stored, Vec::new(), None)
        } else if let Some((stored, lookups)) = Stored::recall(&inputs, &job.cluster).await {
            (stored, lookups, Some(Particular { job: job.clone(), inputs, is_recalled: true, stored: None }))
        } else {
            return self.render_anew(job, inputs).await;
        };
        Ok(Render { objects: stored.objects(&job.namespace)?, lookups, sound_hashes: stored.sound_hashes, particular })
    }

    async fn render_anew(&self, job: &Job, inputs: Entry) -> Result<Render, Problem> {
        let has_secret_values = !job.values.merged.secret.is_empty();
        let again = || self.helm.template(job, Variation { shifts_clock: true, ..Variation::default() });
        let began = Timestamp::now().as_second();
        let (first, mut second) = tokio::join!(self.helm.template(job, Variation::default()), again());
        // Seconds since 1970 are the same in every time zone, so for those the second render has to wait.
        let mut seconds = began..=Timestamp::now().as_second();
        if first.output.as_ref().is_ok_and(|output| seconds.any(|second| output.contains(&second.to_string()))) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            second = again().await;
        }
        let output_of =
            |Outcome { output, reads }: &Outcome| output.clone().map_err(|it| explain::failure(it, job, reads));
        let (output, again) = (output_of(&first)?, output_of(&second)?);
        let may_hold_secrets = has_secret_values || output != again || first.reads.iter().any(|(_, it)| it.is_some());
        let mut objects = object::parse(&output, &job.namespace, may_hold_secrets)?;
        // Where whole objects come and go by chance, the marks do not say all that is made up.
        let mut is_paired = true;
        if output != again {
            let twins = object::parse(&again, &job.namespace, true)?;
            let pairs = object::pair(&objects, &twins);
            is_paired = twins.len() == objects.len() && pairs.iter().all(Option::is_some);
            for (twin, object) in pairs.into_iter().zip(&mut objects) {
                object.made_up = twin.map(|twin| object::differences(object.value(), twin.value())).unwrap_or_default();
                object.twin = twin.filter(|_| !object.made_up.is_empty()).map(|twin| Arc::new(twin.value().clone()));
            }
        }
        let lookups = lookups(first.reads, &objects, job);
        let found: Vec<_> = lookups.iter().filter_map(|(_, found)| found.as_ref()).collect();
        secrecy::mark(&mut objects, self.helm, job, &found).await;

        let stored = || Stored::new(&output, may_hold_secrets, &objects);
        let particular = if lookups.is_empty() && output == again {
            inputs.write(&stored());
            None
        } else {
            let stored = (job.is_upgrade && is_paired).then(stored);
            Some(Particular { job: job.clone(), inputs, is_recalled: false, stored })
        };
        Ok(Render { objects, lookups, sound_hashes: BTreeSet::new(), particular })
    }
}

/// The reads that the chart made. At an install Helm itself reads each object once, to see whose it is.
fn lookups(mut reads: Vec<Read>, objects: &[Object], job: &Job) -> Vec<Read> {
    for object in objects.iter().filter(|object| !job.is_upgrade && !object.is_hook()) {
        if let Some(own) = reads.iter().rposition(|(path, _)| path.rsplit('/').next() == Some(object.name())) {
            reads.remove(own);
        }
    }
    reads.sort_by(|one, other| one.0.cmp(&other.0));
    reads.dedup_by(|one, other| one.0 == other.0);
    reads
}
