//! What has been read of a cluster, and the requests that read it. It needs only `get` and `list`.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use serde_json::{Value, json};
use windlass_kube_client::{ApiResource, Client, Error, ListOptions, WriteOptions};

use super::Source;
use crate::json;
use crate::kinds::{GroupKind, Id, Kind, POD, SECRET};
use crate::rejection::Rejection;

/// Up to this many, namespaces are listed one by one, which spares a large cluster's other tenants.
const FEW_NAMESPACES: usize = 8;

/// A fact, or why there is none.
pub(super) type Known<T> = Result<T, Unknown>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Unknown {
    /// It has been asked for, and the rules will run again.
    Pending,
    /// Nobody could know it, as with a cluster that is not built yet.
    Unknowable,
    Unread {
        kind: String,
        is_forbidden: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Question {
    /// The objects of a kind, in one namespace or in all.
    List(GroupKind, Option<String>),
    Object(GroupKind, Option<String>, String),
    /// Whether a namespace would admit a Pod. Pods of one likeness get one verdict, so only the first is sent.
    Trial {
        namespace: String,
        likeness: String,
    },
}

/// Each question, and for a trial its Pod template.
pub(super) type Questions = BTreeMap<Question, Value>;

impl Question {
    pub fn list(kind: Kind, namespace: Option<&str>) -> Self {
        Self::List(owned(kind), namespace.map(str::to_owned))
    }

    pub fn object(id: Id) -> Self {
        Self::Object(owned(id.kind), id.namespace.map(str::to_owned), id.name.to_owned())
    }

    fn kind(&self) -> Kind<'_> {
        match self {
            Self::List(kind, _) | Self::Object(kind, ..) => (&kind.group, &kind.kind),
            Self::Trial { .. } => POD,
        }
    }
}

fn owned((group, kind): Kind) -> GroupKind {
    GroupKind { group: group.into(), kind: kind.into() }
}

pub(super) enum Answer {
    /// In the order of their namespaces and names. For a trial, the Pod as it was admitted.
    Objects(Vec<Value>),
    /// The server's words for why Pod security refuses a trial.
    Insecure(String),
    None(Unknown),
}

#[derive(Default)]
pub(super) struct Facts {
    /// Whether the cluster is yet to be made.
    pub is_blank: bool,
    pub answers: HashMap<Question, Answer>,
}

impl Facts {
    pub fn new(source: &Source) -> Self {
        Self { is_blank: matches!(source, Source::Empty), answers: HashMap::new() }
    }

    pub async fn answer(&mut self, questions: Questions, source: &Source) {
        let questions = self.widened(questions);
        let pending: Vec<_> = questions.iter().map(|(question, pod)| ask(question, pod, source)).collect();
        let answers = join_all(pending).await;
        self.answers.extend(questions.into_keys().zip(answers));
    }

    /// Puts one list of the cluster in the place of many namespaces'. If that is forbidden, they are asked for again.
    fn widened(&self, questions: Questions) -> Questions {
        let mut counts: HashMap<GroupKind, usize> = HashMap::new();
        for question in questions.keys() {
            if let Question::List(kind, namespace) = question {
                *counts.entry(kind.clone()).or_default() += if namespace.is_some() { 1 } else { FEW_NAMESPACES };
            }
        }
        let is_untried = |kind: &GroupKind| !self.answers.contains_key(&Question::List(kind.clone(), None));
        let widen = |question| match question {
            Question::List(kind, _) if counts[&kind] > FEW_NAMESPACES && is_untried(&kind) => {
                Question::List(kind, None)
            }
            other => other,
        };
        questions.into_iter().map(|(question, pod)| (widen(question), pod)).collect()
    }
}

async fn ask(question: &Question, pod: &Value, source: &Source) -> Answer {
    let unread = |is_forbidden| Answer::None(Unknown::Unread { kind: question.kind().1.into(), is_forbidden });
    match source {
        Source::Live(client) => {
            request(question, pod, client).await.unwrap_or_else(|error| unread(error.is_forbidden()))
        }
        Source::Unreachable => unread(false),
        Source::Empty | Source::Unseen => Answer::None(Unknown::Unknowable),
    }
}

async fn request(question: &Question, template: &Value, client: &Client) -> Result<Answer, Error> {
    let (discovery, kind) = (client.discovery().await?, question.kind());
    let api = match discovery.preferred(kind.0, kind.1) {
        Ok(Some(api)) => api,
        // An old server ignores the fields that name such a kind, so its absence says nothing.
        Ok(None) if matches!(question, Question::Object(..)) => return Ok(Answer::None(Unknown::Unknowable)),
        Ok(None) => return Ok(Answer::Objects(Vec::new())),
        Err(_) => return Ok(Answer::None(Unknown::Unread { kind: kind.1.into(), is_forbidden: false })),
    };
    match question {
        Question::List(_, namespace) => list(client, api, namespace.clone()).await.map(Answer::Objects),
        Question::Object(_, namespace, name) => match client.get::<Value>(api.object(namespace.as_deref(), name)).await
        {
            // No object can have such a name.
            Err(Error::Name { .. }) => Ok(Answer::Objects(Vec::new())),
            found => Ok(Answer::Objects(found?.into_iter().map(|object| trimmed(kind, object)).collect())),
        },
        Question::Trial { namespace, .. } => {
            let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
            let metadata = json!({"generateName": "windlass-dry-run-", "labels": labels, "annotations": annotations});
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
            match client.create(api, Some(namespace), &pod, WriteOptions { dry_run: true, ..Default::default() }).await
            {
                Ok(admitted) => Ok(Answer::Objects(vec![admitted.object])),
                Err(error) if Rejection::of(&error) == Rejection::PodSecurity => {
                    Ok(Answer::Insecure(error.to_string()))
                }
                Err(error) => Err(error),
            }
        }
    }
}

async fn list(client: &Client, api: &ApiResource, namespace: Option<String>) -> Result<Vec<Value>, Error> {
    let kind = (api.group.as_str(), api.kind.as_str());
    let fields = (kind == POD).then(|| "status.phase!=Succeeded,status.phase!=Failed".to_owned());
    let (mut pages, mut objects) =
        (client.pages(api, &ListOptions { namespace, fields, ..Default::default() })?, Vec::new());
    while let Some(page) = pages.next::<Value>().await? {
        if page.restarted {
            objects.clear();
        }
        objects.extend(page.items.into_iter().map(|object| trimmed(kind, object)));
    }
    objects.sort_by(|one, other| Id::listed(kind, one).cmp(&Id::listed(kind, other)));
    Ok(objects)
}

/// An object without its bulk, and a Secret without its values.
fn trimmed(kind: Kind, mut object: Value) -> Value {
    for path in [["metadata", "managedFields"], ["status", "containerStatuses"], ["status", "images"]] {
        json::remove(&mut object, &path);
    }
    if kind == SECRET {
        json::remove(&mut object, &["metadata", "annotations"]);
        let values =
            object.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut());
        values.for_each(|value| *value = "".into());
    }
    object
}
