//! `windlass sandbox status`.

use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_sandbox::{Cluster, ClusterState, Quota, Status};

use super::local::{handle, problem};
use crate::app::App;
use crate::view::{Text, style};

pub(super) async fn show(app: &App) -> Result<(), Problem> {
    match handle()?.status().await.map_err(problem)? {
        Some(status) => app.terminal.result(&data(&status), |_| text(&status)),
        None => app.terminal.result(&json!({"running": false, "clusters": []}), |_| {
            "The sandbox is not running. `windlass sandbox up`, or any command with --sandbox, starts it.\n".into()
        }),
    }
}

/// A cluster's state in a word, and the reason for a failure.
fn state(cluster: &Cluster) -> (&'static str, Option<&str>) {
    match &cluster.state {
        ClusterState::Starting => ("starting", None),
        ClusterState::Running => ("running", None),
        ClusterState::Failed(reason) => ("failed", Some(reason)),
    }
}

fn data(status: &Status) -> Value {
    let cluster = |cluster: &Cluster| {
        let (state, reason) = state(cluster);
        json!({
            "name": cluster.name,
            "fullName": cluster.full_name,
            "state": state,
            "reason": reason,
            "nodes": cluster.nodes,
            "server": cluster.server,
            "kubeconfig": cluster.kubeconfig.to_string_lossy(),
        })
    };
    json!({
        "running": true,
        "pid": status.pid,
        "endpoint": status.endpoint,
        "operationTime": humantime::format_duration(status.settings.operation_time).to_string(),
        "gateway": {
            "quota": status.settings.quota.requests_per_minute,
            "streams": status.settings.quota.streams,
            "requests": status.gateway_requests,
            "refused": status.gateway_refusals,
        },
        "clusters": status.clusters.iter().map(cluster).collect::<Vec<_>>(),
    })
}

fn text(status: &Status) -> Text {
    let Status { pid, endpoint, settings, gateway_requests, gateway_refusals, clusters } = status;
    let mut text = Text::default();
    text.line(format_args!("The sandbox is running at {endpoint} (process {pid})."));
    text.line(format_args!("Operations take at least {}.", humantime::format_duration(settings.operation_time)));
    if settings.quota != Quota::default() {
        let limit = |limit: Option<u32>| limit.map_or("unlimited".to_owned(), |limit| limit.to_string());
        let (requests, streams) = (limit(settings.quota.requests_per_minute), limit(settings.quota.streams));
        text.plain(format_args!("Connect Gateway allows {requests} requests a minute and {streams} streams, "));
        text.line(format_args!("and has refused {gateway_refusals} of {gateway_requests} requests."));
    }
    text.line("");
    if clusters.is_empty() {
        text.line("It has no clusters yet. Try: windlass init demo && windlass apply demo --sandbox");
        return text;
    }
    let row = |cluster: &Cluster| {
        let (state, reason) = state(cluster);
        let detail = reason.or(cluster.server.as_deref()).unwrap_or_default();
        vec![cluster.name.clone(), state.to_owned(), cluster.nodes.to_string(), detail.to_owned()]
    };
    let heading = ["CLUSTER", "STATE", "NODES", "SERVER"].map(String::from).to_vec();
    text.table(&[heading].into_iter().chain(clusters.iter().map(row)).collect::<Vec<_>>()).line("");
    text.styled(style::FAINT, "The control planes are real. The Nodes are simulated, and no container runs.").line("");
    text
}
