//! Plays Bolt's part.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;
use windlass_testkit::{Cluster, Version};

/// A server with no controllers, so that nothing but a task changes an object.
pub fn server(version: Version) -> &'static Cluster {
    static SERVERS: [OnceLock<Cluster>; 3] = [const { OnceLock::new() }; 3];
    SERVERS[version as usize].get_or_init(|| Cluster::start_without_controllers(version))
}

/// Runs a task on exactly this input. With `WINDLASS_TEST_ENGINE`, the path of a module's `tasks/engine`, each task is a
/// process of its own, which is too slow in a debug build to be the default.
pub fn run_raw(input: &Value) -> Result<Value, Value> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));
    let (succeeded, result) = if let Some(engine) = std::env::var_os("WINDLASS_TEST_ENGINE") {
        let mut stdin = file(&input.to_string()).into_file();
        stdin.rewind().expect("rewound");
        let output = Command::new(engine).stdin(stdin).output().expect("the engine runs");
        (output.status.success(), serde_json::from_slice(&output.stdout).expect("one JSON value"))
    } else {
        let outcome = RUNTIME.block_on(windlass_bolt::run_task(input.to_string().as_bytes()));
        (outcome.succeeded(), outcome.result)
    };
    assert_eq!(succeeded, result.get("_error").is_none(), "{result}");
    if succeeded { Ok(result) } else { Err(result) }
}

/// Runs `kubernetes::TASK` as the cluster's administrator, unless `parameters` say otherwise.
pub fn run(cluster: &Cluster, task: &str, parameters: Value) -> Result<Value, Value> {
    let connection = json!({"kube_api": cluster.url(), "token": cluster.token(), "ca_file": cluster.ca_file()});
    run_raw(&with(with(connection, json!({"_task": format!("kubernetes::{task}")})), parameters))
}

/// `base` with the entries of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().expect("a map") {
        base[key] = value.clone();
    }
    base
}

pub fn file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a file");
    file.write_all(text.as_bytes()).expect("written");
    file
}

/// The message of a task that must fail.
#[track_caller]
pub fn message(result: Result<Value, Value>) -> String {
    let error = &result.expect_err("the task fails")["_error"];
    assert_eq!(error["kind"], "puppetlabs-kubernetes/error");
    error["msg"].as_str().expect("a message").to_owned()
}

/// An object's fields as the original tasks' parameters, with their values left typed.
pub fn as_hashes(object: &Value) -> Value {
    object.as_object().expect("a map").iter().map(|(key, value)| (key.to_lowercase(), value.clone())).collect()
}

/// The same with every value a string, as callers of the original tasks wrote them.
pub fn as_old_strings(object: &Value) -> Value {
    let text = |value: &Value| value.as_str().map_or_else(|| old_syntax(value), str::to_owned);
    object.as_object().expect("a map").iter().map(|(key, value)| (key.to_lowercase(), text(value))).collect()
}

fn old_syntax(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{text}'"),
        Value::Array(items) => format!("[{}]", items.iter().map(old_syntax).collect::<Vec<_>>().join(";")),
        Value::Object(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("'{key}'=>{}", old_syntax(value))).collect();
            format!("{{{}}}", entries.join(";"))
        }
        other => other.to_string(),
    }
}

/// Whether `whole` has everything that `part` has.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(entries)) => entries.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(all), Value::Array(some)) => some.iter().all(|part| all.iter().any(|item| contains(item, part))),
        _ => whole == part,
    }
}
