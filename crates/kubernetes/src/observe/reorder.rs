//! Putting named list items in the order of the file, which an apply does not do on old servers.

use serde_json::Value;

/// Reorders the items that `wanted` names, among the places that they already take. Returns whether any moved.
pub(super) fn reorder(object: &mut Value, wanted: &Value) -> bool {
    let mut moved = false;
    match (object, wanted) {
        (Value::Object(map), Value::Object(wanted)) => {
            for (key, wanted) in wanted {
                moved |= map.get_mut(key).is_some_and(|part| reorder(part, wanted));
            }
        }
        (Value::Array(items), Value::Array(wanted)) => {
            let Some(places) = places(items, wanted) else { return false };
            for (&place, wanted) in places.iter().zip(wanted) {
                moved |= reorder(&mut items[place], wanted);
            }
            if !places.is_sorted() {
                let in_order: Vec<_> = places.iter().map(|&place| items[place].take()).collect();
                let mut places = places;
                places.sort_unstable();
                places.into_iter().zip(in_order).for_each(|(place, item)| items[place] = item);
                moved = true;
            }
        }
        _ => {}
    }
    moved
}

/// Where each wanted item is, if its name picks exactly one.
fn places(items: &[Value], wanted: &[Value]) -> Option<Vec<usize>> {
    let mut places = Vec::new();
    for item in wanted {
        let name = item["name"].as_str()?;
        let mut found = (0..items.len()).filter(|&place| items[place]["name"] == name);
        places.push(found.next().filter(|place| found.next().is_none() && !places.contains(place))?);
    }
    Some(places)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn other_peoples_items_keep_their_places() {
        let mut live = json!({"init": [{"name": "a", "default": 1}, {"name": "injected"}, {"name": "b"}]});
        let wanted = json!({"init": [{"name": "b"}, {"name": "a"}]});
        assert!(super::reorder(&mut live, &wanted));
        assert_eq!(live, json!({"init": [{"name": "b"}, {"name": "injected"}, {"name": "a", "default": 1}]}));
        assert!(!super::reorder(&mut live, &wanted));
    }
}
