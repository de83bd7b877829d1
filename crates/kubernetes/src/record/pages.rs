//! A map that is kept in as many ConfigMaps as it needs. It is a stored format.
//!
//! The first page says how many there are, as an apply has no right to list them. Each page is whole in itself, so a
//! run that is killed between two loses some entries and garbles none.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_kube_client::{ApiResource, Client, DeleteOptions, WriteOptions};
use windlass_model::Problem;

use crate::rejection::failed;

const FORMAT: u32 = 1;
const KEY: &str = "entries.json.gz";
/// A ConfigMap holds 1 MiB.
const LARGEST_PAGE: usize = 1000 * 1024;
const LARGEST_UNPACKED: u64 = 256 << 20;
const MOST_PAGES: usize = 1000;

pub(super) struct Pages {
    client: Client,
    api: ApiResource,
    namespace: String,
    name: String,
}

impl Pages {
    pub fn new(client: &Client, namespace: &str, name: String) -> Self {
        let api = ApiResource::new("v1", "ConfigMap", "configmaps", true);
        Self { client: client.clone(), api, namespace: namespace.into(), name }
    }

    pub async fn read<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>, Problem> {
        let first = self.fetch(0).await?;
        let rest = try_join_all((1..count(&first)).map(|number| self.fetch(number))).await?;
        Ok([first].iter().chain(&rest).filter_map(unpack).flatten().collect())
    }

    pub async fn write<T: Serialize>(&self, entries: &BTreeMap<String, T>) -> Result<(), Problem> {
        let pages = pack(&entries.iter().collect::<Vec<_>>());
        let before = self.count().await?;
        // The count covers every page that exists at every moment, so that a kill leaves none behind for good.
        self.put(0, &pages[0], before.max(pages.len())).await?;
        try_join_all((1..pages.len()).map(|number| self.put(number, &pages[number], 0))).await?;
        if before > pages.len() {
            try_join_all((pages.len()..before).map(|number| self.remove(number))).await?;
            self.put(0, &pages[0], pages.len()).await?;
        }
        Ok(())
    }

    pub async fn delete(&self) -> Result<(), Problem> {
        let count = self.count().await?;
        for number in (0..count).rev() {
            self.remove(number).await?;
        }
        Ok(())
    }

    fn name_of(&self, number: usize) -> String {
        if number == 0 { self.name.clone() } else { format!("{}.{number}", self.name) }
    }

    fn describe(&self, number: usize) -> String {
        format!("the stack's record, ConfigMap/{}/{}", self.namespace, self.name_of(number))
    }

    async fn count(&self) -> Result<usize, Problem> {
        let page = self.client.get_metadata::<Value>(self.api.object(Some(&self.namespace), &self.name)).await;
        let page = page.map_err(|error| failed(format!("cannot read {}", self.describe(0)), &error))?;
        Ok(count(&page.unwrap_or_default()))
    }

    /// Null if there is no such page.
    async fn fetch(&self, number: usize) -> Result<Value, Problem> {
        let page = self.client.get::<Value>(self.api.object(Some(&self.namespace), &self.name_of(number))).await;
        let page = page.map_err(|error| failed(format!("cannot read {}", self.describe(number)), &error))?;
        let page = page.unwrap_or_default();
        match page["data"]["format"].as_str().and_then(|format| format.parse::<u32>().ok()) {
            Some(format) if format > FORMAT => {
                let message = format!("{} is in format {format}, from a newer windlass", self.describe(number));
                Err(Problem::error(message).hint("upgrade windlass"))
            }
            _ => Ok(page),
        }
    }

    async fn put(&self, number: usize, packed: &[u8], count: usize) -> Result<(), Problem> {
        let name = self.name_of(number);
        let mut page = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": self.namespace},
            "data": {"format": FORMAT.to_string()},
            "binaryData": {KEY: STANDARD.encode(packed)},
        });
        if number == 0 {
            page["metadata"]["annotations"] = json!({"windlass/pages": count.to_string()});
        }
        let options = WriteOptions { force: true, metadata_only: true, ..WriteOptions::default() };
        let written = self.client.apply(self.api.object(Some(&self.namespace), &name), &page, options).await;
        written.map(drop).map_err(|error| failed(format!("cannot write {}", self.describe(number)), &error))
    }

    async fn remove(&self, number: usize) -> Result<(), Problem> {
        let name = self.name_of(number);
        let deleted = self.client.delete(self.api.object(Some(&self.namespace), &name), DeleteOptions::default()).await;
        deleted.map(drop).map_err(|error| failed(format!("cannot delete {}", self.describe(number)), &error))
    }
}

fn count(first: &Value) -> usize {
    let said = first["metadata"]["annotations"]["windlass/pages"].as_str().and_then(|count| count.parse().ok());
    said.unwrap_or(usize::from(!first.is_null())).min(MOST_PAGES)
}

/// At least one page. An entry that fills more than a page on its own is left out.
fn pack<T: Serialize>(entries: &[(&String, &T)]) -> Vec<Vec<u8>> {
    let text = serde_json::to_vec(&entries.iter().copied().collect::<BTreeMap<_, _>>()).unwrap_or_default();
    let mut packed = Vec::new();
    GzEncoder::new(text.as_slice(), Compression::new(3)).read_to_end(&mut packed).expect("memory can be read");
    match entries.len() {
        _ if packed.len() <= LARGEST_PAGE => vec![packed],
        1 => pack::<T>(&[]),
        length => [pack(&entries[..length / 2]), pack(&entries[length / 2..])].concat(),
    }
}

/// A damaged page counts as lost, which costs dry-runs and gives no false answer.
pub(crate) fn unpack<T: DeserializeOwned>(page: &Value) -> Option<BTreeMap<String, T>> {
    let (packed, mut text) = (STANDARD.decode(page["binaryData"][KEY].as_str()?).ok()?, Vec::new());
    GzDecoder::new(packed.as_slice()).take(LARGEST_UNPACKED).read_to_end(&mut text).ok()?;
    serde_json::from_slice(&text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(packed: &[u8]) -> Value {
        json!({"binaryData": {KEY: STANDARD.encode(packed)}})
    }

    #[test]
    fn what_does_not_fit_one_page_is_spread_over_several() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = || std::iter::repeat_with(|| random.alphanumeric()).take(400_000).collect::<String>();
        let entries: BTreeMap<_, _> = (0..5).map(|number| (number.to_string(), noise())).collect();
        let pages = pack(&entries.iter().collect::<Vec<_>>());
        assert!(pages.len() > 1 && pages.iter().all(|page| page.len() <= LARGEST_PAGE));
        let read: BTreeMap<String, String> = pages.iter().flat_map(|packed| unpack(&page(packed)).unwrap()).collect();
        assert!(read == entries);
    }

    #[test]
    fn a_damaged_page_is_lost_whole() {
        let packed = pack(&[(&"a".to_owned(), &1)]).remove(0);
        assert_eq!(unpack::<u8>(&page(&packed[..packed.len() - 1])), None);
    }
}
