//! What is wrong is said at its line, and nothing changes.

use insta::assert_snapshot;

use super::*;

#[test]
fn every_slip_is_found_at_its_line_before_anything_runs() {
    let service = repository(Duration::ZERO);
    service.project.write("models/echo.yaml", "{type: command/shell, typeVersion: 1, name: echo, globalArguments: {}}");
    let rest = "inputs: {properties: {replicas: {type: integer}}}
jobs:
- name: j
  steps:
  - {name: fine, task: {run(admin, create)}}
  - {name: model, task: {run(sight, create)}}
  - {name: method, task: {run(admin, delete)}}
  - {name: input, task: {run(pool, update), inputs: {replica: 1}}}
  - {name: own, task: {run(pool, update), inputs: {replicas: '${{ inputs.replica }}'}}}
  - {name: shell, task: {run(echo, execute)}}";
    workflow(&service, "slips", rest);
    workflow(&service, "order", &BUILD.replace("after(site)", "after(sit)"));
    assert_snapshot!(service.project.transcript("workflow validate"), @r"
    $ windlass workflow validate
    error: there is no step `sit` here
     --> workflows/workflow-order.yaml:9:24
      |
    9 |     dependsOn: [{step: sit, condition: {type: succeeded}}]
      |                        ^^^ did you mean `site`?

    error: neither `pool` nor its method `update` has an input `replica`
      --> workflows/workflow-slips.yaml:10:96
       |
    10 |   - {name: input, task: {type: model_method, modelIdOrName: pool, methodName: update, inputs: {replica: 1}}}
       |                                                                                                ^^^^^^^ did you mean `replicas`?

    error: a VmwareAdminCluster has no method `delete`
     --> workflows/workflow-slips.yaml:9:81
      |
    9 |   - {name: method, task: {type: model_method, modelIdOrName: admin, methodName: delete}}
      |                                                                                 ^^^^^^
      |
      = hint: it has create, get, list, update, sync, enroll, unenroll, get_iam_policy, set_iam_policy, test_iam_permissions

    error: there is no model `sight`
     --> workflows/workflow-slips.yaml:8:61
      |
    8 |   - {name: model, task: {type: model_method, modelIdOrName: sight, methodName: create}}
      |                                                             ^^^^^ give the `name` of a definition in this repository

    error: there is no input `replica`
      --> workflows/workflow-slips.yaml:11:116
       |
    11 |   - {name: own, task: {type: model_method, modelIdOrName: pool, methodName: update, inputs: {replicas: '${{ inputs.replica }}'}}}
       |                                                                                                                    ^^^^^^^ did you mean `replicas`?

    error: `echo` is a model of type command/shell
      --> workflows/workflow-slips.yaml:12:61
       |
    12 |   - {name: shell, task: {type: model_method, modelIdOrName: echo, methodName: execute}}
       |                                                             ^^^^ windlass runs only @swamp/gcp/gkeonprem models

    ✗ order
    ✗ slips
    [exit 1]
    ");
    service.refuses("workflow run slips");
    assert_eq!(service.run("workflow validate order --json").fails().json()["problems"][0]["line"], 9);
}

#[test]
fn cycles_and_deep_nesting_are_refused_whole() {
    let service = repository(Duration::ZERO);
    let calling = |name: &str| {
        format!(
            "jobs: [{{name: j, steps: [{{name: a, task: {{run(admin, create)}}}}, {{name: b, after(a), task: {{type: workflow, workflowIdOrName: {name}}}}}]}}]"
        )
    };
    (0..12).for_each(|level| workflow(&service, &format!("w{level}"), &calling(&format!("w{}", (level + 1) % 12))));
    service.refuses("workflow run w0").says("`w11` is nested past the limit of 10 levels");
    workflow(&service, "w2", &calling("w1"));
    service.refuses("workflow run w0").says("in a cycle: w1 → w2 → w1");
    workflow(&service, "loop", &BUILD.replace("{name: admin,", "{name: admin, after(site),"));
    service.refuses("workflow run loop").says("wait for each other in a cycle");
    assert!(!service.project.path(".swamp/workflow-runs").exists());
}

#[test]
fn a_vault_that_does_not_open_stops_a_workflow_and_a_plan() {
    let service = repository(Duration::ZERO);
    workflow(&service, "build", BUILD);
    service.run("vault put keys BANNER amber-otter").succeeds().never_says("otter");
    service.project.edit(
        "models/site.yaml",
        "globalArguments: {",
        "globalArguments: {description: '${{ vault.get(keys, BANNER) }}', ",
    );
    service.run("plan --full").succeeds().says("(secret)").never_says("otter");
    let refused = |why| ["workflow run build", "apply --yes"].map(|line| service.refuses(line).says(why));
    service.project.write(".swamp/secrets/local_encryption/keys/.key", "another key");
    refused("the key is wrong");
    service.refuses("vault put keys OTHER x").says("does not open the vault");
    service.project.write(".swamp/secrets/local_encryption/keys/BANNER.enc", "{\"iv\":");
    refused("BANNER.enc is damaged");
    service.project.edit("vaults/local_encryption/1.yaml", "local_encryption", "'@swamp/aws-sm'");
    refused("secret(env.X)");
}
