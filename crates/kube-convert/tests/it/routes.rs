use serde_json::{Value, json};
use windlass_kube_convert::{Error, successors};

fn paths(path: &str) -> Vec<String> {
    successors(path).expect("an old path").routes.into_iter().map(|route| route.path).collect()
}

#[test]
fn a_path_leads_through_each_later_version() {
    assert_eq!(
        paths("/apis/extensions/v1beta1/namespaces/a/ingresses/b/status"),
        [
            "/apis/networking.k8s.io/v1beta1/namespaces/a/ingresses/b/status",
            "/apis/networking.k8s.io/v1/namespaces/a/ingresses/b/status"
        ]
    );
    assert_eq!(paths("/apis/apps/v1beta2/watch/deployments"), ["/apis/apps/v1/watch/deployments"]);
    assert_eq!(paths("/apis/batch/v2alpha1/"), ["/apis/batch/v1beta1/", "/apis/batch/v1/"]);
}

#[test]
fn current_paths_have_no_successors() {
    for path in ["/api/v1/pods", "/apis/", "/apis/apps/", "/apis/apps/v1/deployments", "/apis/example.com/"] {
        assert!(successors(path).is_none(), "{path}");
    }
}

#[test]
fn an_object_named_like_a_subresource_is_only_an_object() {
    assert_eq!(paths("/apis/apps/v1beta1/namespaces/a/deployments/rollback").len(), 1);
    assert!(paths("/apis/apps/v1beta1/namespaces/a/deployments/b/rollback").is_empty());
}

#[test]
fn a_scale_becomes_an_autoscaling_scale() {
    let route = &successors("/apis/apps/v1beta1/namespaces/a/deployments/b/scale").unwrap().routes[0];
    let old = json!({"apiVersion": "apps/v1beta1", "spec": {"replicas": 2}, "status": {"selector": {"a": "b"}}});
    assert_eq!(route.convert(old).unwrap().object, json!({"apiVersion": "autoscaling/v1", "spec": {"replicas": 2}}));
}

#[test]
fn a_status_is_not_refused_for_its_spec() {
    let path = "/apis/certificates.k8s.io/v1beta1/certificatesigningrequests/a";
    let body = json!({"status": {"conditions": [{"type": "Approved"}]}});
    assert!(successors(path).unwrap().routes[0].convert(body.clone()).is_err());
    let approval = successors(&format!("{path}/approval")).unwrap().routes[0].convert(body).unwrap();
    assert_eq!(approval.object["status"]["conditions"][0]["status"], "True");
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn all_but_29_tasks_in_the_shared_data_have_a_route_today() {
    let file = std::path::Path::new(&std::env::var("WINDLASS_TEST_SHARED").unwrap()).join("data/bolt-tasks.json");
    let tasks: serde_json::Map<String, Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let removed = tasks.values().filter(|task| !task["served_by"].as_array().unwrap().contains(&json!("1.34")));
    let (gone, moved): (Vec<_>, Vec<_>) = removed
        .map(|task| task["path"].as_str().unwrap())
        .map(|path| successors(path).unwrap_or_else(|| panic!("{path} is not in the table")))
        .partition(|successors| matches!(successors.dead_end, Error::NoSuccessor { .. }));
    assert_eq!((gone.len(), moved.len()), (29, 277));
    assert!(moved.iter().all(|successors| !successors.routes.is_empty()));
}
