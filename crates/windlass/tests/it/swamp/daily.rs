//! `data`, `model`, `vault` and `workflow list`, in swamp's JSON.

use serde_json::json;

use super::*;

#[test]
fn results_are_read_back_by_version() {
    let service = repository(Duration::ZERO);
    let json = |line: &str| service.run(&format!("{line} --json")).succeeds().json();
    assert_eq!(json("data list admin")["total"], 0);
    service.run("data get admin current").fails().says("windlass run admin sync");
    for method in ["create", "sync", "list"] {
        json(&format!("run admin {method}"));
    }
    let latest = json("data get admin current");
    assert_eq!(
        json!([latest["modelId"], latest["version"], latest["content"]["state"]]),
        json!(["id-admin", 2, "RUNNING"])
    );
    let first = json("data get id-admin admin --version 1 --no-content");
    assert_eq!((&first["version"], first.get("content")), (&json!(1), None));
    assert_eq!(json("data list admin")["groups"][0]["items"][0]["name"], "current");
    assert_eq!(json("data versions admin current")["versions"].as_array().unwrap().len(), 3);
}

#[test]
fn definitions_workflows_and_keys_are_listed_with_no_secret() {
    let service = repository(Duration::ZERO);
    let json = |line: &str| service.run(&format!("{line} --json")).succeeds().never_says("otter").json();
    service.project.edit("models/site.yaml", "globalArguments: {", "globalArguments: {accessToken: amber-otter, ");
    assert_eq!(json("model get site")["globalArguments"]["vmwareClusterId"], "site");
    assert_eq!(json("model validate")["totalPassed"], 3);
    service.project.edit("models/pool.yaml", "imageType", "imagType");
    assert_eq!(
        service.run("model validate pool --json").fails().says("did you mean `imageType`").json()["passed"],
        false
    );
    workflow(&service, "build", BUILD);
    assert_eq!(json("workflow list")["results"][0]["jobCount"], 1);
    assert_eq!(
        ["A=otter", "A otter"].map(|it| json(&format!("vault put keys {it}"))["overwritten"].take()),
        [false, true]
    );
    assert_eq!(json("vault list-keys keys")["secretKeys"], json!(["A"]));
}
