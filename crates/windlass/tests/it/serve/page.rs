//! The page, and the rest of what is served.

use serde_json::json;
use windlass_testkit::{Browser, cluster, cluster_with_nodes};

use super::rig::*;
use crate::harness::Project;

#[test]
fn only_reads_are_served_and_only_under_our_own_names() {
    let (project, _) = Project::on(cluster(), "hosts");
    project.write("a.yaml", &config_map("a", "one"));
    let agent = Agent::start(&project, "--observe --allow-host ops.example");
    let status = |method, path, host| agent.ask(method, path, host)[9..12].to_owned();
    for path in ["/", "/healthz", "/metrics"] {
        for host in ["localhost:1", "127.0.0.1", "[::1]:80", "OPS.example"] {
            assert_eq!(status("GET", path, host), "200", "{host}{path}");
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""] {
            assert_eq!(status("GET", path, host), "403", "{host}{path}");
        }
        assert_eq!(["POST", "PUT", "DELETE"].map(|method| status(method, path, "localhost")), ["405"; 3]);
    }
    assert_eq!(status("GET", "/a.yaml", "localhost"), "404");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_sites_plan_and_runs_and_keeps_itself_current() {
    let (project, name) = Project::on(cluster_with_nodes(), "page");
    let config = |hold| {
        let clusters = format!("clusters: {{shop-1: {{context: test{hold}}}}}");
        format!("name: {name}\nnamespace: {name}\n{clusters}\nsources: [{{path: app, cluster: '*'}}]\n")
    };
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: 'app:1'}]}}}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: first-otter}}";
    project.write("windlass.yaml", &config("")).write("app/web.yaml", web).write("app/db.yaml", secret);
    let first = commit(&project, "Open the shop");
    let mut agent = Agent::following(&project, "--interval 500ms");
    agent.until_it_tells_of(&first);
    let mut browser = Browser::start();
    browser.open(&format!("http://{}/", agent.address));
    browser.eval("window.wasNotReloaded = true");
    let mut shows = |agent: &mut Agent, part: &str, words: &[&str]| {
        let read = format!("document.getElementById('agent-{part}').textContent");
        agent.until(&format!("{part} shows {words:?}"), |_| {
            let text = browser.eval(&read);
            words.iter().all(|word| text.as_str().unwrap().contains(word))
        });
    };
    shows(&mut agent, "sites", &["shop-1", &first[..10], "in sync", "healthy"]);
    shows(&mut agent, "runs", &["1 apply", &first[..10], "succeeded"]);

    let subject = "<img src=x onerror=alert(1)> & more";
    project.write("windlass.yaml", &config(", hold: refit")).edit("app/web.yaml", "app:1", "app:2");
    let second = commit(project.edit("app/db.yaml", "first-otter", "second-otter"), subject);
    shows(&mut agent, "now", &[subject, &second[..10], "2 changes pending"]);
    shows(&mut agent, "sites", &[&first[..10], "on hold", "refit"]);
    shows(&mut agent, "plan", &["Pending plan", "app:2", "restart", "(secret)"]);

    browser.eval("document.querySelector('#agent-runs details').open = true");
    let checked = "document.querySelector('#agent-now time').dateTime";
    let before = browser.eval(checked);
    agent.until("the time moves", |_| browser.eval(checked) != before);
    let kept = "[window.wasNotReloaded, document.querySelector('#agent-runs details').open]";
    assert_eq!(browser.eval(kept), json!([true, true]));
    assert_eq!(browser.eval("document.querySelectorAll('img, form').length"), 0);
    let page = agent.get("/");
    assert!(["otter", "Zmlyc3Qtb3R0ZXI", "c2Vjb25kLW90dGVy"].iter().all(|secret| !page.contains(secret)));
    assert_eq!(browser.complaints(), [""; 0]);
    if let Some(path) = std::env::var_os("WINDLASS_TEST_SCREENSHOT") {
        browser.screenshot(path);
    }
    agent.terminate().succeeds();
    windlass_testkit::eventually("the page says so", || {
        browser.eval("document.getElementById('away').hidden") == false
    });
}
