//! Spellings of a name, and the nearest right name to a wrong one.

pub(crate) const TASK_PREFIX: &str = "swagger_k8s_";

/// No real name is this long, and comparing costs the product of two lengths.
const LONGEST_NAME: usize = 256;

/// Snake case with acronyms kept whole: `createApiregistrationV1APIService` ends in `v1_api_service`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for word in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        let bytes = word.as_bytes();
        for (at, byte) in bytes.iter().enumerate() {
            // Unlike in the usual libraries, a capital after a digit always starts a word.
            let starts_word = at == 0
                || byte.is_ascii_uppercase()
                    && (!bytes[at - 1].is_ascii_uppercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
            if starts_word && !snake.is_empty() {
                snake.push('_');
            }
            snake.push(byte.to_ascii_lowercase().into());
        }
    }
    snake
}

/// The candidate that `wrong` was most likely meant to be, if any is close.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    ranked(wrong, candidates).first().map(|(_, name)| *name)
}

pub(crate) fn nearest_operations<'a>(wrong: &str, ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut close = ranked(without_task_prefix(wrong), ids);
    close.sort_unstable();
    close.dedup();
    let best = close.first().map_or(0, |(distance, _)| *distance);
    close.into_iter().take_while(|(distance, _)| *distance <= best + 1).take(3).map(|(_, id)| id.to_owned()).collect()
}

/// Whether `name` is a spelling of the operation `id`: they differ only in case, separators and a task's prefix.
pub(crate) fn is_same_operation(id: &str, name: &str) -> bool {
    letters(id).eq(letters(without_task_prefix(name)))
}

fn without_task_prefix(name: &str) -> &str {
    let task = name.rsplit_once("::").map_or(name, |(_module, task)| task);
    task.strip_prefix(TASK_PREFIX).unwrap_or(task)
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '.' | '-')).map(|c| c.to_ascii_lowercase())
}

/// The close candidates with their distances, nearest first.
fn ranked<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<(usize, &'a str)> {
    if wrong.len() > LONGEST_NAME {
        return Vec::new();
    }
    let wrong: String = letters(wrong).collect();
    let limit = (wrong.len() / 3).max(1);
    let mut close: Vec<_> = candidates
        .into_iter()
        .filter_map(|name| {
            let right: String = letters(name).collect();
            let distance = if right.len().abs_diff(wrong.len()) > limit {
                limit + 1
            } else {
                strsim::osa_distance(&wrong, &right)
            };
            // A name cut short, such as `image` for `imageType`, ranks after every misspelling.
            let is_part = wrong.len() >= 4 && (right.starts_with(&wrong) || right.ends_with(&wrong));
            (distance <= limit || is_part).then_some((distance, name))
        })
        .collect();
    close.sort_by_key(|(distance, _)| *distance);
    close
}
