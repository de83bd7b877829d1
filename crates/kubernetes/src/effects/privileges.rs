//! What a Pod may do to its Node: the `access` of gaining more, and the levels of Pod security that forbid it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::effect::listed;
use windlass_engine::{Action, EffectKind};

use super::Findings;
use super::world::{World, is_mask};
use crate::json::items;

/// The capabilities that a container runtime gives anyway, but for `NET_RAW`. The baseline level allows these.
const USUAL_CAPABILITIES: &str =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";

/// The kernel settings that end at the Pod's own namespaces.
const SAFE_SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports
    net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl
    net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time net.ipv4.tcp_rmem net.ipv4.tcp_syncookies net.ipv4.tcp_wmem";

const CONTAINER_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t";

/// The sources of a volume that the restricted level allows.
const CONFINED_VOLUMES: &str =
    "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";

/// The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Privilege<'a> {
    Privileged,
    /// Such as `hostPID`.
    Shared(&'a str),
    Path {
        is_read_only: bool,
        path: &'a str,
    },
    Capability(&'a str),
    Unconfined(&'a str),
    Sysctl(&'a str),
}

impl Privilege<'_> {
    /// Runtimes take a capability in spellings that Pod security does not know.
    fn is_usual(self) -> bool {
        matches!(self, Self::Capability(it) if is_among(USUAL_CAPABILITIES, it.to_uppercase().trim_start_matches("CAP_")))
    }

    fn includes(self, other: Privilege) -> bool {
        match (self, other) {
            (Self::Privileged, Privilege::Capability(_) | Privilege::Unconfined(_)) => true,
            (Self::Capability("ALL"), Privilege::Capability(_)) => true,
            (Self::Path { is_read_only, path }, Privilege::Path { is_read_only: only_reads, path: inner }) => {
                (only_reads || !is_read_only) && Path::new(inner).starts_with(path)
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Privilege<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Privileged => f.write_str("a privileged container"),
            Self::Shared(field) => f.write_str(field),
            Self::Path { is_read_only: true, path } => write!(f, "the host path {path} (read-only)"),
            Self::Path { path, .. } => write!(f, "the host path {path}"),
            Self::Capability(name) => write!(f, "the capability {name}"),
            Self::Unconfined(field) => write!(f, "an unconfined {field}"),
            Self::Sysctl(name) => write!(f, "the sysctl {name}"),
        }
    }
}

pub(super) fn foresee(world: &World, found: &mut Findings) {
    for edit in world.edits().filter(|edit| edit.touches_template(&[])) {
        let (old, Some(new)) = edit.templates() else { continue };
        let mut gained = privileges(new);
        gained.retain(|it| !it.is_usual());
        // A hook may have been left behind by its last run.
        let is_hook = edit.change.action == Action::Run && !gained.is_empty();
        let left = if is_hook { world.live(edit.id).ok().flatten() } else { None };
        let had = old.or(left.and_then(|it| edit.id.pod_template(it))).map(privileges).unwrap_or_default();
        gained.retain(|new| !had.iter().any(|old| old.includes(*new)));
        if !gained.is_empty() {
            let message = format!("{}'s Pods gain privileges over their Nodes: {}", edit.id.name, listed(gained));
            found.add(world, EffectKind::Access, edit.id, None, message);
        }
    }
}

fn is_among(words: &str, word: &str) -> bool {
    is_mask(word) || words.split_whitespace().any(|it| it == word)
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}

fn privileges(pod: PodTemplate<'_>) -> BTreeSet<Privilege<'_>> {
    let spec = pod.spec();
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| spec[field] == true);
    let mut found: BTreeSet<_> = shared.map(Privilege::Shared).collect();
    for volume in pod.list("volumes") {
        let mounts = pod.containers().flat_map(|container| items(&container["volumeMounts"]));
        let mut mounts = mounts.filter(|mount| mount["name"] == volume["name"]).peekable();
        let is_read_only = mounts.peek().is_some() && mounts.all(|mount| mount["readOnly"] == true);
        found.extend(volume["hostPath"]["path"].as_str().map(|path| Privilege::Path { is_read_only, path }));
    }
    for context in pod.containers().chain([spec]).map(|holder| &holder["securityContext"]) {
        let is_privileged = context["privileged"] == true || context["windowsOptions"]["hostProcess"] == true;
        found.extend(is_privileged.then_some(Privilege::Privileged));
        let added = texts(&context["capabilities"]["add"]).filter(|name| !is_among(USUAL_CAPABILITIES, name));
        found.extend(added.map(Privilege::Capability));
        let sysctls = items(&context["sysctls"]).iter().filter_map(|sysctl| sysctl["name"].as_str());
        found.extend(sysctls.filter(|name| !is_among(SAFE_SYSCTLS, name)).map(Privilege::Sysctl));
        let label = context["seLinuxOptions"]["type"].as_str().filter(|label| !label.is_empty());
        let lifted = [
            ("seccompProfile", context["seccompProfile"]["type"] == "Unconfined"),
            ("appArmorProfile", context["appArmorProfile"]["type"] == "Unconfined"),
            ("procMount", context["procMount"] == "Unmasked" && spec["hostUsers"] != false),
            ("SELinux type", label.is_some_and(|label| !is_among(CONTAINER_TYPES, label))),
        ];
        found.extend(lifted.into_iter().filter(|(_, is_so)| *is_so).map(|(field, _)| Privilege::Unconfined(field)));
    }
    found
}

/// What a level of Pod security has against a Pod, such as `forbids hostPID`. `None` if it admits the Pod.
pub(super) fn objection(level: &str, pod: PodTemplate) -> Option<String> {
    let mut forbidden: Vec<_> = privileges(pod).iter().map(ToString::to_string).collect();
    forbidden.extend(pod.ports().any(|port| port["hostPort"].as_u64() > Some(0)).then(|| "a hostPort".to_owned()));
    let mut required = Vec::new();
    if level == "restricted" {
        let is_linux = pod.spec()["os"]["name"] != "windows";
        let contexts = || pod.containers().map(|container| &container["securityContext"]);
        let inherited = |context: &'_ Value, field: &str| -> Value {
            context.get(field).unwrap_or(&pod.spec()["securityContext"][field]).clone()
        };
        let sources = pod.list("volumes").iter().filter_map(Value::as_object).flat_map(|volume| volume.keys());
        let sources = sources.filter(|source| !is_among(CONFINED_VOLUMES, source) && *source != "hostPath");
        forbidden.extend(sources.map(|source| format!("a volume of type {source}")));
        forbidden.extend(contexts().any(|it| inherited(it, "runAsUser") == 0).then(|| "runAsUser: 0".to_owned()));
        let added = contexts().flat_map(|context| texts(&context["capabilities"]["add"]));
        let added = added.filter(|name| *name != "NET_BIND_SERVICE" && is_among(USUAL_CAPABILITIES, name));
        forbidden.extend(added.map(|name| Privilege::Capability(name).to_string()));
        let is_not = |value: &Value, wanted: bool| *value != wanted && !value.is_string();
        let rules = [
            ("runAsNonRoot", contexts().any(|it| is_not(&inherited(it, "runAsNonRoot"), true))),
            (
                "allowPrivilegeEscalation: false",
                is_linux && contexts().any(|it| is_not(&it["allowPrivilegeEscalation"], false)),
            ),
            (
                "dropping ALL capabilities",
                is_linux && contexts().any(|it| !texts(&it["capabilities"]["drop"]).any(|it| it == "ALL")),
            ),
            ("a seccompProfile", is_linux && contexts().any(|it| inherited(it, "seccompProfile").is_null())),
        ];
        required.extend(rules.into_iter().filter(|(_, is_broken)| *is_broken).map(|(rule, _)| rule));
    }
    let forbids = (!forbidden.is_empty()).then(|| format!("forbids {}", listed(forbidden)));
    let requires = (!required.is_empty()).then(|| format!("requires {}", listed(required)));
    let both = Vec::from_iter(forbids.into_iter().chain(requires)).join(", and ");
    (matches!(level, "baseline" | "restricted") && !both.is_empty()).then_some(both)
}
