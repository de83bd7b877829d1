use serde_json::{Value, json};
use windlass_catalog::builtin;

use super::client::{ADMIN, Api, POOL, SITE, WEST, name};
use super::samples::{self, V32};

/// For each collection, a resource that exists and a body for another.
fn resources() -> [(&'static str, Value); 6] {
    [
        (ADMIN, samples::vmware_admin(V32)),
        (SITE, samples::vmware_cluster(V32)),
        (POOL, samples::vmware_pool()),
        ("bareMetalAdminClusters/metal-admin", json!({"bareMetalVersion": V32})),
        ("bareMetalClusters/metal", samples::bare_metal_cluster(V32)),
        ("bareMetalClusters/metal/bareMetalNodePools/workers", samples::bare_metal_pool("10.1.0.20")),
    ]
}

#[tokio::test]
async fn every_method_in_the_catalogue_succeeds() {
    let api = Api::new().await;
    for (path, body) in resources() {
        api.create(path, body).await.unwrap();
    }
    let mut served = 0;
    for method in builtin::gke_on_prem().operations() {
        let ids: Vec<_> = method.id.rsplit('.').collect();
        let (verb, collection) = (ids[0], ids[1]);
        let owner = if collection == "operations" { ids[2] } else { collection };
        let sample = resources().into_iter().find(|(path, _)| path.rsplit('/').nth(1) == Some(owner));
        let (existing, body) =
            sample.map_or((WEST.to_owned(), Value::Null), |(path, body)| (format!("{WEST}/{path}"), body));
        let parent = existing.rsplitn(3, '/').last().unwrap();
        let id_parameter = format!("{}Id", collection.trim_end_matches('s'));
        let enrollment = |id: &str| match collection {
            "vmwareClusters" => json!({&id_parameter: id, "adminClusterMembership": samples::membership("admin")}),
            "bareMetalClusters" => {
                json!({&id_parameter: id, "adminClusterMembership": samples::membership("metal-admin")})
            }
            _ if collection.ends_with("AdminClusters") => {
                json!({&id_parameter: id, "membership": samples::membership(id)})
            }
            _ => json!({&id_parameter: id}),
        };
        let fresh = format!("new-{served}");
        let (target, query, body) = match (collection, verb) {
            ("locations", "list") => (parent.to_owned(), String::new(), Value::Null),
            ("operations", "list") => (existing, String::new(), Value::Null),
            ("operations", _) => {
                let listed = api.get(&format!("{existing}/operations")).await;
                let id = name(listed["operations"].as_array().unwrap().last().unwrap()).rsplit('/').next().unwrap();
                (format!("{existing}/operations/{id}"), String::new(), Value::Null)
            }
            (_, "create") if collection == "bareMetalNodePools" => {
                (parent.to_owned(), format!("?{id_parameter}={fresh}"), samples::bare_metal_pool("10.1.0.21"))
            }
            (_, "create") => {
                let body = if collection == "vmwareNodePools" { json!({"config": {"imageType": "cos"}}) } else { body };
                (parent.to_owned(), format!("?{id_parameter}={fresh}"), body)
            }
            (_, "enroll") => (parent.to_owned(), String::new(), enrollment(&fresh)),
            (_, "delete" | "unenroll") => {
                let enrolled = api.write("POST", &format!("{parent}/{collection}:enroll"), enrollment(&fresh)).await;
                (name(&enrolled.unwrap()).to_owned(), String::new(), Value::Null)
            }
            (_, "list" | "queryVersionConfig") => (parent.to_owned(), String::new(), Value::Null),
            (_, "patch") => (existing, String::new(), json!({"annotations": {"touched": "yes"}})),
            (_, "setIamPolicy") => (existing, String::new(), json!({"policy": {}})),
            _ => (existing, String::new(), Value::Null),
        };
        let suffix = method.path.split_once('}').unwrap().1;
        let reply = api.send(method.method.as_str(), &format!("{target}{suffix}{query}"), body).await;
        let mut reply = reply.unwrap_or_else(|error| panic!("{}: {error}", method.id));
        let schema = method.response_schema().unwrap();
        if schema.name() == Some("Operation") {
            reply = api.wait(&reply).await;
            assert_eq!(reply["error"], Value::Null, "{}", method.id);
        }
        let unknown = reply.as_object().unwrap().keys().find(|key| schema.field(key).is_none());
        assert_eq!(unknown, None, "{}", method.id);
        served += 1;
    }
    assert_eq!(served, 79);
}
