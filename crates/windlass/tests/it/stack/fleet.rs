//! Three sites from one definition for each platform.

use super::samples::Sandboxed;

const CPU: &str = "get deployment till -n till -o 'jsonpath={.metadata.generation} {..requests.cpu}'";

#[test]
#[ignore = "slow: starts clusters of its own"]
fn a_fleet_is_built_rolled_out_rolled_back_and_shrunk() {
    let fleet = Sandboxed::with_example("fleet");
    fleet.run("sandbox up --gateway-quota 2400 --gateway-streams 10").succeeds();
    fleet.run("apply --sandbox").succeeds().says("on 3 clusters").says("data.CLUSTER_UID: + (known after apply)");
    fleet.run("plan --sandbox --detailed-exitcode").succeeds();
    let uid = fleet.run("run BareMetalCluster/depot-1 get --sandbox -o json").succeeds().stdout;
    let seen = fleet.kubectl("depot-1", "get configmap site -n till -o 'jsonpath={.data.CLUSTER_UID}'").remove(0);
    assert!(seen.len() > 8 && uid.contains(&seen), "{seen} is not in {uid}");

    let failed = fleet.run("apply --sandbox --var cpu=64 --stage shop-1 --stage * --timeout 5s");
    failed.fails().says("Insufficient cpu").says("Left to do");
    assert_eq!(fleet.kubectl("shop-1", CPU), ["2 64"]);
    assert_eq!([fleet.kubectl("shop-2", CPU), fleet.kubectl("depot-1", CPU)], [["1 100m"], ["1 100m"]]);
    fleet.run("status --sandbox").fails().says("Insufficient cpu").says("not applied yet");

    let rolled_back = fleet.run("rollback --to 1 --sandbox -o json").succeeds();
    assert_eq!(rolled_back.changes(), ["update shop-1:Deployment/till/till"]);
    fleet.run("plan --sandbox --detailed-exitcode").succeeds();

    let retired = fleet.run("destroy --cluster shop-2 --sandbox --allow-data-loss -o json").succeeds().changes();
    assert!(retired.len() == 6 && retired.iter().all(|change| change.contains("shop-2")), "{retired:?}");
    fleet.edit("windlass.yaml", "  shop-2:", "  # shop-2:");
    fleet.run("plan --sandbox --detailed-exitcode").succeeds().never_says("warning");

    fleet.edit("windlass.yaml", "  shop-1: {from: VmwareCluster/shop-1", "  shop-3: {from: VmwareCluster/shop-3");
    let refused = fleet.run("apply --sandbox --allow-data-loss").fails();
    refused.says("shop-1 has left `clusters`").says("--allow-data-loss=VmwareCluster/shop-1");
}
