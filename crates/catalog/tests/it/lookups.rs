use serde_json::Value;
use windlass_catalog::{Catalog, KubeVersion, ListType, Method, Shape, builtin};
use windlass_model::Step;

#[test]
fn an_operation_is_found_by_each_of_its_names() {
    let catalog = Catalog::builtin();
    for name in [
        "createApiregistrationV1APIService",
        "create_apiregistration_v1_api_service",
        "swagger_k8s_create_apiregistration_v1_api_service",
        "kubernetes::swagger_k8s_create_apiregistration_v1_api_service",
    ] {
        assert_eq!(catalog.operation(name).unwrap().path, "/apis/apiregistration.k8s.io/v1/apiservices");
    }
    let list = catalog.operation("gkeonprem_projects_locations_vmware_clusters_list").unwrap();
    assert_eq!(list.id, "gkeonprem.projects.locations.vmwareClusters.list");
}

#[test]
fn every_task_name_leads_back_to_its_own_operation() {
    for api in Catalog::builtin().apis() {
        for operation in api.operations() {
            assert_eq!(api.operation(&operation.task_name()).unwrap().id, operation.id);
        }
    }
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn every_bolt_task_in_the_shared_data_is_reproduced() {
    let file = std::env::var("WINDLASS_TEST_SHARED").unwrap() + "/data/bolt-tasks.json";
    let tasks: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(tasks.as_object().unwrap().len(), 528);
    for (name, task) in tasks.as_object().unwrap() {
        let catalog = Catalog::builtin();
        let operation = catalog.operation(name).unwrap();
        assert_eq!(operation.task_name(), *name);
        assert_eq!(
            (operation.method.as_str(), &*operation.path),
            (task["method"].as_str().unwrap(), task["path"].as_str().unwrap())
        );
    }
}

#[test]
fn a_wrong_operation_gets_the_nearest_right_one() {
    let error = Catalog::builtin().operation("craeteCoreV1Node").unwrap_err();
    assert_eq!(error.suggestions[0], "createCoreV1Node");
    assert!(Catalog::builtin().operation("zzzz").unwrap_err().suggestions.is_empty());
}

#[test]
fn kinds_know_their_plural_and_scope() {
    let catalog = Catalog::builtin();
    let facts = |api_version, kind| catalog.kind(api_version, kind).map(|kind| (kind.plural.clone(), kind.namespaced));
    assert_eq!(facts("apps/v1", "Deployment"), Some(("deployments".into(), true)));
    assert_eq!(facts("v1", "Namespace"), Some(("namespaces".into(), false)));
    assert_eq!(facts("extensions/v1beta1", "Deployment"), Some(("deployments".into(), true)));
    assert_eq!(facts("gkeonprem.googleapis.com/v1", "VmwareNodePool"), Some(("vmwareNodePools".into(), false)));
    assert_eq!(facts("apps/v1", "Scale"), None);
}

#[test]
fn walking_follows_references_and_passes_through_lists() {
    let catalog = Catalog::builtin();
    let walk = |path: &str| {
        catalog.kind("v1", "Pod").unwrap().schema().walk(&path.split('.').map(Step::from).collect::<Vec<_>>())
    };
    let ports = walk("spec.containers.ports").unwrap().list().unwrap();
    assert_eq!((ports.list_type, ports.keys.join(",")), (ListType::Map, "containerPort,protocol".into()));
    assert_eq!(walk("spec.containers.resources.limits").unwrap().type_name(), "map[string]quantity");
    assert_eq!(walk("spec.contaners.image").unwrap_err().suggestion.as_deref(), Some("containers"));
}

#[test]
fn flags_are_read_from_googles_prose_and_beside_references() {
    let api = builtin::gke_on_prem();
    let cluster = api.schema("VmwareCluster").unwrap();
    assert!(cluster.requires("onPremVersion") && !cluster.requires("description"));
    assert!(cluster.field("fleet").unwrap().read_only() && cluster.field("name").unwrap().immutable());
    assert!(api.schema("VmwarePlatformConfig").unwrap().field("requiredPlatformVersion").unwrap().input_only());
    assert_eq!(*api.schema("VmwareNodeConfig").unwrap().field("replicas").unwrap().shape(), Shape::Int64String);
}

#[test]
fn built_in_descriptions_hold_no_prose() {
    for api in Catalog::builtin().apis() {
        assert!(api.operations().all(|operation| operation.description.is_none()));
        for name in api.schema_names() {
            assert!(!format!("{:?}", api.schema(name).unwrap().schema()).contains("description: Some"), "{name}");
        }
    }
}

#[test]
fn requests_are_routed_by_pattern_and_custom_method() {
    let route = |method, path: &str| builtin::gke_on_prem().route(method, &format!("/v1/projects/p/locations/l{path}"));
    let id =
        |method, path| route(method, path).map(|route| route.operation.id.replace("gkeonprem.projects.locations.", ""));
    assert_eq!(id(Method::Get, "/vmwareClusters").unwrap(), "vmwareClusters.list");
    assert_eq!(id(Method::Get, "/vmwareClusters/a").unwrap(), "vmwareClusters.get");
    assert_eq!(id(Method::Get, "/vmwareClusters/a:getIamPolicy").unwrap(), "vmwareClusters.getIamPolicy");
    assert_eq!(id(Method::Get, "/vmwareClusters/a/operations").unwrap(), "vmwareClusters.operations.list");
    assert_eq!(id(Method::Delete, "/vmwareAdminClusters/a"), None);
    assert_eq!(
        route(Method::Get, "/vmwareClusters/a%20b").unwrap().parameters["name"],
        "projects/p/locations/l/vmwareClusters/a b"
    );

    let log = builtin::kubernetes(KubeVersion::NEWEST).route(Method::Get, "/api/v1/namespaces/a/pods/b/log").unwrap();
    assert_eq!(log.operation.id, "readCoreV1NamespacedPodLog");
}
