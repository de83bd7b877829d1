//! Proof that secret values are the same as when a plan was saved, from which they cannot practically be guessed.

use std::num::NonZeroU32;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::pbkdf2;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::{Graph, Node, Plan};
use windlass_model::{Problem, Resource, digest};

use super::SavedPlan;

/// OWASP's figure for PBKDF2-HMAC-SHA256. It is part of the format of saved plans.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).expect("not zero");

/// One slow, salted hash over all of a plan's hidden values together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Seal {
    salt: String,
    hash: String,
}

impl Seal {
    pub fn new(hidden: &Value) -> Result<Self, Problem> {
        let salt: [u8; 16] =
            generate(&SystemRandom::new()).map_err(|_| Problem::error("the system gave no random numbers"))?.expose();
        let salt = STANDARD.encode(salt);
        Ok(Self { hash: hash(&salt, hidden), salt })
    }

    fn matches(&self, hidden: &Value) -> bool {
        hash(&self.salt, hidden) == self.hash
    }
}

impl SavedPlan {
    /// What the file leaves out: secret values, and the expressions behind them and behind unknown ones.
    pub(super) fn hidden(&self, graph: &Graph) -> Option<Value> {
        let nodes = self.incomplete().filter(|(_, saved)| !saved.outside).map(|(node, _)| &graph.nodes[node]);
        let of_node =
            |node: &Node| json!([hidden_parts(&node.resource), node.template.as_ref().map(|it| it.resolver.sources())]);
        Some(nodes.map(of_node).collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(Value::from)
    }

    /// Whether the hidden values are those that the plan was made with.
    pub(super) fn is_sealed_with(&self, graph: &Graph, plan: &Plan) -> bool {
        match (&self.files_seal, &self.seal) {
            (Some(seal), _) => self.hidden(graph).is_some_and(|hidden| seal.matches(&hidden)),
            (None, Some(seal)) => {
                let parts: Vec<_> = plan.nodes.iter().flat_map(|node| hidden_parts(&node.resource)).collect();
                let unsettled =
                    graph.nodes.iter().zip(&plan.nodes).filter(|(_, it)| !it.resource.body.unknown.is_empty());
                let sources: Vec<_> =
                    unsettled.filter_map(|(node, _)| Some(node.template.as_ref()?.resolver.sources())).collect();
                seal.matches(&json!([parts, sources]))
            }
            (None, None) => true,
        }
    }
}

/// Nobody reviewed a password that a chart made up, and the apply makes up its own.
fn hidden_parts(Resource { body, origin, .. }: &Resource) -> Vec<Option<&Value>> {
    let paths = [body.hidden(), body.unknown.clone()].concat().into_iter();
    paths.filter(|path| !origin.is_made_up(path)).map(|path| path.get(&body.value)).collect()
}

fn hash(salt: &str, hidden: &Value) -> String {
    let mut hash = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), digest(hidden).as_bytes(), &mut hash);
    STANDARD.encode(hash)
}
