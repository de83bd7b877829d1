//! A map or one value, kept in as many ConfigMaps or Secrets as it needs. It is a stored format.
//!
//! The first page says how many there are, as an apply has no right to list them. Each page of a map is whole in
//! itself, so a run that is killed between two loses some entries and garbles none. A value is read whole or not at all.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_kube_client::{ApiResource, Client, DeleteOptions, WriteOptions};
use windlass_model::Problem;

use crate::rejection::failed;

const FORMAT: u32 = 1;
/// Where a Secret says its format, since its data is not text.
const SECRET_FORMAT: &str = "windlass/format";
const KEY: &str = "entries.json.gz";
/// A ConfigMap holds 1 MiB.
const LARGEST_PAGE: usize = 1000 * 1024;
const LARGEST_UNPACKED: u64 = 256 << 20;
const MOST_PAGES: usize = 1000;

/// A value as gzipped JSON.
pub struct Packed(Vec<u8>);

impl Packed {
    /// It never holds the whole of the text.
    pub fn new(value: &impl Serialize) -> Self {
        let mut packed = Vec::new();
        let mut packer = flate2::write::GzEncoder::new(&mut packed, Compression::new(3));
        serde_json::to_writer(BufWriter::new(&mut packer), value).expect("our values are JSON");
        packer.finish().expect("memory can be written");
        Self(packed)
    }
}

pub(crate) struct Pages {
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

    pub fn secret(client: &Client, namespace: &str, name: String) -> Self {
        Self { api: ApiResource::new("v1", "Secret", "secrets", true), ..Self::new(client, namespace, name) }
    }

    pub async fn read<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>, Problem> {
        Ok(self.fetch_all().await?.iter().filter_map(unpack).flatten().collect())
    }

    pub async fn write<T: Serialize>(&self, entries: &BTreeMap<String, T>) -> Result<(), Problem> {
        self.put_all(&pack(&entries.iter().collect::<Vec<_>>())).await
    }

    /// `None` if any page is missing or damaged.
    pub async fn read_whole<T: DeserializeOwned>(&self) -> Result<Option<T>, Problem> {
        let pages: Option<Vec<_>> = self.fetch_all().await?.iter().map(bytes_of).collect();
        Ok(pages.and_then(|pages| inflate(&pages.concat())))
    }

    pub async fn write_whole(&self, Packed(bytes): &Packed) -> Result<(), Problem> {
        self.put_all(&bytes.chunks(LARGEST_PAGE).map(<[u8]>::to_vec).collect::<Vec<_>>()).await
    }

    async fn fetch_all(&self) -> Result<Vec<Value>, Problem> {
        let first = self.fetch(0).await?;
        let rest = try_join_all((1..count(&first)).map(|number| self.fetch(number))).await?;
        Ok([first].into_iter().chain(rest).collect())
    }

    async fn put_all(&self, pages: &[Vec<u8>]) -> Result<(), Problem> {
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
        format!("the stack's record, {}/{}/{}", self.api.kind, self.namespace, self.name_of(number))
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
        match page["data"]["format"]
            .as_str()
            .or(page["metadata"]["annotations"][SECRET_FORMAT].as_str())
            .and_then(|format| format.parse::<u32>().ok())
        {
            Some(format) if format > FORMAT => {
                let message = format!("{} is in format {format}, from a newer windlass", self.describe(number));
                Err(Problem::error(message).hint("upgrade windlass"))
            }
            _ => Ok(page),
        }
    }

    async fn put(&self, number: usize, packed: &[u8], count: usize) -> Result<(), Problem> {
        let name = self.name_of(number);
        let metadata = json!({"name": name, "namespace": self.namespace});
        let mut page = json!({"apiVersion": "v1", "kind": self.api.kind, "metadata": metadata});
        let bytes = json!({KEY: STANDARD.encode(packed)});
        if self.api.kind == "Secret" {
            page["metadata"]["annotations"][SECRET_FORMAT] = FORMAT.to_string().into();
            (page["type"], page["data"]) = ("windlass/revision".into(), bytes);
        } else {
            (page["data"], page["binaryData"]) = (json!({"format": FORMAT.to_string()}), bytes);
        }
        if number == 0 {
            page["metadata"]["annotations"]["windlass/pages"] = count.to_string().into();
        }
        let options = WriteOptions { force: true, metadata_only: true, ..WriteOptions::default() };
        let written = self.client.apply(self.api.object(Some(&self.namespace), &name), &page, options).await;
        written.map(drop).map_err(|error| failed(format!("cannot write {}", self.describe(number)), &error))
    }

    async fn remove(&self, number: usize) -> Result<(), Problem> {
        let name = self.name_of(number);
        let deleted = self.client.delete(self.api.object(Some(&self.namespace), &name), DeleteOptions::private()).await;
        deleted.map(drop).map_err(|error| failed(format!("cannot delete {}", self.describe(number)), &error))
    }
}

fn count(first: &Value) -> usize {
    let said = first["metadata"]["annotations"]["windlass/pages"].as_str().and_then(|count| count.parse().ok());
    said.unwrap_or(usize::from(!first.is_null())).min(MOST_PAGES)
}

/// At least one page. An entry that fills more than a page on its own is left out.
fn pack<T: Serialize>(entries: &[(&String, &T)]) -> Vec<Vec<u8>> {
    let Packed(packed) = Packed::new(&entries.iter().copied().collect::<BTreeMap<_, _>>());
    match entries.len() {
        _ if packed.len() <= LARGEST_PAGE => vec![packed],
        1 => pack::<T>(&[]),
        length => [pack(&entries[..length / 2]), pack(&entries[length / 2..])].concat(),
    }
}

/// A damaged page counts as lost, which costs dry-runs and gives no false answer.
pub(crate) fn unpack<T: DeserializeOwned>(page: &Value) -> Option<BTreeMap<String, T>> {
    inflate(&bytes_of(page)?)
}

fn bytes_of(page: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(page["binaryData"][KEY].as_str().or(page["data"][KEY].as_str())?).ok()
}

fn inflate<T: DeserializeOwned>(packed: &[u8]) -> Option<T> {
    let mut text = Vec::new();
    GzDecoder::new(packed).take(LARGEST_UNPACKED).read_to_end(&mut text).ok()?;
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
