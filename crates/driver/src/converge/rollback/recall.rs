//! Reads what each site goes back to, from its cluster or from the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::Snapshot;
use windlass_engine::effect::listed;
use windlass_kubernetes::Cluster;
use windlass_kubernetes::revision::{Fingerprint, History, Revision};
use windlass_model::{Code, Failure, Problem, Severity};
use windlass_stack::Stack;

use super::choice::{Choice, Choices, Past};
use super::stored::{StoredRun, StoredSite};
use crate::converge::PlanOptions;
use crate::fleet::Fleet;
use crate::{Report, SiteName};

/// Where a rollback is asked to go.
pub(in crate::converge) enum Wish {
    /// To how the sites were after this run.
    Run(u64),
    /// To before the latest run.
    Previous,
    /// To what last succeeded at these sites, where a run has just failed.
    LastGood(BTreeSet<SiteName>),
}

/// The Secrets of a revision, by namespace and name.
pub(super) type KeptSecrets = HashMap<(String, String), Value>;

/// What one site goes back to.
#[derive(Default)]
pub(super) struct Destination {
    pub run: u64,
    pub files: Fingerprint,
    pub resources: Snapshot,
    pub secrets: KeptSecrets,
    /// The Secrets of the revision that it leaves. They can be pruned, as another rollback could bring them back.
    pub present_secrets: KeptSecrets,
    /// What later runs took over. It was there before them, so undoing them must not delete it.
    pub adopted: BTreeSet<String>,
    /// The identity of its cluster, if the store chose the run.
    pub reached: Option<String>,
    /// The run of its latest revision, which must still be the latest when the rollback writes.
    pub head: Option<u64>,
}

pub(super) struct Recalled {
    pub sites: BTreeMap<SiteName, Destination>,
    /// The run that is undone, if none was named.
    pub undoes: Option<u64>,
    /// The highest number of a run that any site knows.
    pub last_run: u64,
}

/// A site that cannot go back is a problem in the report. It only fails if none can.
pub(super) async fn recall(
    fleet: &Fleet,
    stack: &Stack,
    options: &PlanOptions,
    wish: &Wish,
    report: &mut Report,
) -> Result<Recalled, Failure> {
    let (histories, mut problems) = histories(fleet, stack, options, wish).await;
    let stored = stored_runs(fleet, wish, &histories).await?;
    let past = Past { histories: &histories, stored: &stored };
    let (undoes, choices) = match wish {
        Wish::Run(run) => (None, past.after(*run)),
        Wish::Previous => past.before_latest().unzip(),
        Wish::LastGood(sites) => {
            (histories.values().filter_map(|it| Some(it.head()?.run)).max(), Some(past.last_good(sites)))
        }
    };
    let Some(mut choices) = choices else {
        let what = if let Wish::Run(run) = wish { format!("run {run}") } else { "any run".into() };
        let problem = Problem::error(format!(
            "neither the clusters nor the store have the resources of {what} of {}",
            fleet.name
        ));
        problems.push(
            problem.hint("`windlass history` lists the runs; a cluster keeps its last ten, and a destroy keeps none"),
        );
        return Err(Failure(problems));
    };
    // What belongs to no site is only worth a word if there is any.
    choices.retain(|site, choice| site.is_some() || fleet.entries.is_empty() || !matches!(choice, Choice::Uncovered));
    problems.extend(left_behind(&choices, wish));
    let named = if let Wish::Run(run) = wish { past.stored(*run) } else { None };
    problems.extend(named.and_then(retired));

    let read = async |(site, choice): (&SiteName, &Choice<'_>)| {
        let (history, in_store) = (&histories[site], named.and_then(|run| Some((run, run.sites.get(site)?))));
        let mut destination = match *choice {
            Choice::Stored(run, stored) => from_store(run, stored),
            Choice::Revision(revision) => match from_cluster(fleet, site, revision, history, wish).await {
                Ok(destination) => Destination { reached: in_store.and_then(|it| it.1.reached.clone()), ..destination },
                Err(problem) => in_store.map(|(run, stored)| from_store(run, stored)).ok_or(problem)?,
            },
            Choice::Uncovered | Choice::Failed | Choice::Nothing => return Ok(None),
        };
        let later = history.revisions.iter().filter(|it| it.run > destination.run);
        destination.adopted = later.flat_map(|it| it.adopted.clone()).collect();
        destination.head = history.head().map(|head| head.run);
        Ok::<_, Problem>(Some((site.clone(), destination)))
    };
    let mut sites = BTreeMap::new();
    for found in join_all(choices.iter().map(read).collect::<Vec<_>>()).await {
        found.map_or_else(|problem| problems.push(problem), |found| sites.extend(found));
    }
    if sites.is_empty() && problems.iter().any(Problem::is_error) {
        return Err(Failure(problems));
    }
    if sites.values().any(|it: &Destination| !it.adopted.is_empty()) {
        let warning = Problem::warning("what a later run adopted was there before it, and is not deleted");
        problems
            .push(warning.hint("it stays this stack's, and the next apply prunes it if the files no longer have it"));
    }
    if let (Wish::Previous, Some(run)) = (wish, undoes) {
        let idle = histories.iter().filter(|(site, history)| !choices.contains_key(*site) && history.head().is_some());
        let idle = listed(idle.filter_map(|(site, _)| site.as_ref()));
        let warning = Problem::warning(format!("run {run} did not change these, so they are left alone: {idle}"));
        problems.extend((!idle.is_empty()).then(|| warning.hint("to take every site to one run, pass --to")));
    }
    report.add(problems);
    let last_run = histories.values().flat_map(|history| &history.revisions).map(|it| it.run).max().unwrap_or(0);
    Ok(Recalled { sites, undoes, last_run })
}

/// The history of each site that is covered and answers, and a problem for each of the others.
async fn histories(
    fleet: &Fleet,
    stack: &Stack,
    options: &PlanOptions,
    wish: &Wish,
) -> (BTreeMap<SiteName, History>, Vec<Problem>) {
    let covers = options.narrowing.covers_site(&fleet.entries);
    let is_wanted = |site: Option<&str>| match wish {
        Wish::LastGood(sites) => sites.contains(&site.map(str::to_owned)),
        Wish::Run(_) | Wish::Previous => covers(site),
    };
    let (mut histories, mut problems) = (BTreeMap::new(), Vec::new());
    histories.extend(is_wanted(None).then(|| (None, History::default())));
    for (site, history) in fleet.histories(is_wanted).await {
        match history {
            Ok(history) => drop(histories.insert(site, history)),
            Err(problem) => {
                histories.remove(&site);
                let is_held = site.as_ref().is_some_and(|site| stack.rollout.holds.contains_key(site));
                let is_skipped = options.skip_unreachable && problem.code == Code::Unreachable && site.is_some();
                let severity = if is_held || is_skipped { Severity::Warning } else { Severity::Error };
                problems.push(Problem { severity, ..problem });
            }
        }
    }
    (histories, problems)
}

async fn stored_runs(
    fleet: &Fleet,
    wish: &Wish,
    histories: &BTreeMap<SiteName, History>,
) -> Result<Vec<StoredRun>, Problem> {
    let Some(store) = fleet.session.existing_store().await? else { return Ok(Vec::new()) };
    if let Wish::Run(number) = wish {
        let Some(run) = store.run(&fleet.name, *number).await? else { return Ok(Vec::new()) };
        return Ok(Vec::from_iter(StoredRun::read(&store, run, &fleet.entries).await?));
    }
    // Unpacking a fleet's runs takes time and memory, and two good revisions in each cluster make it needless.
    let is_short = |(site, history): (&SiteName, &History)| {
        let is_real = site.is_some() || fleet.entries.is_empty() || fleet.names_google;
        is_real && history.distinct().filter(|it| it.is_good()).count() < 2
    };
    if histories.iter().any(is_short) {
        StoredRun::recent(&store, &fleet.name, &fleet.entries).await
    } else {
        Ok(Vec::new())
    }
}

fn from_store(run: &StoredRun, stored: &StoredSite) -> Destination {
    let label = run.run.details.commit.as_deref();
    let files = Fingerprint {
        commit: label.map(|label| label.trim_end_matches("-dirty").to_owned()),
        dirty: label.is_some_and(|label| label.ends_with("-dirty")),
        commit_time: None,
        masked: stored.digest.clone(),
    };
    let (resources, reached) = (stored.resources.clone(), stored.reached.clone());
    Destination { run: run.run.number, files, resources, reached, ..Destination::default() }
}

async fn from_cluster(
    fleet: &Fleet,
    name: &SiteName,
    revision: &Revision,
    history: &History,
    wish: &Wish,
) -> Result<Destination, Problem> {
    let (site, cluster) = (fleet.site_named(name), fleet.cluster(name).await?);
    let present = async { Some(secrets_of(&cluster, history.head()?).await) };
    let (resources, secrets, present) =
        tokio::join!(cluster.resources_of(revision), secrets_of(&cluster, revision), present);
    let mut resources = match site {
        Some(site) => site.adopt(resources.map_err(|problem| site.name(problem))?),
        None => resources?,
    };
    match wish {
        // A narrowed run that is asked for by its number stands for what it covered.
        Wish::Run(run) if *run == revision.run => resources.partial |= revision.content.partial,
        _ => resources.resources.iter_mut().for_each(|it| it.outside = false),
    }
    let (run, files, present_secrets) = (revision.run, revision.files.clone(), present.unwrap_or_default());
    Ok(Destination { run, files, resources, secrets, present_secrets, ..Destination::default() })
}

/// Those that the user may not read count as not kept.
async fn secrets_of(cluster: &Cluster, revision: &Revision) -> KeptSecrets {
    let read = async |namespace: &String| {
        let (values, namespace) = (cluster.secrets_of(revision, namespace).await.ok().flatten(), namespace.clone());
        values.into_iter().flatten().map(move |(name, body)| ((namespace.clone(), name), body))
    };
    join_all(revision.content.secrets.keys().map(read).collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

/// What to say of the sites that do not go back.
fn left_behind(choices: &Choices, wish: &Wish) -> Vec<Problem> {
    let those = |is_it: fn(&Choice) -> bool| {
        let sites: Vec<_> =
            choices.iter().filter(|(_, choice)| is_it(choice)).map(|(site, _)| site.as_deref()).collect();
        let names: Vec<_> = sites.iter().map(|site| site.unwrap_or("what belongs to no site")).collect();
        (!sites.is_empty())
            .then(|| if choices.len() == 1 && sites == [None] { String::new() } else { names.join(", ") })
    };
    let on = |sites: String| if sites.is_empty() { sites } else { format!(" on {sites}") };
    let run = if let Wish::Run(run) = wish { format!("run {run}") } else { "that run".into() };
    let uncovered = those(|it| matches!(it, Choice::Uncovered)).map(|sites| match sites.as_str() {
        "" => Problem::error(format!("{run} did not cover this cluster")),
        _ => Problem::warning(format!("{run} did not cover these, so they are left alone: {sites}")),
    });
    let failed = those(|it| matches!(it, Choice::Failed)).map(|sites| {
        Problem::error(format!("{run} did not succeed{}, so what it tried is not brought back", on(sites)))
            .hint("choose a run that succeeded; `windlass history` shows how each ended")
    });
    let is_alone = matches!(wish, Wish::Previous) && choices.values().all(|it| matches!(it, Choice::Nothing));
    let nothing = those(|it| matches!(it, Choice::Nothing)).map(|sites| {
        let message = format!("there is no earlier revision that succeeded{}, so nothing goes back there", on(sites));
        if is_alone { Problem::error(message) } else { Problem::warning(message) }
    });
    [uncovered, failed, nothing].into_iter().flatten().collect()
}

fn retired(run: &StoredRun) -> Option<Problem> {
    let names = Vec::from_iter(run.retired.iter().map(String::as_str)).join(", ");
    let warning = Problem::warning(format!("what is not in `clusters` any more is left out: {names}"));
    (!names.is_empty()).then(|| warning.hint("to bring a site back, put its entry back first"))
}
