//! The annotations by which a file speaks to windlass.

use windlass_catalog::nearest;
use windlass_model::secrecy::LITERAL;
use windlass_model::{FieldPath, KEEP, Part, Problem, Resource};

const PREFIX: &str = "windlass/";
/// What `windlass/restart-on` puts on a Pod template.
pub const RESTART_DIGEST: &str = "windlass/restart-digest";
/// What stands on a workload whose chart makes up a checksum.
const CONFIG_DIGEST: &str = "windlass/config-digest";
const KNOWN: [&str; 6] = [CONFIG_DIGEST, KEEP, LITERAL, "windlass/depends-on", "windlass/restart-on", RESTART_DIGEST];

/// Refuses a misspelt one. No server would, and an object that was meant to be kept would be deleted.
pub fn check_annotations(resource: &Resource) -> Result<(), Problem> {
    let annotations = resource.body.value["metadata"]["annotations"].as_object().into_iter().flatten();
    for (key, value) in annotations.filter(|(key, _)| key.to_ascii_lowercase().starts_with(PREFIX)) {
        let path = FieldPath::keys(["metadata", "annotations", key]);
        if !KNOWN.contains(&key.as_str()) {
            let hint = nearest(key, KNOWN).map_or("remove it".into(), |near| format!("did you mean `{near}`?"));
            return Err(resource.locate(
                Problem::error(format!("unknown annotation `{key}`")).hint(hint),
                &path,
                Part::Key,
            ));
        }
        let is_flag = |text: &str| ["true", "false"].iter().any(|flag| text.trim().eq_ignore_ascii_case(flag));
        if key == KEEP && value.as_str().is_some_and(|text| !is_flag(text)) && !resource.body.has_unknown_at(&path) {
            let problem = Problem::error(format!("`{KEEP}` must be \"true\" or \"false\""));
            return Err(resource.locate(problem.hint("write \"true\" to keep it"), &path, Part::Value));
        }
    }
    Ok(())
}
