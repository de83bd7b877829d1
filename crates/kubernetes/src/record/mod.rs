//! What was last applied to each object of a cluster: its file, masked, and its receipt.
//!
//! Every plan reads the receipts. The files are far larger, and are read only when one of them has changed.

pub(crate) mod pages;
mod receipt;
mod salt;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use windlass_kube_client::Client;
use windlass_model::{Address, Problem};

use self::pages::Pages;
pub(crate) use self::receipt::{Receipt, Validity};
use self::salt::Salt;
use crate::desired::Desired;
use crate::kinds::GroupKind;
use crate::revision::object_key as key;

/// Where a stack's record is kept.
pub(crate) struct RecordStore {
    receipts: Pages,
    files: Pages,
    pub salt: Salt,
    namespace: String,
    /// A stack's name has no dot, so no other stack's names start with this.
    prefix: String,
}

/// The record as a survey found it, and what the run has checked since.
#[derive(Default)]
pub(crate) struct Record {
    receipts: BTreeMap<String, Receipt>,
    /// By digest, so that a receipt can never be paired with another version of the file.
    files: OnceCell<BTreeMap<String, Box<RawValue>>>,
    checked: Mutex<HashMap<String, Receipt>>,
    new_files: Mutex<HashMap<String, Box<RawValue>>>,
}

impl Record {
    pub fn receipt(&self, address: &Address) -> Option<&Receipt> {
        self.receipts.get(&key(address))
    }

    pub fn relies_on_autoscalers(&self) -> bool {
        self.receipts.values().any(|receipt| receipt.autoscaled)
    }

    /// Notes a check, to be saved if the run writes.
    pub fn add(&self, desired: &Desired, receipt: Receipt) {
        if self.receipt(&desired.key).is_none_or(|old| old.file != receipt.file)
            && let Ok(file) = serde_json::value::to_raw_value(&desired.body.masked())
        {
            self.new_files.lock().insert(receipt.file.clone(), file);
        }
        self.checked.lock().insert(key(&desired.key), receipt);
    }
}

impl RecordStore {
    pub fn new(client: &Client, inventory: &str, namespace: &str) -> Self {
        let prefix = format!("{inventory}.");
        Self {
            receipts: Pages::new(client, namespace, format!("{prefix}receipts")),
            files: Pages::new(client, namespace, format!("{prefix}files")),
            salt: Salt::new(client, namespace, format!("{prefix}salt")),
            namespace: namespace.into(),
            prefix,
        }
    }

    /// Whether an object is a part of the record, or has a name that is kept for one.
    pub fn includes(&self, address: &Address) -> bool {
        (address.is("", "ConfigMap") || address.is("", "Secret"))
            && address.scope.as_ref() == Some(&self.namespace)
            && address.name.starts_with(&self.prefix)
    }

    pub async fn load(&self) -> Result<Record, Problem> {
        Ok(Record { receipts: self.receipts.read().await?, ..Record::default() })
    }

    /// The file that was last applied to the object with this UID, masked.
    pub async fn previous_file(
        &self,
        record: &Record,
        desired: &Desired<'_>,
        uid: &str,
    ) -> Result<Option<Value>, Problem> {
        let Some(receipt) = record.receipt(&desired.key).filter(|receipt| receipt.uid == uid) else { return Ok(None) };
        if receipt.file == desired.digest {
            return Ok(Some(desired.body.value.clone()));
        }
        let files = record.files.get_or_try_init(|| self.files.read()).await?;
        Ok(files.get(&receipt.file).and_then(|file| serde_json::from_str(file.get()).ok()))
    }

    /// Saves what the run has checked, and forgets every object but those that are `kept` or of an `unseen` kind.
    pub async fn save(&self, record: &Record, kept: &[&Address], unseen: &BTreeSet<GroupKind>) -> Result<(), Problem> {
        let mut receipts = BTreeMap::new();
        for kind in unseen {
            let of_kind = record.receipts.iter().filter(|(key, _)| key.starts_with(&format!("{kind}/")));
            receipts.extend(of_kind.map(|(key, receipt)| (key.clone(), receipt.clone())));
        }
        for key in kept.iter().copied().map(key) {
            let receipt = record.checked.lock().get(&key).or(record.receipts.get(&key)).cloned();
            receipts.extend(receipt.map(|receipt| (key, receipt)));
        }
        if receipts == record.receipts {
            return Ok(());
        }
        // The files go first: a receipt for a file that was not kept would stop the next run from keeping it.
        if !receipts.values().map(|it| &it.file).eq(record.receipts.values().map(|it| &it.file)) {
            let old = record.files.get_or_try_init(|| self.files.read()).await?;
            let new = std::mem::take(&mut *record.new_files.lock());
            let file = |it: &Receipt| Some((it.file.clone(), new.get(&it.file).or(old.get(&it.file))?));
            let files: BTreeMap<_, _> = receipts.values().filter_map(file).collect();
            self.files.write(&files).await?;
        }
        self.receipts.write(&receipts).await
    }

    pub async fn delete(&self) -> Result<(), Problem> {
        tokio::try_join!(self.receipts.delete(), self.files.delete(), self.salt.delete()).map(drop)
    }
}
