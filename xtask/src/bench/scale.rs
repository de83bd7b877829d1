//! How cost grows: with the stack, with other people's objects, with large CRDs, and with workloads to wait for.

use std::path::Path;
use std::process::Stdio;

use anyhow::Result;

use super::lab::{Lab, Route};
use super::measure::{Time, heading, peak_memory, succeed};
use super::stack::Stack;

const APPLY: [&str; 3] = ["apply", "--yes", "--no-wait"];
const PLAN: [&str; 2] = ["plan", "--detailed-exitcode"];
const WAITED_FOR: usize = 200;

pub fn run(lab: &Lab) -> Result<()> {
    let on = |arguments: &[&str], stack: &Stack| lab.windlass_on(&lab.routes[0], arguments, &stack.name, &stack.folder);
    let plan = |title: &str, first: String, stack: &Stack| -> Result<()> {
        let (time, memory) =
            (Time::median(5, |_| Time::of(&mut on(&PLAN, stack)))?, peak_memory(&on(&PLAN, stack), Stdio::null())?);
        println!("| {title} | {first} | {time} | {memory:.0} MiB | {} |", lab.requests(&mut on(&PLAN, stack))?.len());
        Ok(())
    };
    let first_apply = |stack: &Stack| -> Result<String> {
        let began = std::time::Instant::now();
        let memory = peak_memory(&on(&APPLY, stack), Stdio::null())?;
        Ok(format!("{}, {memory:.0} MiB", Time(began.elapsed().as_secs_f64())))
    };
    heading(&["on loopback", "first apply", "plan", "its peak memory", "its requests"]);
    let (small, large, beside) = (lab.stack(1000)?, lab.stack(10_000)?, lab.stack(1000)?);
    plan("1,000 objects in 10 namespaces", first_apply(&small)?, &small)?;
    lab.clear(&small)?;
    plan("10,000 objects in 100 namespaces", first_apply(&large)?, &large)?;
    plan("1,000 objects beside those 10,000", first_apply(&beside)?, &beside)?;
    waiting(lab)
}

/// Applies Deployments to a cluster with simulated Nodes, and counts the reads that follow the first write.
fn waiting(lab: &Lab) -> Result<()> {
    let cluster = windlass_testkit::cluster_with_nodes();
    let (user, folder) = (cluster.new_admin(), lab.scratch());
    let deployment = |number: usize| {
        let pod =
            format!("{{metadata: {{labels: {{app: d{number}}}}}, spec: {{containers: [{{name: main, image: app}}]}}}}");
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: d{number}}}, spec: {{selector: {{matchLabels: {{app: d{number}}}}}, template: {pod}}}}}\n"
        )
    };
    std::fs::create_dir(&folder)?;
    std::fs::write(folder.join("all.yaml"), (0..WAITED_FOR).map(deployment).collect::<String>())?;
    let route = Route { name: "loopback", url: cluster.url().into(), kubeconfig: user.kubeconfig };
    let mark = cluster.audit_mark();
    let time = Time::of(&mut lab.windlass_on(&route, &["apply", "--yes"], "waiting", &folder))?;
    let requests = cluster.requests_since(mark, &user.name);
    let count = |verb: &str| {
        requests.iter().filter(|request| request.resource == "deployments" && request.verb == verb).count()
    };
    heading(&["until ready", "time", "watches", "lists", "gets"]);
    println!("| {WAITED_FOR} new Deployments | {time} | {} | {} | {} |", count("watch"), count("list"), count("get"));
    Ok(())
}

pub fn corpus(lab: &Lab, folder: &Path) -> Result<()> {
    succeed(&mut lab.windlass_on(&lab.routes[0], &APPLY, "corpus", folder))?;
    let mut ours = Vec::new();
    for route in &lab.routes {
        ours.push(Time::median(9, |_| Time::of(&mut lab.windlass_on(route, &PLAN, "corpus", folder)))?);
    }
    heading(&["kube-prometheus, no changes", "windlass plan", "kubectl diff", "kubectl ÷ windlass"]);
    for (route, ours) in lab.routes.iter().zip(ours) {
        // Fields that the server drops, such as `readOnly: false`, would otherwise conflict with windlass's.
        let arguments = ["diff", "--server-side", "--force-conflicts", "--concurrency=16", "-R", "-f"];
        let diff = |_| Time::of(lab.kubectl(route, &arguments).arg(folder));
        let theirs = Time::median(3, diff)?;
        println!("| {} | {ours} | {theirs} | {} |", route.name, theirs.over(ours));
    }
    // With no Pod behind it, its APIService would slow discovery for whatever is measured next.
    lab.cluster.request("DELETE", "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io", None)?;
    Ok(())
}
