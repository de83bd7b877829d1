//! Reports and statuses for the tests of the views.

use serde_json::{Value, json};
use windlass_driver::status::{ResourceStatus, Status};
use windlass_driver::{Report, ReportedChange, ReportedDrift, ReportedEffect, ReportedSite, SiteState};
use windlass_engine::{Action, Condition, Drift, EffectKind, Summary};
use windlass_model::{Masked, Problem, diff};

use crate::view::Text;

pub fn plain(text: &Text) -> String {
    anstream::adapter::strip_str(&text.to_string()).to_string()
}

fn address(site: Option<&str>, resource: &str) -> String {
    site.map_or(resource.to_owned(), |site| format!("{site}:{resource}"))
}

/// A create if there is nothing before, a delete if there is nothing after, and otherwise an update.
pub fn change(site: Option<&str>, source: &str, resource: &str, before: Value, after: Value) -> ReportedChange {
    let (action, reason, fields) = match (&before, &after) {
        (Value::Null, _) => (Action::Create, "it does not exist", Vec::new()),
        (_, Value::Null) => (Action::Delete, "no longer in the files", Vec::new()),
        _ => (Action::Update, "files changed", diff(&before.clone().into(), &after.clone().into())),
    };
    let bare = json!({
        "address": address(site, resource), "cluster": site, "source": source, "action": action, "reason": reason,
        "needs": [], "fields": [],
    });
    let object = Some(Masked::from(if after.is_null() { before.clone() } else { after }));
    let before = (!before.is_null()).then(|| before.into());
    ReportedChange { resource: resource.into(), fields, object, before, ..serde_json::from_value(bare).unwrap() }
}

pub fn effect(site: Option<&str>, kind: EffectKind, resource: &str, message: &str) -> ReportedEffect {
    let bare = json!({"kind": kind, "address": address(site, resource), "cluster": site, "message": message});
    ReportedEffect { resource: resource.into(), ..serde_json::from_value(bare).unwrap() }
}

fn site(name: &str, state: SiteState, reason: Option<&str>) -> ReportedSite {
    serde_json::from_value(json!({"name": name, "state": state, "reason": reason})).unwrap()
}

fn drift(site: Option<&str>, resource: &str, field: Drift) -> ReportedDrift {
    ReportedDrift { address: address(site, resource), resource: resource.into(), cluster: site.map(Into::into), field }
}

fn privileged() -> Drift {
    let path = "spec.template.spec.containers[till].securityContext.privileged".into();
    Drift { path, value: true.into(), by: "kubectl-edit".into() }
}

pub fn report(changes: Vec<ReportedChange>) -> Report {
    let summary = Summary::new(changes.iter().map(|change| change.action), 0);
    Report { stack: Some("shops".into()), target: Some("prod".into()), summary, changes, ..Report::default() }
}

/// The changes of a chart's upgrade at one site, and of a few files beside it.
fn upgrade(site: Option<&str>) -> Vec<ReportedChange> {
    let labelled = |version: &str| json!({"metadata": {"labels": {"helm.sh/chart": format!("till-{version}")}}});
    let till = |version: &str, memory: &str| {
        let container = json!({
            "name": "till", "image": format!("registry.example/till:{version}"), "resources": {"limits": {"memory": memory}},
        });
        let metadata = &labelled(version)["metadata"];
        json!({"metadata": metadata, "spec": {"template": {"metadata": metadata, "spec": {"containers": [container]}}}})
    };
    let proxy = |seconds: u8| {
        let text =
            format!("server {{\n  listen 8080;\n  location / {{\n    proxy_read_timeout {seconds}s;\n  }}\n}}\n");
        json!({"data": {"nginx.conf": text}})
    };
    let binding = json!({
        "kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "till", "name": "audit"}, {"kind": "Group", "name": "staff"}],
    });
    let claim = json!({"kind": "PersistentVolumeClaim", "spec": {"resources": {"requests": {"storage": "20Gi"}}}});
    let mut changes = vec![
        change(site, "platform", "ClusterRoleBinding/audit", Value::Null, binding),
        change(site, "platform", "ConfigMap/edge/proxy", proxy(30), proxy(90)),
        ReportedChange {
            needs: vec!["--allow-data-loss".into()],
            because: vec!["its data goes with it".into()],
            ..change(site, "platform", "PersistentVolumeClaim/edge/cache", claim, Value::Null)
        },
        change(site, "till", "Deployment/till/till", till("6.1.0", "256Mi"), till("6.2.0", "512Mi")),
    ];
    for resource in ["Service/till/till", "ServiceAccount/till/till", "Role/till/till"] {
        changes.push(change(site, "till", resource, labelled("6.1.0"), labelled("6.2.0")));
    }
    changes
}

fn consequences(site: Option<&str>) -> [ReportedEffect; 3] {
    [
        (
            EffectKind::Access,
            "ClusterRoleBinding/audit",
            "the group staff and till/audit may read most things in every Namespace",
        ),
        (
            EffectKind::Delete,
            "PersistentVolumeClaim/edge/cache",
            "the claim cache is deleted, and its 20Gi of data with it",
        ),
        (EffectKind::Restart, "Deployment/till/till", "till's 3 Pods restart"),
    ]
    .map(|(kind, resource, message)| effect(site, kind, resource, message))
}

pub fn small() -> Report {
    let mut report = report(upgrade(None));
    report.summary.unchanged = 12;
    report.effects = consequences(None).into();
    report.drift = vec![drift(None, "Deployment/till/till", privileged())];
    report
}

/// The upgrade at many sites. The second is held, the third is out of reach, and every fortieth is short of memory.
pub fn fleet(sites: usize) -> Report {
    let mut all = report(Vec::new());
    for number in 1..=sites {
        let name = format!("shop-{number:03}");
        let at = Some(name.as_str());
        all.sites.push(match number {
            2 => site(&name, SiteState::Held, Some("refit until May")),
            3 => site(&name, SiteState::Unreachable, Some("no answer in 10 s")),
            _ => site(&name, SiteState::Planned, None),
        });
        if number == 3 || number > 190 {
            continue;
        }
        all.changes.extend(upgrade(at));
        let flags = |mode: &str, lane: usize| json!({"data": {"mode": mode, "lane": lane}});
        all.changes.push(change(at, "till", "ConfigMap/till/flags", flags("slow", 0), flags("fast", number)));
        all.effects.extend(consequences(at));
        if number % 40 == 4 {
            let message = "till's new Pods fit no Node: none has 512Mi free";
            all.effects.push(effect(at, EffectKind::Unschedulable, "Deployment/till/till", message));
            all.drift.push(drift(at, "Deployment/till/till", privileged()));
        }
    }
    all.summary = Summary::new(all.changes.iter().map(|change| change.action), 12 * sites);
    Report { target: Some(format!("{sites} clusters")), ..all }
}

/// A report with the same text, and a digit or two, in every place where a user's text can stand.
pub fn everywhere(text: &str) -> Report {
    let names: Vec<_> = (0..3).map(|number| format!("{text}{number}")).collect();
    let mut changes = Vec::new();
    for site in names.iter().take(2).map(|name| Some(name.as_str())) {
        let object =
            |value: &str| json!({"metadata": {"labels": {text: value}}, "data": {text: format!("{text}\n{value}\n")}});
        changes.extend(names.iter().map(|name| change(site, text, name, object(text), object(&names[0]))));
        let service = json!({"kind": "Service", "spec": {"type": text, "ports": [{"port": text}], "image": site}});
        let (needs, because) = (vec![text.to_owned()], vec![text.to_owned()]);
        let gone = change(site, &names[0], text, service, Value::Null);
        changes.push(ReportedChange { needs, because, reason: text.into(), unchecked: Some(text.into()), ..gone });
    }
    let first = Some(names[0].as_str());
    Report {
        stack: Some(text.into()),
        target: Some(text.into()),
        sites: names.iter().map(|name| site(name, SiteState::Held, Some(text))).collect(),
        effects: EffectKind::ALL.map(|kind| effect(first, kind, text, text)).into(),
        drift: vec![drift(first, text, Drift { path: text.into(), value: text.into(), by: text.into() })],
        problems: vec![Problem::error(text).hint(text), Problem::warning(text)],
        ..report(changes)
    }
}

pub fn resource(address: &str, parent: Option<&str>, cluster: Option<&str>) -> ResourceStatus {
    ResourceStatus {
        address: address.into(),
        parent: parent.map(Into::into),
        cluster: cluster.map(Into::into),
        health: Condition::Healthy,
        detail: None,
        version: None,
        operation: None,
        drift: None,
        added: Vec::new(),
        pending: None,
    }
}

/// Sites of three resources each. In every sixty, one is stuck, one has drifted and one waits for an apply.
pub fn fleet_status(sites: usize) -> Status {
    let mut resources = Vec::new();
    for number in 1..=sites {
        let name = format!("shop-{number:03}");
        let host = format!("VmwareCluster/{name}");
        let object = |own: &str| resource(&format!("{name}:{own}"), Some(&host), Some(&name));
        let mut till = ResourceStatus { version: Some("till:6.1.0".into()), ..object("Deployment/till/till") };
        match number % 60 {
            2 => (till.health, till.detail) = (Condition::Unhealthy, Some("1 of 3 ready: CrashLoopBackOff".into())),
            3 => till.added = vec![privileged()],
            4 => till.pending = Some("spec.replicas".into()),
            _ => {}
        }
        let cluster = ResourceStatus { version: Some("1.33.0-gke.799".into()), ..resource(&host, None, None) };
        resources.extend([cluster, till, object("Service/till/till")]);
    }
    Status { stack: Some("shops".into()), target: Some(format!("{sites} clusters")), resources, ..Status::default() }
}
