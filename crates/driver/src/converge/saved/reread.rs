//! Completes a saved plan's resources from the files, where it could not keep them whole.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use windlass_engine::{Input, Node};
use windlass_model::{Address, Failure, Problem};
use windlass_stack::{LoadOptions, Loaded};

use super::SavedPlan;
use crate::blueprint::Blueprint;
use crate::converge::wanted::from_snapshot;
use crate::files::until_stopped;
use crate::fleet::Fleet;
use crate::{Files, Session};

impl SavedPlan {
    /// The saved resources. Those with a secret or an unknown part come from the files again, and `verify` checks them.
    pub async fn blueprint(&self, session: &Session, files: &Files, fleet: &Fleet) -> Result<Blueprint, Failure> {
        let mut blueprint = from_snapshot(&self.snapshot, fleet)?;
        let incomplete: Vec<_> = self.incomplete().map(|(position, _)| position).collect();
        if incomplete.is_empty() {
            return Ok(blueprint);
        }
        let hint = "run this in the folder where the plan was made, with the same variables and environment";
        // Another stack's sources must not be read, as they may run commands.
        if name_in_file(&files.path) != self.stack.name_in_file {
            let message =
                format!("hidden values are read again from {}, which is not the plan's stack", files.path.display());
            return Err(Problem::error(message).hint(hint).into());
        }
        let options = LoadOptions {
            namespace: self.stack.namespace.clone(),
            project: self.stack.project.clone(),
            location: self.stack.location.clone(),
            ..files.options(session)
        };
        let load = async { Ok(fleet.render(windlass_sources::read(&options).await?, &self.narrowing).await) };
        let Loaded { stack, documents, mut problems } = until_stopped(session, load).await?;
        let scopes = fleet.scopes(&documents, &self.narrowing).await?;
        let (current, _) = Blueprint::build_partial(&stack, documents, &scopes, &mut problems);
        let twins: HashMap<_, _> = current.iter().map(|twin| (&twin.resource.address, twin)).collect();
        let positions: HashMap<_, _> = self.snapshot.resources.iter().map(|saved| &saved.address).zip(0..).collect();
        for position in incomplete {
            let node = &mut blueprint.nodes[position];
            // A plan of the first release has a hook under the address of its object.
            let saved = &self.snapshot.resources[position].address;
            let as_a_task = || current.iter().find(|twin| twin.resource.address.without_task() == *saved);
            let twin = twins.get(saved).copied().or_else(as_a_task);
            if twin.and_then(|twin| complete(node, twin, &current, &positions)).is_none() {
                let folder = files.path.display();
                let message = format!("its hidden values are read again from {folder}, and it is not there as it was");
                problems.retain(Problem::is_error);
                problems.push(Problem::error(message).hint(hint).about(&node.resource.address));
                return Err(Failure(problems));
            }
        }
        Ok(blueprint)
    }
}

pub(super) fn name_in_file(path: &Path) -> Option<String> {
    windlass_sources::blocking::load(&LoadOptions {
        path: path.to_owned(),
        config_only: true,
        ..LoadOptions::default()
    })
    .stack
    .name
}

/// Gives a saved node the body and the template of its twin in the files, if all that the twin refers to was saved too.
fn complete(node: &mut Node, twin: &Node, current: &[Node], positions: &HashMap<&Address, usize>) -> Option<()> {
    let mut template = twin.template.clone();
    if let Some(template) = &mut template {
        (template.inputs.len() == template.resolver.references().len() && twin.target == node.target).then_some(())?;
        for input in &mut template.inputs {
            if let Input::Node(other) = input {
                *other = *positions.get(&current[*other].resource.address)?;
            }
        }
    }
    (node.resource, node.template) = (Arc::clone(&twin.resource), template);
    Some(())
}
