//! What a repository and the flags cannot make the agent read, run or show.

use std::fs;

use windlass_testkit::cluster;

use super::rig::*;
use crate::harness::Project;

#[test]
fn a_repository_gets_only_the_files_variables_and_commands_that_it_is_given() {
    let (project, name) = Project::on(cluster(), "bounds");
    let project = project.with_env("TOWN", "astoria").with_env("PRIVATE", "otter");
    let (outside, ran) = (project.scratch("outside"), project.scratch("ran"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("a.yaml"), config_map("a", "otter")).unwrap();
    fs::write(outside.join("kustomization.yaml"), "resources: [a.yaml]").unwrap();
    let place = outside.to_str().unwrap();
    for arguments in [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "-m", "Private"]] {
        git(&project, &[&["-C", place], arguments].concat());
    }
    std::os::unix::fs::symlink(outside.join("a.yaml"), project.path("link.yaml")).unwrap();
    let offer = |source: &str, value: &str| {
        let config = format!("name: {name}\nnamespace: {name}\nsources: [{source}]\n");
        commit(project.write("windlass.yaml", &config).write("a.yaml", &config_map("a", value)), source)
    };
    let expanded = "{path: a.yaml, expand: true}";
    let first = offer(expanded, "${{ env.TOWN }}");
    let mut agent = Agent::following(&project, "--interval 100ms --allow-env TOWN");
    assert_eq!(agent.until_it_tells_of(&first), "run 1 made 1 change");
    let command = format!("{{command: [sh, -c, 'touch {}; cat a.yaml']}}", ran.display());
    for (source, value) in [
        (expanded, "${{ env.PRIVATE }}"),
        (expanded, &format!("${{{{ file('{place}/a.yaml') }}}}")),
        (&format!("{{path: {place}/a.yaml}}"), ""),
        ("{path: ../../../../../outside/a.yaml}", ""),
        ("{path: link.yaml}", ""),
        (&format!("{{git: 'file://{place}', path: a.yaml}}"), ""),
        (&format!("{{git: {place}, path: a.yaml}}"), ""),
        (&command, "from-a-command"),
    ] {
        let told = agent.until_it_tells_of(&offer(source, value));
        assert!(told.contains("left alone"), "{source} {value}: {told}");
    }
    assert!(live(&name, "a") == "astoria" && !ran.exists() && !agent.get("/").contains("otter"));
    agent.terminate().succeeds().says("--allow-commands").never_says("otter");
    Agent::following(&project, "--allow-commands").until_it_says("run 2 made 1 change");
    assert_eq!(live(&name, "a"), "from-a-command");
}

#[test]
fn a_folder_reads_around_itself_only_with_root() {
    let (project, name) = Project::on(cluster(), "root");
    project.remove("windlass.yaml").write("base/a.yaml", &config_map("a", "shared"));
    project.write("shop/windlass.yaml", &format!("name: {name}\nnamespace: {name}\nsources: [{{path: ../base}}]\n"));
    Agent::start(&project, "shop").until_it_says("left alone");
    Agent::start(&project, "shop --root .").until_it_says("run 1 made 1 change");
}

#[test]
fn no_credential_of_the_repository_or_the_webhook_is_shown() {
    let project = Project::new();
    let (git_server, webhook) = (Receiver::start(&[403], "the token otter has expired"), Receiver::start(&[404], ""));
    for login in ["ops:otter", "otter"] {
        let repo = format!("http://{login}@{}/ops.git", git_server.address);
        let notify = format!("http://ops:lynx@{}/hooks/lynx?key=lynx", webhook.address);
        let mut agent = Agent::of(Agent::command(&project, "-v --repo").arg(repo).env("WINDLASS_NOTIFY", notify));
        agent.until_it_says("not delivered: the server answered 404");
        assert_eq!(agent.metric("notifications_lost_total"), 1.0);
        let all = [agent.get("/"), agent.get("/metrics"), format!("{:?}", webhook.messages()), agent.output()].concat();
        assert!(all.contains("has expired") && !all.contains("otter") && !all.contains("lynx"), "{all}");
    }
    let head = &webhook.heads()[0];
    assert!(head.starts_with("POST /hooks/lynx?key=lynx ") && head.contains("Basic b3BzOmx5bng="), "{head}");
}

#[test]
fn flags_that_cannot_work_are_refused_at_once() {
    let project = Project::new();
    let said = [
        "--repo=--upload-pack=false",
        "--repo https://ops:ot/ter@127.0.0.1/ops.git",
        "--repo . --ref=--upload-pack=false",
        "--repo . ../up",
        "missing",
        "https://ops:otter@127.0.0.1/ops.git",
        "--notify hooks/otter",
        "--allow-env TOKEN=otter",
    ]
    .map(|line| project.run(&format!("serve {line}")).fails().stderr.lines().next().unwrap().to_owned());
    insta::assert_snapshot!(said.join("\n"), @r"
    error: --repo is not the address of a repository
    error: --repo is not the address of a repository
    error: `--upload-pack=false` is not a branch, a tag or a commit
    error: ../up is not a place in a repository
    error: missing is not a folder
    error: https://127.0.0.1/ops.git is not a folder
    error: --notify is not a URL that starts with https:// or http://
    error: --allow-env takes only a name
    ");
}
