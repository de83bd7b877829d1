use std::path::PathBuf;

use super::home::Home;

#[test]
#[ignore = "slow: starts clusters of its own"]
fn each_context_gets_a_cluster_of_its_own_and_real_credentials_are_ignored() {
    let home = Home::new();
    let sources = "[{path: east.yaml, cluster: east}, {path: west.yaml, cluster: west}]";
    let clusters = r#"{east: {context: east}, west: {context: "arn:aws/../west"}}"#;
    home.0.write("windlass.yaml", &format!("name: two\nclusters: {clusters}\nsources: {sources}\n"));
    for name in ["east", "west"] {
        let manifest = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}");
        home.0.write(&format!("{name}.yaml"), &manifest);
    }
    home.0.run("apply --sandbox --kubeconfig /nowhere").succeeds().says("no container runs");
    assert_eq!(home.kubectl("east", "get secrets --field-selector type=Opaque -o name"), "secret/east\n");
    assert_eq!(home.kubectl("arn:aws/../west", "get secrets --field-selector type=Opaque -o name"), "secret/west\n");
}

#[test]
#[ignore = "needs the corpus in WINDLASS_TEST_SHARED"]
fn ingress_nginx_from_the_shared_corpus_becomes_ready_and_then_plans_no_changes() {
    let home = Home::new();
    let shared = PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").expect("WINDLASS_TEST_SHARED is set"));
    home.0.copy_from(&shared.join("corpus/ingress-nginx"));
    home.0.run("apply --sandbox --stack nginx").succeeds();
    let ready = "get deployments -n ingress-nginx -o jsonpath={.items[*].status.readyReplicas}";
    assert_eq!(home.kubectl("default", ready), "1");
    home.0.run("plan --sandbox --stack nginx --detailed-exitcode").succeeds();
}
