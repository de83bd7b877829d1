//! Dynamic resource allocation.

use serde_json::{Value, json};

use super::Findings;
use super::edit::{fill, get_mut, items, relocate, take};

pub fn capacities(object: &mut Value, findings: &mut Findings) {
    let capacities =
        items(object, "spec.devices").filter_map(|device| get_mut(device, "basic.capacity")?.as_object_mut());
    for amount in capacities.flat_map(|capacity| capacity.values_mut()).filter(|amount| !amount.is_object()) {
        *amount = json!({"value": amount.take()});
        findings.note("each capacity is now under value");
    }
}

pub fn flatten(object: &mut Value, findings: &mut Findings) {
    for device in items(object, "spec.devices") {
        let Some(Value::Object(basic)) = take(device, "basic") else { continue };
        for (field, value) in basic {
            fill(device, &field, value);
        }
        findings.note("the fields of basic are now on the device itself");
    }
}

pub fn requests(object: &mut Value, findings: &mut Findings) {
    for path in ["spec.devices.requests", "spec.spec.devices.requests"] {
        for request in items(object, path) {
            for field in
                ["deviceClassName", "selectors", "allocationMode", "count", "adminAccess", "tolerations", "capacity"]
            {
                if relocate(request, field, &format!("exactly.{field}")) {
                    findings.note("a request for one class of device is now under exactly");
                }
            }
        }
    }
}
