use serde_json::{Value, json};
use windlass_catalog::{Catalog, Fault, Finding, builtin, formats};

pub fn faults(findings: Vec<Finding>) -> Vec<String> {
    findings.iter().map(|finding| format!("{} {:?}", finding.path, finding.fault)).collect()
}

fn check(kind: &str, object: &Value) -> Vec<Finding> {
    Catalog::builtin().kind("v1", kind).unwrap().schema().check(object)
}

#[test]
fn every_finding_comes_with_its_path() {
    let pod = json!({"spec": {"hostNetwork": "true", "dnsPolicy": "none", "containers": [
        {"imagePulPolicy": "Always", "resources": {"limits": {"cpu": 0.5, "memory": "1GB"}}},
        {"name": "b", "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53, "protocol": "TCP"}]},
    ]}});
    let expected = [
        "spec.hostNetwork WrongType",
        "spec.dnsPolicy NotAChoice",
        "spec.containers[0].imagePulPolicy UnknownField",
        "spec.containers[0].resources.limits.memory BadFormat",
        "spec.containers[0].name Missing",
        "spec.containers[1].ports[2] DuplicateItem",
    ];
    assert_eq!(faults(check("Pod", &pod)), expected);
}

#[test]
fn a_misspelt_required_field_is_one_finding() {
    let findings = check("Pod", &json!({"spec": {"container": []}}));
    assert_eq!(
        findings.iter().map(Finding::to_string).collect::<Vec<_>>(),
        ["unknown field `container` (did you mean `containers`?)"]
    );
}

#[test]
fn null_is_a_field_left_out() {
    assert_eq!(check("ConfigMap", &json!({"metadata": {"creationTimestamp": null}, "data": {"a": null}})), []);
    assert_eq!(check("Pod", &json!({"spec": {"containers": null}}))[0].fault, Fault::Missing);
}

#[test]
fn no_finding_quotes_a_value() {
    let findings = check("Secret", &json!({"data": {"a": "hunter2!"}, "stringData": {"b": 7301}, "dta": "hunter2"}));
    let text = format!("{findings:?}");
    assert!(findings.len() == 3 && !text.contains("hunter2") && !text.contains("7301"), "{text}");
}

#[test]
fn googles_int64_is_a_number_or_its_digits() {
    let config = builtin::gke_on_prem().schema("VmwareNodeConfig").unwrap();
    let value = json!({"imageType": "ubuntu", "cpus": 4, "replicas": "3", "memoryMb": "8G"});
    assert_eq!(faults(config.check(&value)), ["memoryMb WrongType"]);
}

#[test]
fn quantities_are_read_as_kubernetes_reads_them() {
    for text in ["1", "0.5", ".5", "+1.", "500m", "128Mi", "1e3", "1E-3", "2E", "5n"] {
        assert!(formats::is_quantity(text), "{text}");
    }
    for text in ["", "1GB", "1K", "1mi", "1 Gi", "1.2.3", "1e", "one"] {
        assert!(!formats::is_quantity(text), "{text}");
    }
}
