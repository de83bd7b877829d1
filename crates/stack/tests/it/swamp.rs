//! swamp definitions, as a stack and for `run`.

use std::path::Path;

use serde_json::json;
use windlass_model::{FieldPath, Part};
use windlass_sources::blocking::find_runnable;
use windlass_sources::blocking::load;
use windlass_stack::LoadOptions;
use windlass_swamp::{Input, State};

use crate::folder::{Folder, clean, only, pairs, says};

/// A definition whose arguments start on line 5.
fn definition(model: &str, name: &str, rest: &str) -> String {
    format!("type: '@swamp/gcp/gkeonprem/{model}'\ntypeVersion: 2026.04.23.1\nname: {name}\nglobalArguments:\n{rest}\n")
}

const ADMIN: &str = "  name: projects/p/locations/l/vmwareAdminClusters/adm
methods: {enroll: {arguments: {vmwareAdminClusterId: adm, membership: m}}}";
const CLUSTER: &str = "  vmwareClusterId: c1
  location: l
  description: ${{ self.name }} at ${{ self.globalArguments.onPremVersion }}
  onPremVersion: ${{ inputs.version }}
  adminClusterMembership: ${{ data.latest('admin', 'current').attributes.fleet.membership }}
  fleet: {membership: old}
  vcenter: {address: assigned, folder: kept}
  allowPreflightFailure: 'true'
  skipValidations: a, b
inputs: {properties: {version: {type: string, default: '1.30'}}}
methods: {create: {arguments: {waitForReady: false}}}";
const POOL: &str = "  parent: ${{ data.latest('site', 'c1').attributes.name }}\n  vmwareNodePoolId: pool";

fn inputs(given: &[(&str, &str)]) -> Vec<(String, Input)> {
    pairs(given).into_iter().map(|(name, text)| (name, Input::Text(text))).collect()
}

fn repository() -> Folder {
    Folder::with(&[
        (".swamp.yaml", "version: 1"),
        ("workflows/deploy.yaml", "jobs: []"),
        ("models/a.yaml", &definition("vmwareadminclusters", "admin", ADMIN)),
        ("models/b.yaml", &definition("vmwareclusters", "site", CLUSTER)),
        ("models/c.yaml", &definition("vmwareclusters-vmwarenodepools", "workers", POOL)),
        ("models/d.yaml", &definition("locations", "west", "  name: l")),
    ])
}

#[test]
fn definitions_become_documents() {
    let documents = repository().stack().documents;
    assert_eq!(documents.len(), 3);
    assert_eq!(documents[0].body.value["metadata"], json!({"name": "adm", "project": "p", "location": "l"}));
    assert_eq!(documents[0].body.value["enroll"], json!({"membership": "m"}));
    assert_eq!(documents[2].body.value["metadata"], json!({"name": "pool", "parent": "c1", "location": "l"}));

    let template = documents[1].template.as_ref().unwrap();
    assert_eq!(template.references()[0].selector.to_string(), "VmwareAdminCluster.gkeonprem.googleapis.com/adm");
    let expected = json!({
        "apiVersion": "gkeonprem.googleapis.com/v1",
        "kind": "VmwareCluster",
        "metadata": {"name": "c1", "location": "l"},
        "spec": {"description": "site at 1.30", "onPremVersion": "1.30", "adminClusterMembership": "m", "vcenter": {"folder": "kept"}},
        "options": {"allowPreflightFailure": true, "skipValidations": ["a", "b"]},
    });
    assert_eq!(template.resolve(&[json!({"fleet": {"membership": "m"}}).into()]).unwrap().masked(), expected);
    let line = |keys: [&str; 2]| documents[1].origin.locate(&FieldPath::keys(keys), Part::Key).unwrap().line;
    assert_eq!(
        [line(["metadata", "name"]), line(["spec", "vcenter"]), line(["options", "skipValidations"])],
        [5, 11, 13]
    );
}

#[test]
fn model_reads_a_resource_as_data_latest_does_and_a_definition_with_no_wait() {
    let folder = repository();
    let arguments = "  name: a
  description: ${{ model['site'].input.globalArguments.onPremVersion }} ${{ model.admin.resource.state.current.attributes.uid }}";
    folder.write("models/e.yaml", definition("vmwareclusters", "extra", arguments));
    let template = folder.stack().documents[3].template.clone().unwrap();
    assert_eq!(template.references().iter().map(|it| &it.selector.name).collect::<Vec<_>>(), ["adm"]);
    assert_eq!(template.resolve(&[json!({"uid": "u"}).into()]).unwrap().value["spec"]["description"], "1.30 u");
}

#[test]
fn a_vault_gives_secrets_however_its_arguments_are_spelt() {
    let folder = repository();
    folder.write(
        "vaults/local_encryption/1.yaml",
        "name: my-keys\ntype: local_encryption\nconfig: {auto_generate: true}",
    );
    windlass_swamp::Vaults::new(&folder.options().path, None).open("my-keys").unwrap().put("A", "otter").unwrap();
    let arguments = "  name: a
  description: ${{ vault.get(my-keys, A) + vault.get( `my-keys` ,'A' ) + ' vault.get(a, b) ' + model.far-west.input.name }}";
    folder.write("models/d.yaml", definition("locations", "far-west", "  name: l"));
    folder.write("models/e.yaml", definition("vmwareclusters", "extra", arguments));
    let body = folder.stack().documents[3].body.clone();
    assert_eq!(body.value["spec"]["description"], "otterotter vault.get(a, b) far-west");
    assert_eq!(body.masked()["spec"]["description"], "(secret)");
}

#[test]
fn a_typed_input_keeps_its_type_unless_the_schema_names_another() {
    let folder = repository();
    let arguments = "  name: a\n  description: ${{ [inputs.free, inputs.text, inputs.count] }}
inputs: {text: {type: string}, count: {type: integer}}";
    folder.write("models/e.yaml", definition("vmwareclusters", "extra", arguments));
    let given = Input::entries(&json!({"free": "12", "text": 3, "count": "4"}).into());
    let body = find_runnable(&folder.options(), "extra", "create", &given).unwrap().evaluate(&[]).unwrap().body;
    assert_eq!(body.value["spec"]["description"], json!(["12", "3", 4]));
}

#[test]
fn variables_supply_inputs_to_a_stack() {
    let folder = repository();
    let stack = clean(load(&LoadOptions { vars: pairs(&[("version", "2")]), ..folder.options() }));
    assert_eq!(stack.documents[1].body.value["spec"]["onPremVersion"], "2");
}

#[test]
fn other_types_are_skipped_with_one_warning() {
    let folder = repository();
    for name in ["one", "two"] {
        folder
            .write(&format!("models/{name}.yaml"), format!("type: command/shell\nname: {name}\nglobalArguments: {{}}"));
    }
    let problem = folder.problem();
    assert!(!problem.is_error());
    says(&problem, "command/shell");
}

#[test]
fn each_mistake_names_its_cause() {
    let cases = [
        ("vmwareclusters", "  name: a\n  description: ${{ vault.get('v', 'k') }}", "no vault `v`"),
        ("vmwareclusters", "  name: a\n  description: ${{ data.latest('admn', 'current') }}", "did you mean `admin`?"),
        ("vmwareclusters", "  name: a\n  description: ${{ data.version('admin', 'current', 1) }}", "history"),
        ("vmwareclusters", "  name: a\n  description: ${{ self.globalArguments.description }}", "depends on itself"),
        ("vmwareclusters", "  name: a\n  vmwareClusterId: b", "make them agree"),
        ("vmwareclusters", "  name: projects/p/locations/l/vmwareClusters/a\n  project: q", "make them agree"),
        ("vmwareclusters", "  name: ${{ inputs.id }}\ninputs: {id: {default: A, pattern: '^[a-z]+$'}}", "a match for"),
        ("vmwareclusters", "  name: projects/p/locations/l/bareMetalClusters/a", "not a valid `name`"),
        ("vmwareclusters-vmwarenodepools", "  vmwareNodePoolId: a", "set `parent`"),
        ("vmwareclusters", "  name: a\ninputs: {properties: {id: {}}, required: [id]}", "`id` is required"),
        ("vmwareclusters", "  name: a\n  description: ${{ model.admn.resource.state.adm }}", "did you mean `admin`?"),
        ("vmwareclusters", "  name: a\n  description: ${{ data.query('true') }}", "only in a workflow"),
        ("vmwarecluster", "  name: a", "did you mean `vmwareclusters`?"),
    ];
    for (model, arguments, words) in cases {
        let folder = repository();
        folder.write("models/e.yaml", definition(model, "extra", arguments));
        says(&folder.problem(), words);
    }
}

#[test]
fn credentials_stay_out_of_the_document_and_its_excerpts() {
    let folder = Folder::with(&[("a.yaml", &definition("vmwareclusters", "a", "  name: a\n  accessToken: hunter2"))]);
    let loaded = folder.load();
    assert!(!format!("{:?} {}", loaded.problems, loaded.documents[0].body.value).contains("hunter2"));
    let connection = find_runnable(&folder.options(), "a", "get", &[]).unwrap().settings.connection;
    assert_eq!(
        (&connection.value["accessToken"], &connection.masked()["accessToken"]),
        (&json!("hunter2"), &json!("(secret)"))
    );
}

#[test]
fn run_evaluates_one_definition_with_inputs_and_supplied_data() {
    let folder = repository();
    folder.write(
        "models/e.yaml",
        definition("vmwareclusters", "broken", "  name: b\n  description: ${{ inputs.absent }}"),
    );
    let runnable = find_runnable(&folder.options(), "site", "create", &inputs(&[("version", "1.40")])).unwrap();
    assert_eq!((runnable.needs[0].identity.name.as_deref(), runnable.needs[0].state), (Some("adm"), State::Latest));
    let evaluated = runnable.evaluate(&[json!({"fleet": {"membership": "m"}}).into()]).unwrap();
    assert_eq!(evaluated.body.value["spec"]["description"], "site at 1.40");
    assert_eq!(evaluated.arguments.value, json!({"waitForReady": false}));

    let broken = find_runnable(&folder.options(), "VmwareCluster/b", "get", &[]).unwrap();
    says(&only(broken.evaluate(&[]).unwrap_err()), "--input absent=VALUE");
    says(&only(find_runnable(&folder.options(), "stie", "get", &[]).err().unwrap()), "did you mean `site`?");
}

#[test]
fn an_input_reaches_only_the_definition_that_is_run() {
    let cluster = "  vmwareClusterId: ${{ inputs.id }}\ninputs: {id: {default: c1}}";
    let pool = "  parent: ${{ data.latest('site', 'current').attributes.name }}\n  vmwareNodePoolId: ${{ inputs.id }}";
    let folder = repository();
    folder.write("models/b.yaml", definition("vmwareclusters", "site", cluster));
    folder.write("models/c.yaml", definition("vmwareclusters-vmwarenodepools", "workers", pool));
    let identity = find_runnable(&folder.options(), "workers", "get", &inputs(&[("id", "p2")])).unwrap().identity;
    assert_eq!((identity.parent.as_deref(), identity.name.as_deref()), (Some("c1"), Some("p2")));
}

#[test]
fn a_model_whose_id_is_an_unset_input_serves_where_the_name_comes_from_elsewhere() {
    let folder = repository();
    let cluster = "  vmwareClusterId: ${{ inputs.id }}\n  location: l";
    folder.write("models/b.yaml", definition("vmwareclusters", "site", cluster));
    let find = |model, method, given| find_runnable(&folder.options(), model, method, &inputs(given));
    for runnable in [find("site", "list", &[]), find("site", "get", &[("identifier", "c9")])] {
        let identity = runnable.unwrap().identity;
        assert_eq!((identity.name, identity.location.as_deref()), (None, Some("l")));
    }
    assert_eq!(find("workers", "get", &[]).unwrap().identity.parent.as_deref(), Some("c1"));
    says(&only(find("site", "delete", &[]).err().unwrap()), "--input id=VALUE");
}

#[test]
fn run_finds_a_document_by_its_address() {
    let pool = "apiVersion: gkeonprem.googleapis.com/v1\nkind: VmwareNodePool\nmetadata: {name: a, parent: c}\n\
                spec: {onPremVersion: \"${{ lookup('VmwareCluster/c').onPremVersion }}\"}";
    let folder = Folder::with(&[("windlass.yaml", "google: {project: p}"), ("a.yaml", pool)]);
    let runnable = find_runnable(&folder.options(), "VmwareNodePool/c/a", "update", &[]).unwrap();
    assert_eq!((runnable.identity.project.as_deref(), runnable.needs[0].state), (Some("p"), State::Live));
    let body = runnable.evaluate(&[json!({"onPremVersion": "1"}).into()]).unwrap().body;
    assert_eq!(body.value["spec"], json!({"onPremVersion": "1"}));

    let other = find_runnable(&folder.options(), "vmwarecluster/other", "get", &[]).unwrap();
    assert_eq!((runnable.declared, other.declared, other.identity.kind.as_str()), (true, false, "VmwareCluster"));
    says(&only(find_runnable(&folder.options(), "VmwareNodePool/a", "get", &[]).err().unwrap()), "CLUSTER/NAME");
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn the_shared_repository_with_all_seven_models_loads() {
    let path = Path::new(&std::env::var_os("WINDLASS_TEST_SHARED").unwrap()).join("cases/swamp");
    assert_eq!(clean(load(&LoadOptions { path, ..LoadOptions::default() })).documents.len(), 6);
}
