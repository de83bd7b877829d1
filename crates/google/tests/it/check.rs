use windlass_google::{Defaults, check, identify, implied_dependencies};
use windlass_model::{Problem, Resource};
use windlass_sources::blocking::load;
use windlass_stack::LoadOptions;

const SITE: &str = "\
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareAdminCluster
metadata: {name: old}
enroll: {membership: projects/acme/locations/global/memberships/admin}
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareCluster
metadata: {name: site, location: us-west1}
options: {allowPreflightFailure: true, skipValidations: [dns]}
spec:
  adminClusterMembership: projects/1234/locations/global/memberships/admin
  onPremVersion: 1.32.100-gke.106
  controlPlaneNode: {cpus: 4, replicas: '1'}
  networkConfig:
    podAddressCidrBlocks: [10.200.0.0/16]
    serviceAddressCidrBlocks: [10.96.0.0/20]
    controlPlaneV2Config: {controlPlaneIpBlock: {ips: [{ip: 10.1.0.11}]}}
    staticIpConfig:
      ipBlocks: [{ips: [{ip: 10.1.0.21}, {ip: 10.1.0.32/30}]}]
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.1.0.10, ingressVip: 10.1.0.200}
    metalLbConfig:
      addressPools: [{pool: main, addresses: [10.1.0.200-10.1.0.209]}]
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareNodePool
metadata: {name: workers, parent: site}
spec:
  config: {imageType: ubuntu_cgv2, replicas: 5}
";

fn read(text: &str) -> Result<Vec<Resource>, Problem> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("site.yaml"), text).unwrap();
    let loaded = load(&LoadOptions { path: folder.path().into(), ..LoadOptions::default() });
    assert_eq!(loaded.problems, []);
    let defaults = Defaults { project: Some("acme".into()), location: Some("us-west1".into()) };
    let resource = |mut document: windlass_stack::Document| {
        Ok(Resource {
            address: identify(std::sync::Arc::make_mut(&mut document.body), &defaults)?,
            body: document.body,
            origin: document.origin,
        })
    };
    loaded.documents.into_iter().map(resource).collect()
}

/// Each problem as `line: message; hint`, after one edit.
fn problems_after(old: &str, new: &str) -> Vec<String> {
    assert!(SITE.contains(old), "{old}");
    let problems =
        read(&SITE.replacen(old, new, 1)).map_or_else(|it| vec![it], |all| check(&all.iter().collect::<Vec<_>>()));
    let show = |it: Problem| format!("{}: {}; {}", it.location.map_or(0, |at| at.line), it.message, it.hint.unwrap());
    problems.into_iter().map(show).collect()
}

#[test]
fn a_sound_site_has_no_problems_even_where_values_are_unknown() {
    let unknown = "\"${{ lookup('VmwareCluster/other').x }}\"";
    for old in ["[10.1.0.200-10.1.0.209]", "10.1.0.32/30", "1.32.100-gke.106", "{imageType: ubuntu_cgv2, replicas: 5}"]
    {
        assert_eq!(problems_after(old, unknown), [""; 0], "{old}");
    }
    assert_eq!(problems_after("", ""), [""; 0]);
}

#[test]
fn each_mistake_is_reported_once_at_its_line() {
    let cases = [
        ("10.96.0.0/20", "10.200.16.0/20", 16, "overlaps the Pod range 10.200.0.0/16"),
        ("10.200.0.0/16", "10.1.0.0/26", 15, "the Pod range 10.1.0.0/26 overlaps"),
        ("10.96.0.0/20", "10.96.0.0", 16, "cannot be the Service range"),
        ("ingressVip: 10.1.0.200", "ingressVip: 10.1.0.210", 21, "in none of the load balancer's address pools"),
        (
            "controlPlaneVip: 10.1.0.10",
            "controlPlaneVip: 10.1.0.201",
            23,
            "overlaps the control plane's virtual address",
        ),
        ("ip: 10.1.0.21", "ip: 10.1.0.11", 19, "overlaps the control plane node 10.1.0.11"),
        ("[{ips:", "[{netmask: banana, ips:", 19, "`banana` is not an address"),
        ("[{ips:", "[{gateway: 10.2.0.1, netmask: 255.255.255.0, ips:", 19, "the machine 10.1.0.21 is not"),
        ("replicas: 5", "replicas: 6", 19, "6 nodes (workers 6), but it has only 5 static addresses"),
        ("replicas: '1'", "replicas: 3", 13, "3 nodes, but only 1 static addresses"),
        ("cpus: 4", "cpu: 4", 13, "did you mean `cpus`?"),
        ("cpus: 4", "cpus: four", 13, "must be an integer"),
        ("imageType: ubuntu_cgv2, ", "", 29, "`config.imageType` is missing"),
        ("1.32.100-gke.106", "latest", 12, "not a version"),
        ("projects/1234/locations/global/memberships/admin", "admin", 11, "not the full name of a fleet membership"),
        ("options:", "option:", 9, "did you mean `options`?"),
        ("allowPreflightFailure: true", "allowPreflightFailure: maybe", 9, "must be true or false"),
        ("enroll: {membership", "enroll: {membershp", 4, "did you mean `membership`?"),
        ("location: us-west1", "location: us-east4", 27, "same location as its cluster"),
        ("name: workers", "name: Workers", 27, "lower-case"),
        (", parent: site", "", 0, "set `metadata.parent`"),
        ("kind: VmwareCluster", "kind: VMwareCluster", 0, "did you mean `VmwareCluster`?"),
    ];
    for (old, new, line, expected) in cases {
        let problems = problems_after(old, new);
        let is_right = |problem: &String| problem.starts_with(&format!("{line}: ")) && problem.contains(expected);
        assert!(problems.len() == 1 && is_right(&problems[0]), "{new}: {problems:?}");
    }
}

#[test]
fn a_pool_waits_for_its_cluster_and_that_for_the_admin_cluster_with_its_membership() {
    let resources = read(SITE).unwrap();
    let found = implied_dependencies(&resources.iter().collect::<Vec<_>>());
    assert_eq!(found.iter().map(|it| (it.dependant, it.on)).collect::<Vec<_>>(), [(1, 0), (2, 1)]);
}
