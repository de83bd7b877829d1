//! Rewrites a built-in object, keeping its meaning, so that server-side apply does what its author expects.

use serde_json::Value;
use windlass_model::{Address, FieldPath, Marked};

use crate::ignore::drop_placeholders;
use crate::json;
use crate::kinds::{self, AMOUNT_MAPS};

/// Maps of text, in which a null means the empty string.
const TEXT_MAPS: [&str; 4] = ["data", "binaryData", "labels", "annotations"];

/// Amounts that stand outside any map of them.
const LONE_AMOUNTS: [&str; 2] = ["sizeLimit", "divisor"];

/// Fields that hold a schema or other free-form JSON, in which a null may be meant.
const FREE_FORM: [&str; 2] = ["openAPIV3Schema", "parameters"];

pub(crate) fn normalise(body: &mut Marked, address: &Address) {
    respell(&mut body.value);
    drop_placeholders(&mut body.value, address);
    spell_out_defaults(body, address);
}

/// In a built-in kind a null means "not set", but an apply would claim the field and clash with whoever sets it.
/// An amount may be a number, but an apply to an old server only takes text.
fn respell(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|key, part| {
            match part {
                Value::Object(texts) if TEXT_MAPS.contains(&key.as_str()) => {
                    texts.values_mut().filter(|text| text.is_null()).for_each(|text| *text = "".into());
                }
                Value::Object(amounts) if AMOUNT_MAPS.contains(&key.as_str()) => amounts.retain(|_, amount| {
                    if amount.is_number() {
                        *amount = amount.to_string().into();
                    }
                    !amount.is_null()
                }),
                Value::Number(amount) if LONE_AMOUNTS.contains(&key.as_str()) => *part = amount.to_string().into(),
                _ if FREE_FORM.contains(&key.as_str()) => {}
                _ => respell(part),
            }
            !part.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(respell),
        _ => {}
    }
}

fn spell_out_defaults(body: &mut Marked, address: &Address) {
    // It is part of a port's merge key, which old servers do not default.
    fn name_protocol(port: &mut Value) {
        if let Some(port) = port.as_object_mut() {
            port.entry("protocol").or_insert_with(|| "TCP".into());
        }
    }
    if address.is("", "Service") {
        items_mut(&mut body.value, &["spec", "ports"]).for_each(name_protocol);
    }
    // The server works these out only once, so egress rules that came or went later would not count.
    let spec = &body.value["spec"];
    if address.is("networking.k8s.io", "NetworkPolicy")
        && spec.is_object()
        && json::is_empty(&spec["policyTypes"])
        && !body.has_unknown_at(&FieldPath::keys(["spec", "egress"]))
    {
        let types = if json::is_empty(&spec["egress"]) { &["Ingress"][..] } else { &["Ingress", "Egress"] };
        json::set(&mut body.value, &["spec", "policyTypes"], types);
    }
    let Some(keys) = kinds::pod_spec_keys(address) else { return };
    let alias_is_secret = body.has_secret_at(&FieldPath::keys(keys.iter().copied()).join("serviceAccount"));
    let Some(pod) = json::at_mut(&mut body.value, keys) else { return };
    for list in ["initContainers", "containers"] {
        items_mut(pod, &[list]).for_each(|container| items_mut(container, &["ports"]).for_each(name_protocol));
    }
    // The server copies the old field to the new one, and from then on ignores changes to the old one.
    if let Some(account) = pod.get("serviceAccount").filter(|_| pod.get("serviceAccountName").is_none()).cloned() {
        json::set(pod, &["serviceAccountName"], account);
        body.secret.extend(alias_is_secret.then(|| FieldPath::keys(keys.iter().copied()).join("serviceAccountName")));
    }
}

fn items_mut<'v>(root: &'v mut Value, keys: &[&str]) -> std::slice::IterMut<'v, Value> {
    json::at_mut(root, keys).and_then(Value::as_array_mut).map(|items| items.iter_mut()).unwrap_or_default()
}
