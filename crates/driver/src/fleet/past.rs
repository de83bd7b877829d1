//! Reads the sites' revisions, for the commands that go by history and not by the files.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use windlass_engine::Snapshot;
use windlass_kubernetes::revision::History;
use windlass_model::{Code, Failure, Problem};
use windlass_stack::Stack;

use super::{ClusterOptions, Fleet, Hosts};
use crate::files::{name_of, until_stopped};
use crate::{Files, Session, SiteName};

impl Fleet {
    /// The settings do not say in which project a site's cluster is, nor whether a stack without `clusters` has objects.
    /// The store's last run may. Only if it does not are the files read, since that runs the stack's commands.
    pub async fn for_history(
        session: &Arc<Session>,
        files: &Files,
        stack: &Stack,
        options: ClusterOptions,
    ) -> Result<Self, Failure> {
        let hosts = || stack.clusters.iter().filter_map(|entry| entry.from.as_ref());
        if !stack.clusters.is_empty() && hosts().next().is_none() {
            return Self::new(session, stack, &[], options);
        }
        if let Ok(Some(last)) = last_snapshot(session, &name_of(stack)?).await {
            let bodies: Vec<_> = last.resources.iter().map(|it| &*it.body).collect();
            let known = Hosts::new(bodies.iter().copied());
            if hosts().all(|host| known.get(host).is_some()) {
                return Self::new(session, stack, &bodies, options);
            }
        }
        // Files that are broken must not stand in the way of a rollback.
        let mut read = until_stopped(session, windlass_sources::read(&files.options(session))).await.ok();
        let documents = read.as_mut().map(|read| read.so_far().1).unwrap_or_default();
        Self::new(session, stack, &Vec::from_iter(documents.iter().map(|it| &it.body.value)), options)
    }

    /// The history of each site that is wanted, as it is now.
    pub async fn histories(
        &self,
        is_wanted: impl Fn(Option<&str>) -> bool,
    ) -> BTreeMap<SiteName, Result<History, Problem>> {
        let sites: Vec<_> = self.sites.iter().filter(|site| !self.is_google_only && is_wanted(site.entry())).collect();
        let histories = join_all(sites.iter().map(|site| site.history()).collect::<Vec<_>>()).await;
        let histories = histories.into_iter().map(|history| history.map_err(|it| it.code(Code::Unreachable)));
        sites.iter().map(|site| site.key()).zip(histories).collect()
    }
}

async fn last_snapshot(session: &Session, stack: &str) -> Result<Option<Snapshot>, Problem> {
    let Some(store) = session.existing_store().await? else { return Ok(None) };
    let Some(run) = store.runs(stack, 1).await?.pop() else { return Ok(None) };
    Ok(store.snapshot(stack, run.number).await?)
}
