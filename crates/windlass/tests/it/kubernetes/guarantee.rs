//! Whatever happens to the files, the CRDs and the live objects: what the files say is there, what left them is gone,
//! the rest stays, and the plan said so. The oracle reads the live objects, and shares no code with windlass.

use fastrand::Rng;
use serde_json::{Value, json};

use super::lab::*;

const ROUNDS: usize = 8;
const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Named values in order, which is all that the oracle knows of a map or a list.
type Entries = Vec<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Map,
    /// A map that the server replaces whole.
    AtomicMap,
    Variables,
    Ports,
    /// Lists of a Widget, which its CRD makes atomic or not.
    WidgetItems,
    WidgetTags,
}

/// A map or a list in one of the samples.
#[derive(Debug)]
struct Slot {
    sample: usize,
    pointer: String,
    form: Form,
}

impl Slot {
    fn read(&self, object: &Value) -> Entries {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let entry = |item: &Value| match self.form {
            Form::WidgetTags => (text(item), String::new()),
            Form::Ports => (text(&item["name"]), text(&item["targetPort"])),
            _ => (text(&item["name"]), text(&item["value"])),
        };
        let entries: Entries = match object.pointer(&self.pointer) {
            Some(Value::Object(map)) => map.iter().map(|(key, value)| (key.clone(), text(value))).collect(),
            Some(Value::Array(items)) => items.iter().map(entry).collect(),
            _ => Vec::new(),
        };
        entries.into_iter().filter(|(key, _)| KEYS.contains(&key.as_str())).collect()
    }

    fn value(&self, entries: &Entries) -> Value {
        let entries = entries.iter();
        let port = |(name, target): &(String, String)| {
            let (port, target) = (name.as_bytes()[0], target.parse::<u16>().unwrap());
            json!({"name": name, "port": port, "protocol": "TCP", "targetPort": target})
        };
        match self.form {
            Form::Map | Form::AtomicMap => Value::Object(entries.map(|(key, it)| (key.clone(), json!(it))).collect()),
            Form::Variables | Form::WidgetItems => entries.map(|(key, it)| json!({"name": key, "value": it})).collect(),
            Form::Ports => entries.map(port).chain([json!({"name": "web", "port": 80, "protocol": "TCP"})]).collect(),
            Form::WidgetTags => entries.map(|(key, _)| json!(key)).collect(),
        }
    }

    /// Adds, changes, removes or reorders.
    fn edited(&self, mut entries: Entries, random: &mut Rng) -> Entries {
        let key = random.choice(KEYS).unwrap().to_owned();
        // Four digits are also base64, for the Secret.
        let value = if self.form == Form::WidgetTags { String::new() } else { random.u16(1000..1004).to_string() };
        match (random.u8(..6), entries.iter().position(|(other, _)| *other == key)) {
            (0, _) => entries.reverse(),
            (1, _) => entries.clear(),
            (2 | 3, Some(position)) => drop(entries.remove(position)),
            (_, Some(position)) => entries[position].1 = value,
            (_, None) => entries.insert(random.usize(..=entries.len()), (key, value)),
        }
        entries
    }
}

fn samples(stack: &str) -> (Vec<Value>, Vec<Slot>) {
    let samples = vec![
        with(&deployment("web"), "/spec/replicas", 0),
        config_map("notes", json!({})),
        object("v1", "Secret", "key", json!({})),
        service("web"),
        widget(stack, "one", json!({"size": 1})),
    ];
    let slots = [
        (0, format!("{CONTAINER}/env"), Form::Variables),
        (0, format!("{POD}/nodeSelector"), Form::AtomicMap),
        (0, "/spec/template/metadata/annotations".into(), Form::Map),
        (1, "/data".into(), Form::Map),
        (1, "/metadata/labels".into(), Form::Map),
        (2, "/data".into(), Form::Map),
        (3, "/spec/ports".into(), Form::Ports),
        (4, "/spec/options".into(), Form::Map),
        (4, "/spec/items".into(), Form::WidgetItems),
        (4, "/spec/tags".into(), Form::WidgetTags),
    ];
    (samples, slots.into_iter().map(|(sample, pointer, form)| Slot { sample, pointer, form }).collect())
}

fn definition(stack: &str, lists_are_atomic: bool) -> Value {
    let text = json!({"type": "string"});
    let item = json!({"type": "object", "required": ["name"], "properties": {"name": text, "value": text}});
    let (mut items, mut tags) = (json!({"type": "array", "items": item}), json!({"type": "array", "items": text}));
    if !lists_are_atomic {
        items = with(&with(&items, "/x-kubernetes-list-type", "map"), "/x-kubernetes-list-map-keys", json!(["name"]));
        tags = with(&tags, "/x-kubernetes-list-type", "set");
    }
    let options = json!({"type": "object", "additionalProperties": text});
    widgets(stack, json!({"size": {"type": "integer"}, "options": options, "items": items, "tags": tags}))
}

struct World {
    lab: Lab<'static>,
    files: Vec<Value>,
    slots: Vec<Slot>,
    lists_are_atomic: bool,
    random: Rng,
}

impl World {
    fn declare(&self) -> &Lab<'static> {
        self.lab.declare(self.files.iter().chain([&definition(&self.lab.name, self.lists_are_atomic)]))
    }

    fn disturb(&mut self) {
        let Self { lab, files, slots, random, .. } = self;
        let slot = &slots[random.usize(..slots.len())];
        let file = &mut files[slot.sample];
        let live = lab.live(file);
        let declared = slot.read(file);
        let mut write = |entries: Entries, random: &mut Rng| {
            let is_left_out = entries.is_empty() && slot.form != Form::Ports && random.bool();
            *file = with(file, &slot.pointer, if is_left_out { Value::Null } else { slot.value(&entries) });
        };
        match random.u8(..20) {
            0..7 => write(slot.edited(declared, random), random),
            // A hotfix is committed.
            7..10 => write(slot.read(&live), random),
            _ if live.is_null() => {}
            10 => lab.delete(file),
            11..15 => {
                let entries = slot.edited(slot.read(&live), random);
                let edited = with(&live, &slot.pointer, with_our_label(slot.value(&entries), &live, slot));
                // A controller's write in between only makes this one a miss.
                let _ = lab.cluster.request(
                    "PUT",
                    &format!("{}?fieldManager=ana", lab.url(file)),
                    Some(("application/json", &edited)),
                );
            }
            // Another tool applies the same values, or nearly, and so shares them.
            _ => {
                let entries = if random.bool() { slot.read(&live) } else { slot.edited(slot.read(&live), random) };
                let theirs = with(&bare(file), &slot.pointer, slot.value(&entries));
                let path = format!("{}?fieldManager=tool-{}&force=true", lab.url(file), slot.pointer.replace('/', "-"));
                lab.cluster.request("PATCH", &path, Some(("application/apply-patch+yaml", &theirs))).unwrap();
            }
        }
    }

    fn live(&self) -> Vec<Value> {
        self.files.iter().map(|file| self.lab.live(file)).collect()
    }
}

/// Only what identifies an object and its container.
fn bare(file: &Value) -> Value {
    let bare =
        json!({"apiVersion": file["apiVersion"], "kind": file["kind"], "metadata": {"name": file["metadata"]["name"]}});
    if file.pointer(CONTAINER).is_some() {
        with(&bare, &format!("{POD}/containers"), json!([{"name": "main"}]))
    } else {
        bare
    }
}

/// Taking our label off would make it an adoption.
fn with_our_label(mut value: Value, live: &Value, slot: &Slot) -> Value {
    const LABEL: &str = "applyset.kubernetes.io/part-of";
    if slot.pointer == "/metadata/labels" {
        value[LABEL] = live["metadata"]["labels"][LABEL].clone();
    }
    value
}

fn check_slot(slot: &Slot, is_atomic: bool, [old_file, file, before, after]: [Entries; 4]) -> Result<(), String> {
    let has = |entries: &Entries, key: &String| entries.iter().any(|(other, _)| other == key);
    let sorted = |mut entries: Entries| {
        entries.sort();
        entries
    };
    let in_order =
        |entries: Entries| if matches!(slot.form, Form::Map | Form::AtomicMap) { sorted(entries) } else { entries };
    let declared: Entries = after.iter().filter(|(key, _)| has(&file, key)).cloned().collect();
    let rest = |entries: &Entries| {
        sorted(entries.iter().filter(|(key, _)| !has(&file, key) && !has(&old_file, key)).cloned().collect())
    };
    let fault = if in_order(declared) != in_order(file.clone()) {
        "what the file says is not there"
    } else if old_file.iter().any(|(key, _)| !has(&file, key) && has(&after, key)) {
        "what left the file is not gone"
    } else if !is_atomic && rest(&before) != rest(&after) {
        "the rest did not stay"
    } else {
        return Ok(());
    };
    Err(format!("{fault} in {slot:?}\nold file {old_file:?}\nfile {file:?}\nbefore {before:?}\nafter {after:?}"))
}

fn holds(seed: u64) {
    let lab = Lab::new();
    let (files, slots) = samples(&lab.name);
    let mut world = World { lab, files, slots, lists_are_atomic: true, random: Rng::with_seed(seed) };
    world.files[3] = with(&world.files[3], "/spec/ports", world.slots[6].value(&Vec::new()));
    world.declare().apply("");
    let mut changes_seen = 0;
    for round in 0..ROUNDS {
        let (old_files, were_atomic, when) =
            (world.files.clone(), world.lists_are_atomic, format!("seed {seed}, round {round}"));
        (0..12).for_each(|_| world.disturb());
        world.lists_are_atomic ^= world.random.u8(..4) == 0;
        let (lab, before) = (world.declare(), world.live());
        let plan = |flags: &str| lab.run(&format!("plan -o json {flags}")).succeeds().json()["changes"].clone();
        let planned = plan("");
        assert_eq!(planned, plan("--thorough"), "{when}");
        lab.apply("--force-conflicts");
        let after = world.live();
        for slot in &world.slots {
            let is_widget_list = matches!(slot.form, Form::WidgetItems | Form::WidgetTags);
            let is_atomic = slot.form == Form::AtomicMap || (is_widget_list && (were_atomic || world.lists_are_atomic));
            let sides = [&old_files, &world.files, &before, &after].map(|side| slot.read(&side[slot.sample]));
            check_slot(slot, is_atomic, sides).unwrap_or_else(|fault| panic!("{when}: {fault}"));
        }
        for (before, after) in before.iter().zip(&after) {
            let content = |it: &Value| [&it["metadata"]["labels"], &it["spec"], &it["data"]].map(Value::clone);
            let kind = format!("{}/", after["kind"].as_str().unwrap());
            let is_planned =
                planned.as_array().unwrap().iter().any(|it| it["address"].as_str().unwrap().starts_with(&kind));
            let is_changed = content(before) != content(after);
            // The plan cannot be sure of an object whose CRD changes first.
            let may_differ = kind == "Widget/" && were_atomic != world.lists_are_atomic;
            assert!(is_planned == is_changed || (is_planned && may_differ), "{when}: {planned:#}\n{before}\n{after}");
            changes_seen += usize::from(is_changed);
        }
        assert_eq!([plan(""), plan("--thorough")], [json!([]), json!([])], "after {when}");
    }
    assert!(changes_seen >= ROUNDS, "the edits must bite");
}

/// `WINDLASS_TEST_SEEDS` asks for a longer run.
#[test]
#[ignore = "slow: a sweep"]
fn after_any_edits_an_apply_keeps_the_guarantee_and_its_plan_said_so() {
    let seeds = std::env::var("WINDLASS_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    (0..seeds).for_each(holds);
}
