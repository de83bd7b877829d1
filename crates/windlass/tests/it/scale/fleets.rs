//! Many sites: Google's requests, and the copies of their objects.

use std::time::Duration;

use crate::gke::service::{Service, admin, cluster, pool};
use crate::harness::Project;

const SITES: usize = 12;

fn entries(entry: impl Fn(usize) -> String, count: usize) -> String {
    (0..count).map(|n| format!("  s{n}: {}\n", entry(n))).collect()
}

/// Sites that are applied, each of which refers to the admin cluster.
fn fleet() -> Service {
    let (service, name) = (Service::new(Duration::ZERO), "'${{ cluster.name }}'");
    let membership = "${{ ref('VmwareAdminCluster/admin').fleet.membership }}";
    let site = cluster(name).replace("projects/acme-edge/locations/global/memberships/admin", membership);
    let clusters = entries(|n| format!("{{from: VmwareCluster/s{n}}}"), SITES);
    let sources = "sources: [{path: admin.yaml}, {path: site.yaml, cluster: '*'}]";
    service.project.edit("windlass.yaml", "google:", &format!("clusters:\n{clusters}{sources}\ngoogle:"));
    service.project.write("admin.yaml", &admin()).write("site.yaml", &(site + &pool(name, "workers")));
    service.converges("--max-clusters 12");
    service.proxy.take_requests();
    service
}

#[test]
fn a_site_costs_google_two_requests_and_a_narrowed_run_only_its_own() {
    let service = fleet();
    // Four kinds of cluster, the operations and the admin cluster.
    let common = 6;
    service.run("plan --detailed-exitcode").succeeds();
    assert_eq!(service.proxy.take_requests().len(), common + 2 * SITES);
    service.run("plan --detailed-exitcode --cluster s3").succeeds();
    assert_eq!(service.proxy.take_requests().len(), common + 2);

    service.project.edit("site.yaml", "name: workers", "name: others");
    let mut changes = service.run("plan --cluster s3 -o json").succeeds().changes();
    changes.sort();
    assert_eq!(changes, ["create VmwareNodePool/s3/others", "delete VmwareNodePool/s3/workers"]);
    let destroyed = service.run("destroy --cluster s4 --yes -o json").fails();
    assert_eq!(destroyed.changes(), ["delete VmwareNodePool/s4/workers", "delete VmwareCluster/s4"]);
}

#[test]
fn equal_copies_count_once_against_the_limits_and_each_site_is_still_checked() {
    let project = Project::new();
    let clusters =
        entries(|n| format!("{{context: s{n}, vars: {{port: {}}}}}", if n == 599 { "http" } else { "80" }), 600);
    let sources = "sources: [{path: large.yaml, cluster: '*'}, {path: own.yaml, cluster: '*', expand: true}]";
    project.write("windlass.yaml", &format!("clusters:\n{clusters}{sources}"));
    // A copy for each site would be 600 MiB of text.
    let text = "x".repeat(1 << 19);
    let large =
        |name| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: {text}}}}}\n");
    project.write("large.yaml", &(large("a") + &large("b")));
    let spec = "spec: {ports: [{port: '${{ cluster.vars.port }}'}]}";
    project.write("own.yaml", &format!("apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\n{spec}"));
    let report = project.run("validate -o json").fails().says("s599:Service/default/web").json();
    assert_eq!((&report["resources"], &report["errors"]), (&1800.into(), &1.into()));
}
