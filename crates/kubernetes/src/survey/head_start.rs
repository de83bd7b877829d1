//! The part of a survey that needs no files, and so can run while they are read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use windlass_kube_client::{ApiResource, Discovery};
use windlass_model::{Address, Problem};

use super::{Listed, Listing, api_of, versions_of};
use crate::inventory::Contents;
use crate::record::Record;
use crate::{Cluster, kinds};

/// What a cluster says of itself and of the stack.
pub(super) struct Groundwork {
    pub discovery: Arc<Discovery>,
    pub identity: Option<String>,
    pub inventory: Option<Contents>,
    pub record: Record,
}

/// What the next survey need not ask again.
pub(crate) struct HeadStart {
    pub(super) groundwork: Result<Groundwork, Problem>,
    pub(super) lists: Lists,
}

/// The members of the inventory's kinds, in the inventory's namespaces.
#[derive(Default)]
pub(super) struct Lists {
    namespaces: BTreeSet<String>,
    by_api: Mutex<HashMap<ApiResource, Listing<Listed>>>,
}

impl Lists {
    /// A list, if it is the very one that the survey would ask for.
    pub fn take(&self, api: &ApiResource, namespaces: &BTreeSet<String>) -> Option<Listing<Listed>> {
        self.by_api.lock().remove(api).filter(|_| !api.namespaced || self.namespaces == *namespaces)
    }
}

impl Cluster {
    /// Begins the next survey, with what the inventory names. Files that name more cost only the lists that are missing.
    pub async fn look_ahead(&self) {
        let groundwork = self.groundwork(false).await;
        let lists = match &groundwork {
            Ok(Groundwork { discovery, inventory: Some(inventory), .. }) => self.list_ahead(discovery, inventory).await,
            _ => Lists::default(),
        };
        *self.head_start.lock() = Some(HeadStart { groundwork, lists });
    }

    /// The Lease is read before any list is, so that it tells of every run that the lists do not show.
    pub(super) async fn groundwork(&self, is_repeat: bool) -> Result<Groundwork, Problem> {
        let discovery =
            async { if is_repeat { self.client.refresh_discovery().await } else { self.client.discovery().await } };
        let look = async {
            if self.settings.locking {
                self.lock.look().await;
            }
        };
        let (discovery, inventory, record, identity, ()) =
            tokio::join!(discovery, self.inventory.load(), self.records.load(), self.identity(), look);
        let discovery =
            discovery.map_err(|error| Problem { hint: error.hint().map(str::to_owned), ..Problem::error(&error) })?;
        let (identity, inventory) = (identity?, inventory?);
        inventory.as_ref().map_or(Ok(()), |inventory| self.check_entry(inventory, identity.as_deref()))?;
        Ok(Groundwork { discovery, identity, inventory, record: record? })
    }

    async fn list_ahead(&self, discovery: &Discovery, inventory: &Contents) -> Lists {
        let namespaces = inventory.namespaces.iter().chain([&self.settings.namespace]).cloned().collect();
        let mut apis = Vec::new();
        for kind in &inventory.kinds {
            // Only the files say which version of a custom kind needs no conversion.
            let is_plain = kinds::is_built_in(&Address::new(&kind.group, &kind.kind, None, ""))
                || versions_of(discovery, kind).len() == 1;
            apis.extend(api_of(discovery, kind).ok().flatten().filter(|_| is_plain));
        }
        let lists = join_all(apis.iter().map(|api| self.list_kind(api, &namespaces)).collect::<Vec<_>>()).await;
        Lists { by_api: Mutex::new(apis.into_iter().cloned().zip(lists).collect()), namespaces }
    }
}
