//! swamp's workflows, vaults and daily commands, against the emulator.

mod daily;
mod mistakes;
mod resuming;
mod shared_cases;
mod workflows;

use std::time::Duration;

use serde_json::Value;

use crate::gke::service::{Service, VERSION};
use crate::harness::Ran;

const VAULT: &str = "{id: 1, name: keys, type: local_encryption, config: {auto_generate: true}}";

/// A repository with the models `admin`, `site` and `pool`, and an empty vault `keys`.
fn repository(operation_time: Duration) -> Service {
    let service = Service::new(operation_time);
    let network =
        |pods| format!("networkConfig: {{podAddressCidrBlocks: [{pods}], serviceAddressCidrBlocks: [10.96.0.0/20]}}");
    let model = |name: &str, kind: &str, rest: String| {
        let text = format!("type: '@swamp/gcp/gkeonprem/{kind}'\nid: id-{name}\nname: {name}\n{rest}\n");
        service.project.write(&format!("models/{name}.yaml"), &text);
    };
    let (version, admin) =
        (format!("onPremVersion: {VERSION}"), "projects/acme-edge/locations/global/memberships/admin");
    model(
        "admin",
        "vmwareadminclusters",
        format!("globalArguments: {{vmwareAdminClusterId: admin, {version}, {}}}", network("10.200.0.0/16")),
    );
    let site =
        format!("vmwareClusterId: site, adminClusterMembership: {admin}, {version}, {}", network("10.201.0.0/16"));
    model("site", "vmwareclusters", format!("tags: {{tier: user}}\nglobalArguments: {{{site}}}"));
    let inputs = "inputs: {properties: {id: {type: string, default: workers}, replicas: {type: integer, default: 3}}}";
    let pool = "vmwareNodePoolId: '${{ inputs.id }}', parent: site, config: {imageType: ubuntu_cgv2, replicas: '${{ inputs.replicas }}'}";
    model("pool", "vmwareclusters-vmwarenodepools", format!("{inputs}\nglobalArguments: {{{pool}}}"));
    service.project.edit("windlass.yaml", "name: edge", "name: edge\nsources: [{path: models}]");
    service.project.write("vaults/local_encryption/1.yaml", VAULT);
    service
}

/// Writes a workflow. `rest` has its `jobs`, in which `after(STEP)` and `run(MODEL, METHOD)` are short for what they say.
fn workflow(service: &Service, name: &str, rest: &str) {
    let expand = |text: String, opening: &str, make: &dyn Fn(&str) -> String| {
        let mut parts = text.split(opening);
        let first = parts.next().unwrap().to_owned();
        parts.map(|part| part.split_once(')').unwrap()).fold(first, |text, (inner, rest)| text + &make(inner) + rest)
    };
    let after = |step: &str| format!("dependsOn: [{{step: {step}, condition: {{type: succeeded}}}}]");
    let run = |call: &str| format!("type: model_method, modelIdOrName: {}", call.replace(", ", ", methodName: "));
    let text = expand(expand(rest.to_owned(), "after(", &after), "run(", &run);
    service
        .project
        .write(&format!("workflows/workflow-{name}.yaml"), &format!("id: id-{name}\nname: {name}\n{text}\n"));
}

const BUILD: &str = "jobs:
- name: build
  steps:
  - {name: admin, task: {run(admin, create)}}
  - {name: site, after(admin), task: {run(site, create)}}
  - name: pool
    after(site)
    forEach: {item: id, in: '${{ [\"a\", \"b\"] }}'}
    task: {run(pool, create), inputs: {id: '${{ self.id }}'}}";

/// The object that a run prints last, after the lines of its guards.
fn last_object(ran: &Ran) -> Value {
    serde_json::Deserializer::from_str(&ran.stdout).into_iter().last().unwrap().unwrap()
}

/// Each step of a run, as `name status`.
fn steps(ran: &Ran) -> Vec<String> {
    let run = last_object(ran);
    let steps = run["jobs"].as_array().unwrap().iter().flat_map(|job| job["steps"].as_array().unwrap());
    steps.map(|step| format!("{} {}", step["name"].as_str().unwrap(), step["status"].as_str().unwrap())).collect()
}
