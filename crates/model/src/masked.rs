//! JSON that is safe to show and to store.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::Marked;

/// A document with its secrets hidden. Clones share it.
#[derive(Clone, Debug, PartialEq)]
pub struct Masked(Arc<Marked>);

impl Masked {
    /// Most documents have nothing to hide, and those are not copied.
    pub fn of(body: &Arc<Marked>) -> Self {
        if body.unknown.is_empty() && body.hidden().is_empty() { Self(body.clone()) } else { body.masked().into() }
    }

    /// For hiding more. A document that is shared is copied first.
    pub fn to_mut(&mut self) -> &mut Value {
        &mut Arc::make_mut(&mut self.0).value
    }
}

/// Takes a value that is masked already.
impl From<Value> for Masked {
    fn from(value: Value) -> Self {
        Self(Arc::new(value.into()))
    }
}

impl Deref for Masked {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.value
    }
}

impl Serialize for Masked {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.value.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Masked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{FieldPath, SECRET, UNKNOWN};

    #[test]
    fn only_a_document_with_nothing_to_hide_is_shared() {
        let plain = Marked::from(json!({"url": "http://db"}));
        let mark = || vec![FieldPath::keys(["url"])];
        for (body, shown, is_shared) in [
            (plain.clone(), "http://db", true),
            (Marked { secret: mark(), ..plain.clone() }, SECRET, false),
            (Marked { unknown: mark(), ..plain }, UNKNOWN, false),
            (json!({"url": "http://ops:otter@db"}).into(), "http://ops:(secret)@db", false),
        ] {
            let body = Arc::new(body);
            let masked = Masked::of(&body);
            assert_eq!((json!(masked), Arc::ptr_eq(&masked.0, &body)), (json!({"url": shown}), is_shared));
        }
    }
}
