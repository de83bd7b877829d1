//! Why a file gave no resource. What it used to hold is pruned without a question only if that was meant.

/// What a file with no resource in it has instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Someone commented it out.
    Comments,
    /// A redirection leaves such a file when its command fails.
    Blank,
    /// Another tool's settings, a download's error page, or a pointer to a large file.
    OtherText,
}

impl Gap {
    /// What the text is, should it turn out to have no resource.
    pub fn of(text: &str) -> Self {
        let lines = text.lines().map(|line| line.trim().trim_start_matches("---").trim_start());
        let mut lines = lines.filter(|line| !matches!(*line, "" | "...")).peekable();
        match lines.peek().copied() {
            None => Self::Blank,
            Some(_) if lines.all(|line| line.starts_with('#')) => Self::Comments,
            Some(_) => Self::OtherText,
        }
    }

    /// A clause about a file, unless its gap was meant.
    pub fn fault(self, file: &str) -> Option<String> {
        match self {
            Self::Comments => None,
            Self::Blank => Some(format!("{file} is blank")),
            Self::OtherText => Some(format!("{file} does not read as manifests")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_show_that_a_file_was_emptied_on_purpose() {
        for (text, gap) in [
            (" \r\n", Gap::Blank),
            ("---\n...\n", Gap::Blank),
            ("---\n  # kind: Secret\n--- # more\n", Gap::Comments),
            ("# fetched\n404: Not Found\n", Gap::OtherText),
            ("--- {}\n", Gap::OtherText),
        ] {
            assert_eq!(Gap::of(text), gap, "{text}");
        }
    }
}
