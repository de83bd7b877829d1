//! How values become columns, and back.

use std::io;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Store};

/// The fastest level, since every apply waits for it. Manifests repeat themselves enough to shrink well anyway.
const LEVEL: i32 = 1;

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A run's or a version's number as a column. One too large to be stored matches nothing.
pub fn number(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

impl Store {
    /// JSON in one zstd frame, whose checksum shows up damage.
    pub(crate) fn pack(&self, value: &impl Serialize) -> Result<Vec<u8>, Error> {
        let pack = || -> io::Result<_> {
            let mut encoder = zstd::Encoder::new(Vec::new(), LEVEL)?;
            encoder.include_checksum(true)?;
            let mut text = io::BufWriter::new(encoder);
            serde_json::to_writer(&mut text, value)?;
            text.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
        };
        pack().map_err(|error| Error::Refused { store: self.location().to_string(), cause: error.to_string() })
    }

    pub(crate) fn unpack<T: DeserializeOwned>(&self, packed: &[u8]) -> Result<T, Error> {
        self.parse(&zstd::decode_all(packed).map_err(|error| Error::damaged(self.location(), error))?)
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|error| Error::damaged(self.location(), error))
    }

    pub(crate) fn time(&self, milliseconds: i64) -> Result<Timestamp, Error> {
        Timestamp::from_millisecond(milliseconds).map_err(|error| Error::damaged(self.location(), error))
    }
}
