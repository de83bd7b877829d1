//! A stack's status as the body of a page: a grid of sites, and each site's resources in a fold, worst first.

use std::cmp::Reverse;
use std::collections::HashMap;

use maud::{Markup, html};
use windlass_driver::status::{ResourceStatus, Status};
use windlass_engine::Condition;

use super::parts::{Tile, badge, counts, grid, line, only_at, problems};
use crate::view::plan::field;
use crate::view::status::{has_drifted, is_quiet, look, tally};
use crate::view::{Tone, count, grouped};

/// Healthy sites start unfolded while there are this few.
const MOST_UNFOLDED_SITES: usize = 3;

/// A site's resources, or those that belong to none.
struct SiteResources<'a> {
    name: Option<&'a str>,
    resources: Vec<&'a ResourceStatus>,
}

/// A status's counts, problems, sites and resources.
pub fn status(status: &Status) -> Markup {
    let mut sites = sites(status);
    let tiles: Vec<_> = sites.iter().filter_map(|site| Some(site.tile(site.name?))).collect();
    sites.sort_by_cached_key(|site| (Reverse(site.health()), !site.has_drifted()));
    html! {
        (counts(&tally(status)))
        (problems(&status.problems))
        @if tiles.len() > 1 { section id="health" { (grid(&tiles)) } }
        @if !sites.is_empty() {
            section.group id="resources" {
                h2 { "Resources " small { (status.resources.len()) } }
                div.card { @for site in &sites { (site.fold(tiles.len())) } }
            }
        }
    }
}

fn sites(status: &Status) -> Vec<SiteResources<'_>> {
    // A cluster belongs to the site of the objects on it, and a pool to its cluster's.
    let hosts = status.resources.iter().filter_map(|it| Some((it.parent.as_deref()?, it.cluster.as_deref()?)));
    let hosts: HashMap<_, _> = hosts.collect();
    let named = status.resources.iter().map(|resource| {
        let hosted =
            || hosts.get(resource.address.as_str()).or_else(|| hosts.get(resource.parent.as_deref()?)).copied();
        (resource.cluster.as_deref().or_else(hosted), resource)
    });
    let sites = grouped(named, |(name, _)| *name).into_iter();
    sites
        .map(|same| SiteResources { name: same[0].0, resources: same.into_iter().map(|(_, it)| it).collect() })
        .collect()
}

impl SiteResources<'_> {
    fn health(&self) -> Condition {
        self.resources.iter().map(|resource| resource.health).max().unwrap_or(Condition::Healthy)
    }

    fn has_drifted(&self) -> bool {
        self.resources.iter().any(|resource| has_drifted(resource))
    }

    fn tile<'n>(&self, name: &'n str) -> Tile<'n> {
        let (mark, word, tone) = match self.health() {
            Condition::Healthy if self.has_drifted() => ("~", "drifted", Tone::Caution),
            health => look(health),
        };
        let healthy = self.resources.iter().filter(|resource| resource.health == Condition::Healthy).count();
        let detail = format!("{word}, {healthy} of {} ready", self.resources.len());
        Tile { name, tone, word, mark: mark.into(), detail }
    }

    fn fold(&self, sites: usize) -> Markup {
        let tile = self.tile(self.name.unwrap_or(if sites == 0 { "All resources" } else { "Outside the sites" }));
        let (quiet, mut notable): (Vec<&ResourceStatus>, Vec<_>) = self.resources.iter().partition(|it| is_quiet(it));
        notable.sort_by_key(|resource| Reverse(resource.health));
        let is_open = sites <= MOST_UNFOLDED_SITES || tile.tone != Tone::Good;
        html! {
            details.change data-item data-sites=[only_at(self.name.as_slice(), sites)] open[is_open] {
                summary.summary {
                    (badge(tile.tone, tile.word)) " "
                    span.title { code { (tile.name) } } " "
                    span.place { (count(self.resources.len(), "resource")) }
                }
                div.body {
                    @for resource in &notable { (row(resource)) }
                    @if !quiet.is_empty() {
                        div.resource.good {
                            b { "✓" } " "
                            span.muted { (count(quiet.len(), if notable.is_empty() { "object" } else { "other object" })) }
                        }
                    }
                }
            }
        }
    }
}

fn row(resource: &ResourceStatus) -> Markup {
    let (mark, word, tone) = look(resource.health);
    html! {
        div class={ "resource " (tone) } {
            b role="img" aria-label=(word) { (mark) } " "
            div {
                code { (resource.address) }
                @if resource.health != Condition::Healthy { " " (badge(tone, word)) }
                @if let Some(detail) = &resource.detail { " " span.message.muted { (detail) } }
                @if let Some(operation) = &resource.operation { " " p.note.info { (operation) } }
                @if let Some(pending) = &resource.pending { " " p.note.info { "not applied yet: " (pending) } }
                @if let Some(drift) = &resource.drift { " " p.note.caution { "drift: " (drift) } }
                @for added in &resource.added { " " div.note.caution.lines { (line(&field::drifted(added, false))) } }
            }
            @if let Some(version) = &resource.version { " " code.muted { (version) } " " }
        }
    }
}
