//! A plan of public charts, beside `helm template` piped into `kubectl diff`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::lab::{APPLY, Lab, PLAN, Route};
use super::measure::{Time, Usage, heading, succeed};

/// A chart, which goes into a namespace of its name.
struct Chart {
    name: String,
    path: PathBuf,
    values: Option<PathBuf>,
}

pub fn run(lab: &Lab, folder: &Path, alone: bool) -> Result<()> {
    let (charts, stack, home) = (find(folder)?, lab.scratch(), lab.scratch());
    let source = |Chart { name, path, values }: &Chart| {
        let values = Vec::from_iter(values);
        // No hook's Job could finish on this server, and the peer leaves hooks out too.
        let patches = json!([{"target": {"annotationSelector": "helm.sh/hook"}, "patch": {"$patch": "delete"}}]);
        json!({"chart": path, "release": name, "namespace": name, "create-namespace": true, "values": values, "patches": patches})
    };
    std::fs::create_dir(&stack)?;
    let sources: Vec<_> = charts.iter().map(source).collect();
    std::fs::write(stack.join("windlass.yaml"), json!({"sources": sources}).to_string())?;
    let cold = |route: &Route, arguments: &[&str]| lab.windlass_on(route, arguments, "charts", &stack);
    let warm = |route: &Route| {
        let mut command = cold(route, &PLAN);
        command.env("WINDLASS_HOME", &home);
        command
    };
    succeed(&mut cold(&lab.routes[0], &APPLY))?;

    let title = format!("{} charts, no changes", charts.len());
    heading(&[&title, "distance", "windlass plan", "its memory", "Helm into kubectl", "their time ÷ windlass"]);
    for route in &lab.routes {
        let first = Usage::of(&warm(route))?;
        let later = Usage { time: Time::median(9, |_| Time::of(&mut warm(route)))?, ..Usage::of(&warm(route))? };
        let theirs = (!alone).then(|| charts.iter().map(|it| Ok(it.pipe(lab, route)?.0)).sum::<Result<_>>());
        let theirs = theirs.transpose()?.map(Time);
        for (cache, Usage { time, memory, .. }) in [("warm cache", later), ("cold cache", first)] {
            let (theirs, gain) = theirs.map(|theirs| (theirs.to_string(), theirs.over(time))).unwrap_or_default();
            println!("| {cache} | {} | {time} | {memory} | {theirs} | {gain} |", route.name);
        }
        std::fs::remove_dir_all(&home)?;
    }
    Ok(())
}

/// Each folder or archive, with the values in `NAME.yaml` beside it.
fn find(folder: &Path) -> Result<Vec<Chart>> {
    let mut charts = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() || path.extension().is_some_and(|it| it == "tgz") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            charts.push(Chart { name, values: Some(path.with_extension("yaml")).filter(|it| it.exists()), path });
        }
    }
    ensure!(!charts.is_empty(), "{} holds no chart", folder.display());
    charts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(charts)
}

impl Chart {
    fn pipe(&self, lab: &Lab, route: &Route) -> Result<Time> {
        let mut helm = Command::new("helm");
        helm.args(["template", "--include-crds", "--no-hooks", "--skip-tests", "-n", &self.name, &self.name])
            .arg(&self.path);
        helm.args(self.values.iter().flat_map(|values| ["--values".as_ref(), values.as_os_str()]));
        let mut helm =
            helm.env("KUBECONFIG", &route.kubeconfig).stdout(Stdio::piped()).spawn().context("cannot run helm")?;
        let mut diff =
            lab.kubectl(route, &["diff", "--server-side", "--force-conflicts", "--concurrency=16", "-f", "-"]);
        // Where a chart names no namespace, kubectl's own would do as well: it is only a dry run.
        let time = Time::of_diff(diff.stdin(helm.stdout.take().context("no output")?));
        drop(diff);
        ensure!(helm.wait()?.success(), "helm cannot render {}", self.name);
        time
    }
}
