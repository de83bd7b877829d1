//! Finding a kind by what people call it.

use std::cmp::Reverse;

use serde::Serialize;
use windlass_catalog::{Catalog, Family, KindRef, nearest};
use windlass_model::Problem;

/// kubectl's abbreviations, which only discovery publishes.
const SHORT_NAMES: &str = "
    cj=CronJob cm=ConfigMap crd=CustomResourceDefinition csr=CertificateSigningRequest deploy=Deployment ds=DaemonSet
    ep=Endpoints hpa=HorizontalPodAutoscaler ing=Ingress limits=LimitRange netpol=NetworkPolicy no=Node ns=Namespace
    pc=PriorityClass pdb=PodDisruptionBudget po=Pod pv=PersistentVolume pvc=PersistentVolumeClaim quota=ResourceQuota
    rc=ReplicationController rs=ReplicaSet sa=ServiceAccount sc=StorageClass sts=StatefulSet svc=Service";

/// One kind in one version.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KindSummary {
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Its collection's name.
    pub plural: String,
    /// Whether it lives in a namespace.
    pub namespaced: bool,
    /// The description that it comes from.
    pub source: String,
}

impl From<KindRef<'_>> for KindSummary {
    fn from(kind: KindRef<'_>) -> Self {
        Self {
            kind: kind.gvk.kind.clone(),
            api_version: kind.gvk.api_version(),
            plural: kind.plural.clone(),
            namespaced: kind.namespaced,
            source: kind.api.to_string(),
        }
    }
}

/// The kinds that the catalogue's minor serves, with the added ones, by name.
pub fn kinds(catalog: &Catalog) -> Vec<KindSummary> {
    let mut kinds: Vec<_> = catalog.kinds().filter(|kind| is_current(catalog, *kind)).map(KindSummary::from).collect();
    kinds.sort_by(|a, b| (&a.kind, &a.api_version).cmp(&(&b.kind, &b.api_version)));
    kinds
}

/// Whether the kind is served by default, or else was added.
pub(super) fn is_current(catalog: &Catalog, kind: KindRef<'_>) -> bool {
    kind.api.family() == Family::Google
        || catalog.is_added(kind.api)
        || catalog.version().serves(&kind.gvk.api_version(), &kind.gvk.kind)
}

/// Reads `KIND[.GROUP]` off the front of `text`, and gives the kind's best version with the rest of the text.
pub(super) fn find<'c, 't>(
    catalog: &'c Catalog,
    text: &'t str,
    api_version: Option<&str>,
) -> Result<(KindRef<'c>, &'t str), Problem> {
    let (name, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
    let mut short_names = SHORT_NAMES.split_whitespace().filter_map(|pair| pair.split_once('='));
    let name = short_names.find(|(short, _)| *short == name).map_or(name, |(_, kind)| kind);
    let is_named = |kind: &KindRef| kind.gvk.kind.eq_ignore_ascii_case(name) || kind.plural.eq_ignore_ascii_case(name);
    let namesakes: Vec<_> = catalog.kinds().filter(is_named).collect();
    let after_group = |kind: &KindRef| {
        let after = rest.strip_prefix('.')?.strip_prefix(kind.gvk.group.as_str())?;
        (after.is_empty() || after.starts_with('.')).then_some(after)
    };
    let preference = |kind: &KindRef| {
        let group = &kind.gvk.group;
        let is_own = catalog.version().availability(&kind.gvk.api_version(), &kind.gvk.kind).is_some();
        let named_group = after_group(kind).map(|_| group.len());
        Reverse((named_group, is_current(catalog, *kind), is_own, group.is_empty(), maturity(&kind.gvk.version)))
    };
    let wanted = namesakes.iter().filter(|kind| api_version.is_none_or(|wanted| wanted == kind.gvk.api_version()));
    match wanted.min_by_key(|kind| preference(kind)) {
        Some(kind) => Ok((*kind, after_group(kind).unwrap_or(rest))),
        None if namesakes.is_empty() => {
            let hint = match nearest(name, catalog.kinds().map(|kind| kind.kind.gvk.kind.as_str())) {
                Some(close) => format!("did you mean `{close}`?"),
                None => "`windlass explain` lists the kinds, and `windlass api add FILE` adds more".to_owned(),
            };
            Err(Problem::error(format!("unknown kind `{name}`")).hint(hint))
        }
        None => {
            let versions: Vec<_> = namesakes.iter().map(|kind| kind.gvk.api_version()).collect();
            let problem = Problem::error(format!("`{}` has no kind `{name}`", api_version.unwrap_or_default()));
            Err(problem.hint(format!("it is in {}", versions.join(", "))))
        }
    }
}

/// Kubernetes' order of versions: stable over beta over alpha, and then by number.
fn maturity(version: &str) -> (bool, bool, Vec<u32>) {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    (!version.contains("alpha"), !version.contains("beta"), numbers.collect())
}
