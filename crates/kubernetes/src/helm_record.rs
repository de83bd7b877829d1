//! Ends Helm's hold on a release whose objects are adopted.
//!
//! Helm finds a release by the label `owner=helm` on the Secret of each revision, and `helm uninstall` deletes all that
//! the latest one lists. Changing that label hides the release from Helm, and changing it back undoes that.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::future::join_all;
use serde_json::{Value, json};
use windlass_engine::{Action, Agenda, Change, Consent, Draft, Memo, Need, PlannedTask};
use windlass_kube_client::{ApiResource, ListOptions, PatchType, WriteOptions};
use windlass_kube_convert::canonical_group;
use windlass_model::{Address, FieldChange, FieldPath, Phase, Problem, Task};

use crate::Cluster;
use crate::desired::scoped;
use crate::kinds::GroupKind;
use crate::rejection::failed;
use crate::survey::api_of;

const HELD: &str = "helm";
const SET_ASIDE: &str = "helm-set-aside";
/// No release that fits into a Secret unpacks to more.
const LARGEST_RELEASE: u64 = 64 << 20;

/// A release, as its objects' annotations name it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Release {
    namespace: String,
    name: String,
}

/// The records to relabel, oldest first.
#[derive(Clone)]
pub(crate) struct SetAside {
    api: ApiResource,
    revisions: Vec<String>,
}

impl Cluster {
    /// A task for each Helm release from which the plan adopts something. It comes before the adoption, as a later run
    /// would not know that it was left to do.
    pub(crate) async fn plan_helm_handover(&self, draft: &Draft<'_>) -> Agenda {
        let changes = draft.nodes.iter().filter_map(|(_, planned)| planned.decision.change());
        let adopted: Vec<_> = changes.filter(|change| change.needs(Consent::Adopt)).map(|it| &it.address).collect();
        let (mut agenda, mut releases) = (Agenda::default(), BTreeMap::<Release, Vec<_>>::new());
        for (&address, found) in adopted.iter().zip(join_all(adopted.iter().map(|it| self.release_of(it))).await) {
            match found {
                Ok(Some(release)) => releases.entry(release).or_default().push(address),
                Ok(None) => {}
                Err(problem) => agenda.problems.push(problem),
            }
        }
        for (release, adopted) in releases {
            if let Err(problem) = self.plan_setting_aside(&release, &adopted, draft, &mut agenda).await {
                agenda.problems.push(problem);
            }
        }
        agenda
    }

    async fn release_of(&self, address: &Address) -> Result<Option<Release>, Problem> {
        let discovery = self.discovery().await?;
        let Ok(Some(api)) = api_of(&discovery, &GroupKind::of(address)) else { return Ok(None) };
        let key = scoped(address, api, &self.settings.namespace);
        let live = self.client.get_metadata::<Value>(api.object(key.scope.as_deref(), &key.name)).await;
        let live = live.map_err(|error| failed("cannot read it", &error).about(address))?.unwrap_or_default();
        let annotation = |key: &str| live["metadata"]["annotations"][key].as_str().map(str::to_owned);
        // The name goes into a label selector.
        let is_label = |name: &String| name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
        let namespace = annotation("meta.helm.sh/release-namespace").or(key.scope);
        let name = annotation("meta.helm.sh/release-name").filter(is_label);
        Ok(namespace.zip(name).map(|(namespace, name)| Release { namespace, name }))
    }

    async fn plan_setting_aside(
        &self,
        release: &Release,
        adopted: &[&Address],
        draft: &Draft<'_>,
        agenda: &mut Agenda,
    ) -> Result<(), Problem> {
        let Release { namespace, name } = release;
        // Helm keeps releases in Secrets, unless HELM_DRIVER says otherwise.
        for (kind, plural) in [("Secret", "secrets"), ("ConfigMap", "configmaps")] {
            let api = ApiResource::new("v1", kind, plural, true);
            let (scope, labels) = (Some(namespace.clone()), Some(format!("owner={HELD},name={name}")));
            let options = ListOptions { namespace: scope, labels, ..ListOptions::default() };
            let mut records = match self.client.list::<Value>(&api, &options).await {
                Ok(list) => list.items,
                Err(error) if error.is_forbidden() => {
                    let because = format!("uninstalling the Helm release \"{name}\" may still delete it");
                    let need = Need { consent: Consent::AllowDataLoss, because };
                    agenda.needs.extend(adopted.iter().map(|&address| (address.clone(), need.clone())));
                    agenda.problems.push(out_of_reach(release, plural));
                    return Ok(());
                }
                Err(error) => return Err(failed(format!("cannot look for the Helm release \"{name}\""), &error)),
            };
            records
                .sort_by_key(|it| it["metadata"]["labels"]["version"].as_str().and_then(|it| it.parse::<u64>().ok()));
            let revisions: Vec<_> =
                records.iter().filter_map(|it| Some(it["metadata"]["name"].as_str()?.to_owned())).collect();
            let (Some(latest), Some(latest_name)) = (records.last(), revisions.last()) else { continue };
            let address = self.here(Address::new("", kind, Some(namespace), latest_name));
            let left_out = self.left_out(latest, namespace, draft);
            agenda.problems.extend(left_out_warning(release, plural, left_out).map(|it| it.about(&address)));
            let at = FieldPath::keys(["metadata", "labels", "owner"]);
            let reason = format!(
                "sets aside Helm's record of the release \"{name}\", so that Helm cannot delete or overwrite what is adopted"
            );
            let change = Change {
                fields: vec![FieldChange { path: at.to_string(), before: HELD.into(), after: SET_ASIDE.into(), at }],
                memo: Memo::new(SetAside { api, revisions }),
                ..Change::new(
                    &address.for_task(Task { phase: Phase::Opening, id: HELD.into() }),
                    Action::Update,
                    reason,
                )
            };
            agenda.tasks.push(PlannedTask { change, source: None, precedes: Vec::new() });
            break;
        }
        Ok(())
    }

    /// The objects of a release that the files do not declare. `None` if its record cannot be read.
    fn left_out(&self, record: &Value, namespace: &str, draft: &Draft<'_>) -> Option<Vec<Address>> {
        let declared: HashSet<_> = draft.nodes.iter().map(|(node, _)| node.resource.address.without_task()).collect();
        let documents = (self.settings.read_yaml)("Helm's record", &manifest(record)?).ok()?;
        let mut objects = BTreeMap::new();
        for object in
            documents.iter().flat_map(|it| it["items"].as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
        {
            let (Some(kind), Some(name)) = (object["kind"].as_str(), object["metadata"]["name"].as_str()) else {
                continue;
            };
            let group = object["apiVersion"].as_str().and_then(|it| it.split_once('/')).map_or("", |(group, _)| group);
            let scope = object["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(namespace);
            let address = |scope| self.here(Address::new(canonical_group(group, kind), kind, scope, name));
            objects.insert(address(Some(scope)), address(None));
        }
        let catalog = windlass_catalog::Catalog::builtin();
        let is_global = |address: &Address| {
            let api_version = if address.group.is_empty() { "v1".into() } else { format!("{}/v1", address.group) };
            catalog.kind(&api_version, &address.kind).is_some_and(|kind| !kind.namespaced)
        };
        objects.retain(|in_namespace, global| !declared.contains(in_namespace) && !declared.contains(&*global));
        Some(objects.into_iter().map(|(local, global)| if is_global(&global) { global } else { local }).collect())
    }

    /// Relabels the latest revision last, so that Helm never takes an older one for the release.
    pub(crate) async fn set_aside(
        &self,
        address: &Address,
        SetAside { api, revisions }: SetAside,
    ) -> Result<(), Problem> {
        let patch = json!({"metadata": {"labels": {"owner": SET_ASIDE}}});
        let options = WriteOptions { metadata_only: true, ..WriteOptions::default() };
        for name in &revisions {
            match self.client.patch(api.object(address.scope.as_deref(), name), PatchType::Merge, &patch, options).await
            {
                Err(error) if !error.is_not_found() => return Err(failed("cannot set Helm's record aside", &error)),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The objects of a revision, as YAML. Helm stores gzipped JSON in base64, which a Secret encodes once more.
fn manifest(record: &Value) -> Option<String> {
    let once = STANDARD.decode(record["data"]["release"].as_str()?).ok()?;
    let packed = STANDARD.decode(&once).unwrap_or(once);
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice()).take(LARGEST_RELEASE).read_to_end(&mut text).ok()?;
    Some(serde_json::from_slice::<Value>(&text).ok()?["manifest"].as_str()?.to_owned())
}

fn relabel(Release { namespace, name }: &Release, plural: &str, from: &str, to: &str) -> String {
    let namespace = windlass_model::quoted_for_shell(namespace);
    format!("kubectl label {plural} -n {namespace} -l owner={from},name={name} owner={to} --overwrite")
}

fn left_out_warning(release: &Release, plural: &str, left_out: Option<Vec<Address>>) -> Option<Problem> {
    let name = &release.name;
    let message = match left_out {
        None => format!("cannot read which objects the Helm release \"{name}\" has, so some may be left unmanaged"),
        Some(objects) if objects.is_empty() => return None,
        Some(objects) => {
            let objects: Vec<_> = objects.iter().map(ToString::to_string).collect();
            format!(
                "the files leave out these objects of the Helm release \"{name}\", which stay and are no longer managed: {}",
                objects.join(", ")
            )
        }
    };
    let undo = relabel(release, plural, SET_ASIDE, HELD);
    Some(
        Problem::warning(message)
            .hint(format!("add them to the files or delete them; `{undo}` gives the release back to Helm")),
    )
}

fn out_of_reach(release: &Release, plural: &str) -> Problem {
    let Release { namespace, name } = release;
    Problem::warning(format!("you may not list {plural} in {namespace}, so Helm may still hold the release \"{name}\""))
        .hint(format!("have someone who may do the adoption, or run `{}`", relabel(release, plural, HELD, SET_ASIDE)))
}
