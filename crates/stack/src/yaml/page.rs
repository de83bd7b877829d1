//! The text of one document, which turns a field's path into a line, a column and an excerpt.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use windlass_model::{FieldPath, Locate, Location, Origin, Part, SECRET, Step};

use super::excerpt::{command_arguments, may_hold_secret, secret_bytes};
use super::outline::Outline;
use super::respell::respell;
use super::scalar::{Scalar, unquoted};
use super::text::{Text, advance};

/// A longer line, as in minified JSON, is not shown.
const LONGEST_EXCERPT: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Yaml,
    Json,
}

/// One document's share of a file.
pub(crate) struct Page {
    pub(super) file: Arc<Text>,
    bytes: Range<usize>,
    /// The line and column of its first byte.
    start: (usize, usize),
    pub(super) syntax: Syntax,
    survey: OnceLock<Box<Survey>>,
    numbers: OnceLock<BTreeMap<FieldPath, Range<usize>>>,
    /// The first byte of each line, so that many problems in a long document do not each count them.
    lines: OnceLock<Vec<usize>>,
}

struct Survey {
    outline: Outline,
    secrets: Vec<Range<usize>>,
}

impl Page {
    pub(super) fn new(file: Arc<Text>, bytes: Range<usize>, start: (usize, usize), syntax: Syntax) -> Self {
        Self { file, bytes, start, syntax, survey: OnceLock::new(), numbers: OnceLock::new(), lines: OnceLock::new() }
    }

    pub(super) fn text(&self) -> &str {
        &self.file.content[self.bytes.clone()]
    }

    /// This document in words that the parser accepts, if it has some that only kubectl does.
    pub(super) fn respelt(&self) -> Option<Self> {
        let content = respell(self.text(), self.syntax)?;
        let bytes = 0..content.len();
        Some(Self::new(
            Arc::new(Text { name: self.file.name.clone(), content, ..*self.file }),
            bytes,
            self.start,
            self.syntax,
        ))
    }

    fn is_config(&self) -> bool {
        self.file.name.ends_with(crate::CONFIG_FILE)
    }

    fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| {
            let outline = Outline::of(self.text());
            let mut secrets =
                if may_hold_secret(self.text()) { secret_bytes(&outline, self.text()) } else { Vec::new() };
            if self.is_config() {
                secrets.extend(command_arguments(&outline));
            }
            Box::new(Survey { outline, secrets })
        })
    }

    /// A place in a document that was read, with its line cut off where a secret starts.
    pub(super) fn locate_bytes(&self, at: Range<usize>) -> Location {
        let (mut location, line) = self.position(&at);
        let secrets = self.survey().secrets.iter().filter(|secret| secret.start <= line.end && secret.end > line.start);
        match secrets.map(|secret| secret.start.max(line.start)).min() {
            None => {}
            Some(cut) if cut < at.start => location.excerpt = None,
            Some(cut) => {
                let shown = format!("{}{SECRET}", &self.text()[line.start..cut]);
                if at.end > cut {
                    location.width = shown[at.start - line.start..].chars().count();
                }
                location.excerpt = location.excerpt.and(Some(shown));
            }
        }
        location
    }

    /// A place in a document that could not be read. Nothing says which of its lines are safe, so either all are or none.
    pub(super) fn locate_broken(&self, offset: usize) -> Location {
        let text = self.text();
        let offset = offset.min(text.trim_end().len());
        let (location, _) = self.position(&(offset..offset));
        let may_be_argument = |line: &str| self.is_config() && line.contains('=');
        Location { excerpt: location.excerpt.filter(|line| self.may_be_quoted() && !may_be_argument(line)), ..location }
    }

    /// Whether its text says that it holds no secret. With no kind it may be a file of variables, or half of a Secret.
    pub(super) fn may_be_quoted(&self) -> bool {
        let text = self.text();
        (text.contains("kind") || text.contains("typeVersion") || self.is_config()) && !may_hold_secret(text)
    }

    /// The place with its whole line as the excerpt, and that line's bytes.
    fn position(&self, at: &Range<usize>) -> (Location, Range<usize>) {
        let text = self.text();
        let start = text.floor_char_boundary(at.start);
        let ends = || text.match_indices('\n').map(|(end, _)| end + 1);
        let lines = self.lines.get_or_init(|| std::iter::once(0).chain(ends()).collect());
        let row = lines.partition_point(|&first| first <= start) - 1;
        let (line_start, line_end) = (lines[row], lines.get(row + 1).map_or(text.len(), |next| next - 1));
        let margin = if row == 0 { self.start } else { (self.start.0 + row, 1) };
        let (line, column) = advance(margin, &text[line_start..start]);
        let width = text.get(start..at.end.min(line_end)).map_or(0, |span| span.chars().count()).max(1);
        let is_shown = line_end - line_start <= LONGEST_EXCERPT && (line_start > 0 || self.start.1 == 1);
        let excerpt = (is_shown && !self.file.is_confidential).then(|| text[line_start..line_end].to_owned());
        (Location { file: self.file.name.clone(), line, column, width, excerpt }, line_start..line_end)
    }
}

/// A value within a document: the whole of it, or one item of a List.
#[derive(Clone)]
pub struct Place {
    page: Arc<Page>,
    path: FieldPath,
    made_up: Option<Arc<[FieldPath]>>,
}

impl Place {
    pub(super) fn whole(page: Arc<Page>) -> Self {
        Self { page, path: FieldPath::default(), made_up: None }
    }

    /// The place of a file that is absent or empty.
    pub fn nowhere() -> Self {
        let text = Arc::new(Text::default());
        Self::whole(Arc::new(Page::new(text, 0..0, (1, 1), Syntax::Yaml)))
    }

    /// The place of a part of this value.
    pub fn join(&self, step: impl Into<Step>) -> Self {
        Self { page: self.page.clone(), path: self.path.join(step), made_up: None }
    }

    /// The same place, knowing which of its fields a chart made up.
    pub fn with_made_up(self, fields: Vec<FieldPath>) -> Self {
        Self { made_up: Some(fields.into()), ..self }
    }

    /// This place, as resources remember it.
    pub fn origin(&self) -> Origin {
        Origin::new(Arc::new(self.clone()))
    }

    /// The text of the whole document.
    pub fn text(&self) -> &str {
        self.page.text()
    }

    /// The name of its file.
    pub fn file(&self) -> &str {
        &self.page.file.name
    }

    /// How each number and boolean in this value is written, with its path from here.
    pub fn numbers_and_booleans(&self) -> impl Iterator<Item = (FieldPath, &str)> {
        let all = self.page.numbers.get_or_init(|| {
            let is_typed = |(_, bytes): &(FieldPath, Range<usize>)| {
                matches!(
                    self.text().get(bytes.clone()).and_then(unquoted),
                    Some(Scalar::Int(_) | Scalar::Float(_) | Scalar::Bool(_))
                )
            };
            self.page.survey().outline.scalars().into_iter().filter(is_typed).collect()
        });
        let below = all.range(&self.path..).take_while(|(path, _)| self.path.covers(path));
        below.map(|(path, bytes)| (FieldPath(path.0[self.path.0.len()..].to_vec()), &self.text()[bytes.clone()]))
    }

    /// Where some bytes of [`Self::text`] are.
    pub fn within_text(&self, bytes: Range<usize>) -> Location {
        self.page.locate_bytes(bytes)
    }

    /// Where this value's key is written.
    pub fn key(&self) -> Location {
        self.locate(&FieldPath::default(), Part::Key)
    }

    /// Where this value is written.
    pub fn value(&self) -> Location {
        self.locate(&FieldPath::default(), Part::Value)
    }

    /// Where a piece of the text at `path` is written, or else the whole text, as when quotes or folding respell it.
    pub fn piece(&self, path: &FieldPath, piece: &str) -> Location {
        let whole = self.bytes(path, Part::Value);
        let found = self.page.text().get(whole.clone()).and_then(|text| text.find(piece));
        self.page.locate_bytes(found.map_or(whole.clone(), |at| whole.start + at..whole.start + at + piece.len()))
    }

    fn bytes(&self, path: &FieldPath, part: Part) -> Range<usize> {
        self.page.survey().outline.find(self.path.0.iter().chain(&path.0), part)
    }
}

impl Locate for Place {
    fn locate(&self, path: &FieldPath, part: Part) -> Location {
        self.page.locate_bytes(self.bytes(path, part))
    }

    fn is_made_up(&self, path: &FieldPath) -> bool {
        self.made_up.iter().flat_map(|fields| fields.iter()).any(|field| field.overlaps(path))
    }

    fn escapes_expression(&self, path: &FieldPath) -> bool {
        self.text().get(self.bytes(path, Part::Value)).is_some_and(|written| written.contains("$${{"))
    }
}
