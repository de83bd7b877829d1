//! A survey that begins while the files are being read.

use windlass_testkit::{FaultProxy, cluster};

use crate::gke::service::Service;
use crate::harness::Project;

fn map(name: &str, namespace: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: {namespace}}}}}")
}

#[test]
fn nothing_is_asked_twice_and_what_the_files_add_is_still_listed() {
    let (cluster, user) = (cluster(), cluster().new_admin());
    let (project, name) = Project::on(cluster, "ahead");
    let project = project.with_env("KUBECONFIG", &user.kubeconfig);
    project.write("a.yaml", &map("a", &name)).run("apply --yes").succeeds();
    let requests = |code| {
        let mark = cluster.audit_mark();
        project.run("plan --detailed-exitcode").exits(code);
        cluster.requests_since(mark, &user.name)
    };
    let mut uris: Vec<_> = requests(0).into_iter().map(|request| request.uri).collect();
    uris.sort();
    assert!(uris.windows(2).all(|pair| pair[0] != pair[1]), "{uris:#?}");

    let other = cluster.namespace("ahead");
    project.write("b.yaml", &map("b", &other));
    project.write("c.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: c}}");
    let lists = requests(2).into_iter().filter(|request| request.verb == "list" && request.namespace.is_empty());
    let lists: Vec<_> = lists.map(|request| request.resource).collect();
    assert!(["configmaps", "serviceaccounts"].iter().all(|kind| lists.iter().any(|it| it == kind)), "{lists:?}");
}

#[test]
fn a_stack_with_no_objects_never_contacts_the_kubeconfigs_cluster() {
    let (service, proxy) = (Service::applied(), FaultProxy::for_cluster(cluster()));
    let mut plan = service.project.command(&["plan"]);
    crate::harness::Ran::of(plan.env("KUBECONFIG", proxy.kubeconfig(cluster().token()))).succeeds();
    assert!(proxy.requests().is_empty());
}
