//! Records that stay encoded until someone reads them.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

/// A value that was either imported just now, or is decoded from built-in data on first use.
#[derive(Debug, Clone)]
pub(crate) struct Packed<T> {
    bytes: Vec<u8>,
    value: OnceLock<T>,
}

impl<T: DeserializeOwned> Packed<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { bytes: Vec::new(), value: OnceLock::from(value) }
    }

    pub(crate) fn get(&self) -> &T {
        self.value.get_or_init(|| postcard::from_bytes(&self.bytes).expect("built-in data matches the model"))
    }
}

impl<T: Serialize + DeserializeOwned> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&postcard::to_stdvec(self.get()).map_err(ser::Error::custom)?)
    }
}

impl<'de, T> Deserialize<'de> for Packed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { bytes: <&[u8]>::deserialize(deserializer)?.to_vec(), value: OnceLock::new() })
    }
}
