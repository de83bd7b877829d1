//! A cluster whose controllers run: a plan once statuses have moved, and waiting for workloads.

use std::time::Duration;

use anyhow::Result;

use super::lab::{APPLY, Lab, PLAN, Route, observe};
use super::measure::{Time, heading, succeed};

const WAITED_FOR: usize = 200;

pub fn run(lab: &Lab, alone: bool) -> Result<()> {
    let cluster = windlass_testkit::cluster_with_nodes();
    let (user, stack) = (cluster.new_admin(), lab.stack(1000)?);
    let route = Route { name: "loopback", url: cluster.url().into(), kubeconfig: user.kubeconfig.clone() };

    let folder = lab.scratch();
    std::fs::create_dir(&folder)?;
    std::fs::write(folder.join("all.yaml"), (0..WAITED_FOR).map(deployment).collect::<String>())?;
    let (usage, requests) = observe(cluster, &user, &lab.windlass_on(&route, &["apply", "--yes"], "waiting", &folder))?;
    let [watches, lists, gets] = ["watch", "list", "get"]
        .map(|verb| requests.iter().filter(|it| it.resource == "deployments" && it.verb == verb).count());
    heading(&["until ready", "time", "watches", "lists", "gets"]);
    println!("| {WAITED_FOR} new Deployments | {} | {watches} | {lists} | {gets} |", usage.time);

    let on = |arguments: &[&str]| lab.windlass_on(&route, arguments, &stack.name, &stack.folder);
    succeed(&mut on(&APPLY))?;
    // The receipts are now behind every Deployment. The plan is timed once the controllers leave the cores to it.
    let versions = || {
        let list = cluster.get("/apis/apps/v1/deployments").unwrap_or_default();
        Vec::from_iter(
            list["items"].as_array().into_iter().flatten().map(|it| it["metadata"]["resourceVersion"].clone()),
        )
    };
    let mut seen = Vec::new();
    while std::mem::replace(&mut seen, versions()) != seen {
        std::thread::sleep(Duration::from_secs(2));
    }
    let ours = Time::median(9, |_| Time::of(&mut on(&PLAN)))?;
    let arguments = ["diff", "--server-side", "--force-conflicts", "--concurrency=16", "-R", "-f"];
    let theirs = (!alone).then(|| Time::of_diff(lab.kubectl(&route, &arguments).arg(&stack.folder))).transpose()?;
    let (theirs, gain) = theirs.map(|theirs| (theirs.to_string(), theirs.over(ours))).unwrap_or_default();
    heading(&["1,000 objects, no changes", "windlass plan", "its requests", "kubectl diff", "kubectl ÷ windlass"]);
    let requests = observe(cluster, &user, &on(&PLAN))?.1.len();
    println!("| every Deployment's status has moved | {ours} | {requests} | {theirs} | {gain} |");
    Ok(())
}

fn deployment(number: usize) -> String {
    let pod =
        format!("{{metadata: {{labels: {{app: d{number}}}}}, spec: {{containers: [{{name: main, image: app}}]}}}}");
    let spec = format!("{{selector: {{matchLabels: {{app: d{number}}}}}, template: {pod}}}");
    format!("---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: d{number}}}, spec: {spec}}}\n")
}
