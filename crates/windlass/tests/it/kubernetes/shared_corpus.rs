//! Real projects' manifests, each on a cluster of its own, since they install webhooks and APIServices.

use std::path::PathBuf;

use windlass_testkit::{Cluster, Version};

use super::lab::writes;
use crate::harness::Project;

fn cycle(name: &str) {
    let shared = PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").expect("WINDLASS_TEST_SHARED is set"));
    let cluster = Cluster::start(Version::V1_34);
    let user = cluster.new_admin();
    let project = Project::new().with_env("KUBECONFIG", &user.kubeconfig).with_env("WINDLASS_STACK", name);
    project.copy_from(&shared.join("corpus").join(name));
    project.run("apply --yes --no-wait").succeeds();
    project.run("plan --detailed-exitcode --thorough").succeeds();

    let mark = cluster.audit_mark();
    project.run("plan --detailed-exitcode").succeeds();
    project.run("apply --yes --no-wait").succeeds();
    let requests = cluster.requests_since(mark, &user.name);
    assert_eq!(requests.iter().find(|request| request.uri.contains("dryRun")), None, "the quick check vouches for all");
    assert_eq!(writes(requests), []);

    project.run("destroy --yes --allow-data-loss").succeeds();
    let summary = &project.run("plan -o json").succeeds().json()["summary"];
    assert_eq!((&summary["unchanged"], &summary["update"]), (&0.into(), &0.into()));
}

#[test]
#[ignore = "needs the shared folder"]
fn kube_prometheus_applies_settles_and_is_destroyed() {
    cycle("kube-prometheus");
}

#[test]
#[ignore = "needs the shared folder"]
fn ingress_nginx_applies_settles_and_is_destroyed() {
    cycle("ingress-nginx");
}

#[test]
#[ignore = "needs the shared folder"]
fn metallb_applies_settles_and_is_destroyed() {
    cycle("metallb");
}
