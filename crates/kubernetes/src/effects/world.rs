//! A cluster before and after a plan, as far as it is known. It does no I/O.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::effect::NodeChanges;
use windlass_engine::{Action, Change};
use windlass_model::{Address, FieldPath, Masked, SECRET, UNKNOWN};

use super::facts::{Answer, Facts, Known, Question, Questions, Unknown};
use super::rollout::Rollout;
use super::{Files, SitePlan};
use crate::json::items;
use crate::kinds::{self, ACCOUNT, CONFIG_MAP, DEPLOYMENT, Id, Kind, NAMESPACE, NODE, POD};

/// Up to this many Nodes, one list of all Pods is cheap enough to serve every rollout.
pub(super) const SMALL_CLUSTER: usize = 10;

/// One object's change. A side on which it does not exist is null, and so is `before` for a hook.
#[derive(Clone, Copy)]
pub(super) struct Edit<'a> {
    pub id: Id<'a>,
    pub change: &'a Change,
    pub before: &'a Value,
    pub after: &'a Value,
}

impl<'a> Edit<'a> {
    pub fn is_new(&self) -> bool {
        matches!(self.change.action, Action::Create | Action::Run)
    }

    pub fn is_deleted(&self) -> bool {
        self.change.action == Action::Delete
    }

    /// Whether anything changes at these keys. Two masked values look equal, so only the plan's fields can tell.
    pub fn touches(&self, keys: &[&str]) -> bool {
        let path = FieldPath::keys(keys.iter().copied());
        self.is_new() || self.is_deleted() || self.change.fields.iter().any(|field| field.at.overlaps(&path))
    }

    /// Whether anything changes at these keys of its Pod template.
    pub fn touches_template(&self, keys: &[&str]) -> bool {
        let template = kinds::pod_spec_keys(&self.change.address).and_then(<[_]>::split_last);
        template.is_some_and(|(_, template)| self.touches(&[template, keys].concat()))
    }

    /// Its Pod template, before and after.
    pub fn templates(&self) -> (Option<PodTemplate<'a>>, Option<PodTemplate<'a>>) {
        (self.id.pod_template(self.before), self.id.pod_template(self.after))
    }
}

/// A live Pod that has not ended, and is not being deleted.
#[derive(Clone, Copy)]
pub(super) struct Pod<'a> {
    pub object: PodTemplate<'a>,
    pub is_running: bool,
    pub is_ready: bool,
    /// Its number, if it is a StatefulSet's.
    pub ordinal: Option<u64>,
}

impl<'a> Pod<'a> {
    pub fn of(object: &'a Value) -> Option<Self> {
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let ordinal = Id::listed(POD, object).name.rsplit('-').next().and_then(|number| number.parse().ok());
        object["metadata"]["deletionTimestamp"].is_null().then(|| Self {
            object: PodTemplate(object),
            is_running: object["status"]["phase"] == "Running",
            is_ready: items(&object["status"]["conditions"]).iter().any(is_ready),
            ordinal,
        })
    }

    pub fn id(&self) -> Id<'a> {
        Id::listed(POD, self.object.0)
    }

    pub fn node(&self) -> Option<&'a str> {
        self.object.spec()["nodeName"].as_str()
    }

    /// The workload that runs it, or else the Pod itself.
    pub fn workload(&self) -> Id<'a> {
        let owner = controller(self.id(), self.object.0).unwrap_or(self.id());
        let hash = self.object.labels()["pod-template-hash"].as_str().filter(|_| owner.kind == ("apps", "ReplicaSet"));
        let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        deployment.map_or(owner, |name| Id { kind: DEPLOYMENT, name, ..owner })
    }
}

/// The object that controls another.
pub(super) fn controller<'a>(id: Id<'a>, object: &'a Value) -> Option<Id<'a>> {
    let owner = items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)?;
    let group = owner["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
    Some(Id { kind: (group, owner["kind"].as_str()?), name: owner["name"].as_str()?, ..id })
}

/// Whether a value, or any part of it, only stands for one that is secret or not known yet.
pub(super) fn is_masked(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(is_masked),
        Value::Array(items) => items.iter().any(is_masked),
        other => other.as_str().is_some_and(is_mask),
    }
}

pub(super) fn is_mask(text: &str) -> bool {
    text == SECRET || text == UNKNOWN
}

/// Some Pods by their workload.
pub(super) type Workloads<'a> = BTreeMap<Id<'a>, Vec<Pod<'a>>>;

pub(super) struct World<'a> {
    pub machines: &'a NodeChanges,
    edits: BTreeMap<Id<'a>, Edit<'a>>,
    unchanged: BTreeMap<Id<'a>, (&'a Address, &'a Value)>,
    facts: &'a Facts,
    questions: RefCell<Questions>,
    workloads: RefCell<HashMap<&'a str, Rc<Workloads<'a>>>>,
    rollouts: OnceCell<BTreeMap<Id<'a>, Known<Rollout<'a>>>>,
    starts_pods: bool,
}

impl<'a> World<'a> {
    pub fn new(plan: &'a SitePlan, files: &'a Files, facts: &'a Facts) -> Self {
        let hooks = files.hooks.iter().map(|(change, file)| (*change, &Value::Null, &**file));
        let side = |side: &'a Option<Masked>| side.as_deref().unwrap_or(&Value::Null);
        // One that is let go of stays as it is, and one that could not be read cannot be compared.
        let is_judged = |change: &&&Change| match change.action {
            Action::Create | Action::Delete => true,
            Action::Update | Action::Adopt | Action::Replace => change.before.is_some(),
            _ => false,
        };
        let changes = plan.changes.iter().filter(is_judged).map(|&it| (it, side(&it.before), side(&it.after)));
        let edit =
            |(change, before, after): (&'a Change, _, _)| Edit { id: Id::of(&change.address), change, before, after };
        let edits: BTreeMap<_, _> = hooks.chain(changes).map(edit).map(|edit| (edit.id, edit)).collect();
        Self {
            machines: &plan.nodes,
            starts_pods: edits.values().any(|edit| !edit.is_deleted() && edit.touches_template(&["spec"])),
            edits,
            unchanged: files.unchanged.iter().map(|(at, file)| (Id::of(at), (*at, &**file))).collect(),
            facts,
            questions: RefCell::default(),
            workloads: RefCell::default(),
            rollouts: OnceCell::new(),
        }
    }

    pub fn into_questions(self) -> Questions {
        self.questions.into_inner()
    }

    pub fn edits(&self) -> impl Iterator<Item = Edit<'a>> {
        self.edits.values().copied()
    }

    pub fn edit(&self, id: Id<'a>) -> Option<Edit<'a>> {
        self.edits.get(&id).copied()
    }

    /// The edits of one kind, in one namespace or in all.
    pub fn edits_of(&self, kind: Kind<'a>, namespace: Option<&'a str>) -> impl Iterator<Item = Edit<'a>> {
        let is_meant = move |id: &Id| id.kind == kind && (namespace.is_none() || id.namespace == namespace);
        self.edits.range(Id { kind, namespace, name: "" }..).take_while(move |(id, _)| is_meant(id)).map(|(_, it)| *it)
    }

    /// The files of what stays as it is.
    pub fn unchanged(&self) -> impl Iterator<Item = (Id<'a>, &'a Value)> {
        self.unchanged.iter().map(|(id, (_, file))| (*id, *file))
    }

    /// An object as the stack leaves it, if the stack has it.
    pub fn declared(&self, id: Id<'a>) -> Option<&'a Value> {
        let file = || self.unchanged.get(&id).map(|(_, file)| *file);
        self.edit(id).map(|edit| edit.after).or_else(file).filter(|object| !object.is_null())
    }

    /// An object's address as the plan spells it.
    pub fn address(&self, id: Id) -> Option<Address> {
        let (edits, unchanged): (&BTreeMap<Id, Edit>, &BTreeMap<Id, _>) = (&self.edits, &self.unchanged);
        let in_files = || unchanged.get(&id).map(|(address, _)| *address);
        edits.get(&id).map(|edit| &edit.change.address).or_else(in_files).cloned()
    }

    pub fn is_blank(&self) -> bool {
        self.facts.is_blank
    }

    /// Whether an object is deleted, by itself or with its Namespace.
    pub fn goes(&self, id: Id<'a>) -> bool {
        let namespace = id.namespace.map(|name| Id::global(NAMESPACE, name));
        namespace.into_iter().chain([id]).filter_map(|id| self.edit(id)).any(|edit| edit.is_deleted())
    }

    /// Whether a namespace starts out with nothing in it. A new cluster fills its own.
    pub fn starts_empty(&self, namespace: &'a str) -> bool {
        match self.is_blank() {
            true => !namespace.starts_with("kube-") && !namespace.starts_with("gke-"),
            false => self.edit(Id::global(NAMESPACE, namespace)).is_some_and(|edit| edit.change.action.makes_new()),
        }
    }

    /// An object as it is.
    pub fn before(&self, id: Id<'a>) -> Known<Option<&'a Value>> {
        match self.edit(id) {
            Some(edit) if edit.change.action == Action::Create => Ok(None),
            Some(edit) if !edit.before.is_null() => Ok(Some(edit.before)),
            _ => self.live(id),
        }
    }

    /// An object as it will be. For one that the stack leaves as it is, this is the file, to which others may have added.
    pub fn after(&self, id: Id<'a>) -> Known<Option<&'a Value>> {
        // Controllers put these into every namespace, and put them back.
        if matches!((id.kind, id.name), (ACCOUNT, "default") | (CONFIG_MAP, "kube-root-ca.crt")) {
            return Err(Unknown::Unknowable);
        }
        if self.goes(id) { Ok(None) } else { self.declared(id).map_or_else(|| self.live(id), |it| Ok(Some(it))) }
    }

    /// An object as the server has it, with its status.
    pub fn live(&self, id: Id<'a>) -> Known<Option<&'a Value>> {
        if id.namespace.is_some_and(|namespace| self.starts_empty(namespace)) {
            return Ok(None);
        }
        match self.listed(id.kind, id.namespace) {
            Some(all) => Ok(all.binary_search_by(|it| Id::listed(id.kind, it).cmp(&id)).ok().map(|at| &all[at])),
            None => self.ask(Question::object(id), Value::Null).map(<[_]>::first),
        }
    }

    /// The live objects of a kind, in one namespace or in all.
    pub fn list(&self, kind: Kind<'a>, namespace: Option<&'a str>) -> Known<&'a [Value]> {
        if namespace.map_or(self.is_blank() && matches!(kind, NODE | POD), |it| self.starts_empty(it)) {
            return Ok(&[]);
        }
        self.listed(kind, namespace).map_or_else(|| self.ask(Question::list(kind, namespace), Value::Null), Ok)
    }

    /// The same, once the plan is carried out.
    pub fn list_after(&self, kind: Kind<'a>, namespace: Option<&'a str>) -> Known<Vec<(Id<'a>, &'a Value)>> {
        let live = self.list(kind, namespace)?.iter().map(|object| (Id::listed(kind, object), object));
        let edited = self.edits_of(kind, namespace).map(|edit| (edit.id, edit.after));
        Ok(live.filter(|(id, _)| self.edit(*id).is_none()).chain(edited).filter(|(id, _)| !self.goes(*id)).collect())
    }

    /// The live Pods of a namespace.
    pub fn workloads(&self, namespace: &'a str) -> Known<Rc<Workloads<'a>>> {
        if let Some(workloads) = self.workloads.borrow().get(namespace) {
            return Ok(workloads.clone());
        }
        // Fitting new Pods will take all Pods, and a fleet's gateway counts each request.
        if self.starts_pods && !self.starts_empty(namespace) {
            let is_small =
                unless_pending(self.list(NODE, None))?.is_some_and(|it| (1..=SMALL_CLUSTER).contains(&it.len()));
            if is_small {
                unless_pending(self.list(POD, None))?;
            }
        }
        let workloads = Rc::new(by_workload(self.list(POD, Some(namespace))?));
        self.workloads.borrow_mut().insert(namespace, workloads.clone());
        Ok(workloads)
    }

    /// What becomes of the Pods of each workload whose change concerns them.
    pub fn rollouts(&self) -> &BTreeMap<Id<'a>, Known<Rollout<'a>>> {
        let rollout = |edit: Edit<'a>| Some((edit.id, Rollout::of(self, edit).transpose()?));
        self.rollouts.get_or_init(|| self.edits().filter_map(rollout).collect())
    }

    pub fn rollout(&self, workload: Id<'a>) -> Known<Option<&Rollout<'a>>> {
        self.rollouts().get(&workload).map(|rollout| rollout.as_ref().map_err(Unknown::clone)).transpose()
    }

    /// The server's verdict on a Pod: the Pod as it would be stored, or why Pod security refuses it.
    pub fn trial(&self, namespace: &str, likeness: String, pod: Value) -> Known<Result<&'a Value, &'a str>> {
        let question = Question::Trial { namespace: namespace.into(), likeness };
        match self.facts.answers.get(&question) {
            Some(Answer::Insecure(why)) => Ok(Err(why)),
            _ => self.ask(question, pod)?.first().map(Ok).ok_or(Unknown::Unknowable),
        }
    }

    /// The part of any list that has been read which answers for this kind and namespace.
    fn listed(&self, kind: Kind, namespace: Option<&str>) -> Option<&'a [Value]> {
        let read = |namespace| match self.facts.answers.get(&Question::list(kind, namespace))? {
            Answer::Objects(objects) => Some(objects.as_slice()),
            _ => None,
        };
        let all = read(namespace).or_else(|| read(None))?;
        let end = |holds: fn(std::cmp::Ordering) -> bool| {
            all.partition_point(|it| holds(it["metadata"]["namespace"].as_str().cmp(&namespace)))
        };
        Some(if namespace.is_some() { &all[end(|it| it.is_lt())..end(|it| it.is_le())] } else { all })
    }

    fn ask(&self, question: Question, pod: Value) -> Known<&'a [Value]> {
        match self.facts.answers.get(&question) {
            Some(Answer::Objects(objects)) => Ok(objects),
            Some(Answer::None(unknown)) => Err(unknown.clone()),
            Some(Answer::Insecure(_)) => Err(Unknown::Unknowable),
            None => {
                self.questions.borrow_mut().entry(question).or_insert(pod);
                Err(Unknown::Pending)
            }
        }
    }
}

/// For a fact that a rule can do without, once it is sure that there will be none.
pub(super) fn unless_pending<T>(fact: Known<T>) -> Known<Option<T>> {
    match fact {
        Err(Unknown::Pending) => Err(Unknown::Pending),
        other => Ok(other.ok()),
    }
}

pub(super) fn by_workload(pods: &[Value]) -> Workloads<'_> {
    let mut workloads = Workloads::new();
    pods.iter().filter_map(Pod::of).for_each(|pod| workloads.entry(pod.workload()).or_default().push(pod));
    workloads
}
