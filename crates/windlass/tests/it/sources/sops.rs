//! Files that the real sops wrote.

use std::os::unix::fs::symlink;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use windlass_testkit::cluster;

use super::{config_map, documents, script};
use crate::harness::{Project, Ran};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: otter-manifest\n";
const ONLY_DATA: &str = "--encrypted-regex '^(data|stringData)$'";

/// Makes an age key where sops looks by default.
fn with_key(project: Project) -> Project {
    script(&project, "mkdir -p ~/.config/sops/age; age-keygen -o ~/.config/sops/age/keys.txt");
    let recipient = script(&project, "age-keygen -y ~/.config/sops/age/keys.txt");
    project.with_env("SOPS_AGE_RECIPIENTS", recipient.trim())
}

fn encrypt(project: &Project, name: &str, text: &str, flags: &str) {
    project.write(name, text);
    script(project, &format!("sops encrypt --in-place {flags} {name}"));
}

/// Runs windlass with kustomize and cat as the only programs, so that sops cannot help.
fn without_sops(project: &Project, line: &str, environment: &[(&str, &str)]) -> Ran {
    let bin = project.scratch("bin");
    if std::fs::create_dir(&bin).is_ok() {
        for program in ["kustomize", "cat"] {
            symlink(script(project, &format!("command -v {program}")).trim(), bin.join(program)).unwrap();
        }
    }
    let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
    Ran::of(command.env("PATH", bin).envs(environment.iter().copied()))
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn plaintext_reaches_the_cluster_and_nothing_else() {
    let (project, name) = Project::on(cluster(), "sops");
    let temporary = project.scratch("tmp");
    std::fs::create_dir(&temporary).unwrap();
    let project = with_key(project).with_env("TMPDIR", temporary);
    project.edit("windlass.yaml", "namespace:", "sources: [{path: plain, expand: true}, {path: built}]\nnamespace:");
    encrypt(&project, "plain/db.yaml", SECRET, "");
    encrypt(&project, "vars.yaml", "token: otter-variable\ntown: Leeds\n", "--encrypted-regex token");
    project.write("plain/a.yaml", &(config_map("a", "x-${{ vars.token }}") + "  town: ${{ vars.town }}\n"));
    encrypt(&project, "built/app.env", "KEY=otter-generator\n", "");
    encrypt(&project, "built/patch.yaml", &config_map("b", "otter-patch"), "");
    project.write("built/b.yaml", &(config_map("b", "old") + "  copy: none\n  name: none\n  open: readable\n"));
    let kustomization = "resources: [b.yaml]
patches: [{path: patch.yaml}]
secretGenerator: [{name: app, envs: [app.env], options: {disableNameSuffixHash: true}}]
replacements:
- source: {name: b, fieldPath: data.value, options: {delimiter: '-', index: 0}}
  targets: [{select: {name: b}, fieldPaths: [data.copy]}]";
    project.write("built/kustomization.yaml", kustomization);

    let run = |line: &str| {
        without_sops(&project, &format!("{line} --var-file vars.yaml"), &[]).succeeds().never_says("otter")
    };
    run("render").says("Leeds").says("open: readable").says("copy: (secret)");
    run("plan -v -o json --out ../saved.plan");
    run("apply --yes --plan ../saved.plan");
    let live = |path: &str| cluster().get(&format!("/api/v1/namespaces/{name}/{path}")).unwrap()["data"].clone();
    assert_eq!(live("secrets/db")["password"], STANDARD.encode("otter-manifest"));
    assert_eq!(live("secrets/app")["KEY"], STANDARD.encode("otter-generator"));
    assert_eq!(live("configmaps/a")["value"], "x-otter-variable");
    assert_eq!([&live("configmaps/b")["value"], &live("configmaps/b")["copy"]], ["otter-patch", "otter"]);
    run("plan").says("No changes");

    encrypt(&project, "built/patch.yaml", &config_map("b", "otter2-patch"), ONLY_DATA);
    run("apply --yes").says("data.value: (secret) → (secret)");
    project.edit("built/kustomization.yaml", "resources: [b.yaml]", "resources: [b.yaml, patch.yaml]");
    without_sops(&project, "render --var-file vars.yaml", &[]).fails().says("already registered").never_says("otter");
    // `b3R0ZX` is how the base64 of each secret starts.
    assert_eq!(script(&project, "grep -rlaE 'otter|b3R0ZX' .. --exclude-dir=bin || true; ls ../tmp"), "");
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn every_format_decrypts_to_the_bytes_that_sops_gives() {
    let project = with_key(Project::new());
    let yaml = r##"# top
a: plain # beside
"on": yes
numbers: [0644, 1.10, 1e30, -3, true, 2024-01-15, null, ""]
texts: ["a: b", "#x", " lead", "-", "it's: x", "12:30", "a\tb", "é😀", "0x1F", "2024-01-15", "~", "?a", "true", "x \ny"]
blocks:
  # in a list
  - k: "x\ny\n"
    # in a map
    b: true
  - "x\ny"
kept: " x\ny\n\n"
empty: {}
open_unencrypted: {a: 1.5, b: "yes", c: 2024-01-15, d: true}
---
second: document
"##;
    let files = [
        ("a.yaml", yaml, ""),
        ("b.yaml", "a: b\nc: d\n", "--encrypted-regex a --mac-only-encrypted"),
        ("a.json", r#"{"a": "x<y&é", "b": [1, 2.5, true, null, {}]}"#, ""),
        ("a.env", "# note\nA=1\nB=\"q x\"\nC=a\\nb\nD=\nE_unencrypted=x y\n", ""),
        ("a.ini", "; note\ntop=1\n[s]\n# more\na=1\nlonger = two words\nq=`x#y`\n[t]\nb=\n", ""),
    ];
    for (name, text, flags) in files {
        project.write(name, text);
        script(&project, &format!("sops {flags} --encrypt --in-place {name}"));
    }
    script(&project, "printf '\\xff\\x00\\r\\n' >a.bin; sops encrypt --in-place a.bin");
    project.write(
        "kustomization.yaml",
        "secretGenerator: [{name: all, files: [a.yaml, b.yaml, a.json, a.env, a.ini, key=a.bin]}]",
    );
    let expected =
        script(&project, "cp -r . ../open; cd ../open; for f in [ab].*; do sops decrypt -i $f; done; kustomize build");
    let (expected, built) =
        (documents(&expected), documents(&without_sops(&project, "render --show-secrets", &[]).succeeds().stdout));
    let text = |value: &Value| {
        String::from_utf8_lossy(&STANDARD.decode(value.as_str().unwrap().replace('\n', "")).unwrap()).into_owned()
    };
    for (key, value) in expected[0]["data"].as_object().unwrap() {
        assert_eq!(text(&built[0]["data"][key]), text(value), "{key}");
    }
    assert_eq!(built[0]["metadata"]["name"], expected[0]["metadata"]["name"]);
}

#[test]
#[ignore = "needs sops, age, kustomize and ssh-keygen"]
fn keys_are_found_where_sops_finds_them() {
    let project = with_key(Project::new());
    encrypt(&project, "db.yaml", SECRET, ONLY_DATA);
    let render = |environment: &[(&str, &str)]| without_sops(&project, "render --show-secrets", environment);
    render(&[("SOPS_AGE_KEY", script(&project, "age-keygen").as_str())]).succeeds().says("otter");

    let key = script(&project, "mv ~/.config ../config; tail -1 ../config/sops/age/keys.txt");
    let recipient = script(&project, "echo $SOPS_AGE_RECIPIENTS");
    render(&[]).fails().says("found no key for db.yaml").says(recipient.trim());
    render(&[("SOPS_AGE_KEY", &key[..60])]).fails().says("cut short").never_says(&key[20..40]);
    project.run("render").fails().says(recipient.trim());
    for setting in [
        ("SOPS_AGE_KEY", key.as_str()),
        ("SOPS_AGE_KEY_FILE", "../config/sops/age/keys.txt"),
        ("SOPS_AGE_KEY_CMD", "cat '../config/sops/age/keys.txt'"),
        ("XDG_CONFIG_HOME", "../config"),
    ] {
        render(&[setting]).succeeds().says("otter");
    }

    script(&project, "mkdir ~/.ssh; for kind in ed25519 rsa; do ssh-keygen -q -N '' -t $kind -f ~/.ssh/id_$kind; done");
    encrypt(&project, "db.yaml", SECRET, "--age \"$(cat ~/.ssh/id_ed25519.pub)\"");
    render(&[]).succeeds().says("otter");
    encrypt(&project, "db.yaml", SECRET, "--age \"$(cat ~/.ssh/id_rsa.pub)\"");
    render(&[]).fails().says("ssh-rsa");
    project.run("render --show-secrets").succeeds().says("otter");
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn key_groups_go_through_the_program_and_are_masked_alike() {
    let project = with_key(Project::new());
    let groups = "creation_rules: [{encrypted_regex: '^(value|KEY)$', key_groups: [{age: [$SOPS_AGE_RECIPIENTS]}, {age: [$SOPS_AGE_RECIPIENTS]}]}]";
    script(&project, &format!("echo \"{groups}\" >.sops.yaml"));
    project
        .write("a.yaml", &(config_map("a", "otter-one") + "  open: readable\n"))
        .write("b/b.env", "KEY=otter-two\nOPEN=legible\n");
    script(&project, "for file in a.yaml b/b.env; do env -u SOPS_AGE_RECIPIENTS sops encrypt --in-place $file; done");
    project.write("b/kustomization.yaml", "configMapGenerator: [{name: b, envs: [b.env]}]");
    without_sops(&project, "render", &[]).fails().says("need sops itself");
    project.run("render").succeeds().says("readable").says("legible").never_says("otter");
    project.run("render --show-secrets").succeeds().says("otter-one").says("otter-two");
    project.edit("a.yaml", "readable", "edited").run("render").fails().says("MAC does not match");
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn a_file_that_was_edited_is_refused() {
    let project = with_key(Project::new());
    encrypt(&project, "db.yaml", SECRET, ONLY_DATA);
    encrypt(&project, "../more.yaml", &config_map("more", "otter"), ONLY_DATA);
    script(&project, "(echo ---; cat ../more.yaml) >../tail; cat db.yaml ../tail >../joined.yaml");
    without_sops(&project, "validate ../joined.yaml", &[]).succeeds().says("2 resources");

    project.edit("db.yaml", "name: db", "name: other");
    without_sops(&project, "render", &[]).fails().says("MAC does not match");
    without_sops(&project, "render", &[("WINDLASS_SOPS_IGNORE_MAC", "true")]).succeeds().says("name: other");
    script(&project, "sops --rotate --ignore-mac --in-place db.yaml");
    without_sops(&project, "render", &[]).succeeds();
    project.edit("db.yaml", "password:", "renamed:");
    without_sops(&project, "render", &[("WINDLASS_SOPS_IGNORE_MAC", "true")])
        .fails()
        .says("`stringData.renamed` in db.yaml");
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn what_is_not_for_windlass_to_decrypt_needs_no_key() {
    let project = with_key(Project::new());
    let own = "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {data: otter}\n";
    encrypt(&project, "own.yaml", own, ONLY_DATA);
    encrypt(&project, "values.yaml", "password: otter\n", "");
    script(&project, "rm -r ~/.config");
    without_sops(&project, "render", &[]).succeeds().says("data: ENC[").says("skipped values.yaml");
}

#[test]
#[ignore = "needs sops, age and kustomize"]
fn a_commands_output_is_decrypted_though_its_mac_no_longer_holds() {
    let project = with_key(Project::new());
    encrypt(&project, "app/db.yaml", SECRET, ONLY_DATA);
    encrypt(&project, "app/key.txt", "otter-file", "");
    project.write(
        "app/kustomization.yaml",
        "namePrefix: x-\nresources: [db.yaml]\nsecretGenerator: [{name: a, files: [key.txt]}]",
    );
    project.write("windlass.yaml", "sources: [{command: [kustomize, build, app]}]");
    without_sops(&project, "render --show-secrets", &[])
        .succeeds()
        .says("otter-manifest")
        .says(&STANDARD.encode("otter-file"));
}
