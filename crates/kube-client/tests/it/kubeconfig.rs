//! Choosing a cluster, which takes no server.

use std::path::{Path, PathBuf};

use windlass_kube_client::{ConfigError, ConnectOptions, Environment, Target};
use windlass_transport::Budget;

const LAB: &str = "current-context: lab
contexts: [{name: lab, context: {cluster: lab, namespace: ops}}]
clusters: [{name: lab, cluster: {server: 'https://lab.example'}}]
users: null
";

fn write(folder: &Path, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

fn load(kubeconfigs: &[PathBuf], options: ConnectOptions) -> Result<Target, ConfigError> {
    Target::load_in(&options, &Environment { kubeconfigs: kubeconfigs.to_vec(), ..Environment::default() })
}

#[test]
fn the_first_file_to_define_something_wins() {
    let folder = tempfile::tempdir().unwrap();
    let first = "current-context: ''\nclusters: [{name: lab, cluster: {server: first.example}}]";
    let files = [
        folder.path().join("missing"),
        write(folder.path(), "empty", ""),
        write(folder.path(), "first", first),
        write(folder.path(), "second", LAB),
        write(folder.path(), "third", "current-context: other"),
    ];
    let target = load(&files, ConnectOptions::default()).unwrap();
    assert_eq!(
        (target.context(), target.server(), target.namespace()),
        (Some("lab"), "https://first.example", Some("ops"))
    );
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let marked = format!("\u{feff}{}", LAB.replace('\n', "\r\n"));
    for bytes in [marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let target = load(&[write(folder.path(), "config", bytes)], ConnectOptions::default()).unwrap();
        assert_eq!(target.server(), "https://lab.example");
    }
}

#[test]
fn a_key_given_twice_takes_its_last_value_as_in_kubectl() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "config", format!("current-context: old\n{LAB}"));
    assert_eq!(load(&[file], ConnectOptions::default()).unwrap().context(), Some("lab"));
}

#[test]
fn a_malformed_file_is_located_and_never_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path(), "config", "users:\n- name: a\n  user: hunter2\n");
    let message = load(&[file], ConnectOptions::default()).unwrap_err().to_string();
    assert!(message.contains("config:3:") && !message.contains("hunter2"), "{message}");
}

#[test]
fn an_unknown_context_lists_the_known_ones() {
    let folder = tempfile::tempdir().unwrap();
    let options = ConnectOptions { context: Some("lob".into()), ..ConnectOptions::default() };
    let error = load(&[write(folder.path(), "config", LAB)], options).unwrap_err();
    assert_eq!(error.hint().unwrap(), "name one of its contexts, with --context or in `clusters`: lab");
}

#[test]
fn a_missing_kubeconfig_never_falls_back_to_the_pods_own_cluster() {
    let pod = Some(("https://pod.example".into(), PathBuf::new()));
    let environment = Environment { kubeconfigs: vec!["no-such-file".into()], pod, ..Environment::default() };
    let result = Target::load_in(&ConnectOptions::default(), &environment);
    assert!(matches!(result, Err(ConfigError::NoCluster { .. })));
}

#[test]
fn an_auth_provider_with_no_current_token_says_what_to_do() {
    let folder = tempfile::tempdir().unwrap();
    // The middle of the token is {"exp":1}.
    for (provider, advice) in [("oidc, config: {id-token: a.eyJleHAiOjF9.c}", "refresh"), ("gcp", "exec plugin")] {
        let user = format!("users: [{{name: me, user: {{auth-provider: {{name: {provider}}}}}}}]");
        let text = LAB.replace("namespace: ops", "user: me").replace("users: null", &user);
        let target = load(&[write(folder.path(), "config", text)], ConnectOptions::default()).unwrap();
        assert!(target.connect(Budget::default()).unwrap_err().hint().unwrap().contains(advice));
    }
}

#[test]
fn a_slip_in_pasting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (text, words) in [
        (format!("```yaml\n{LAB}```\n"), "Markdown fence"),
        (LAB.replace("contexts: ", "contexts:\u{a0}"), "no-break space"),
        ("users:\n\t- name: a\n".to_owned(), "tabs"),
    ] {
        let message = load(&[write(folder.path(), "config", text)], ConnectOptions::default()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
