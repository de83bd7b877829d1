//! One page of a list.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::call::Call;
use super::fields::Fields;
use super::filter::Filter;
use super::status::Status;

const DEFAULT_SIZE: usize = 50;
const LARGEST_SIZE: usize = 1000;

/// The page that `call` asks for, as `{COLLECTION: […], nextPageToken}`. `items` are in order of name, each with a
/// function that renders it. A token holds the last name given, so items that come and go never shift a page.
pub(super) fn page<'a>(
    call: &Call,
    items: impl Iterator<Item = (&'a str, impl FnOnce() -> Value)>,
    view: impl Fn(Value) -> Value,
) -> Result<Value, Status> {
    let size = match usize::try_from(call.query.integer("pageSize")) {
        Ok(0) => DEFAULT_SIZE,
        Ok(size) => size.min(LARGEST_SIZE),
        Err(_) => return Err(Status::invalid("pageSize", "must not be negative")),
    };
    let filter = Filter::parse(call.query.text("filter"))?;
    let list = format!("{}/{}?{}\n", call.name, call.collection, call.query.text("filter"));
    let after = match call.query.text("pageToken") {
        "" => String::new(),
        token => last_name(token, &list).ok_or_else(|| Status::invalid("pageToken", "it is not from this list"))?,
    };
    let rendered = items.filter(|(name, _)| *name > after.as_str()).map(|(name, render)| (name, render()));
    let mut kept = rendered.filter(|(_, item)| filter.keeps(item));
    let (names, page): (Vec<_>, Vec<_>) = kept.by_ref().take(size).map(|(name, item)| (name, view(item))).unzip();
    let mut reply = json!({});
    if let Some(last) = names.last() {
        reply.put(&call.collection, Value::Array(page));
        if kept.next().is_some() {
            reply.put("nextPageToken", json!(URL_SAFE_NO_PAD.encode(format!("{list}{last}"))));
        }
    }
    Ok(reply)
}

fn last_name(token: &str, list: &str) -> Option<String> {
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    text.strip_prefix(list).map(str::to_owned)
}
