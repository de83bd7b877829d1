//! Surveys begin while the files are still being read, since each cluster's inventory says what to list.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use windlass_stack::Stack;

use super::{ClusterOptions, Fleet};
use crate::Session;
use crate::blueprint::Narrowing;
use crate::site::Site;

/// The sites that may look ahead, and then the tasks in which they do. Dropping it ends those.
#[derive(Default)]
pub(super) struct HeadStart(Mutex<(Vec<Arc<Site>>, JoinSet<()>)>);

impl HeadStart {
    /// Waits for what has begun, and lets nothing else begin.
    pub async fn finish(&self) {
        let (_, tasks) = std::mem::take(&mut *self.0.lock());
        tasks.join_all().await;
    }
}

impl Fleet {
    /// The fleet of a stack whose settings alone say how to reach it. In the sandbox, reaching a cluster would start it.
    pub fn ahead_of_files(session: &Arc<Session>, stack: &Stack, cluster_options: ClusterOptions) -> Option<Self> {
        let needs_files = stack.clusters.iter().any(|entry| entry.from.is_some());
        (!needs_files && session.settings.sandbox.is_none())
            .then(|| Self::new(session, stack, &[], cluster_options).ok())?
    }

    /// What to call once the stack is seen to have Kubernetes objects. One that has none must not contact the
    /// kubeconfig's cluster.
    pub fn head_start(&self, narrowing: &Narrowing) -> Box<dyn Fn() + Send + Sync> {
        let reaches = narrowing.reaches_cluster(&self.entries);
        self.head_start.0.lock().0 = self.sites.iter().filter(|site| reaches(site.entry())).cloned().collect();
        let (head_start, runtime) = (Arc::downgrade(&self.head_start), Handle::current());
        Box::new(move || {
            let Some(head_start) = head_start.upgrade() else { return };
            let (sites, tasks) = &mut *head_start.0.lock();
            for site in sites.drain(..) {
                tasks.spawn_on(async move { site.look_ahead().await }, &runtime);
            }
        })
    }
}
