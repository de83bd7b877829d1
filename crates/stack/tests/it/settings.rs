//! `windlass.yaml` and the flags that go with it.

use windlass_sources::blocking::load;
use windlass_stack::LoadOptions;

use crate::folder::{Folder, clean, line_and_column, names, object, only, says};

fn configured(config: &str) -> Folder {
    Folder::with(&[("windlass.yaml", config), ("apps/a.yaml", &object("a"))])
}

#[test]
fn every_setting_is_read() {
    let config = "name: shop-${{ vars.stage }}\nnamespace: ops\nvars: {stage: test}\ngoogle: {project: p}\n\
                  clusters: {lab: {from: VmwareCluster/x, context: c, uid: u}}";
    let folder = configured(config);
    let stack = clean(load(&LoadOptions { location: Some("l".into()), ..folder.options() }));
    let settings = [&stack.name, &stack.namespace, &stack.project, &stack.location].map(|setting| setting.as_deref());
    assert_eq!(settings, ["shop-test", "ops", "p", "l"].map(Some));
    let entry = &stack.clusters[0];
    assert_eq!(
        (entry.from.as_ref().unwrap().name.as_str(), entry.context.as_deref(), entry.uid.as_deref()),
        ("x", Some("c"), Some("u"))
    );
    assert_eq!(names(&stack), ["lab:a"]);
}

#[test]
fn each_mistake_is_named_at_its_line() {
    let cases = [
        ("sorces: []", "did you mean `sources`?"),
        ("google: {projet: a}", "did you mean `project`?"),
        ("namespace: Shop", "not a valid namespace"),
        ("namespace: 12", "put it in quotes"),
        ("clusters: {'a:b': {context: c}}", "not a valid cluster name"),
        ("clusters: {a: {from: Service/a}}", "not the address of a user cluster"),
        ("clusters: {a: {}, b: {}}", "must say which"),
        ("sources: []", "at least one entry"),
        ("sources: [apps]", "- path: apps"),
        ("sources: [{path: apps, command: [a]}]", "exactly one"),
        ("sources: [{path: apps, dependsOn: []}]", "did you mean `depends-on`?"),
        ("sources: [{path: app}]", "cannot read"),
        ("sources: [{path: apps, cluster: 'shop-*'}]", "matches no entry"),
        ("sources: [{path: apps, cluster: []}]", "names no cluster"),
        ("sources: [{command: helm template}]", "no shell"),
        ("sources: [{command: []}]", "nothing to read"),
        ("sources: [{path: \"${{ ref('A/a') }}\"}]", "before any resource is read"),
    ];
    for (line, words) in cases {
        let problem = configured(&format!("name: a\n{line}")).problem();
        says(&problem, words);
        assert!(problem.is_error() && line_and_column(&problem).0 == 2, "{problem:?}");
    }
}

#[test]
fn flags_are_checked_against_the_file() {
    let folder = configured("name: a\nnamespace: ops");
    assert_eq!(clean(load(&LoadOptions { name: Some("b".into()), ..folder.options() })).name.as_deref(), Some("b"));
    says(
        &only(load(&LoadOptions { name: Some("My Shop".into()), ..folder.options() }).problems),
        "not a valid stack name",
    );
    says(&only(load(&LoadOptions { namespace: Some("web".into()), ..folder.options() }).problems), "contradicts");
}

#[test]
fn a_near_miss_of_the_file_name_is_not_ignored() {
    for name in ["windlass.yml", "windlas.yaml", ".windlass.yaml", "windlass.yaml.txt"] {
        says(&Folder::with(&[(name, "name: a")]).problem(), &format!("{name}, but no windlass.yaml"));
    }
}

#[test]
fn settings_alone_need_neither_sources_nor_passwords() {
    let folder =
        configured("name: a\nvars: {key: '${{ secret(env.WINDLASS_SURELY_UNSET) }}'}\nsources: [{path: gone}]");
    assert_eq!(clean(load(&LoadOptions { config_only: true, ..folder.options() })).name.as_deref(), Some("a"));
    says(&folder.problem(), "WINDLASS_SURELY_UNSET");
}

#[test]
fn a_source_repeats_for_each_cluster_that_it_matches() {
    let config = "clusters: {shop-1: {vars: {town: x}}, shop-2: {vars: {town: z}}, lab: {}}\nsources:\n\
                  - {path: site.yaml, cluster: 'shop-*'}\n- {path: 'apps/${{ cluster.name }}', cluster: [lab, 'l*'], namespace: web}\n\
                  - {path: admin.yaml}";
    let gke =
        |name: &str| object(name).replace("v1", "gkeonprem.googleapis.com/v1").replace("ConfigMap", "VmwareCluster");
    let folder = Folder::with(&[
        ("windlass.yaml", config),
        ("site.yaml", &gke("${{ cluster.vars.town }}")),
        ("apps/lab/a.yaml", &object("a")),
        ("admin.yaml", &gke("admin")),
    ]);
    let stack = folder.stack();
    assert_eq!(names(&stack), ["shop-1:x", "shop-2:z", "lab:a", "admin"]);
    assert_eq!((stack.documents[2].source, stack.documents[2].namespace.as_deref()), (1, Some("web")));

    folder.write("windlass.yaml", config.replace("town: z", "city: z"));
    says(&folder.problem(), "the cluster shop-2 has no variable `town`");
    folder.write("windlass.yaml", "sources: [{path: admin.yaml}, {path: apps}]");
    says(&folder.problem(), "from: VmwareCluster/admin");
}
