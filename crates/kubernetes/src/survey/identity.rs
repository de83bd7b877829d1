//! Whether this is the cluster that the run is meant for.

use windlass_model::{Code, Problem};

use crate::Cluster;
use crate::cluster::ClusterSettings;
use crate::inventory::Contents;
use crate::rejection::failed;

impl Cluster {
    /// The UID of `kube-system`, which a user whose rights cover one namespace cannot read.
    pub(super) async fn identity(&self) -> Result<Option<String>, Problem> {
        let expected = self.settings.expected_uid.as_ref();
        let uid = match self.namespace("kube-system").await {
            Ok(namespace) => namespace.map(|namespace| namespace.uid),
            Err(error) if error.is_forbidden() && expected.is_none() => None,
            Err(error) => return Err(failed("cannot read the cluster's identity", &error)),
        };
        if let Some(expected) = expected.filter(|expected| uid.as_ref() != Some(expected)) {
            let (server, uid) = (self.client.server(), uid.as_deref().unwrap_or("missing"));
            return Err(Problem::error(format!(
                "{server} is the wrong cluster: the UID of its kube-system is {uid}, not {expected}"
            ))
            .code(Code::WrongCluster)
            .hint("check the context, or change `uid` in windlass.yaml if the cluster was built again"));
        }
        Ok(uid)
    }

    /// Refuses the cluster of another entry, whose objects would be overwritten and pruned. That entry may be in another
    /// folder, or outside a narrowed run, so only the inventory can tell.
    pub(super) fn check_entry(&self, inventory: &Contents, uid: Option<&str>) -> Result<(), Problem> {
        let ClusterSettings { entry, former_entry, entries, expected_uid, .. } = &self.settings;
        let is_another = |owner: &&String| ![entry, former_entry].iter().any(|name| name.as_ref() == Some(*owner));
        let Some(owner) = inventory.entry.as_ref().filter(is_another).filter(|_| expected_uid.is_none()) else {
            return Ok(());
        };
        let cure = match entry {
            None => format!("if it is the one that you mean, keep the entry, as in `clusters: {{{owner}: {{}}}}`"),
            Some(_) if entries.contains(owner) => {
                format!("if the entries have changed places, give this one `uid: {}`", uid.unwrap_or("UID"))
            }
            Some(_) => format!("to rename that entry, give this one `renamed-from: {owner}`"),
        };
        let problem = Problem::error(format!("{} is the cluster of the entry {owner}", self.client.server()))
            .code(Code::WrongCluster);
        Err(problem.hint(format!("check `context` and `from`; {cure}")))
    }
}
