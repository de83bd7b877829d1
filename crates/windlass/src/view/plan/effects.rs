//! A plan's effects, with those that read the same as one.

use windlass_driver::ReportedEffect;
use windlass_engine::EffectKind;

use super::places::Places;
use crate::view::text::{one_line, some_of};
use crate::view::{Tone, grouped, unique};

/// One sentence, and all that it is true of.
pub struct Effect<'a> {
    pub kind: EffectKind,
    pub message: String,
    pub resources: Vec<&'a str>,
    pub sites: Vec<&'a str>,
    /// Whether it is true of several resources of one site, which the sentence cannot tell apart.
    is_ambiguous: bool,
}

impl Effect<'_> {
    pub fn tone(&self) -> Tone {
        match self.kind {
            EffectKind::Outage | EffectKind::Unschedulable | EffectKind::BrokenReference => Tone::Bad,
            EffectKind::Access | EffectKind::Exposure | EffectKind::Delete => Tone::Caution,
            EffectKind::Drain | EffectKind::Restart | EffectKind::StaleConfig => Tone::Info,
        }
    }

    /// Where it happens, as far as the sentence and the plan's heading leave that open.
    pub fn place(&self, places: &Places) -> Option<String> {
        let resources = self.is_ambiguous.then(|| one_line(&some_of(&self.resources, 3)));
        let sites = places.describe(&self.sites).filter(|_| places.all.len() > 1);
        [resources, sites].into_iter().flatten().reduce(|resources, sites| format!("{resources} {sites}"))
    }
}

/// The effects, worst first.
pub fn effects(reported: &[ReportedEffect]) -> Vec<Effect<'_>> {
    let alike = grouped(reported, |&effect| (effect.kind, effect.message.as_str()));
    let effects = alike.into_iter().map(|same| {
        let sites = unique(same.iter().filter_map(|effect| effect.cluster.as_deref()));
        Effect {
            kind: same[0].kind,
            message: one_line(&same[0].message),
            resources: unique(same.iter().map(|effect| effect.resource.as_str())),
            is_ambiguous: same.len() > sites.len().max(1),
            sites,
        }
    });
    let mut effects: Vec<_> = effects.collect();
    effects.sort_by_key(|effect| effect.kind);
    effects
}

/// Parts the effects that fit in some room from those that do not. The kinds take turns, so a flood of one kind never
/// pushes another out, and the first of each is always in.
pub fn fitting<'e, 'a>(
    effects: &'e [Effect<'a>],
    mut room: usize,
    size: impl Fn(&Effect) -> usize,
) -> (Vec<&'e Effect<'a>>, Vec<&'e Effect<'a>>) {
    let mut kinds: Vec<_> = effects.chunk_by(|a, b| a.kind == b.kind).map(|kind| (kind, 0)).collect();
    for turn in 0..kinds.iter().map(|(kind, _)| kind.len()).max().unwrap_or(0) {
        for (kind, taken) in kinds.iter_mut().filter(|(_, taken)| *taken == turn) {
            if let Some(size) = kind.get(turn).map(&size).filter(|size| turn == 0 || *size <= room) {
                room = room.saturating_sub(size);
                *taken += 1;
            }
        }
    }
    let inside = kinds.iter().flat_map(|&(kind, taken)| &kind[..taken]).collect();
    (inside, kinds.iter().flat_map(|&(kind, taken)| &kind[taken..]).collect())
}

/// Such as `2 access, 5 restart`.
pub fn tally(effects: &[&Effect]) -> String {
    let kinds = effects.chunk_by(|a, b| a.kind == b.kind);
    kinds.map(|kind| format!("{} {}", kind.len(), kind[0].kind.name())).collect::<Vec<_>>().join(", ")
}
