//! `access`: someone gains rights that they did not hold in any way before.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;
use windlass_engine::effect::{counted, listed};
use windlass_engine::{Action, EffectKind};

use super::Findings;
use super::facts::{Known, Unknown};
use super::population::When;
use super::world::{Edit, World, is_masked, unless_pending};
use crate::json::items;
use crate::kinds::{CLUSTER_ROLE, Id, Kind, RBAC, ROLE, selectors};

const BINDING: Kind = (RBAC, "RoleBinding");
const CLUSTER_BINDING: Kind = (RBAC, "ClusterRoleBinding");

/// What a message names first, since any verb on it leads to further rights.
const SENSITIVE: &str = "* secrets pods/exec pods/attach nodes/proxy";

/// What it names next, for a verb that does more than read.
const SENSITIVE_TO_WRITE: &str =
    "serviceaccounts/token clusterrolebindings clusterroles rolebindings roles users groups
    mutatingwebhookconfigurations validatingwebhookconfigurations pods daemonsets deployments statefulsets jobs";

/// The core resources whose names other groups use too.
const NAMESAKES: [&str; 5] = ["events", "nodes", "pods", "secrets", "services"];

/// The verbs in the order in which people list them.
const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Subject<'a> {
    Group(&'a str),
    User(&'a str),
    Account(&'a str, &'a str),
}

impl<'a> Subject<'a> {
    fn all_in(id: Id<'a>, binding: &'a Value) -> impl Iterator<Item = Self> {
        items(&binding["subjects"]).iter().filter_map(move |subject| {
            let name = subject["name"].as_str()?;
            let as_account = name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
            Some(match (subject["kind"].as_str()?, as_account) {
                ("Group", _) => Self::Group(name),
                ("User", None) => Self::User(name),
                ("User", Some((namespace, name))) => Self::Account(namespace, name),
                _ => Self::Account(subject["namespace"].as_str().or(id.namespace)?, name),
            })
        })
    }

    /// The groups that it is surely in.
    fn groups(self) -> Vec<String> {
        let (accounts, everyone) = ("system:serviceaccounts", "system:authenticated");
        match self {
            Self::User("system:anonymous") | Self::Group("system:unauthenticated") => {
                vec!["system:unauthenticated".into()]
            }
            Self::Account(namespace, _) => vec![format!("{accounts}:{namespace}"), accounts.into(), everyone.into()],
            Self::Group(name) if name.starts_with(accounts) => vec![accounts.into(), everyone.into()],
            _ => vec![everyone.into()],
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Group("system:authenticated") => "everyone who can sign in (system:authenticated)".into(),
            Self::Group(name @ "system:unauthenticated") | Self::User(name @ "system:anonymous") => {
                format!("anyone at all ({name})")
            }
            Self::Group(name) => format!("the group {name}"),
            Self::User(name) => format!("the user {name}"),
            Self::Account(namespace, name) => format!("the account {namespace}/{name}"),
        }
    }
}

/// One verb on one resource, or on one URL if it has no group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Right<'a> {
    group: Option<&'a str>,
    resource: &'a str,
    name: Option<&'a str>,
    verb: &'a str,
}

impl<'a> Right<'a> {
    /// A URL can only be granted for the whole cluster.
    fn all_in(rule: &'a Value, namespace: Option<&str>) -> Vec<Self> {
        let texts = |field: &'static str| items(&rule[field]).iter().filter_map(Value::as_str);
        let mut names: Vec<_> = texts("resourceNames").map(Some).collect();
        names.extend(names.is_empty().then_some(None));
        let resources = texts("apiGroups").flat_map(|group| texts("resources").map(move |it| (Some(group), it)));
        let urls = texts("nonResourceURLs").filter(|_| namespace.is_none()).map(|url| (None, url));
        let mut rights = Vec::new();
        for (group, resource) in resources.chain(urls) {
            rights.extend(
                names.iter().flat_map(|&name| texts("verbs").map(move |verb| Self { group, resource, name, verb })),
            );
        }
        rights
    }

    fn is_allowed_by(self, rule: &Value) -> bool {
        let any =
            |field: &str, fits: &dyn Fn(&str) -> bool| items(&rule[field]).iter().filter_map(Value::as_str).any(fits);
        let has = |field: &str, wanted: &str| any(field, &|it| it == "*" || it == wanted);
        let Some(group) = self.group else {
            let fits = |url: &str| {
                url == self.resource || url.strip_suffix('*').is_some_and(|it| self.resource.starts_with(it))
            };
            return has("verbs", self.verb) && any("nonResourceURLs", &fits);
        };
        let part = self.resource.split_once('/').map(|(_, part)| part);
        has("verbs", self.verb)
            && has("apiGroups", group)
            && (has("resources", self.resource)
                || any("resources", &|it| part.is_some() && it.strip_prefix("*/") == part))
            && (items(&rule["resourceNames"]).is_empty() || any("resourceNames", &|it| Some(it) == self.name))
    }

    /// The gravest come first.
    fn rank(self) -> (usize, bool, bool) {
        let only_reads = matches!(self.verb, "get" | "list" | "watch");
        let sensitive = [SENSITIVE, if only_reads { "" } else { SENSITIVE_TO_WRITE }];
        let position = sensitive.into_iter().flat_map(str::split_whitespace).position(|it| it == self.resource);
        (position.unwrap_or(usize::MAX), only_reads, self.group.is_none())
    }

    /// What it is a right on.
    fn object(self) -> String {
        let resource = match (self.resource, self.group) {
            ("*", None) => "every URL".to_owned(),
            ("*", Some("")) => "every core resource".to_owned(),
            ("*", Some("*")) => "every resource".to_owned(),
            ("*", Some(group)) => format!("all of {group}"),
            (resource, Some(group)) if !matches!(group, "" | "*") && NAMESAKES.contains(&resource) => {
                format!("{resource}.{group}")
            }
            (resource, _) => resource.to_owned(),
        };
        self.name.map_or(resource.clone(), |name| format!("{resource}/{name}"))
    }

    fn is_everything(self) -> bool {
        (self.group, self.resource, self.name, self.verb) == (Some("*"), "*", None, "*")
    }
}

/// What one change gives in one place.
#[derive(Default)]
struct Gain<'a> {
    subjects: BTreeSet<Subject<'a>>,
    rights: BTreeSet<Right<'a>>,
    /// The role, if its rules cannot be read.
    unread: Option<Id<'a>>,
}

/// For each subject, the roles that it is bound to.
type Bound<'a> = HashMap<Subject<'a>, Vec<Id<'a>>>;

struct Rbac<'w, 'a> {
    world: &'w World<'a>,
    /// The rules of aggregated roles afterwards, and the changed role that feeds each.
    aggregated: HashMap<Id<'a>, (Vec<&'a Value>, Option<Id<'a>>)>,
    /// By side of the plan and by namespace, with none for the whole cluster.
    bound: HashMap<(bool, Option<&'a str>), Bound<'a>>,
}

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let edits =
        |kinds: [Kind<'a>; 2]| kinds.into_iter().flat_map(|it| world.edits_of(it, None)).filter(|it| !it.is_deleted());
    let is_rebound = |edit: &Edit| edit.touches(&["subjects"]) || edit.touches(&["roleRef"]);
    let is_rewritten = |edit: &Edit| edit.touches(&["rules"]) || edit.touches(&["aggregationRule"]);
    let bindings = edits([BINDING, CLUSTER_BINDING]).filter(is_rebound);
    // For each binding to look at, the change that is to answer for it.
    let mut due: BTreeMap<_, _> = bindings.map(|edit| (edit.id, (edit.after, edit.id))).collect();
    let mut roles: HashMap<_, _> = edits([ROLE, CLUSTER_ROLE]).filter(is_rewritten).map(|it| (it.id, it.id)).collect();
    let mut rbac = Rbac { world, aggregated: HashMap::new(), bound: HashMap::new() };
    if world
        .edits_of(CLUSTER_ROLE, None)
        .any(|it| !it.is_deleted() && (is_rewritten(&it) || it.touches(&["metadata", "labels"])))
    {
        rbac.aggregated = found.known(EffectKind::Access, aggregate(world)).unwrap_or_default();
    }
    for (&role, (_, feeder)) in &rbac.aggregated {
        feeder.iter().for_each(|&feeder| _ = roles.entry(role).or_insert(feeder));
    }
    roles.retain(|&role, _| rbac.grows(role).unwrap_or_else(|unknown| unknown != Unknown::Pending));
    let lists: BTreeSet<_> = roles
        .keys()
        .flat_map(|role| {
            [Some((BINDING, role.namespace)), (role.kind == CLUSTER_ROLE).then_some((CLUSTER_BINDING, None))]
        })
        .flatten()
        .collect();
    let mut candidates =
        Vec::from_iter(world.unchanged().chain(edits([BINDING, CLUSTER_BINDING]).map(|it| (it.id, it.after))));
    for (kind, namespace) in lists {
        candidates.extend(found.known(EffectKind::Access, world.list_after(kind, namespace)).unwrap_or_default());
    }
    for (id, binding) in candidates.into_iter().filter(|(id, _)| matches!(id.kind, BINDING | CLUSTER_BINDING)) {
        if let Some(&cause) = role_of(id, binding).and_then(|role| roles.get(&role)) {
            due.entry(id).or_insert((binding, cause));
        }
    }

    let mut gains: BTreeMap<_, BTreeMap<_, Gain>> = BTreeMap::new();
    for (id, (binding, cause)) in due {
        if let Some(gain) =
            rbac.gain(id, binding).ok().filter(|gain| !gain.subjects.is_empty() && !is_routine(world, id, gain))
        {
            let all = gains.entry(cause).or_default().entry(id.namespace).or_default();
            all.subjects.extend(gain.subjects);
            all.rights.extend(gain.rights);
            all.unread = all.unread.or(gain.unread);
        }
    }
    for (cause, places) in gains {
        let sentences = places.into_iter().map(|(namespace, gain)| sentence(&gain, namespace));
        found.add(world, EffectKind::Access, cause, None, listed(sentences));
    }
    for edit in world.edits() {
        if let Some(message) = found.known(EffectKind::Access, rbac.of_new_account(edit)).flatten() {
            found.add(world, EffectKind::Access, edit.id, None, message);
        }
    }
}

fn role_of<'a>(id: Id<'a>, binding: &'a Value) -> Option<Id<'a>> {
    let name = binding["roleRef"]["name"].as_str()?;
    Some(if binding["roleRef"]["kind"] == "Role" {
        Id { kind: ROLE, name, ..id }
    } else {
        Id::global(CLUSTER_ROLE, name)
    })
}

/// Whether a hook only lends its own accounts what it does at each upgrade. A loan of every right is never routine.
fn is_routine<'a>(world: &World<'a>, binding: Id<'a>, gain: &Gain<'a>) -> bool {
    let is_hook = |id| world.edit(id).is_some_and(|edit| edit.change.action == Action::Run);
    let is_its_own = |subject: &Subject<'a>| match *subject {
        Subject::Account(namespace, name) => {
            is_hook(Id { kind: crate::kinds::ACCOUNT, namespace: Some(namespace), name })
        }
        _ => false,
    };
    // One that an earlier run left behind can be compared, so its gain is news. Argo CD's hooks do not say whether this
    // is an install, so an update must show that it is not.
    is_hook(binding)
        && world.edit(binding).is_some_and(|edit| !edit.change.reason.contains("-install"))
        && world.live(binding).ok().flatten().is_none()
        && gain.subjects.iter().all(is_its_own)
        && !gain.rights.iter().any(|right| right.is_everything())
        && world.edits().any(|edit| matches!(edit.change.action, Action::Update | Action::Adopt))
}

/// A role's rules, and the change that alters them.
type Aggregated<'a> = (Vec<&'a Value>, Option<Id<'a>>);

/// What the aggregation controller will put into each role that has selectors.
fn aggregate<'a>(world: &World<'a>) -> Known<HashMap<Id<'a>, Aggregated<'a>>> {
    let roles = match world.list_after(CLUSTER_ROLE, None) {
        Err(Unknown::Unknowable) => world.edits_of(CLUSTER_ROLE, None).map(|edit| (edit.id, edit.after)).collect(),
        roles => roles?,
    };
    let selectors = |role: &'a Value| items(&role["aggregationRule"]["clusterRoleSelectors"]);
    let is_changed =
        |it: &Edit| [&["rules"][..], &["aggregationRule"], &["metadata", "labels"]].iter().any(|keys| it.touches(keys));
    let mut aggregated = HashMap::new();
    for &(id, role) in roles.iter().filter(|(_, role)| !selectors(role).is_empty()) {
        let (mut rules, mut seen, mut queue) = (Vec::new(), HashSet::from([id]), vec![role]);
        let mut feeders = Vec::new();
        while let Some(role) = queue.pop() {
            let is_selected =
                |part: &Value| selectors(role).iter().any(|it| selectors::selects(it, &part["metadata"]["labels"]));
            for &(part_id, part) in roles.iter().filter(|(id, part)| is_selected(part) && seen.insert(*id)) {
                if selectors(part).is_empty() {
                    rules.extend(items(&part["rules"]))
                } else {
                    queue.push(part)
                }
                feeders.extend(world.edit(part_id).filter(is_changed));
            }
        }
        // Of several that change, the one to name brings a rule that the role lacks.
        let had = world.before(id).ok().flatten().map_or(&[][..], |role| items(&role["rules"]));
        let feeder = feeders.iter().find(|edit| items(&edit.after["rules"]).iter().any(|rule| !had.contains(rule)));
        aggregated.insert(id, (rules, feeder.or(feeders.first()).map(|edit| edit.id)));
    }
    Ok(aggregated)
}

impl<'a> Rbac<'_, 'a> {
    fn rules(&self, when: When, role: Id<'a>) -> Known<Vec<&'a Value>> {
        // One list answers for all the roles that a subject may hold.
        if role.kind == CLUSTER_ROLE && self.world.edit(role).is_none() {
            unless_pending(self.world.list(CLUSTER_ROLE, None))?;
        }
        let object = match (when, self.aggregated.get(&role)) {
            (When::After, Some((rules, _))) => return Ok(rules.clone()),
            (When::After, None) if self.world.edit(role).is_some() => self.world.after(role)?,
            _ => match self
                .world
                .declared(role)
                .filter(|file| self.world.edit(role).is_none() && file["aggregationRule"].is_null())
            {
                Some(file) => Some(file),
                None => self.world.before(role)?,
            },
        };
        Ok(object.map(|role| items(&role["rules"]).iter().collect()).unwrap_or_default())
    }

    fn grows(&self, role: Id<'a>) -> Known<bool> {
        let (had, has) = (self.rules(When::Before, role)?, self.rules(When::After, role)?);
        Ok(!beyond(&has, &had, role.namespace).is_empty())
    }

    /// The rules that a subject holds in a namespace, or with none in the whole cluster. What cannot be read is left
    /// out, so that a gain is told of rather than hidden.
    fn held(&mut self, when: When, subject: Subject<'a>, namespace: Option<&'a str>) -> Known<Vec<&'a Value>> {
        let is_after = matches!(when, When::After);
        let mut roles = Vec::new();
        for scope in BTreeSet::from([None, namespace]) {
            if !self.bound.contains_key(&(is_after, scope)) {
                self.bound.insert((is_after, scope), bound(self.world, when, scope)?);
            }
            let (bound, groups): (&HashMap<Subject, Vec<Id<'a>>>, _) =
                (&self.bound[&(is_after, scope)], subject.groups());
            let subjects = groups.iter().map(|group| Subject::Group(group)).chain([subject]);
            roles.extend(subjects.filter_map(|subject| bound.get(&subject)).flatten().copied());
        }
        let rules: Vec<_> = roles.into_iter().map(|role| unless_pending(self.rules(when, role))).collect();
        Ok(rules.into_iter().collect::<Known<Vec<_>>>()?.into_iter().flatten().flatten().collect())
    }

    fn gain(&mut self, id: Id<'a>, binding: &'a Value) -> Known<Gain<'a>> {
        let mut gain = Gain::default();
        let role = role_of(id, binding).ok_or(Unknown::Unknowable)?;
        let rules = if is_masked(&binding["roleRef"]) { None } else { unless_pending(self.rules(When::After, role))? };
        let old = self.world.edit(id).map(|edit| edit.before).filter(|old| role_of(id, old) == Some(role));
        let were_bound: HashSet<_> = old.into_iter().flat_map(|old| Subject::all_in(id, old)).collect();
        // The API server lets this group do anything.
        for subject in Subject::all_in(id, binding).filter(|it| *it != Subject::Group("system:masters")) {
            let mut held = self.held(When::Before, subject, id.namespace)?;
            if id.namespace.is_some() {
                // What it gains in the whole cluster is told there.
                held.extend(self.held(When::After, subject, None)?);
            }
            let rights = rules.as_ref().map(|rules| beyond(rules, &held, id.namespace));
            if rights.as_ref().map_or(!were_bound.contains(&subject), |rights| !rights.is_empty()) {
                gain.subjects.insert(subject);
                gain.unread = rights.is_none().then_some(role);
                gain.rights.extend(rights.into_iter().flatten());
            }
        }
        Ok(gain)
    }

    /// What a workload's Pods gain by running as another account.
    fn of_new_account(&mut self, edit: Edit<'a>) -> Known<Option<String>> {
        let ((Some(old), Some(new)), Some(namespace)) = (edit.templates(), edit.id.namespace) else { return Ok(None) };
        let [old, new] = [old, new].map(|pod| pod.account().unwrap_or("default"));
        if old == new {
            return Ok(None);
        }
        for scope in [None, Some(namespace)] {
            let has = self.held(When::After, Subject::Account(namespace, new), scope)?;
            let rights = beyond(&has, &self.held(When::Before, Subject::Account(namespace, old), scope)?, scope);
            if !rights.is_empty() {
                let what = in_words(&rights, scope);
                return Ok(Some(format!("{}'s Pods run as the account {new}, and gain {what}", edit.id.name)));
            }
        }
        self.world.list(BINDING, Some(namespace)).and(self.world.list(CLUSTER_BINDING, None)).map(|_| None)
    }
}

/// Who is bound to what in a namespace, or with none in the whole cluster. Where bindings cannot be listed, the stack's
/// own must do.
fn bound<'a>(world: &World<'a>, when: When, namespace: Option<&'a str>) -> Known<Bound<'a>> {
    let kind = if namespace.is_some() { BINDING } else { CLUSTER_BINDING };
    let mut bindings: Vec<_> = match unless_pending(world.list(kind, namespace))? {
        Some(live) => live.iter().map(|binding| (Id::listed(kind, binding), binding)).collect(),
        None => world.unchanged().filter(|(id, _)| (id.kind, id.namespace) == (kind, namespace)).collect(),
    };
    let is_after = matches!(when, When::After);
    bindings.retain(|(id, _)| !is_after || world.edit(*id).is_none());
    bindings
        .extend(world.edits_of(kind, namespace).map(|edit| (edit.id, if is_after { edit.after } else { edit.before })));
    let mut bound = Bound::new();
    for (id, binding) in bindings {
        Subject::all_in(id, binding).for_each(|subject| bound.entry(subject).or_default().extend(role_of(id, binding)));
    }
    Ok(bound)
}

/// The rights of some rules that others do not give.
fn beyond<'a>(rules: &[&'a Value], held: &[&Value], namespace: Option<&str>) -> BTreeSet<Right<'a>> {
    let rights = rules.iter().filter(|rule| !held.contains(rule)).flat_map(|rule| Right::all_in(rule, namespace));
    rights.filter(|right| !held.iter().any(|rule| right.is_allowed_by(rule))).collect()
}

fn sentence(gain: &Gain, namespace: Option<&str>) -> String {
    let who = listed(gain.subjects.iter().map(|subject| subject.in_words()));
    let gains = super::restart::verb(gain.subjects.len(), "gain");
    match gain.unread.filter(|_| gain.rights.is_empty()) {
        Some(role) => format!("{who} {gains} the {} {} {}", role.kind.1, role.name, place(namespace)),
        None => format!("{who} {gains} {}", in_words(&gain.rights, namespace)),
    }
}

fn place(namespace: Option<&str>) -> String {
    namespace.map_or("in the whole cluster".into(), |name| format!("in {name}"))
}

/// Such as `rights in shop: get, list on secrets; create on pods`.
fn in_words(rights: &BTreeSet<Right>, namespace: Option<&str>) -> String {
    const SHOWN: usize = 2;
    if rights.iter().any(|right| right.is_everything()) {
        return format!("an administrator's rights {}", place(namespace));
    }
    let mut by_resource = BTreeMap::new();
    for right in rights {
        let (rank, verbs) = by_resource.entry(right.object()).or_insert((right.rank(), BTreeSet::new()));
        *rank = right.rank().min(*rank);
        verbs.insert((VERBS.iter().position(|verb| *verb == right.verb), right.verb));
    }
    let mut by_resource = Vec::from_iter(by_resource);
    by_resource.sort_by_key(|(_, (rank, _))| *rank);
    let mut by_verbs: Vec<(String, Vec<String>)> = Vec::new();
    for (resource, (_, verbs)) in by_resource {
        let verbs: Vec<_> = verbs.into_iter().map(|(_, verb)| verb).collect();
        let verbs = if verbs.contains(&"*") { "every verb".to_owned() } else { verbs.join(", ") };
        match by_verbs.iter_mut().find(|(same, _)| *same == verbs) {
            Some((_, resources)) => resources.push(resource),
            None => by_verbs.push((verbs, vec![resource])),
        }
    }
    let rest: usize = by_verbs.iter().skip(SHOWN).map(|(_, resources)| resources.len()).sum();
    let shown = by_verbs.into_iter().take(SHOWN).map(|(verbs, resources)| format!("{verbs} on {}", listed(resources)));
    let more = (rest > 0).then(|| format!("and rights on {}", counted(rest, "more resource")));
    format!("rights {}: {}", place(namespace), Vec::from_iter(shown.chain(more)).join("; "))
}
