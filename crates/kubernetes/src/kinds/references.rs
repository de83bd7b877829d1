//! Where objects of each kind name other objects.

use serde_json::Value;
use windlass_catalog::PodTemplate;

use super::{
    ACCOUNT, ADMISSION, AGGREGATION, CLAIM, CLUSTER_ROLE, CONFIG_MAP, EXTENSIONS, GATEWAY_API, INGRESS, Id, Kind,
    PRIORITY_CLASS, RBAC, ROLE, SECRET, SERVICE, STATEFUL_SET, STORAGE_CLASS,
};
use crate::json::items;

/// One object's mention of another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reference<'a> {
    pub to: Id<'a>,
    pub part: Part<'a>,
    pub need: Need,
    /// Whether a container reads it only when it starts, as with a variable or a `subPath`.
    pub is_read_once: bool,
}

/// How much of an object is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part<'a> {
    Whole,
    Key(&'a str),
    /// A Service's port, by name or by number.
    Port(&'a Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    Required,
    /// It says `optional: true`.
    Optional,
    /// It is usual to name one that is not there, so only losing it is news.
    Customary,
}

/// What must exist before an object is admitted, or its Pods can start.
pub(crate) fn needed_by<'a>(id: Id<'a>, object: &'a Value) -> Vec<Reference<'a>> {
    let mut found = Found { namespace: id.namespace, all: Vec::new() };
    match id.kind {
        (RBAC, _) if object["roleRef"]["kind"] == "Role" => found.local(ROLE, &object["roleRef"]["name"]),
        (RBAC, _) => found.global(CLUSTER_ROLE, &object["roleRef"]["name"]),
        CLAIM => found.global(STORAGE_CLASS, &object["spec"]["storageClassName"]),
        // The token controller deletes a token whose account does not exist.
        SECRET => found.local(ACCOUNT, &object["metadata"]["annotations"]["kubernetes.io/service-account.name"]),
        _ => id.pod_template(object).into_iter().for_each(|pod| found.in_pod(pod, claim_templates(id, object))),
    }
    found.all
}

/// What else an object names, which sets no order: backends, certificates, classes and subjects.
pub(crate) fn used_by<'a>(id: Id<'a>, object: &'a Value) -> Vec<Reference<'a>> {
    let (mut found, spec) = (Found { namespace: id.namespace, all: Vec::new() }, &object["spec"]);
    match id.kind {
        INGRESS => {
            found.global(("networking.k8s.io", "IngressClass"), &spec["ingressClassName"]);
            items(&spec["tls"]).iter().for_each(|tls| found.local(SECRET, &tls["secretName"]));
            for Route { service, port, .. } in routes(id.kind, object) {
                // AWS's controller then takes the backend from an annotation.
                if port != "use-annotation" {
                    found.service(&Value::Null, service, port);
                }
            }
        }
        (GATEWAY_API, _) => {
            let backends = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["backendRefs"]));
            for backend in backends.filter(|it| it["kind"].is_null() || it["kind"] == "Service") {
                found.service(&backend["namespace"], &backend["name"], &backend["port"]);
            }
        }
        (ADMISSION | AGGREGATION | EXTENSIONS, _) => {
            let webhooks = items(&object["webhooks"]).iter().chain([&spec["conversion"]["webhook"]]);
            for service in webhooks.map(|webhook| &webhook["clientConfig"]["service"]).chain([&spec["service"]]) {
                found.service(&service["namespace"], &service["name"], &service["port"]);
            }
        }
        (RBAC, _) => {
            for subject in items(&object["subjects"]).iter().filter(|it| it["kind"] == "ServiceAccount") {
                let namespace = subject["namespace"].as_str().or(id.namespace);
                found.add(ACCOUNT, namespace, &subject["name"], Part::Whole, Need::Customary, false);
            }
        }
        STATEFUL_SET => found.add(SERVICE, id.namespace, &spec["serviceName"], Part::Whole, Need::Customary, false),
        _ => {}
    }
    let volumes = id.pod_template(object).map(|pod| pod.list("volumes")).unwrap_or_default();
    let ephemeral = volumes.iter().map(|volume| &volume["ephemeral"]["volumeClaimTemplate"]);
    for claim in claim_templates(id, object).iter().chain(ephemeral) {
        found.global(STORAGE_CLASS, &claim["spec"]["storageClassName"]);
    }
    found.all
}

/// One way into the cluster. An empty host stands for any.
pub(crate) struct Route<'a> {
    pub host: &'a str,
    pub path: &'a str,
    pub is_exact: bool,
    pub service: &'a Value,
    pub port: &'a Value,
}

/// The routes of an Ingress of any version, or of a route that is attached to a Gateway.
pub(crate) fn routes<'a>(kind: Kind, object: &'a Value) -> Vec<Route<'a>> {
    let (spec, mut routes) = (&object["spec"], Vec::new());
    let text = |value: &'a Value| value.as_str().unwrap_or_default();
    if kind == INGRESS {
        let mut add = |host: &'a Value, path: &'a Value, backend: &'a Value| {
            let (service, port) = match backend.get("service") {
                Some(service) => (&service["name"], service["port"].get("number").unwrap_or(&service["port"]["name"])),
                None => (&backend["serviceName"], &backend["servicePort"]),
            };
            let (host, is_exact, path) = (text(host), path["pathType"] == "Exact", text(&path["path"]));
            routes.extend(backend.is_object().then_some(Route { host, path, is_exact, service, port }));
        };
        add(&Value::Null, &Value::Null, spec.get("defaultBackend").unwrap_or(&spec["backend"]));
        for rule in items(&spec["rules"]) {
            items(&rule["http"]["paths"]).iter().for_each(|path| add(&rule["host"], path, &path["backend"]));
        }
    }
    let is_gateway = |parent: &Value| parent["kind"].is_null() || parent["kind"] == "Gateway";
    if kind.0 == GATEWAY_API && items(&spec["parentRefs"]).iter().any(is_gateway) {
        let or_any = |list: &'a Value| if items(list).is_empty() { std::slice::from_ref(list) } else { items(list) };
        for (host, rule) in
            or_any(&spec["hostnames"]).iter().flat_map(|it| items(&spec["rules"]).iter().map(move |rule| (it, rule)))
        {
            for path in or_any(&rule["matches"]).iter().map(|it| &it["path"]) {
                let (host, is_exact, path) = (text(host), path["type"] == "Exact", text(&path["value"]));
                let route = |to: &'a Value| Route { host, path, is_exact, service: &to["name"], port: &to["port"] };
                routes.extend(items(&rule["backendRefs"]).iter().map(route));
            }
        }
    }
    routes
}

fn claim_templates<'a>(id: Id, object: &'a Value) -> &'a [Value] {
    if id.kind == STATEFUL_SET { items(&object["spec"]["volumeClaimTemplates"]) } else { &[] }
}

fn need(source: &Value) -> Need {
    if source["optional"] == true { Need::Optional } else { Need::Required }
}

struct Found<'a> {
    namespace: Option<&'a str>,
    all: Vec<Reference<'a>>,
}

impl<'a> Found<'a> {
    fn add(
        &mut self,
        kind: Kind<'a>,
        namespace: Option<&'a str>,
        name: &'a Value,
        part: Part<'a>,
        need: Need,
        is_read_once: bool,
    ) {
        let to = name.as_str().filter(|name| !name.is_empty()).map(|name| Id { kind, namespace, name });
        self.all.extend(to.map(|to| Reference { to, part, need, is_read_once }));
    }

    fn local(&mut self, kind: Kind<'a>, name: &'a Value) {
        self.add(kind, self.namespace, name, Part::Whole, Need::Required, false);
    }

    fn global(&mut self, kind: Kind<'a>, name: &'a Value) {
        self.add(kind, None, name, Part::Whole, Need::Required, false);
    }

    fn service(&mut self, namespace: &'a Value, name: &'a Value, port: &'a Value) {
        let part = if port.is_null() { Part::Whole } else { Part::Port(port) };
        self.add(SERVICE, namespace.as_str().or(self.namespace), name, part, Need::Required, false);
    }

    fn in_pod(&mut self, pod: PodTemplate<'a>, claims: &[Value]) {
        let (spec, namespace) = (pod.spec(), self.namespace);
        self.local(ACCOUNT, spec.get("serviceAccountName").unwrap_or(&spec["serviceAccount"]));
        self.global(PRIORITY_CLASS, &spec["priorityClassName"]);
        self.global(("node.k8s.io", "RuntimeClass"), &spec["runtimeClassName"]);
        pod.list("imagePullSecrets").iter().for_each(|secret| self.local(SECRET, &secret["name"]));
        // A claim template takes the place of a volume of its name.
        let is_used = |volume: &&Value| claims.iter().all(|claim| claim["metadata"]["name"] != volume["name"]);
        pod.list("volumes").iter().filter(is_used).for_each(|volume| self.in_volume(pod, volume));
        for container in pod.containers() {
            for (kind, by_key, whole) in
                [(CONFIG_MAP, "configMapKeyRef", "configMapRef"), (SECRET, "secretKeyRef", "secretRef")]
            {
                for source in items(&container["env"]).iter().map(|variable| &variable["valueFrom"][by_key]) {
                    let part = source["key"].as_str().map_or(Part::Whole, Part::Key);
                    self.add(kind, namespace, &source["name"], part, need(source), true);
                }
                for source in items(&container["envFrom"]).iter().map(|source| &source[whole]) {
                    self.add(kind, namespace, &source["name"], Part::Whole, need(source), true);
                }
            }
        }
    }

    fn in_volume(&mut self, pod: PodTemplate<'a>, volume: &'a Value) {
        self.local(CLAIM, &volume["persistentVolumeClaim"]["claimName"]);
        let mounts = pod.containers().flat_map(|container| items(&container["volumeMounts"]));
        let mounts = mounts.filter(|mount| mount["name"] == volume["name"]);
        let sub_paths: Vec<_> = mounts.filter_map(|it| it["subPath"].as_str()).filter(|it| !it.is_empty()).collect();
        let projected = items(&volume["projected"]["sources"]);
        for holder in projected.iter().chain([volume]) {
            for (kind, source) in [(CONFIG_MAP, &holder["configMap"]), (SECRET, &holder["secret"])] {
                let name = source.get("secretName").unwrap_or(&source["name"]);
                let mut add = |part, need, is_read_once| self.add(kind, self.namespace, name, part, need, is_read_once);
                let chosen = items(&source["items"]);
                for item in chosen {
                    let path = std::path::Path::new(item["path"].as_str().unwrap_or_default());
                    let is_read_once = sub_paths.iter().any(|sub_path| path.starts_with(sub_path));
                    add(item["key"].as_str().map_or(Part::Whole, Part::Key), need(source), is_read_once);
                }
                if chosen.is_empty() {
                    add(Part::Whole, need(source), false);
                    // Any of a projection's sources may be the one that has the file.
                    let need = if projected.len() > 1 { Need::Optional } else { need(source) };
                    let keys =
                        sub_paths.iter().filter(|path| !path.contains('/') && !path.trim_matches('.').is_empty());
                    keys.for_each(|key| add(Part::Key(key), need, true));
                }
            }
        }
    }
}
