//! `url` and `git` sources and their lock, with real git and a server on loopback.

use std::path::Path;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use tokio::runtime::Runtime;

use super::{config_map, script};
use crate::harness::Project;

/// Serves a folder until the runtime is dropped. `/moved/NAME` redirects to `/NAME`.
fn serve(folder: &Path) -> (Runtime, String) {
    let (runtime, folder) = (Runtime::new().unwrap(), folder.to_owned());
    let answer = move |request: Request| {
        let path = request.uri().path();
        std::future::ready(match (path.strip_prefix("/moved"), std::fs::read(folder.join(&path[1..]))) {
            (Some(target), _) => Redirect::temporary(target).into_response(),
            (None, Ok(bytes)) => bytes.into_response(),
            (None, Err(_)) => StatusCode::NOT_FOUND.into_response(),
        })
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (runtime, address)
}

fn empty_cache(project: &Project) {
    std::fs::remove_dir_all(project.home().join("cache")).unwrap();
}

/// A repository at `../ops` whose tag `v1` has `deploy/a.yaml`.
fn with_repository(before_commit: &str) -> Project {
    let project = Project::new();
    project.write("../ops/deploy/a.yaml", &config_map("a", "first"));
    script(
        &project,
        &format!("cd ../ops\n{before_commit}\ngit init -qb main; git add .; git commit -qm one; git tag -am one v1"),
    );
    project
}

#[test]
fn a_url_is_pinned_by_its_digest_and_then_needs_no_server() {
    let project = Project::new();
    let (server, address) = serve(&project.scratch("www"));
    project.write("../www/all.yaml", &config_map("a", "first"));
    project
        .write("windlass.yaml", &format!("sources: [{{url: 'http://me:otter@{address}/moved/all.yaml?token=otter'}}]"));
    project.run("render").succeeds().says("first").says("is not pinned").never_says("otter");
    assert!(!project.path("windlass.lock").exists());

    project.run("lock").succeeds().says("added").never_says("otter");
    let (lock, digest) = (script(&project, "cat windlass.lock"), script(&project, "sha256sum ../www/all.yaml"));
    assert!(lock.contains(&digest[..64]) && !lock.contains("otter"), "{lock}");
    project.write("../www/all.yaml", &config_map("a", "second"));
    project.run("render").succeeds().says("first").never_says("pinned");

    // A damaged entry is not used, and the server no longer has what was pinned.
    script(&project, "sed -i s/first/forged/ ../home/cache/sources/sha256-*");
    project.run("render").fails().says("but windlass.lock pins").never_says("forged");
    project.run("lock").fails().says("--update");
    project.run("lock --update=nothing").fails();
    assert_eq!(script(&project, "cat windlass.lock"), lock);
    project.run("lock --update=all.yaml").succeeds().says("updated");
    drop(server);
    project.run("lock").succeeds().says("unchanged");
    project.run("render").succeeds().says("second");
    empty_cache(&project);
    project.run("render").fails().says("cannot fetch").never_says("otter");
}

#[test]
fn a_download_that_is_no_manifest_is_an_error() {
    let project = Project::new();
    let (_server, address) = serve(&project.scratch("www"));
    project.write("../www/page", "<html>Sign in</html>").write("../www/huge", &"#".repeat((32 << 20) + 1));
    for (name, cause) in [("absent", "404"), ("page", "no resource"), ("huge", "limit of 32 MiB")] {
        project.write("windlass.yaml", &format!("sources: [{{url: 'http://{address}/{name}'}}]"));
        project.run("render").fails().says(cause);
    }
}

#[test]
fn a_repository_stays_at_its_pinned_commit_until_it_is_updated() {
    let project = with_repository("echo '* text eol=crlf' >.gitattributes");
    let first = script(&project, "git -C ../ops rev-parse HEAD");
    let sources = "sources:\n- {name: tip, git: ../ops, path: deploy}\n- {git: ../ops, ref: v1, path: deploy/a.yaml, namespace: b}";
    project.write("windlass.yaml", sources).run("lock").succeeds().says(first.trim());

    project.write("../ops/deploy/a.yaml", &config_map("a", "second"));
    script(&project, "cd ../ops; git commit -qam two; git tag -f v1");
    empty_cache(&project);
    project.run("render").succeeds().says("first").never_says("second");
    project.run("lock --update=tip").succeeds().says("updated").says("unchanged");
    script(&project, "mv ../ops ../away");
    project.run("render").succeeds().says("first").says("second");

    script(&project, "mv ../away ../ops");
    project.write("windlass.yaml", &format!("sources: [{{git: ../ops, ref: '{}'}}]", &first[..9]));
    project.run("lock").succeeds().says("removed").says("pins 1 source");
    project.run("render").succeeds().says("first");
    project.write("windlass.yaml", "sources: [{git: ../ops, ref: v2}]").run("render").fails().says("cannot fetch v2");
    project.write("windlass.yaml", "sources: [{git: ../ops, path: gone}]").run("render").fails().says("../ops//gone");
}

#[test]
fn a_repository_is_fetched_over_http() {
    let project = with_repository("");
    script(&project, "git clone -q --bare ../ops ../www/ops.git; git -C ../www/ops.git update-server-info");
    let (_server, address) = serve(&project.scratch("www"));
    project.write("windlass.yaml", &format!("sources: [{{git: 'http://{address}/ops.git', ref: v1}}]"));
    project.run("lock").succeeds();
    empty_cache(&project);
    project.run("render").succeeds().says("first");
}

#[test]
fn a_link_in_a_repository_works_only_inside_it() {
    let project =
        with_repository("mkdir in out; ln -s ../deploy/a.yaml in/; ln -s \"$(dirname \"$PWD\")/private.yaml\" out/");
    project.write("../private.yaml", &config_map("private", "otter"));
    project.write("windlass.yaml", "sources: [{git: ../ops, path: in}]").run("render").succeeds().says("first");
    project.edit("windlass.yaml", "in}", "out}").run("render").fails().says("out/private.yaml").never_says("otter");
}

#[test]
fn a_repository_that_unpacks_to_too_much_is_refused() {
    let project = with_repository("");
    let copies = "blob=$(head -c 1048576 /dev/zero | git hash-object -w --stdin)
        for n in $(seq 513); do printf '100644 %s\\t%s\\n' $blob $n; done | git update-index --index-info";
    script(&project, &format!("cd ../ops; {copies}; git commit -qm large"));
    project.write("windlass.yaml", "sources: [{git: ../ops}]").run("lock").fails().says("limit of 512 MiB");
    assert_eq!(script(&project, "ls ../home/cache/sources"), "");
}

#[test]
fn a_lock_that_cannot_be_trusted_stops_the_run() {
    let project = with_repository("");
    project.write("windlass.yaml", "sources: [{git: ../ops}]");
    for (old, new, cause) in [
        ("sha256:", "sha256:../", "is not `sha256:`"),
        ("windlassLock: 1", "windlassLock: 2", "newer release"),
        ("sources:", "<<<<<<< HEAD\nsources:", "merge conflict"),
    ] {
        project.run("lock --update").succeeds();
        project.edit("windlass.lock", old, new).run("render").fails().says(cause);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomizations_remote_resources_are_pinned_too() {
    let project = with_repository("echo 'resources: [a.yaml]' >deploy/kustomization.yaml");
    let (server, address) = serve(&project.scratch("www"));
    project.write("../www/b.yaml", &config_map("b", "served"));
    let base = format!("file://{}//deploy?ref=v1", project.scratch("ops").display());
    project.write("kustomization.yaml", &format!("namePrefix: x-\nresources: ['{base}', 'http://{address}/b.yaml']"));
    project.run("lock").succeeds().says("pins 2 sources");
    drop(server);
    script(&project, "rm -rf ../ops");
    project.run("render").succeeds().says("name: x-a").says("name: x-b");
}

#[test]
#[ignore = "needs kustomize"]
fn a_fetched_kustomization_reads_nothing_outside_its_repository() {
    let project = with_repository("");
    project
        .write("../private/a.yaml", &config_map("private", "otter"))
        .write("../private/kustomization.yaml", "resources: [a.yaml]");
    project.write("windlass.yaml", "sources: [{git: ../ops}]");
    let file = format!("configMapGenerator: [{{name: a, files: ['{}']}}]", project.scratch("private/a.yaml").display());
    for (text, cause) in
        [(file.as_str(), "is not in or below"), ("resources: [../../../../private]", "outside its repository")]
    {
        project.write("../ops/kustomization.yaml", text);
        script(&project, "cd ../ops; git add .; git commit -qm more");
        project.run("render").fails().says(cause).never_says("otter");
    }
}
