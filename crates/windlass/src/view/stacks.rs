//! The stacks of a cluster as a table.

use windlass_driver::stacks::ListedStack;

use super::text::one_line;
use super::{Text, history};

pub fn stacks(stacks: &[ListedStack]) -> Text {
    let mut text = Text::default();
    if stacks.is_empty() {
        text.line("No stack is here.");
        return text;
    }
    let heading = ["NAME", "NAMESPACE", "SITE", "RUN", "STATUS", "COMMIT", "STARTED", "BY"].map(String::from).to_vec();
    let row = |stack: &ListedStack| {
        let mut row = vec![stack.name.clone(), stack.namespace.clone(), stack.cluster.clone().unwrap_or("-".into())];
        if let Some(it) = &stack.latest {
            let commit = it.commit.as_deref().map_or("-".into(), history::short);
            row.extend([
                it.run.to_string(),
                it.status.name().into(),
                commit,
                history::time(it.started),
                it.user.clone(),
            ]);
        }
        row.iter().map(|cell| one_line(cell)).collect()
    };
    text.table(&[heading].into_iter().chain(stacks.iter().map(row)).collect::<Vec<_>>());
    text
}
