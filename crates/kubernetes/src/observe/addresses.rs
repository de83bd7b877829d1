//! A Service's addresses and node ports, which the server allocates and no two Services can share.

use serde_json::Value;
use windlass_model::FieldPath;

use crate::json::items;

const ALLOCATED: [&str; 3] = ["clusterIP", "clusterIPs", "healthCheckNodePort"];

/// Where an object has one. `None` is a choice of the file's, and no address.
fn places(object: &Value) -> Vec<FieldPath> {
    if object["kind"] != "Service" || object["apiVersion"] != "v1" {
        return Vec::new();
    }
    let ports = 0..items(&object["spec"]["ports"]).len();
    let ports = ports.map(|index| FieldPath::keys(["spec", "ports"]).join(index).join("nodePort"));
    let all = ALLOCATED.into_iter().map(|field| FieldPath::keys(["spec", field])).chain(ports);
    all.filter(|path| path.get(object).is_some_and(|value| value != "None" && value[0] != "None")).collect()
}

/// The addresses and ports that an object has or asks for.
pub(super) fn held_by(object: &Value) -> Vec<&Value> {
    let values = places(object).into_iter().filter_map(|path| path.get(object));
    values.flat_map(|value| if value.is_array() { items(value) } else { std::slice::from_ref(value) }).collect()
}

/// The object without them. One that leaves the file stays allocated, and one in use cannot be tried under another name.
pub(super) fn without(mut object: Value) -> Value {
    for path in places(&object) {
        path.remove(&mut object);
    }
    object
}

/// The stand-ins in a dry-run's result for those that only a real write allocates.
pub(super) fn placeholders(result: &Value, file: &Value, live: &Value) -> Vec<FieldPath> {
    let known = [held_by(file), held_by(live)].concat();
    let is_new = |value: &Value| !known.contains(&value.get(0).unwrap_or(value));
    places(result).into_iter().filter(|path| path.get(result).is_some_and(is_new)).collect()
}

/// The server accepts the removal of `clusterIP: None`, and keeps the Service headless.
pub(super) fn stops_being_headless(previous: &Value, file: &Value, live: &Value) -> bool {
    let spec = &file["spec"];
    let asks_for_address = ALLOCATED[..2].iter().all(|field| spec[field].is_null()) && spec["type"] != "ExternalName";
    asks_for_address && [previous, live].iter().all(|it| it["kind"] == "Service" && it["spec"]["clusterIP"] == "None")
}
