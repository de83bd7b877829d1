//! The guarantee: what the file says is there, what left the file is gone, and the rest stays.
//!
//! A server-side apply does not give it, as the server keeps any field that has a co-owner. So every result is checked
//! here, and one that fails is mended by a three-way merge. Both are the same walk, and need no server and no schema.

use serde_json::{Map, Value};
use windlass_model::{FieldPath, Step};

use crate::field_set::{FieldSet, ListType};
use crate::json::{self, items};
use crate::kinds::AMOUNT_MAPS;

/// An object's file, now and as it was last applied.
#[derive(Clone, Copy)]
pub(crate) struct Files<'a> {
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    /// Each as the server would store it, respelt and with its defaults.
    old_defaulted: Option<&'a Value>,
    new_defaulted: Option<&'a Value>,
}

/// A place where an object is not what the files make it.
#[derive(Debug, PartialEq)]
pub(crate) struct Breach {
    pub path: FieldPath,
    pub kind: BreachKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BreachKind {
    /// The file says otherwise.
    Differs,
    /// It has left the file.
    Left,
    /// It has left the file, and the server would fill in something else.
    NotReset,
    /// It is a default whose cause has left the file.
    StaleDefault,
}

impl<'a> Files<'a> {
    pub fn new(old: &'a Value, new: &'a Value) -> Self {
        Self { old: Some(old), new: Some(new), old_defaulted: Some(old), new_defaulted: Some(new) }
    }

    /// With the server's own forms, defaults go with their cause, and the server's spelling of a value counts.
    pub fn defaulted(self, old: Option<&'a Value>, new: Option<&'a Value>) -> Self {
        // Without the new form, every default of the old one would seem to have lost its cause.
        let Some(new) = new else { return self };
        Self { old_defaulted: old.or(self.old), new_defaulted: Some(new), ..self }
    }

    /// Where an object from the server breaks the guarantee.
    pub fn breaches(self, object: &Value) -> Vec<Breach> {
        let mut walk = Walk { allows_respelling: true, breaches: Vec::new() };
        walk.value(self, Some(object.clone()), Some(&FieldSet::of_everyone(object)), &FieldPath::default());
        walk.breaches
    }

    /// The object to send so that the guarantee holds. `shape` tells which lists are merged item by item.
    pub fn merge(self, live: &Value, shape: &FieldSet) -> Value {
        self.walk(live, shape, false)
    }

    /// What the server would probably make of that, for when it cannot be asked.
    pub fn estimate(self, live: &Value) -> Value {
        self.walk(live, &FieldSet::of_everyone(live), true)
    }

    fn walk(self, live: &Value, shape: &FieldSet, allows_respelling: bool) -> Value {
        let mut walk = Walk { allows_respelling, breaches: Vec::new() };
        walk.value(self, Some(live.clone()), Some(shape), &FieldPath::default()).unwrap_or_default()
    }

    fn part(self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let [old, new, old_defaulted, new_defaulted] =
            [self.old, self.new, self.old_defaulted, self.new_defaulted].map(|side| side.and_then(&pick));
        Self { old, new, old_defaulted, new_defaulted }
    }

    /// Whether the server stores the file's value in another form, or not at all.
    fn is_respelt(self) -> bool {
        self.new.is_some_and(|new| !covers(self.new_defaulted.unwrap_or(&Value::Null), new))
    }

    /// Why a value must go that the file does not have, if it must.
    fn reason_to_remove(self, value: &Value) -> Option<BreachKind> {
        match (self.old, self.old_defaulted, self.new_defaulted) {
            (_, _, Some(default)) if default == value => None,
            (Some(_), _, Some(_)) => Some(BreachKind::NotReset),
            (Some(_), _, None) => Some(BreachKind::Left),
            (None, Some(_), None) => Some(BreachKind::StaleDefault),
            // Any other value is someone's choice, or was made up for this one object, as a Job's selector is.
            (None, Some(default), Some(_)) if default == value => Some(BreachKind::StaleDefault),
            (None, ..) => None,
        }
    }
}

struct Walk {
    allows_respelling: bool,
    breaches: Vec<Breach>,
}

impl Walk {
    fn note(&mut self, path: &FieldPath, kind: BreachKind) {
        self.breaches.push(Breach { path: path.clone(), kind });
    }

    /// What belongs at one place of the object, given what is there.
    fn value(
        &mut self,
        files: Files,
        value: Option<Value>,
        shape: Option<&FieldSet>,
        path: &FieldPath,
    ) -> Option<Value> {
        let Some(model) = files.new.or(files.old).or(files.old_defaulted) else { return value };
        match value.filter(|value| !value.is_null() || model.is_null()) {
            None => self.missing(files, path),
            Some(Value::Object(map)) if model.is_object() && !self.is_atomic(files, shape) => {
                self.map(files, map, shape, path)
            }
            Some(Value::Array(list)) if model.is_array() => match ListType::of(shape, &list) {
                ListType::Atomic => self.atomic_list(files, list, path),
                list_type => self.list(files, list, &list_type, shape, path),
            },
            Some(value) => self.leaf(files, value, path),
        }
    }

    /// A map that is owned as one, such as a selector, is replaced whole.
    fn is_atomic(&self, files: Files, shape: Option<&FieldSet>) -> bool {
        let is_filled = |side: Option<&Value>| side.is_some_and(|map| !json::is_empty(map));
        !self.allows_respelling && shape.is_some_and(FieldSet::is_empty) && is_filled(files.old) && is_filled(files.new)
    }

    fn missing(&mut self, files: Files, path: &FieldPath) -> Option<Value> {
        let new = files.new?;
        // An apply that takes the last key out of a map takes the map too, and its presence may be a switch.
        let was_emptied = new.is_object() && files.old.is_some_and(|old| old != new);
        let is_left_out = files.new_defaulted.is_none() || (is_zero(new) && !was_emptied);
        if self.allows_respelling && is_left_out {
            return None;
        }
        self.note(path, BreachKind::Differs);
        Some(new.clone())
    }

    fn leaf(&mut self, files: Files, value: Value, path: &FieldPath) -> Option<Value> {
        let Some(new) = files.new else {
            let Some(kind) = files.reason_to_remove(&value) else { return Some(value) };
            self.note(path, kind);
            return None;
        };
        let is_equivalent = || covers(&value, new) || is_same_amount(&value, new, path) || files.is_respelt();
        if *new == value || (self.allows_respelling && is_equivalent()) {
            return Some(value);
        }
        self.note(path, BreachKind::Differs);
        Some(new.clone())
    }

    fn map(
        &mut self,
        files: Files,
        mut map: Map<String, Value>,
        shape: Option<&FieldSet>,
        path: &FieldPath,
    ) -> Option<Value> {
        let was_empty = map.is_empty();
        let sides: Vec<_> = [files.new, files.old, files.old_defaulted].into_iter().flatten().collect();
        for (number, side) in sides.iter().enumerate() {
            let keys = side.as_object().into_iter().flat_map(Map::keys);
            for key in keys.filter(|key| sides[..number].iter().all(|earlier| earlier.get(key).is_none())) {
                let (value, shape) = (map.get_mut(key).map(Value::take), shape.and_then(|shape| shape.field(key)));
                match self.value(files.part(|side| side.get(key)), value, shape, &path.join(key.as_str())) {
                    Some(value) => map.insert(key.clone(), value),
                    None => map.shift_remove(key),
                };
            }
        }
        self.unless_emptied(files, map.into(), was_empty, path)
    }

    /// A map or a list that has left the file goes once nobody else has anything in it.
    fn unless_emptied(&mut self, files: Files, rest: Value, was_empty: bool, path: &FieldPath) -> Option<Value> {
        if !json::is_empty(&rest) || files.new.or(files.new_defaulted).is_some() {
            return Some(rest);
        }
        // The server always writes out some empty maps, such as a container's `resources`.
        if was_empty {
            self.note(path, BreachKind::StaleDefault);
        }
        None
    }

    fn list(
        &mut self,
        files: Files,
        list: Vec<Value>,
        list_type: &ListType,
        shape: Option<&FieldSet>,
        path: &FieldPath,
    ) -> Option<Value> {
        let (was_empty, wanted) = (list.is_empty(), files.new.map_or(&[][..], items));
        let shapes = shape.map_or_else(|| vec![None; list.len()], |shape| shape.match_items(&list));
        let files_of = |item: &Value| files.part(|side| items(side).iter().find(|it| list_type.is_same(it, item)));
        // Each item, with its position in the file.
        let mut merged: Vec<(Option<usize>, Value)> = Vec::new();
        for (index, (item, shape)) in list.into_iter().zip(shapes).enumerate() {
            let (files, path) = (files_of(&item), path.join(index));
            let position = wanted.iter().position(|it| list_type.is_same(it, &item));
            match (files.new.or(files.new_defaulted), files.old, files.old_defaulted) {
                (Some(_), ..) => merged.extend(self.value(files, Some(item), shape, &path).map(|it| (position, it))),
                (None, Some(_), _) => self.note(&path, BreachKind::Left),
                (None, None, Some(_)) => self.note(&path, BreachKind::StaleDefault),
                (None, None, None) => merged.push((None, item)),
            }
        }
        for (position, item) in wanted.iter().enumerate() {
            if !merged.iter().any(|(other, _)| *other == Some(position)) {
                merged.extend(self.missing(files_of(item), path).map(|item| (Some(position), item)));
            }
        }
        // Old servers keep the live order, which matters for init containers. Others' items keep their places.
        let mut declared: Vec<_> = merged.iter().filter(|(position, _)| position.is_some()).cloned().collect();
        if !declared.is_sorted_by_key(|(position, _)| *position) {
            self.note(path, BreachKind::Differs);
            declared.sort_by_key(|(position, _)| *position);
            let places = merged.iter_mut().filter(|(position, _)| position.is_some());
            places.zip(declared).for_each(|(place, item)| *place = item);
        }
        self.unless_emptied(files, merged.into_iter().map(|(_, item)| item).collect(), was_empty, path)
    }

    /// It is sent whole. It is checked item by item, as the server fills in defaults there too.
    fn atomic_list(&mut self, files: Files, list: Vec<Value>, path: &FieldPath) -> Option<Value> {
        let length = list.len();
        let is_aligned = files.new.is_some_and(|new| items(new).len() == length);
        if !self.allows_respelling || !is_aligned || files.is_respelt() {
            return self.leaf(files, list.into(), path);
        }
        let item = |(index, item): (usize, Value)| {
            let files = files.part(|side| side.get(index).filter(|_| items(side).len() == length));
            self.value(files, Some(item), None, &path.join(index)).unwrap_or_default()
        };
        Some(list.into_iter().enumerate().map(item).collect())
    }
}

/// Whether a stored value says all that a file's value does, in the spellings that every server has.
fn covers(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Null, _) => is_zero(wanted),
        (Value::Object(_), Value::Object(map)) => map.iter().all(|(key, part)| covers(&stored[key], part)),
        (Value::Array(stored), Value::Array(wanted)) => {
            stored.len() == wanted.len() && stored.iter().zip(wanted).all(|(stored, wanted)| covers(stored, wanted))
        }
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        _ => stored == wanted,
    }
}

/// `0.5` and `500m`. Elsewhere they are different text.
fn is_same_amount(one: &Value, other: &Value, path: &FieldPath) -> bool {
    let is_amount = matches!(path.0.as_slice(), [.., Step::Key(map), _] if AMOUNT_MAPS.contains(&map.as_str()));
    let both = json::amount(one).zip(json::amount(other));
    is_amount && both.is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-12)
}

/// The server leaves most such values out.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_zero),
        _ => json::is_empty(value) || value == "" || value == false || value == 0,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use serde_json::json;

    use super::*;

    /// Files, their dry-runs under a spare name, the live object and a dry-run apply, from Kubernetes 1.34.3.
    static RECORDED: LazyLock<Value> =
        LazyLock::new(|| serde_json::from_str(include_str!("../../tests/recorded/updates.json")).unwrap());

    fn files(case: &str) -> Files<'static> {
        let case = &RECORDED[case];
        Files::new(&case["old"], &case["new"]).defaulted(Some(&case["oldDefaulted"]), Some(&case["newDefaulted"]))
    }

    fn breaches(case: &str) -> Vec<(String, BreachKind)> {
        let breaches = files(case).breaches(&RECORDED[case]["applied"]);
        breaches.into_iter().map(|breach| (breach.path.to_string(), breach.kind)).collect()
    }

    fn merged(case: &str) -> Value {
        let live = &RECORDED[case]["live"];
        files(case).merge(live, &FieldSet::of_everyone(live))
    }

    #[test]
    fn what_a_co_owner_kept_goes_and_what_others_added_stays() {
        let found = breaches("shared variable");
        assert!(matches!(&found[..], [(path, BreachKind::Left)] if path.contains(".env[")), "{found:?}");
        let pod = merged("shared variable")["spec"]["template"]["spec"].take();
        assert_eq!(pod["containers"][0]["env"], json!([{"name": "THEIRS", "value": "2"}]));
    }

    #[test]
    fn a_default_goes_with_its_cause() {
        assert_eq!(merged("strategy")["spec"]["strategy"], json!({"type": "Recreate"}));
        let pod = "spec.template.spec";
        assert_eq!(
            breaches("account"),
            [
                (format!("{pod}.serviceAccountName"), BreachKind::Left),
                (format!("{pod}.serviceAccount"), BreachKind::StaleDefault)
            ]
        );
        assert!(!merged("account")["spec"].to_string().contains("ops"));
    }

    #[test]
    fn the_servers_spelling_is_no_breach() {
        assert_eq!(breaches("respelt"), []);
        let case = &RECORDED["respelt"];
        assert_eq!(Files::new(&case["old"], &case["new"]).breaches(&case["applied"]).len(), 1, "only `sizeLimit`");
    }

    #[test]
    fn what_the_server_made_up_for_one_object_is_no_default() {
        assert_eq!(breaches("job"), []);
        let (merged, live) = (merged("job"), &RECORDED["job"]["live"]);
        assert_eq!(merged["spec"]["selector"], live["spec"]["selector"]);
        assert_eq!(
            (merged["spec"].get("backoffLimit"), &merged["spec"]["template"]),
            (None, &live["spec"]["template"])
        );
    }

    #[test]
    fn a_map_that_the_file_empties_must_stay() {
        let (old, new) = (json!({"spec": {"auto": {"b": 1}}}), json!({"spec": {"auto": {}}}));
        let files = Files::new(&old, &new);
        assert_eq!(files.breaches(&json!({"spec": {}})).len(), 1);
        assert_eq!(files.merge(&old, &FieldSet::default()), new);
    }

    #[test]
    fn items_take_the_files_order_around_those_of_others() {
        let named = |names: &[&str]| json!({"list": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
        let file = named(&["b", "c", "a"]);
        assert_eq!(Files::new(&file, &file).estimate(&named(&["a", "theirs", "b"])), named(&["b", "theirs", "c", "a"]));
    }
}
