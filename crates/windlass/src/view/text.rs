//! Styled text, built so that nothing from a server or a file can reach the terminal as an escape code.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use anstyle::Style;

/// The few styles that the output uses.
pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const STRONG: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const GOOD: Style = AnsiColor::Green.on_default();
    pub const CAUTION: Style = AnsiColor::Yellow.on_default();
    pub const BAD: Style = AnsiColor::Red.on_default();
    pub const ACCENT: Style = AnsiColor::Cyan.on_default();
}

/// How a reader should take something. A terminal and a page each have a colour for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Caution,
    Info,
    Good,
    Quiet,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Bad => style::BAD,
            Self::Caution => style::CAUTION,
            Self::Info => style::ACCENT,
            Self::Good => style::GOOD,
            Self::Quiet => style::FAINT,
        }
    }
}

/// Text whose only escape codes are our own styles.
#[derive(Default)]
pub struct Text(String);

impl Text {
    /// Adds text with no style.
    pub fn plain(&mut self, text: impl Display) -> &mut Self {
        self.styled(style::PLAIN, text)
    }

    /// Adds text in a style.
    pub fn styled(&mut self, style: Style, text: impl Display) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", harmless(&text.to_string()));
        self
    }

    /// Adds text and ends the line.
    pub fn line(&mut self, text: impl Display) -> &mut Self {
        self.plain(text).plain('\n')
    }

    /// Adds rows with their columns aligned. The first row is the heading.
    pub fn table(&mut self, rows: &[Vec<String>]) -> &mut Self {
        let width =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for (number, row) in rows.iter().enumerate() {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            self.styled(if number == 0 { style::STRONG } else { style::PLAIN }, cells.join("  ").trim_end()).line("");
        }
        self
    }

    /// How many lines have been ended.
    pub(super) fn rows(&self) -> usize {
        self.0.matches('\n').count()
    }

    /// Wraps text that a library styled, from parts that were already made harmless.
    pub(super) fn prestyled(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(harmless(text).into_owned())
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A number with its noun, such as `1 error` or `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, such as `a, b and 3 more`.
pub(super) fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let more = Some(items.len().saturating_sub(most)).filter(|more| *more > 1);
    let named: Vec<_> = items[..items.len() - more.unwrap_or(0)].iter().map(AsRef::as_ref).collect();
    named.join(", ") + &more.map(|more| format!(" and {more} more")).unwrap_or_default()
}

/// The first characters of a text, and `…` if there are more.
pub(super) fn clip(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Like [`harmless`], and spells out line ends too, so that a name cannot pass for further lines of a plan.
pub(super) fn one_line(text: &str) -> String {
    harmless(text).replace('\n', "\\n")
}

/// Spells out control characters and direction overrides, as JSON would. Line ends and tabs stay.
pub(super) fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_harmful(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect::<String>()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_from_outside_are_spelt_out() {
        assert_eq!(Text::default().plain("a\u{1b}[2J\u{9b}\r\n\tb").to_string(), "a\\u001b[2J\\u009b\\u000d\n\tb");
    }
}
