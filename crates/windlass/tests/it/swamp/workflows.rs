//! Order, conditions, guards, nesting and approvals.

use insta::assert_snapshot;
use serde_json::json;

use super::*;

#[test]
fn steps_build_a_site_in_order_and_guards_make_it_repeatable() {
    let service = repository(Duration::ZERO);
    let guarded =
        BUILD.replace("{name: admin,", "{name: admin, guard: '${{ data.latest(\"admin\", \"current\") != null }}',");
    workflow(&service, "build", &format!("concurrency: 1\n{guarded}"));
    let built = service.run("workflow run build --json").succeeds();
    assert_eq!(steps(&built), ["admin succeeded", "site succeeded", "pool-a succeeded", "pool-b succeeded"]);
    assert_eq!(built.json()["jobs"][0]["steps"][1]["dataArtifacts"][0]["attributes"]["state"], "RUNNING");
    assert_eq!(service.writes(), ["create admin", "create site", "create a", "create b"]);

    std::fs::remove_dir_all(service.project.home()).unwrap();
    let again = service.run("workflow run build --json").succeeds();
    let line: Value = serde_json::from_str(again.stdout.lines().next().unwrap()).unwrap();
    assert_eq!(json!([line["step"], line["reason"], line["guardResult"]]), json!(["admin", "guarded", true]));
    assert_eq!(steps(&again), ["admin skipped", "site skipped", "pool-a skipped", "pool-b skipped"]);
}

#[test]
fn conditions_follow_failures_and_hold_for_the_items_of_a_for_each() {
    let service = repository(Duration::ZERO);
    let rest = "inputs: {sizes: {type: object, default: {small: 1, large: 9}}}
concurrency: 1
jobs:
- name: first
  steps:
  - name: fits
    allowFailure: true
    forEach: {item: size, in: '${{ inputs.sizes }}'}
    task: {type: assert, expr: self.size.value < 5, message: '${{ self.size.key }} is too large'}
  - {name: fine, after(fits), task: {type: assert, expr: 'true', message: x}}
  - {name: mend, dependsOn: [{step: fits, condition: {type: failed}}], task: {type: assert, expr: 'false', message: no luck, severity: medium}}
  - {name: never, dependsOn: [{step: mend, condition: {type: always}}], task: {type: assert, expr: 'true', message: x}}
- name: tidy
  dependsOn: [{job: first, condition: {type: not, condition: {type: succeeded}}}]
  steps: [{name: tidy, task: {type: assert, expr: run.workflowName == 'judge', message: x}}]";
    workflow(&service, "judge", rest);
    assert_snapshot!(service.project.transcript("workflow run judge"), @r"
    $ windlass workflow run judge
      … first/fits-small
      ✓ first/fits-small succeeded
      … first/fits-large
      ! first/fits-large failed, which is allowed
    warning: large is too large
      --> workflows/workflow-judge.yaml:11:32
       |
    11 |     task: {type: assert, expr: self.size.value < 5, message: '${{ self.size.key }} is too large'}
       |                                ^^^^^^^^^^^^^^^^^^^

      - first/fine skipped
      … first/mend
      ✗ first/mend failed
    error: no luck
      --> workflows/workflow-judge.yaml:13:99
       |
    13 |   - {name: mend, dependsOn: [{step: fits, condition: {type: failed}}], task: {type: assert, expr: 'false', message: no luck, severit...
       |                                                                                                   ^^^^^^^

      … tidy/tidy
      ✓ tidy/tidy succeeded

    judge failed: 2 succeeded, 2 failed, 1 skipped, 1 pending
      windlass workflow resume judge --from first/mend
    [exit 1]
    ");
    let lenient = service.run("workflow run judge --fail-on high --json").succeeds();
    assert_eq!(steps(&lenient)[3..], ["mend failed", "never succeeded", "tidy skipped"]);
    let small =
        service.run("workflow run judge --input sizes.only=1 --input {\"sizes\":{\"only\":1}} --json").succeeds();
    assert_eq!(steps(&small)[..3], ["fits-only succeeded", "fine succeeded", "mend skipped"]);
}

#[test]
fn an_approval_in_a_nested_workflow_suspends_the_run_and_a_secret_input_is_never_kept() {
    let service = repository(Duration::ZERO);
    service.project.run_with_input("vault put keys BANNER", "amber-otter\n").succeeds();
    service.project.edit(
        "models/admin.yaml",
        "globalArguments: {",
        "globalArguments: {description: '${{ inputs.banner }}', ",
    );
    let inner =
        "jobs: [{name: j, steps: [{name: ask, task: {type: manual_approval, prompt: 'Say ${{ inputs.text }}?'}},
  {name: make, after(ask), task: {run(admin, create), inputs: {banner: '${{ inputs.text }}'}}}]}]";
    workflow(&service, "inner", inner);
    let call = "{type: workflow, workflowIdOrName: inner, inputs: {text: '${{ vault.get(keys, BANNER) }}'}}";
    workflow(&service, "outer", &format!("jobs: [{{name: j, steps: [{{name: call, task: {call}}}]}}]"));

    let asked = service.run("workflow run outer --json").succeeds().json();
    assert_eq!(json!([asked["status"], asked["approvalRequired"]["prompt"]]), json!(["suspended", "(secret)"]));
    service.refuses("workflow resume outer").says("workflow approve outer ask");
    service.run("workflow reject outer ask --reason late").succeeds();
    service.refuses("workflow resume outer").says("--from");
    service.run("workflow run outer").succeeds();
    service.run("workflow approve outer ask").succeeds();
    service.run("workflow resume outer --json -v").succeeds().says("RUNNING").never_says("otter");
    assert_eq!(service.get("vmwareAdminClusters/admin")["description"], "amber-otter");
    service.run("data get admin current --json").succeeds().never_says("otter");
    crate::stack::samples::shell(&service.project, "! grep -r otter .swamp").succeeds();
}

#[test]
fn a_step_may_make_its_own_definition_and_later_ones_read_its_data() {
    let service = repository(Duration::ZERO);
    let more = "
  - name: spare
    after(site)
    task:
      type: model_method
      modelType: '@swamp/gcp/gkeonprem/vmwareclusters-vmwarenodepools'
      modelName: spare
      methodName: create
      globalArgs: {vmwareNodePoolId: spare, parent: '${{ data.latest(\"site\", \"current\").attributes.name }}', config: {imageType: cos, replicas: 2}}
  - name: seen
    after(spare)
    task:
      type: assert
      message: x
      expr: >-
        model.method('spare', 'get').state == 'RUNNING' && data.listVersions('spare', 'current') == [1, 2]
        && data.findByTag('tier', 'user')[0].stepName == 'site' && model.site.resource.state.current.attributes.state == 'RUNNING'
        && data.query('attributes.config.imageType == \"cos\"', 'modelName') == ['spare'] && (true || model.method('spare', 'delete') == {})";
    workflow(&service, "build", &format!("{BUILD}{more}"));
    service.run("workflow run build").succeeds();
    service.run("run spare get").succeeds().says("imageType: cos");
}

#[test]
fn a_resumed_run_takes_new_items_and_keeps_its_severity() {
    let service = repository(Duration::ZERO);
    let rest = "inputs: {items: {type: array, default: [a]}}
jobs:
- name: all
  steps:
  - {name: ask, task: {type: manual_approval, prompt: go}}
  - {name: each, after(ask), forEach: {item: it, in: '${{ inputs.items }}'}, task: {type: assert, expr: self.it == 'b', message: x, severity: low}}";
    workflow(&service, "items", rest);
    service.run("workflow run items --fail-on high").succeeds();
    service.run("workflow approve items ask").succeeds();
    service.project.write("inputs.yaml", "items: [b, no]");
    let resumed = service.run("workflow resume items --json --input-file inputs.yaml").succeeds();
    assert_eq!(steps(&resumed), ["ask succeeded", "each-b succeeded", "each-no failed"]);
}

#[test]
fn each_call_of_a_nested_approval_is_answered_by_itself() {
    let service = repository(Duration::ZERO);
    workflow(&service, "inner", "jobs: [{name: j, steps: [{name: ask, task: {type: manual_approval, prompt: go}}]}]");
    let call = "forEach: {item: it, in: '${{ [1, 2] }}'}, task: {type: workflow, workflowIdOrName: inner}";
    workflow(&service, "twice", &format!("jobs: [{{name: all, steps: [{{name: call, {call}}}]}}]"));
    service.run("workflow run twice").succeeds().says("approve twice call-2/j/ask");
    service.refuses("workflow approve twice ask").says("call-1/j/ask, call-2/j/ask");
    service.run("workflow approve twice call-2/j/ask").succeeds();
    service.refuses("workflow approve twice call-2/j/ask");
    service.run("workflow approve twice ask").succeeds();
    assert_eq!(service.run("workflow resume twice --json").succeeds().json()["status"], "succeeded");
}

#[test]
fn a_guard_does_not_take_a_failed_create_for_done() {
    let service = repository(Duration::ZERO);
    let failing = "globalArguments: {annotations: {sandbox.windlass/fail: deploy}, ";
    service.project.edit("models/admin.yaml", "globalArguments: {", failing);
    let guard = r#"guard: '${{ data.latest("admin", "current") }}'"#;
    workflow(
        &service,
        "make",
        &format!("jobs: [{{name: j, steps: [{{name: s, {guard}, task: {{run(admin, create)}}}}]}}]"),
    );
    for _ in 0..2 {
        assert_eq!(steps(&service.run("workflow run make --json").exits(1)), ["s failed"]);
    }
}

#[test]
fn a_guarded_step_may_read_what_is_missing_and_a_later_run_finds_an_earlier_ones_data() {
    let service = repository(Duration::ZERO);
    workflow(&service, "build", BUILD);
    service.run("workflow run build").succeeds();
    let rest = r#"jobs:
- name: all
  steps:
  - {name: hook, guard: '${{ !has(env.NO_SUCH) }}', task: {type: assert, expr: 'env.NO_SUCH != vault.get(keys, NONE)', message: x}}
  - {name: found, task: {type: assert, expr: 'size(data.findByTag("workflow", "build")) == 2', message: x}}"#;
    workflow(&service, "later", rest);
    assert_eq!(steps(&service.run("workflow run later --json").succeeds()), ["hook skipped", "found succeeded"]);
}
