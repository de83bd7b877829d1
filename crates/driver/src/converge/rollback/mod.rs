//! The resources of earlier runs, with what history cannot restore taken from the present.

mod choice;
mod needs;
mod recall;
mod secrets;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_catalog::Catalog;
use windlass_engine::{Action, Change, Coverage, Decision, Graph, Node, Plan, PlannedNode, Reader, Snapshot, TargetId};
use windlass_kubernetes::revision::{Cause, Entry, History, Pause, adoption_key};
use windlass_model::{Address, Code, Failure, FieldPath, Marked, Problem, Resource, Selector};
use windlass_stack::{Extent, Loaded, Stack};

pub(super) use self::recall::Wish;
use self::recall::{Destination, KeptSecrets, Recalled};
use super::wanted::from_snapshot;
use super::{PlanOptions, identity};
use crate::blueprint::{Blueprint, Scopes, restart};
use crate::fleet::Fleet;
use crate::{Files, Report, Session, SiteName};

/// The kinds that come back empty when they are made again.
const HOLD_DATA: [&str; 6] = [
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "VmwareCluster",
    "BareMetalCluster",
];

/// The past of some sites, as far as it can be brought back.
pub(super) struct Rollback {
    /// The others are left alone.
    sites: BTreeMap<SiteName, Destination>,
    cause: Cause,
    undoes: Option<u64>,
    /// The highest number of a run that any site knows.
    pub last_run: u64,
    /// For each node, the parts that came from other resources.
    referred: Vec<Vec<FieldPath>>,
    /// The nodes whose values cannot be found, and that are not written even if something depends on them.
    lost: Vec<usize>,
    /// The sites where such a node lives on as it is, and may still need what the past run did not have, and those whose
    /// past is not known whole.
    unpruned: BTreeSet<SiteName>,
    present: PresentFiles,
}

/// The resources of the files, read only if they are needed, since that runs the stack's commands.
struct PresentFiles {
    session: Arc<Session>,
    files: Files,
    resources: OnceLock<HashMap<Address, Arc<Resource>>>,
}

impl PresentFiles {
    fn body(&self, address: &Address) -> Option<&Marked> {
        let resources = self.resources.get_or_init(|| {
            let Loaded { stack, documents, .. } = windlass_sources::blocking::load(&self.files.options(&self.session));
            let scopes = Scopes::offline(&documents, &Catalog::builtin());
            let (nodes, _) = Blueprint::build_partial(&stack, documents, &scopes, &mut Vec::new());
            nodes.into_iter().map(|node| (node.resource.address.clone(), node.resource)).collect()
        });
        resources.get(address).map(|resource| &*resource.body)
    }
}

impl Rollback {
    /// Finds each site's resources, and fills in what history does not keep. What it leaves out goes into the report.
    pub async fn prepare(
        fleet: &Fleet,
        stack: &Stack,
        options: &PlanOptions,
        wish: &Wish,
        report: &mut Report,
    ) -> Result<(Self, Blueprint), Failure> {
        let cause = if matches!(wish, Wish::LastGood(_)) { Cause::Failed } else { Cause::Person };
        if stack.extent == Extent::Narrowed && cause == Cause::Person {
            let problem = Problem::error("a path cannot narrow a rollback, as history does not keep the files");
            return Err(problem.hint("give the stack's folder, and narrow it with --target or --cluster").into());
        }
        let Recalled { mut sites, undoes, last_run } = recall::recall(fleet, stack, options, wish, report).await?;
        let unpruned = sites.iter().filter(|(_, it)| it.resources.partial).map(|(site, _)| site.clone()).collect();
        let mut past = Snapshot::default();
        sites.values_mut().for_each(|site| past.append(std::mem::take(&mut site.resources)));
        let referred = past.resources.iter().map(|it| it.referred.clone()).collect();
        let present =
            PresentFiles { session: fleet.session.clone(), files: options.files.clone(), resources: OnceLock::new() };
        let mut rollback = Self { sites, cause, undoes, last_run, referred, lost: Vec::new(), unpruned, present };
        let blueprint = rollback.complete(fleet, &past, report).await?;
        Ok((rollback, blueprint))
    }

    async fn complete(&mut self, fleet: &Fleet, past: &Snapshot, report: &mut Report) -> Result<Blueprint, Failure> {
        let Graph { targets, mut nodes, order } = fleet.graph(from_snapshot(past, fleet)?, None).await?;
        let update = async |node: &mut Node| match (node.coverage, self.sites.get(&node.site)) {
            (Coverage::Selected, Some(site)) => {
                bring_up_to_date(node, site, &*targets[node.target].provider, &self.present).await
            }
            _ => Ok(Vec::new()),
        };
        let results = join_all(nodes.iter_mut().map(update).collect::<Vec<_>>()).await;
        for (position, (node, result)) in nodes.iter_mut().zip(results).enumerate() {
            let warnings = result.unwrap_or_else(|Unrestorable { reason, is_in_use }| {
                node.coverage = Coverage::Outside;
                self.unpruned.extend(is_in_use.then(|| node.site.clone()));
                let so = if is_in_use { ", and nothing is pruned beside it" } else { "" };
                vec![Problem::warning(format!("it is left alone{so}: {reason}"))]
            });
            report.add(warnings.into_iter().map(|warning| warning.about(&node.resource.address)));
            let body = &node.resource.body;
            let is_incomplete = !(body.secret.is_empty() && body.unknown.is_empty());
            self.lost.extend((node.coverage == Coverage::Outside && is_incomplete).then_some(position));
        }
        restart::relink(&mut nodes)?;
        Ok(Blueprint { nodes, order })
    }

    /// Takes out of a narrowed graph what must not be touched, whatever depends on it.
    pub fn confine(&self, graph: &mut Graph) {
        self.lost.iter().for_each(|&node| graph.nodes[node].coverage = Coverage::Outside);
        for target in &mut graph.targets.clusters {
            target.selected &= self.sites.contains_key(&target.site);
        }
    }

    /// Whether it may remove what the past run did not have. A Secret goes only if its values can be brought back.
    pub fn may_prune(&self, address: &Address, site: Option<&str>) -> bool {
        let site = site.map(str::to_owned);
        self.sites.get(&site).filter(|_| !self.unpruned.contains(&site)).is_some_and(|site| {
            let can_come_back =
                || kept(&site.present_secrets, address).or_else(|| Some(&self.present.body(address)?.value));
            !site.adopted.contains(&adoption_key(address)) && (!address.is("", "Secret") || can_come_back().is_some())
        })
    }

    /// The run that a site goes back to.
    pub fn run_at(&self, site: &SiteName) -> Option<u64> {
        self.sites.get(site).map(|site| site.run)
    }

    /// Makes a site's new revision that of a rollback, which keeps unattended runs from bringing back what it undoes.
    pub fn describe(&self, site: &SiteName, before: &History, Entry { revision, pause, .. }: &mut Entry) {
        let Some(destination) = self.sites.get(site) else { return };
        (revision.restores, revision.undoes) = (Some(destination.run), self.undoes);
        revision.files = destination.files.clone();
        revision.repeat &= !revision.changed;
        // After one rollback, what an agent follows is still what that one undid.
        let standing = before.pause.clone().filter(|_| before.head().is_some_and(|head| head.restores.is_some()));
        let (cause, run) = match (self.cause, before.head()) {
            (Cause::Failed, Some(failed)) => (Cause::Failed, failed.run),
            (cause, _) => (cause, revision.run),
        };
        let fresh = || Pause { cause, files: before.running().cloned(), run, time: Timestamp::now() };
        *pause = revision.changed.then(|| standing.unwrap_or_else(fresh));
    }

    /// Gives the plan's changes their reason. Returns what is wrong with it, or worth knowing, because it is a rollback's.
    pub async fn review(
        &self,
        graph: &Graph,
        plan: &mut Plan,
        histories: &BTreeMap<SiteName, History>,
    ) -> Vec<Problem> {
        for (node, planned) in graph.nodes.iter().zip(&mut plan.nodes) {
            if let (Decision::Changed(change), Some(run)) = (&mut planned.decision, self.run_at(&node.site))
                && matches!(change.action, Action::Create | Action::Update | Action::Replace)
                && change.cause != windlass_engine::Cause::Others
            {
                change.reason = format!("as in run {run}");
            }
        }
        for removal in &mut plan.removals {
            removal.change.reason = format!("not in run {}", self.run_at(&removal.site).unwrap_or_default());
        }
        let reached =
            self.sites.iter().filter_map(|(name, it)| Some((name.clone().unwrap_or_default(), it.reached.clone()?)));
        let mut problems = identity::others(graph, plan, &reached.collect());
        let has_moved = |(site, now): (&SiteName, &History)| {
            self.sites.get(site).is_some_and(|it| it.head != now.head().map(|head| head.run))
        };
        if histories.iter().any(has_moved) {
            let problem = Problem::error("another run came between, so the rollback may not go where you meant");
            problems.push(problem.code(Code::Stale).hint("look at `windlass history`, and run it again"));
        }
        problems.extend(needs::unmet(graph, plan, &self.lost).await);
        problems.extend(old_references(&self.referred, plan).into_iter().chain(lost_data(plan)));
        problems
    }
}

fn kept<'a>(secrets: &'a KeptSecrets, address: &Address) -> Option<&'a Value> {
    secrets
        .get(&(address.scope.clone()?, address.name.clone()))
        .filter(|_| address.is("", "Secret") && address.task.is_none())
}

/// Why a resource cannot be brought back.
struct Unrestorable {
    reason: String,
    /// Whether it may be there in a later form, which names other resources.
    is_in_use: bool,
}

/// Puts in what a rollback cannot restore, and returns a warning for each such thing.
async fn bring_up_to_date(
    node: &mut Node,
    site: &Destination,
    reader: &dyn Reader,
    present: &PresentFiles,
) -> Result<Vec<Problem>, Unrestorable> {
    let resource = Arc::make_mut(&mut node.resource);
    let (address, body) = (&resource.address, Arc::make_mut(&mut resource.body));
    let is_secret = address.is("", "Secret");
    let unrestorable =
        |reason: &str, may_exist| Unrestorable { reason: reason.into(), is_in_use: may_exist && !is_secret };
    restart::unmark(body);
    if !body.unknown.is_empty() {
        return Err(unrestorable("that run never got to write it", true));
    }
    let is_restored = kept(&site.secrets, address).map(|whole| body.value = whole.clone()).is_some();
    let can_be_undone = kept(&site.present_secrets, address).is_some();
    if (is_restored && can_be_undone) || (node.target != TargetId::Platform && body.secret.is_empty() && !is_secret) {
        return Ok(Vec::new());
    }
    let live = read_live(reader, address).await.map_err(|problem| unrestorable(&problem.message, true))?;
    let live = live.map(|live| if node.target == TargetId::Platform { json!({"spec": live}) } else { live });
    let mut warnings: Vec<_> = live.iter().filter_map(|live| keep_version(address, body, live)).collect();
    let has_secrets = !is_restored && !body.secret.is_empty();
    if has_secrets && !secrets::fill(body, live.as_ref(), || present.body(address)) {
        let reason = "its secret values were not kept, and neither the cluster nor the files have them";
        return Err(unrestorable(reason, live.is_some()));
    }
    let keeps_keys = live.filter(|_| is_secret).is_some_and(|live| secrets::keep_later_keys(body, &live));
    if has_secrets {
        warnings.push(Problem::warning("secret values are not restored: they stay as they are now"));
    } else if keeps_keys {
        warnings.push(Problem::warning("the keys that were added since stay, as nothing could bring them back"));
    }
    Ok(warnings)
}

async fn read_live(reader: &dyn Reader, address: &Address) -> Result<Option<Value>, Problem> {
    let selector = Selector { group: Some(address.group.clone()), ..address.into() };
    Ok(reader.read(&selector).await?.map(|live| live.value))
}

/// A cluster's or a pool's version never goes back.
fn keep_version(address: &Address, body: &mut Marked, live: &Value) -> Option<Problem> {
    let path = FieldPath::keys(["spec", windlass_google::version_field(address)?]);
    let now = path.get(live)?.as_str()?;
    let then = path.get_mut(&mut body.value).filter(|then| *then != now)?;
    let warning = Problem::warning(format!("the version is not restored: it stays {now}, and was {}", then.as_str()?));
    *then = now.into();
    Some(warning)
}

/// A warning about what a rollback makes again without the data that it held.
fn lost_data(plan: &Plan) -> Option<Problem> {
    let is_empty_again =
        |change: &&Change| change.action == Action::Create && HOLD_DATA.contains(&change.address.kind.as_str());
    let addresses: Vec<_> = plan.changes().filter(is_empty_again).map(|change| change.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!("deleted data is not restored; these come back empty: {}", addresses.join(", ")))
    })
}

/// A warning about the values that a rollback writes as they once were in other resources, which may have changed since.
fn old_references(referred: &[Vec<FieldPath>], plan: &Plan) -> Option<Problem> {
    let writes_one = |(referred, node): &(&Vec<FieldPath>, &PlannedNode)| {
        let Some(change) = node.decision.change() else { return false };
        let is_written =
            |path: &FieldPath| change.action.makes_new() || change.fields.iter().any(|it| it.at.overlaps(path));
        referred.iter().any(is_written)
    };
    let resources = referred.iter().zip(&plan.nodes).filter(writes_one);
    let addresses: Vec<_> = resources.map(|(_, node)| node.resource.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!(
            "values from `ref` and `lookup` are restored as they were then: {}",
            addresses.join(", ")
        ))
        .hint("if what they came from has been made again since, apply the files of that run instead")
    })
}
