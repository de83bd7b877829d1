//! The flags without which nothing is taken over, overridden, replaced or lost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use windlass_model::{Code, Problem, Selector, quoted_for_shell};

use crate::{Change, Purpose};

/// One of the four flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consent {
    /// Manage a resource that exists and is not this stack's.
    Adopt,
    /// Override a field that someone else changed.
    ForceConflicts,
    /// Delete and re-create a resource.
    Replace,
    /// Delete something that holds data.
    AllowDataLoss,
}

impl Consent {
    /// The flag as it is typed.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Adopt => "--adopt",
            Self::ForceConflicts => "--force-conflicts",
            Self::Replace => "--replace",
            Self::AllowDataLoss => "--allow-data-loss",
        }
    }
}

/// The consents that were given.
#[derive(Clone, Debug, Default)]
pub struct Consents {
    for_all: Vec<Consent>,
    named: Vec<(Consent, Selector)>,
}

impl Consents {
    /// Gives a consent for the named resources, or for all if none is named.
    pub fn give(&mut self, consent: Consent, only: Vec<Selector>) {
        if only.is_empty() {
            self.for_all.push(consent);
        }
        self.named.extend(only.into_iter().map(|selector| (consent, selector)));
    }

    /// The consents that the change needs and lacks.
    pub fn missing(&self, change: &Change, purpose: Purpose) -> Vec<Consent> {
        let matching = |wanted: Consent| {
            self.named.iter().filter(move |(consent, selector)| *consent == wanted && selector.matches(&change.address))
        };
        let names = |wanted: Consent| matching(wanted).any(|(_, selector)| !selector.has_glob_for_name());
        let must_be_named = purpose == Purpose::Converge && change.loss.as_ref().is_some_and(|loss| loss.only_if_named);
        let blanket_counts = !must_be_named || names(Consent::Replace) || names(Consent::AllowDataLoss);
        let given = |consent: Consent| {
            let destructive = matches!(consent, Consent::Replace | Consent::AllowDataLoss);
            let is_blanket = self.for_all.contains(&consent) || matching(consent).next().is_some();
            names(consent) || (is_blanket && (blanket_counts || !destructive))
        };
        change.needs.iter().map(|need| need.consent).filter(|consent| !given(*consent)).collect()
    }

    /// One error that lists every consent that the changes lack, with the flags to add; `None` if they lack none.
    pub fn refusal<'a>(&self, changes: impl IntoIterator<Item = &'a Change>, purpose: Purpose) -> Option<Problem> {
        let mut lines = Vec::new();
        let mut addresses: BTreeMap<Consent, Vec<String>> = BTreeMap::new();
        for change in changes {
            let missing = self.missing(change, purpose);
            for need in change.needs.iter().filter(|need| missing.contains(&need.consent)) {
                let how = if self.for_all.contains(&need.consent) { " with its name" } else { "" };
                lines.push(format!("{} needs {}{how}: {}", change.address, need.consent.flag(), need.because));
                addresses.entry(need.consent).or_default().push(change.address.to_string());
            }
        }
        let flags: Vec<_> = addresses
            .iter()
            .map(|(consent, all)| quoted_for_shell(&format!("{}={}", consent.flag(), all.join(","))))
            .collect();
        (!lines.is_empty()).then(|| {
            Problem::error(format!("refused for lack of consent\n{}", lines.join("\n")))
                .code(Code::NeedsConsent)
                .hint(format!("to go ahead, add {}", flags.join(" ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Loss, Need};
    use windlass_model::Address;

    fn cluster_deletion() -> Change {
        let mut change = Change::new(&Address::new("g", "Cluster", None, "shop"), Action::Delete, "gone");
        change.needs.push(Need { consent: Consent::AllowDataLoss, because: "it holds data".into() });
        change.loss = Some(Loss { takes: Vec::new(), only_if_named: true });
        change
    }

    fn allowing(names: &[&str]) -> Consents {
        let mut consents = Consents::default();
        consents.give(Consent::AllowDataLoss, names.iter().map(|name| name.parse().unwrap()).collect());
        consents
    }

    #[test]
    fn outside_a_destroy_a_cluster_must_be_named() {
        let change = cluster_deletion();
        assert_eq!(allowing(&[]).missing(&change, Purpose::Destroy), []);
        assert_eq!(allowing(&["Cluster/shop"]).missing(&change, Purpose::Converge), []);
        assert_eq!(allowing(&[]).missing(&change, Purpose::Converge), [Consent::AllowDataLoss]);
        assert_eq!(allowing(&["Cluster/*"]).missing(&change, Purpose::Converge), [Consent::AllowDataLoss]);
        assert_eq!(allowing(&["Cluster/*"]).missing(&change, Purpose::Destroy), []);
        assert_eq!(allowing(&["Cluster/other"]).missing(&change, Purpose::Destroy), [Consent::AllowDataLoss]);
    }

    #[test]
    fn a_refusal_prints_the_limited_form_of_the_flag() {
        let refusal = Consents::default().refusal([&cluster_deletion()], Purpose::Converge).unwrap();
        assert_eq!(refusal.hint.unwrap(), "to go ahead, add --allow-data-loss=Cluster/shop");
    }
}
