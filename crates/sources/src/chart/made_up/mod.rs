//! Keeps what a chart makes up. It is whatever differs between two renders, and the cluster holds the value to keep.

mod certificate;
mod checksum;
mod salted;
mod text;

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::future::try_join_all;
use serde_json::Value;
use windlass_model::{FieldPath, Marked, Problem, Step};

use self::certificate::Certificate;
use self::text::Hole;
use super::object::{Object, counterpart, decoded, sha256};
use super::render::{Job, Render};

/// A render's objects with the live values in place of the made-up ones.
pub(super) struct Kept {
    pub objects: Vec<Object>,
    pub warnings: Vec<Problem>,
    /// Whether a live text had no place for something made up. Either that is new, or two renders agreed by chance on
    /// part of it, which two others will not.
    pub is_doubtful: bool,
    /// Whether each made-up field is now just as in the cluster, so that none of the render's own values is left.
    pub is_all_live: bool,
    /// Digests of the live salted hashes that need no renewal.
    pub sound_hashes: BTreeSet<String>,
}

/// A text in which something is made up.
struct Field {
    object: usize,
    path: FieldPath,
    /// Out of base64, which it was in `layers` times.
    fresh: String,
    layers: usize,
    holes: Vec<Hole>,
    is_live: bool,
}

pub(super) async fn keep(render: &Render, job: &Job) -> Result<Kept, Problem> {
    let cluster = &job.cluster;
    let mut objects = render.objects.clone();
    let names = steady_names(render);
    let name = FieldPath::keys(["metadata", "name"]);
    for object in &mut objects {
        let steady = names.iter().fold(object.name().to_owned(), |name, (fresh, steady)| name.replace(fresh, steady));
        if object.made_up.contains(&name) {
            name.set(&mut object.document.value, steady.into());
        }
    }
    let read = async |object: &Object| if object.made_up.is_empty() { Ok(None) } else { cluster.twin_of(object).await };
    let live = try_join_all(objects.iter().map(read)).await?;

    let mut fields = Vec::new();
    for (index, (object, live)) in objects.iter_mut().zip(&live).enumerate() {
        let rendered = render.objects[index].value();
        for path in object.made_up.clone() {
            if path == name || checksum::is_pod_annotation(object, &path) {
                continue;
            }
            let twin = object.twin.as_deref().and_then(|twin| counterpart(rendered, &path, twin));
            let live = live.as_ref().and_then(|live| live_value(rendered, &path, live));
            match (path.get(rendered), twin, &live) {
                (Some(Value::String(fresh)), Some(Value::String(twin)), _) => {
                    fields.push(Field::new(index, path, fresh, twin, live.as_ref().and_then(Value::as_str)));
                }
                (_, _, Some(live)) => path.set(&mut object.document.value, live.clone()),
                _ => {}
            }
        }
    }
    // One password may stand in several places, of which some are new.
    let found = fields.iter().flat_map(|field| &field.holes);
    let mut known: HashMap<_, _> = found.filter_map(|hole| Some((hole.fresh.clone(), hole.kept.clone()?))).collect();
    known.extend(names.clone());
    for hole in fields.iter_mut().flat_map(|field| &mut field.holes) {
        hole.kept = names.get(&hole.fresh).cloned().or(hole.kept.take()).or_else(|| known.get(&hole.fresh).cloned());
    }
    let is_doubtful = fields.iter().any(|field| field.is_live && field.holes.iter().any(|hole| hole.kept.is_none()));
    let warnings = renew_certificates(&mut fields, &objects);
    let mut sound_hashes = render.sound_hashes.clone();
    for field in &fields {
        let filled = text::fill(&field.fresh, &field.holes);
        let filled = salted::follow_passwords(&field.fresh, &filled, job, &mut sound_hashes);
        let filled = (0..field.layers).fold(filled, |text, _| STANDARD.encode(text));
        field.path.set(&mut objects[field.object].document.value, filled.into());
    }
    checksum::settle(&mut objects, render, cluster).await?;
    let is_all_live = render.objects.iter().zip(&objects).zip(&live).all(|((rendered, kept), live)| {
        let in_cluster = |path| live_value(rendered.value(), path, live.as_ref()?);
        let mut paths = rendered.made_up.iter().filter(|path| **path != name);
        paths.all(|path| in_cluster(path).is_some_and(|live| path.get(kept.value()) == Some(&live)))
    });
    Ok(Kept { objects, warnings, is_doubtful, is_all_live, sound_hashes })
}

impl Field {
    fn new(object: usize, path: FieldPath, fresh: &str, twin: &str, live: Option<&str>) -> Self {
        let (mut fresh, mut twin, mut live, mut layers) =
            (fresh.to_owned(), twin.to_owned(), live.map(str::to_owned), 0);
        while let (Some(inner), Some(inner_twin)) = (decoded(&fresh), decoded(&twin))
            && let Some(inner_live) = live.as_deref().map_or(Some(None), |live| decoded(live).map(Some))
        {
            (fresh, twin, live, layers) = (inner, inner_twin, inner_live, layers + 1);
        }
        let mut holes = Vec::new();
        if text::is_reordered(&fresh, &twin) {
            fresh = live.clone().filter(|live| text::is_reordered(&fresh, live)).unwrap_or(fresh);
        } else {
            holes = text::holes(&fresh, &twin);
            live.iter().for_each(|live| text::locate(&fresh, &mut holes, live));
        }
        Self { object, path, fresh, layers, holes, is_live: live.is_some() }
    }
}

/// The same field of the live object, where a Secret has its `stringData` in `data`.
fn live_value(rendered: &Value, path: &FieldPath, live: &Value) -> Option<Value> {
    match &path.0[..] {
        [Step::Key(field), Step::Key(key)] if field == "stringData" => {
            String::from_utf8(STANDARD.decode(live["data"][key].as_str()?).ok()?).ok().map(Value::from)
        }
        _ => counterpart(rendered, path, live).cloned(),
    }
}

/// What replaces each random part of a name. No live object can be found by such a name, so it is derived from the
/// rest of the render: it stays while nothing changes, and a Job that has it runs again when something does.
fn steady_names(render: &Render) -> HashMap<String, String> {
    let random = render.objects.iter().filter_map(|object| {
        let twin = object.twin.as_ref()?["metadata"]["name"].as_str()?;
        Some(text::holes(object.name(), twin))
    });
    let holes: Vec<_> = random.flatten().collect();
    if holes.is_empty() {
        return HashMap::new();
    }
    let without_chance = |object: &Object| {
        let secret = [&object.made_up[..], &object.document.secret].concat();
        Marked { value: object.value().clone(), secret, unknown: Vec::new() }.masked()
    };
    let seed = Value::from_iter(render.objects.iter().map(without_chance)).to_string();
    let steady = |(position, hole): (usize, Hole)| {
        let letters = sha256([seed.as_bytes(), position.to_string().as_bytes()]);
        (hole.fresh.clone(), letters.chars().take(hole.fresh.len()).collect())
    };
    holes.into_iter().enumerate().map(steady).collect()
}

/// A CA and what it signed only work together. If one of them is missing, is for other names or is about to expire,
/// all are made anew, with the keys that lie beside them.
fn renew_certificates(fields: &mut [Field], objects: &[Object]) -> Vec<Problem> {
    let holes = || fields.iter().flat_map(|field| field.holes.iter().map(move |hole| (field.object, hole)));
    let is_key = |hole: &Hole| hole.fresh.starts_with("-----BEGIN") && hole.fresh.ends_with("PRIVATE KEY-----");
    let lacks_key = |of: usize| holes().any(|(object, hole)| object == of && is_key(hole) && hole.kept.is_none());
    let mut reasons = HashMap::new();
    for (object, hole) in holes() {
        let Some(fresh) = Certificate::read(&hole.fresh) else { continue };
        let has_steady_names = Certificate::read(&hole.twin).is_some_and(|twin| twin.names == fresh.names);
        let reason = match hole.kept.as_deref().map(Certificate::read) {
            None => "one of them is not in the cluster",
            Some(_) if lacks_key(object) => "the key of one is not in the cluster",
            // Someone put in a certificate of their own.
            Some(Some(live)) if live.issuer != fresh.issuer => continue,
            Some(Some(live)) if has_steady_names && live.names != fresh.names => "the names in one have changed",
            Some(Some(live)) if live.is_expiring() => "one of them is about to expire",
            Some(_) => continue,
        };
        reasons.insert(fresh.issuer, reason);
    }
    let reason_for = |hole: &Hole| reasons.get(&Certificate::read(&hole.fresh)?.issuer).copied();
    let holders: HashMap<_, _> = holes().filter_map(|(object, hole)| Some((object, reason_for(hole)?))).collect();
    let is_renewed =
        |(object, hole): &(usize, &Hole)| reason_for(hole).is_some() || (is_key(hole) && holders.contains_key(object));
    let renewed: HashSet<_> = holes().filter(is_renewed).map(|(_, hole)| hole.fresh.clone()).collect();

    let mut warnings = Vec::new();
    for field in fields {
        for hole in field.holes.iter_mut().filter(|hole| renewed.contains(&hole.fresh)) {
            if let (Some(_), Some(reason)) = (hole.kept.take(), holders.get(&field.object)) {
                let (kind, name) = (objects[field.object].kind(), objects[field.object].name());
                warnings
                    .push(Problem::warning(format!("the certificates in {kind}/{name} are made anew, as {reason}")));
            }
        }
    }
    warnings
}
