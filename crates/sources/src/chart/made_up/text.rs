//! Finds the made-up pieces of a text, and the pieces of the live text that stand in their places.
//!
//! A configuration file may hold a made-up password beside real settings. Only the password is to be kept.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// A block of PEM, a time, a word, or one other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pem = r"-----BEGIN [A-Z0-9 ]+-----[^-]*-----END [A-Z0-9 ]+-----";
    let time =
        r"[0-9]{4}[-/.][0-9]{2}[-/.][0-9]{2}[T _-][0-9][0-9:.-]{4,}(?:Z| ?[+-][0-9:]{4,5})?(?: \S+ m=\+[0-9.]+)?";
    Regex::new(&format!("(?s){pem}|{time}|[A-Za-z0-9]+|.")).expect("a valid pattern")
});

/// Two random texts often share this many characters in a row, such as the dashes of a UUID.
const COINCIDENCE: usize = 3;

/// A made-up piece of a text.
#[derive(Debug)]
pub(super) struct Hole {
    at: Range<usize>,
    /// What the first render made up.
    pub fresh: String,
    /// What the second did.
    pub twin: String,
    /// What is to stand there instead.
    pub kept: Option<String>,
}

fn tokens(text: &str) -> Vec<&str> {
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

/// The first byte of each token, and the end.
fn offsets(text: &str) -> Vec<usize> {
    TOKEN.find_iter(text).map(|token| token.start()).chain([text.len()]).collect()
}

/// Whether two texts have the same words in another order, as when a template walks a map's keys unsorted.
pub(super) fn is_reordered(one: &str, other: &str) -> bool {
    let [mut one, mut other] = [one, other].map(tokens);
    one.sort_unstable();
    other.sort_unstable();
    one == other
}

/// Where two renders of one text differ.
pub(super) fn holes(fresh: &str, twin: &str) -> Vec<Hole> {
    let (ours, theirs) = (offsets(fresh), offsets(twin));
    let mut shared = vec![(0..0, 0..0)];
    for step in capture_diff_slices(Algorithm::Myers, &tokens(fresh), &tokens(twin)) {
        let DiffOp::Equal { old_index, new_index, len } = step else { continue };
        let (here, there) = (ours[old_index]..ours[old_index + len], theirs[new_index]..theirs[new_index + len]);
        let is_at_edge = here.start == 0 || here.end == fresh.len();
        if here.len() > if is_at_edge { 1 } else { COINCIDENCE } || fresh[here.clone()].contains('\n') {
            shared.push((here, there));
        }
    }
    shared.push((fresh.len()..fresh.len(), twin.len()..twin.len()));
    let between = shared.windows(2).map(|pair| (pair[0].0.end..pair[1].0.start, pair[0].1.end..pair[1].1.start));
    let hole = |(at, there): (Range<usize>, Range<usize>)| Hole {
        fresh: fresh[at.clone()].into(),
        twin: twin[there].into(),
        at,
        kept: None,
    };
    between.filter(|(at, _)| !at.is_empty()).map(hole).collect()
}

/// The text with what is kept in its holes.
pub(super) fn fill(fresh: &str, holes: &[Hole]) -> String {
    let (mut filled, mut from) = (String::new(), 0);
    for hole in holes {
        filled.extend([&fresh[from..hole.at.start], hole.kept.as_ref().unwrap_or(&hole.fresh)]);
        from = hole.at.end;
    }
    filled + &fresh[from..]
}

/// Gives each hole the piece of `live` whose surroundings are most like its own, if there is one.
pub(super) fn locate(fresh: &str, holes: &mut [Hole], live: &str) {
    if let [whole] = holes
        && whole.fresh.trim() == fresh.trim()
    {
        whole.kept =
            Some(if whole.fresh == fresh { live } else { live.trim() }.to_owned()).filter(|live| !live.is_empty());
        return;
    }
    let bounds = offsets(live);
    let mut candidates = Vec::new();
    for (index, hole) in holes.iter().enumerate() {
        let count = tokens(&hole.fresh).len();
        for (position, &start) in bounds.iter().enumerate() {
            let by_length = Some(start + hole.fresh.len()).filter(|end| bounds.binary_search(end).is_ok());
            let ends = by_length.into_iter().chain(bounds.get(position + count).copied());
            candidates
                .extend(ends.filter_map(|end| Some((likeness(fresh, hole, live, start..end)?, index, start..end))));
        }
    }
    candidates.sort_by_key(|(likeness, ..)| std::cmp::Reverse(*likeness));
    let mut taken: Vec<Range<usize>> = Vec::new();
    for (_, index, piece) in candidates {
        if holes[index].kept.is_none() && taken.iter().all(|other| other.end <= piece.start || piece.end <= other.start)
        {
            holes[index].kept = Some(live[piece.clone()].to_owned());
            taken.push(piece);
        }
    }
}

/// How much text around a piece is as around the hole. Nothing if the piece is surely something else.
fn likeness(fresh: &str, hole: &Hole, live: &str, piece: Range<usize>) -> Option<usize> {
    /// The ends of a text count as line ends.
    fn run(ours: impl Iterator<Item = u8>, theirs: impl Iterator<Item = u8>) -> usize {
        ours.chain([b'\n']).zip(theirs.chain([b'\n'])).take_while(|(ours, theirs)| ours == theirs).count()
    }
    let before = &fresh[..hole.at.start];
    let left = run(before.bytes().rev(), live[..piece.start].bytes().rev());
    let right = run(fresh[hole.at.end..].bytes(), live[piece.end..].bytes());
    let text = &live[piece];
    if left == 0 || right == 0 || (text.contains('\n') && !hole.fresh.contains('\n')) {
        return None;
    }
    let first_line = |text: &'_ str| text.starts_with("-----BEGIN").then(|| text.lines().next().map(str::to_owned));
    let label = before.rsplit('\n').next().unwrap_or_default();
    let has_same_label = !label.trim().is_empty() && left > label.len();
    // Without its label, a setting that has left the file must not become a new password.
    let is_figures = |text: &str| !text.contains(|c: char| c.is_alphabetic() && !matches!(c, 'T' | 'Z'));
    let varies_in_length = hole.fresh.len() != hole.twin.len()
        || first_line(text).is_some()
        || (is_figures(&hole.fresh) && is_figures(text));
    let has_same_shape = (text.len() == hole.fresh.len() || varies_in_length) && !fresh.contains(text);
    (first_line(text) == first_line(&hole.fresh) && (has_same_label || has_same_shape)).then_some(left + right)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(fresh: &str, twin: &str, live: &str) -> String {
        let mut holes = holes(fresh, twin);
        locate(fresh, &mut holes, live);
        fill(fresh, &holes)
    }

    #[test]
    fn only_what_is_made_up_is_taken_from_the_live_text() {
        for [fresh, twin, live, kept] in [
            ["aB3/x+Qz", "9/kLm+2p", "chosen by hand", "chosen by hand"],
            [
                "pw=AAAA1\nlevel=debug\n",
                "pw=BBBB2\nlevel=debug\n",
                "pw=OLD01\nlevel=info\nold=1\n",
                "pw=OLD01\nlevel=debug\n",
            ],
            ["pg://admin:AAAAAA@db2/x", "pg://admin:BBBBBB@db2/x", "pg://user:OLDOLD@db/x", "pg://admin:OLDOLD@db2/x"],
            [
                r#"{"a":"A1A1","level":2,"b":"A2A2"}"#,
                r#"{"a":"B1B1","level":2,"b":"B2B2"}"#,
                r#"{"a":"O1O1","level":1,"b":"O2O2"}"#,
                r#"{"a":"O1O1","level":2,"b":"O2O2"}"#,
            ],
            ["id: aa-bb-cc\n", "id: dd-ee-ff\n", "id: 11-22-33\n", "id: 11-22-33\n"],
            ["12 3 * * *", "41 3 * * *", "7 2 * * *", "7 3 * * *"],
            [
                "ca:\n-----BEGIN KEY-----\nAA\n-----END KEY-----\n",
                "ca:\n-----BEGIN KEY-----\nBB\n-----END KEY-----\n",
                "ca:\n-----BEGIN KEY-----\nOLDER\n-----END KEY-----\n",
                "ca:\n-----BEGIN KEY-----\nOLDER\n-----END KEY-----\n",
            ],
            ["7 3 * * *", "41 3 * * *", "55 2 * * *", "55 3 * * *"],
        ] {
            assert_eq!(keep(fresh, twin, live), kept);
        }
    }

    #[test]
    fn a_new_password_is_neither_an_old_one_nor_a_setting() {
        let [fresh, twin] =
            ["token = A1A1A1\npw = A2A2A2\nlog = notice\n", "token = B1B1B1\npw = B2B2B2\nlog = notice\n"];
        let kept = keep(fresh, twin, "pw = OLDOLD\nlog = notice\ngone = debug\n");
        assert_eq!(kept, "token = A1A1A1\npw = OLDOLD\nlog = notice\n");
    }
}
