//! The Applications of an ApplicationSet whose generators need nothing but the files.

use std::sync::LazyLock;

use globset::GlobBuilder;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use windlass_model::Problem;

use crate::import::objects::{entries, items, spelt, text};
use crate::import::repository::{Repository, relative, walk};

/// `{{name}}`, or `{{ .name }}` in a Go template.
static PARAMETER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{\{\s*\.?([\w.]+)\s*\}\}").ok());

pub(super) fn applications(set: &Value, repository: &Repository) -> Result<Vec<Value>, Problem> {
    let hint = "write a source for each, or one with `cluster` and `when`";
    let mut made = Vec::new();
    for generator in items(&set["spec"]["generators"]) {
        let parameters = match entries(generator).map(|(key, _)| key.as_str()).collect::<Vec<_>>()[..] {
            ["list"] => items(&generator["list"]["elements"]).to_vec(),
            ["git"] if generator["git"]["files"].is_null() => directories(&generator["git"]["directories"], repository),
            ref others => return Err(Problem::error(format!("it has a `{}` generator", others.join("` `"))).hint(hint)),
        };
        made.extend(parameters.iter().map(|parameters| filled(&set["spec"]["template"], parameters)));
    }
    let is_unfilled = |it: &Value| it.to_string().contains("{{");
    if made.is_empty() || made.iter().any(is_unfilled) || !set["spec"]["templatePatch"].is_null() {
        return Err(
            Problem::error("it generates nothing here, or its template does more than fill in names").hint(hint)
        );
    }
    Ok(made)
}

fn directories(patterns: &Value, repository: &Repository) -> Vec<Value> {
    let fits = |path: &str, is_excluding: bool| {
        let patterns = items(patterns).iter().filter(|it| (it["exclude"] == true) == is_excluding);
        let mut globs =
            patterns.filter_map(|it| GlobBuilder::new(text(&it["path"])).literal_separator(true).build().ok());
        globs.any(|glob| glob.compile_matcher().is_match(path))
    };
    let parameters = |path: String| {
        let base = path.rsplit('/').next().unwrap_or_default();
        let normalized = base.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        json!({"path": path, "path.path": path, "path.basename": base, "path.basenameNormalized": normalized})
    };
    let folders = walk(&repository.root).flatten().filter(|it| it.file_type().is_dir() && it.depth() > 0);
    let paths = folders.map(|it| relative(it.path(), &repository.root));
    paths.filter(|path| fits(path, false) && !fits(path, true)).map(parameters).collect()
}

fn filled(template: &Value, parameters: &Value) -> Value {
    let value = |found: &Captures| {
        let nested = || parameters.pointer(&format!("/{}", found[1].replace('.', "/")));
        parameters.get(&found[1]).or_else(nested).map_or(found[0].to_owned(), spelt)
    };
    match (template, &*PARAMETER) {
        (Value::String(text), Some(pattern)) => pattern.replace_all(text, value).into(),
        (Value::Array(items), _) => items.iter().map(|item| filled(item, parameters)).collect(),
        (Value::Object(map), _) => map.iter().map(|(key, item)| (key.clone(), filled(item, parameters))).collect(),
        _ => template.clone(),
    }
}
