//! The fuzzer's one way in to the readers of what windlass stores in a cluster, which others can edit.

use serde_json::Value;

use crate::lock::lease::State;
use crate::metadata::Metadata;
use crate::record::{Receipt, pages};
use crate::{inventory, secrecy};

/// The id of the stack that reads.
const ID: &str = "id";

/// Reads one object as a marked object, an inventory, a page of receipts and a Lease. Says whether it was any of them.
///
/// Panics if a mark that was read does not read the same once it has been written.
#[doc(hidden)]
pub fn read_marks(object: &Value) -> bool {
    let metadata = Metadata::of(object);
    drop((metadata.owned_by(ID), metadata.keeper(ID), metadata.depends_on()));
    drop(secrecy::shown(object.clone(), &[]).masked());
    if let Some(mark) = metadata.mark() {
        let mut written = Value::Null;
        mark.stamp(&mut written, ID);
        assert_eq!(Metadata::of(&written).mark(), Some(mark));
    }
    metadata.mark().is_some()
        | inventory::parse(object, ID).is_ok()
        | pages::unpack::<Receipt>(object).is_some()
        | State::of(object).holder.is_some()
}
