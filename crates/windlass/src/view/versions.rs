//! A table of sites by source.

use windlass_driver::status::Status;
use windlass_driver::versions::SiteVersions;
use windlass_engine::Condition;

use super::plan::heading;
use super::status::look;
use super::text::one_line;
use super::{Text, history, unique};

pub fn versions(status: &Status) -> Text {
    let sources = unique(status.sites.iter().flat_map(|site| &site.sources).map(|source| source.name.as_str()));
    let row = |site: &SiteVersions| {
        let cell = |name: &&str| match site.sources.iter().find(|source| source.name == *name) {
            None => "-".to_owned(),
            Some(source) => {
                let (mark, word, _) = look(source.health);
                let words =
                    [Some(mark), source.version.as_deref(), (source.health != Condition::Healthy).then_some(word)];
                words.into_iter().flatten().collect::<Vec<_>>().join(" ")
            }
        };
        let known =
            [site.name.clone(), site.run.map(|run| run.to_string()), site.commit.as_deref().map(history::short)];
        let known = known.into_iter().map(|cell| cell.unwrap_or("-".into()));
        known.chain([look(site.health).1.to_owned()]).chain(sources.iter().map(cell)).map(|it| one_line(&it)).collect()
    };
    let titles = ["SITE", "RUN", "COMMIT", "HEALTH"].iter().chain(&sources).map(|title| one_line(title)).collect();
    let mut text = Text::default();
    heading(&mut text, status.stack.as_deref(), status.target.as_deref());
    text.table(&[titles].into_iter().chain(status.sites.iter().map(row)).collect::<Vec<_>>());
    text
}
