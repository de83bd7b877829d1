//! Equal copies of a resource share one body, so that a thousand sites take little more memory than one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use windlass_model::{Marked, Problem};

use crate::budget::{Budget, Cost};

/// A copy's address, origin and place in the graph take as much memory as this many values.
const VALUES_PER_COPY: usize = 12;
/// How many bodies of one name a new one is compared with. Sites differ in a few ways, or else each has its own.
const VARIANTS: usize = 8;

/// The latest bodies of each kind, namespace and name, the most recently used first.
#[derive(Default)]
pub(crate) struct Bodies(HashMap<String, VecDeque<Arc<Marked>>>);

impl Bodies {
    /// A body for one site, at the cost of the run's budget.
    pub fn share(&mut self, body: Marked, budget: &Budget) -> Result<Arc<Marked>, Problem> {
        let (kind, metadata) = (&body.value["kind"], &body.value["metadata"]);
        let name =
            [kind, &metadata["namespace"], &metadata["name"]].map(|it| it.as_str().unwrap_or_default()).join("/");
        let variants = self.0.entry(name).or_default();
        let body = match variants.iter().position(|known| **known == body).and_then(|at| variants.remove(at)) {
            Some(known) => budget.charge(Cost::ResourceValues, VALUES_PER_COPY).map(|()| known)?,
            None => budget.charge_resource(&body.value).map(|()| Arc::new(body))?,
        };
        variants.truncate(VARIANTS - 1);
        variants.push_front(body.clone());
        Ok(body)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::FieldPath;

    use super::*;

    #[test]
    fn only_equal_bodies_with_equal_marks_are_shared() {
        let (mut bodies, budget) = (Bodies::default(), Budget::default());
        let map = |town: &str| Marked::from(json!({"kind": "ConfigMap", "metadata": {"name": "a"}, "data": town}));
        let secret = Marked { secret: vec![FieldPath::keys(["data"])], ..map("Bend") };
        let [first, other, secret, again] =
            [map("Bend"), map("Salem"), secret, map("Bend")].map(|body| bodies.share(body, &budget).unwrap());
        assert_eq!([&other, &secret, &again].map(|body| Arc::ptr_eq(body, &first)), [false, false, true]);
    }
}
