//! Searching the operations.

use serde::Serialize;
use windlass_catalog::{Catalog, Family, OperationRef};

use super::side;

/// One operation, in brief.
#[derive(Debug, Serialize)]
pub struct OperationSummary {
    /// What `call` takes.
    pub id: String,
    /// The HTTP method.
    pub method: &'static str,
    /// The path template.
    pub path: String,
    /// The name of its Bolt task.
    pub task: String,
    /// The description that it comes from.
    pub source: String,
    /// False for one that the catalogue's Kubernetes minor does not serve by default.
    pub served: bool,
}

impl OperationSummary {
    pub(super) fn of(catalog: &Catalog, operation: OperationRef<'_>) -> Self {
        let is_built_in = operation.api.family() == Family::Kubernetes && !catalog.is_added(operation.api);
        Self {
            id: operation.id.clone(),
            method: operation.method.as_str(),
            path: operation.path.clone(),
            task: operation.task_name(),
            source: operation.api.to_string(),
            served: !is_built_in || side::serves(catalog.version(), operation),
        }
    }
}

/// The operations whose names, method or path hold every one of the words, in any case. Served ones come first.
pub fn list(catalog: &Catalog, words: &[String]) -> Vec<OperationSummary> {
    let words: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
    let is_wanted = |operation: &OperationRef| {
        let text = format!("{} {} {} {}", operation.id, operation.task_name(), operation.method, operation.path)
            .to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    let mut found: Vec<_> =
        catalog.operations().filter(is_wanted).map(|operation| OperationSummary::of(catalog, operation)).collect();
    found.sort_by(|a, b| (!a.served, &a.id).cmp(&(!b.served, &b.id)));
    found
}
