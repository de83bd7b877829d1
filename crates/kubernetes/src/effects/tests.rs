//! The rules with no server, for situations that the sandbox cannot stage cheaply.

use serde_json::{Value, json};
use windlass_engine::effect::{Drain, Drained, Machine, NodeChanges, Pool};
use windlass_engine::{Action, Change, EffectKind};
use windlass_model::{Address, Origin, Resource, diff};

use super::facts::{Answer, Facts, Question, Unknown};
use super::{Files, Forecast, SitePlan};
use crate::json::set;
use crate::kinds::RBAC;

#[derive(Default)]
struct Scene {
    live: Vec<Value>,
    changes: Vec<Change>,
    hooks: Vec<(Change, Resource)>,
    nodes: NodeChanges,
    is_blank: bool,
    /// A kind that may not be read.
    forbidden: &'static str,
}

fn address(object: &Value) -> Address {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let group = text("/apiVersion").unwrap().split_once('/').map_or("", |(group, _)| group);
    Address::new(group, text("/kind").unwrap(), text("/metadata/namespace"), text("/metadata/name").unwrap())
}

/// An object in `shop`, unless its kind has no namespace.
fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) = (api_version.into(), kind.into(), name.into());
    if !["Node", "Namespace", "PersistentVolume"].contains(&kind)
        && !kind.starts_with("Cluster")
        && !kind.ends_with("Class")
    {
        rest["metadata"]["namespace"] = "shop".into();
    }
    rest
}

fn with(mut object: Value, path: &str, value: Value) -> Value {
    set(&mut object, &path.split('.').collect::<Vec<_>>(), value);
    object
}

fn workload(kind: &str, name: &str, replicas: usize, mut pod: Value) -> Value {
    (pod["containers"][0]["name"], pod["restartPolicy"]) = ("main".into(), "Always".into());
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    object("apps/v1", kind, name, json!({"spec": {"replicas": replicas, "template": template}}))
}

fn asking(cpus: u32) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": cpus}}}]})
}

fn rbac(kind: &str, name: &str, rest: Value) -> Value {
    object("rbac.authorization.k8s.io/v1", kind, name, rest)
}

/// Grants rules to the user ann, by a `Role` or a `ClusterRole`.
fn granting(scene: Scene, kind: &str, rules: Value) -> Scene {
    let binding = json!({"roleRef": {"kind": kind, "name": "ann"}, "subjects": [{"kind": "User", "name": "ann"}]});
    scene.applying(rbac(kind, "ann", json!({"rules": rules}))).applying(rbac(&format!("{kind}Binding"), "ann", binding))
}

fn rule(verb: &str, group: &str, resource: &str) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]})
}

fn pool(before: usize, after: usize, cpus: u64) -> Pool {
    let machine = Machine { cpus: Some(cpus), ..Machine::default() };
    Pool { label: ("pool", "workers".into()), before: vec![machine.clone(); before], after: vec![machine; after] }
}

impl Scene {
    /// Nodes with 4 CPUs each.
    fn with_nodes(count: usize) -> Self {
        let node = |number| {
            let name = format!("node-{number}");
            let (labels, size) =
                (json!({"pool": "workers", "kubernetes.io/hostname": name}), json!({"cpu": "4", "pods": "9"}));
            object("v1", "Node", &name, json!({"metadata": {"labels": labels}, "status": {"allocatable": size}}))
        };
        Self { live: (0..count).map(node).collect(), ..Self::default() }
    }

    fn having(mut self, object: Value) -> Self {
        self.live.push(object);
        self
    }

    /// A workload with one ready Pod on each of the first Nodes.
    fn running(mut self, workload: &Value) -> Self {
        let name = workload["metadata"]["name"].as_str().unwrap();
        for number in 0..workload["spec"]["replicas"].as_u64().unwrap() {
            let mut pod = object("v1", "Pod", &format!("{name}-{number}"), workload["spec"]["template"].clone());
            pod["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "apps/v1", "kind": workload["kind"], "name": name, "controller": true}]);
            pod["spec"]["nodeName"] = format!("node-{number}").into();
            pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            self.live.push(pod);
        }
        self.having(workload.clone())
    }

    /// Creates an object, or updates the live one of its name.
    fn applying(mut self, after: Value) -> Self {
        let before = self.live.iter().find(|live| address(live) == address(&after)).cloned();
        let mut change =
            Change::new(&address(&after), if before.is_some() { Action::Update } else { Action::Create }, "");
        change.fields = before.iter().flat_map(|before| diff(&before.clone().into(), &after.clone().into())).collect();
        self.changes.push(Change { before: before.map(Into::into), after: Some(after.into()), ..change });
        self
    }

    fn hooking(mut self, file: Value) -> Self {
        let hook =
            Resource { address: address(&file), body: std::sync::Arc::new(file.into()), origin: Origin::default() };
        self.hooks.push((Change::new(&hook.address, Action::Run, ""), hook));
        self
    }

    fn with_pool(mut self, pool: Pool) -> Self {
        self.nodes.pools.push(pool);
        self
    }

    fn answer(&self, question: &Question) -> Answer {
        let (kind, namespace, name) = match question {
            Question::List(kind, namespace) if !self.is_blank => (kind, namespace, None),
            Question::Object(kind, namespace, name) if !self.is_blank => (kind, namespace, Some(name)),
            _ => return Answer::None(Unknown::Unknowable),
        };
        if kind.kind == self.forbidden {
            return Answer::None(Unknown::Unread { kind: self.forbidden.into(), is_forbidden: true });
        }
        let is_meant = |it: Address| {
            it.kind == kind.kind
                && (namespace.is_none() || it.scope == *namespace)
                && name.is_none_or(|name| it.name == *name)
        };
        let mut objects: Vec<_> = self.live.iter().filter(|object| is_meant(address(object))).cloned().collect();
        objects.sort_by_key(address);
        Answer::Objects(objects)
    }

    /// Each effect as `kind: message`.
    fn effects(self) -> Vec<String> {
        self.forecast().effects.iter().map(|it| format!("{}: {}", it.kind.name(), it.message)).collect()
    }

    fn forecast(self) -> Forecast {
        let plan = SitePlan {
            changes: self.changes.iter().collect(),
            hooks: self.hooks.iter().map(|(change, hook)| (change, hook)).collect(),
            nodes: self.nodes.clone(),
            ..SitePlan::default()
        };
        let (files, mut facts) = (Files::of(&plan), Facts { is_blank: self.is_blank, ..Facts::default() });
        loop {
            let (forecast, questions) = plan.predict(&files, &facts);
            if questions.is_empty() {
                return forecast;
            }
            facts.answers.extend(questions.into_keys().map(|question| (question.clone(), self.answer(&question))));
        }
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_new_cluster_is_judged_by_its_pools() {
    let on_new_cluster = |pod| {
        let scene = Scene { is_blank: true, ..Scene::default() }.with_pool(pool(0, 2, 4));
        scene.applying(workload("Deployment", "web", 2, pod)).effects()
    };
    assert_eq!(on_new_cluster(asking(5)), ["unschedulable: web's 2 new Pods fit no Node: none has 5 CPUs free"]);
    let selecting = |selector| on_new_cluster(with(asking(4), "nodeSelector", selector));
    assert_eq!(
        selecting(json!({"disk": "ssd"})),
        ["unschedulable: web's 2 new Pods fit no Node: none is labelled disk=ssd"]
    );
    assert_eq!(selecting(json!({"pool": "workers", "kubernetes.io/os": "linux"})), NONE);
    assert_eq!(on_new_cluster(with(asking(1), "priorityClassName", "system-node-critical".into())), NONE);
}

#[test]
fn a_pool_that_grows_in_the_same_plan_makes_room_and_one_that_shrinks_takes_it() {
    let web = workload("Deployment", "web", 2, asking(3));
    let scene = || Scene::with_nodes(2).running(&web);
    let more = || scene().applying(with(web.clone(), "spec.replicas", 3.into()));
    assert_eq!(more().effects(), ["unschedulable: web's new Pod fits no Node: none has 3 CPUs free"]);
    assert_eq!(more().with_pool(pool(2, 3, 4)).effects(), NONE);
    let expected =
        "unschedulable: 1 of web's 2 evicted Pods fits no Node: each needs 3 CPUs free, and there is room for 1";
    assert_eq!(scene().with_pool(pool(2, 1, 4)).effects(), [expected]);
    assert_eq!(Scene::with_nodes(3).running(&web).with_pool(pool(3, 2, 4)).effects(), NONE);
}

#[test]
fn room_can_come_from_preemption_or_an_autoscaler() {
    let full = || Scene::with_nodes(1).running(&workload("Deployment", "batch", 1, asking(4)));
    let urgent = workload("Deployment", "web", 1, with(asking(1), "priorityClassName", "high".into()));
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", json!({"value": 10}));
    assert_eq!(full().having(class.clone()).applying(urgent.clone()).effects(), NONE);
    let polite = || full().having(with(class.clone(), "preemptionPolicy", "Never".into())).applying(urgent.clone());
    assert_eq!(polite().effects(), ["unschedulable: web's new Pod fits no Node: none has 1 CPU free"]);
    let status = object("v1", "ConfigMap", "cluster-autoscaler-status", json!({}));
    assert_eq!(polite().having(with(status, "metadata.namespace", "kube-system".into())).effects(), NONE);
}

#[test]
fn a_taint_keeps_off_all_but_those_that_tolerate_it_and_a_daemon_set_does_not_try() {
    let effects = |kind, tolerations| {
        let mut scene = Scene::with_nodes(1);
        scene.live[0]["spec"] = json!({"taints": [{"key": "gpu", "value": "a", "effect": "NoSchedule"}]});
        scene.applying(workload(kind, "web", 1, with(asking(1), "tolerations", tolerations))).effects()
    };
    let kept_off = ["unschedulable: web's new Pod fits no Node: each that it could use has the taint gpu"];
    assert_eq!(effects("Deployment", json!([{"key": "gpu", "value": "b"}])), kept_off);
    assert_eq!(effects("Deployment", json!([{"operator": "Exists", "effect": "NoExecute"}])), kept_off);
    assert_eq!(effects("Deployment", json!([{"key": "gpu", "operator": "Exists"}])), NONE);
    assert_eq!(effects("DaemonSet", json!([])), NONE);
}

#[test]
fn an_init_container_counts_alone_and_a_sidecar_beside_the_rest() {
    let effects = |policy: Value| {
        let first = json!([{"restartPolicy": policy, "resources": {"limits": {"cpu": "3000m"}}}]);
        Scene::with_nodes(1)
            .applying(workload("Deployment", "web", 1, with(asking(2), "initContainers", first)))
            .effects()
    };
    assert_eq!(effects(Value::Null), NONE);
    assert_eq!(effects("Always".into()), ["unschedulable: web's new Pod fits no Node: none has 5 CPUs free"]);
}

#[test]
fn a_secret_that_a_hook_or_an_operator_makes_is_not_missing() {
    let volumes = json!([{"name": "tls", "secret": {"secretName": "web-tls"}}]);
    let scene =
        || Scene::default().applying(workload("Deployment", "web", 1, with(asking(0), "volumes", volumes.clone())));
    let missing = ["broken-reference: the Deployment web names the Secret web-tls, which will not exist"];
    assert_eq!(scene().effects(), missing);
    let pod = json!({"restartPolicy": "Never", "containers": [{"args": ["--secret-name=web-tls"]}]});
    assert_eq!(
        scene().hooking(object("batch/v1", "Job", "make", json!({"spec": {"template": {"spec": pod}}}))).effects(),
        NONE
    );
    let role = |verb: &str, name: &str| {
        let named = json!({"resources": ["secrets"], "resourceNames": [name], "verbs": ["get"]});
        scene().hooking(rbac("Role", "make", json!({"rules": [named, {"resources": ["secrets"], "verbs": [verb]}]})))
    };
    assert_eq!(role("create", "web-tls").effects(), NONE);
    assert_eq!(role("create", "other").effects(), missing);
    assert_eq!(role("list", "web-tls").effects(), missing);
    let certificate = object("cert-manager.io/v1", "Certificate", "site", json!({"spec": {"secretName": "web-tls"}}));
    assert_eq!(scene().applying(certificate).effects(), NONE);
    assert_eq!(
        scene().applying(object("monitoring.coreos.com/v1", "ServiceMonitor", "web", json!({}))).effects(),
        missing
    );
}

#[test]
fn a_hook_s_own_rights_are_routine_at_an_upgrade_unless_they_are_all_rights() {
    let effects = |resource: &str, is_upgrade: bool, reason: &str| {
        let rules = json!([{"apiGroups": ["*"], "resources": [resource], "verbs": ["*"]}]);
        let binding = json!({"roleRef": {"kind": "Role", "name": "hook"}, "subjects": [{"kind": "ServiceAccount", "name": "hook"}]});
        let account = object("v1", "ServiceAccount", "web", json!({}));
        let scene = Scene { live: Vec::from_iter(is_upgrade.then(|| account.clone())), ..Scene::default() };
        let scene = scene.applying(with(account, "metadata.labels.a", "b".into()));
        let scene = scene.hooking(object("v1", "ServiceAccount", "hook", json!({})));
        let scene = scene.hooking(rbac("Role", "hook", json!({"rules": rules})));
        let mut scene = scene.hooking(rbac("RoleBinding", "hook", binding));
        scene.hooks.iter_mut().for_each(|(change, _)| change.reason = reason.into());
        scene.effects()
    };
    let told = ["access: the account shop/hook gains rights in shop: every verb on secrets"];
    assert_eq!(effects("secrets", false, "PreSync hook"), told);
    assert_eq!(effects("secrets", true, "pre-install hook"), told);
    assert_eq!(effects("secrets", true, "pre-upgrade hook"), NONE);
    assert_eq!(
        effects("*", true, "pre-upgrade hook"),
        ["access: the account shop/hook gains an administrator's rights in shop"]
    );
}

#[test]
fn an_operator_restarts_the_pods_of_an_object_whose_image_changes() {
    let main = object("monitoring.coreos.com/v1", "Prometheus", "main", json!({"spec": {"image": "a:1"}}));
    let owner = json!([{"apiVersion": main["apiVersion"], "kind": "Prometheus", "name": "main", "controller": true}]);
    let set = with(workload("StatefulSet", "prometheus-main", 2, asking(0)), "metadata.ownerReferences", owner);
    let setting =
        |path| Scene::default().running(&set).having(main.clone()).applying(with(main.clone(), path, "b".into()));
    assert_eq!(setting("spec.image").effects(), ["restart: main's 2 Pods restart, once its operator acts"]);
    assert_eq!(setting("spec.ruleSelector").effects(), NONE);
}

#[test]
fn a_service_is_exposed_only_by_what_widens_it() {
    let spec = json!({"type": "LoadBalancer", "ports": [{"port": 80}], "loadBalancerSourceRanges": ["10.0.0.0/16"]});
    let web = object("v1", "Service", "web", json!({"spec": spec}));
    let setting = |path, value| Scene::default().having(web.clone()).applying(with(web.clone(), path, value)).effects();
    let reachable = |how: &str| [format!("exposure: the Service web becomes reachable from {how}")];
    assert_eq!(setting("spec.loadBalancerSourceRanges", json!(["10.0.0.0/8"])), reachable("10.0.0.0/8"));
    assert_eq!(setting("spec.loadBalancerSourceRanges", json!(["10.0.3.0/24"])), NONE);
    assert_eq!(setting("spec.ports", json!([{"port": 80}, {"port": 22}])), reachable("outside, on port 22"));
    assert_eq!(setting("spec.ports", json!([{"port": 80, "name": "http", "protocol": "TCP"}])), NONE);
    assert_eq!(setting("spec.ports", json!([{"port": 443}, {"port": 81}])), reachable("outside, on ports 81 and 443"));
    assert_eq!(setting("spec.type", "NodePort".into()), NONE);
}

#[test]
fn a_right_that_is_gained_in_the_whole_cluster_is_not_told_again_for_a_namespace() {
    let everywhere = granting(Scene::default(), "ClusterRole", json!([rule("get", "", "pods")]));
    assert_eq!(
        granting(everywhere, "Role", json!([rule("get", "", "pods"), rule("get", "", "services")])).effects(),
        [
            "access: the user ann gains rights in the whole cluster: get on pods",
            "access: the user ann gains rights in shop: get on services"
        ]
    );
}

#[test]
fn the_gravest_rights_are_named_first_and_a_namesake_with_its_group() {
    let effects = |rules| granting(Scene::default(), "Role", rules).effects();
    assert_eq!(
        effects(json!([rule("list", RBAC, "roles"), rule("delete", "", "services"), rule("create", "", "pods")])),
        [
            "access: the user ann gains rights in shop: create on pods; delete on services; and rights on 1 more resource"
        ]
    );
    assert_eq!(
        effects(json!([rule("get", "metrics.k8s.io", "pods")])),
        ["access: the user ann gains rights in shop: get on pods.metrics.k8s.io"]
    );
}

#[test]
fn a_hook_gains_only_the_privileges_that_its_last_run_lacked() {
    let job = |capabilities: Value| {
        let container = json!({"securityContext": {"capabilities": {"add": capabilities}}});
        let pod = json!({"restartPolicy": "Never", "containers": [container]});
        object("batch/v1", "Job", "tune", json!({"spec": {"template": {"spec": pod}}}))
    };
    let again = |capabilities| Scene::default().having(job(json!(["NET_ADMIN"]))).hooking(job(capabilities)).effects();
    assert_eq!(again(json!(["NET_ADMIN", "CAP_CHOWN", "net_bind_service"])), NONE);
    assert_eq!(
        again(json!(["NET_ADMIN", "SYS_TIME"])),
        ["access: tune's Pods gain privileges over their Nodes: the capability SYS_TIME"]
    );
}

#[test]
fn a_daemon_set_that_moves_may_have_an_outage_if_the_nodes_cannot_be_read() {
    let agent = workload("DaemonSet", "agent", 2, asking(0));
    let is_in_doubt = |path, value| {
        let scene = Scene { forbidden: "Node", ..Scene::with_nodes(2) }.running(&agent);
        let doubts = scene.applying(with(agent.clone(), path, value)).forecast().doubts;
        doubts.iter().any(|doubt| doubt.effect == EffectKind::Outage)
    };
    assert!(is_in_doubt("spec.template.spec.nodeSelector", json!({"disk": "ssd"})));
    assert!(!is_in_doubt("spec.template.metadata.labels.team", json!("shop")));
}

#[test]
fn a_drain_is_an_outage_for_pods_that_share_a_node_and_have_no_budget_of_their_own() {
    let effects = |replicas, node: &str, guarded: &str| {
        let (web, api) =
            (workload("Deployment", "web", replicas, asking(0)), workload("Deployment", "api", 1, asking(0)));
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": guarded}}});
        let budget = object("policy/v1", "PodDisruptionBudget", "one", json!({"spec": spec}));
        let mut scene = Scene::with_nodes(2).running(&web).running(&api).having(budget);
        for pod in scene.live.iter_mut().filter(|it| it["metadata"]["name"] == "web-1") {
            pod["spec"]["nodeName"] = node.into();
        }
        let nodes = Drained::Pool(("pool", "workers".into()));
        scene.nodes.drains.push(Drain { address: address(&api), message: String::new(), nodes, comes_last: false });
        let mut effects = scene.applying(with(web, "metadata.labels.a", "b".into())).effects();
        effects.retain(|it| it.starts_with("outage"));
        effects
    };
    let down = |whose: &str| [format!("outage: web has no ready Pod for a time: the Node of {whose} is drained")];
    assert_eq!(effects(1, "", "api"), down("its only Pod"));
    assert_eq!(effects(1, "", "web"), NONE);
    assert_eq!(effects(2, "node-0", "api"), down("all its Pods"));
    assert_eq!(effects(2, "node-0", "web"), NONE);
    assert_eq!(effects(2, "node-1", "api"), NONE);
}
