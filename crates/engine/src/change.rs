//! One entry of a plan.

use serde::{Deserialize, Serialize};
use windlass_model::{Address, FieldChange, Masked, Problem};

use crate::{Consent, Loss, Memo};

/// What happens to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Make it.
    Create,
    /// Register one that exists outside the API.
    Enroll,
    /// Change it in place.
    Update,
    /// Take over one that is not ours, and change it in place.
    Adopt,
    /// Delete it and make it again.
    Replace,
    /// Delete it.
    Delete,
    /// Unregister it and leave it running.
    Unenroll,
    /// Take our marks off it and leave it.
    Release,
    /// Run a task, such as a hook.
    Run,
    /// Bring only our marks up to date. This is never shown as a change.
    Refresh,
}

impl Action {
    /// Whether the resource that exists afterwards is new to the API.
    pub fn makes_new(self) -> bool {
        matches!(self, Self::Create | Self::Enroll | Self::Replace)
    }

    /// The action's name, as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Enroll => "enroll",
            Self::Update => "update",
            Self::Adopt => "adopt",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Unenroll => "unenroll",
            Self::Release => "release",
            Self::Run => "run",
            Self::Refresh => "refresh",
        }
    }
}

/// A consent that a change needs, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// The flag.
    pub consent: Consent,
    /// A short phrase such as `spec.selector cannot change`.
    pub because: String,
}

/// Which side has moved, where a resource differs from its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// The files.
    #[default]
    Files,
    /// The live resource.
    Others,
    /// Each of them.
    Both,
}

/// What will happen to one resource, and why. Apart from its memo it holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The resource.
    pub address: Address,
    /// What happens.
    pub action: Action,
    /// Why, such as `files changed`.
    pub reason: String,
    /// Which side has moved.
    #[serde(skip)]
    pub cause: Cause,
    /// The consents that it needs.
    pub needs: Vec<Need>,
    /// The fields that change.
    pub fields: Vec<FieldChange>,
    /// The live resource, masked, unless there is none or it could not be read.
    #[serde(skip)]
    pub before: Option<Masked>,
    /// The resource as it will be, masked. For one that exists it is in the same form as `before`.
    #[serde(skip)]
    pub after: Option<Masked>,
    /// The data that goes with it.
    pub loss: Option<Loss>,
    /// Why the server could not judge it.
    pub unchecked: Option<String>,
    /// The refusal, if the user lacks the right to make it.
    #[serde(skip)]
    pub forbidden: Option<Box<Problem>>,
    /// Whether it is planned again when its turn comes.
    pub deferred: bool,
    /// The resources whose changes must be carried out first.
    #[serde(skip)]
    pub blocked_by: Vec<Address>,
    /// The state of the live resource that it was planned against.
    pub revision: Option<String>,
    /// See [`Observation::basis`](crate::Observation::basis).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    /// The provider's notes.
    #[serde(skip)]
    pub memo: Memo,
}

impl Change {
    /// A change with no details.
    pub fn new(address: &Address, action: Action, reason: impl Into<String>) -> Self {
        Self {
            address: address.clone(),
            action,
            reason: reason.into(),
            needs: Vec::new(),
            fields: Vec::new(),
            before: None,
            after: None,
            loss: None,
            unchecked: None,
            deferred: false,
            blocked_by: Vec::new(),
            revision: None,
            basis: None,
            forbidden: None,
            cause: Cause::default(),
            memo: Memo::default(),
        }
    }

    /// Whether it needs this consent. By the time that it is written, the consent was given.
    pub fn needs(&self, consent: Consent) -> bool {
        self.needs.iter().any(|need| need.consent == consent)
    }

    /// Whether someone who approved `other` would see nothing new in this change.
    pub fn looks_like(&self, other: &Change) -> bool {
        self.action == other.action
            && self.fields == other.fields
            && self.needs.iter().all(|need| other.needs(need.consent))
    }
}
