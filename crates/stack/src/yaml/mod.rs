//! YAML and JSON, read as kubectl reads them, and YAML written so that it reads back the same.

mod build;
mod copies;
mod excerpt;
mod outline;
mod page;
mod respell;
mod scalar;
mod split;
mod syntax;
mod text;
mod write;

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;
use windlass_model::{FieldPath, Problem};

pub(crate) use build::nesting;
pub(crate) use excerpt::literal_secret;
pub(crate) use page::Page;
pub use page::Place;
pub use text::Text;
pub use write::to_yaml;

use crate::budget::{Budget, Cost};
use crate::limits::PROBLEMS_PER_FILE;

/// Every document of a YAML or JSON text, leaving out empty ones. `name` is what an error calls the text.
pub fn read_text(name: &str, text: &str) -> Result<Vec<Value>, Problem> {
    read_text_warning(name, text, &mut Vec::new())
}

/// The same, adding to `warnings` wherever YAML probably surprised the author.
pub fn read_text_warning(name: &str, text: &str, warnings: &mut Vec<Problem>) -> Result<Vec<Value>, Problem> {
    read(Text::decode(name, text.as_bytes())?, &Budget::default()).into_values(warnings)
}

/// One document, and the way back to its text.
#[derive(Clone)]
pub struct Parsed {
    /// What it says.
    pub value: Value,
    /// Where it is written.
    pub place: Place,
    /// The parts that its source knows to be secret, such as those that were encrypted.
    pub secret: Vec<FieldPath>,
}

/// The documents of a text that could be read, and what is wrong with the rest.
#[derive(Clone, Default)]
pub struct Reading {
    /// The documents, leaving out empty ones.
    pub documents: Vec<Parsed>,
    /// Errors and warnings.
    pub problems: Vec<Problem>,
}

impl Reading {
    /// The values, or else the first error.
    pub fn into_values(self, warnings: &mut Vec<Problem>) -> Result<Vec<Value>, Problem> {
        if let Some(error) = self.problems.iter().find(|problem| problem.is_error()) {
            return Err(error.clone());
        }
        warnings.extend(self.problems);
        Ok(self.documents.into_iter().map(|document| document.value).collect())
    }
}

impl From<Problem> for Reading {
    fn from(problem: Problem) -> Self {
        Self { documents: Vec::new(), problems: vec![problem] }
    }
}

/// Reads each document by itself, so that a mistake in one does not hide those in the next.
pub fn read(text: Text, budget: &Budget) -> Reading {
    let text = Arc::new(text);
    let pages = match budget.charge(Cost::Text, text.content.len()).and_then(|()| split::pages(&text)) {
        Ok(pages) => pages,
        Err(problem) => return problem.into(),
    };
    let copies = copies::Copies::default();
    let build = |page: Arc<Page>| {
        let built = build::document(&page, &copies, budget);
        match built.as_ref().err().filter(|remark| remark.is_syntax).and_then(|_| page.respelt()) {
            Some(page) => (build::document(&page, &copies, budget), Arc::new(page)),
            None => (built, page),
        }
    };
    // One small text, as in a Bolt task, should not pay for starting the thread pool.
    let built: Vec<_> = if pages.len() > 16 {
        pages.into_par_iter().map(build).collect()
    } else {
        pages.into_iter().map(build).collect()
    };

    if let Err(problem) = budget.check() {
        return problem.into();
    }

    let mut reading = Reading::default();
    let (mut errors, mut warnings) = (0, 0);
    for (result, page) in built {
        match result {
            Ok((Value::Null, _)) => {}
            Ok((value, remarks)) => {
                for remark in remarks.into_iter().take(PROBLEMS_PER_FILE - warnings) {
                    // A value that was read as nothing has no bytes that could be hidden.
                    let place = match remark.bytes.is_empty() {
                        true => page.locate_broken(remark.bytes.start),
                        false => page.locate_bytes(remark.bytes),
                    };
                    reading.problems.push(remark.problem.at(place));
                    warnings += 1;
                }
                reading.documents.push(Parsed { value, place: Place::whole(page), secret: Vec::new() });
            }
            Err(remark) => {
                reading.problems.push(remark.problem.at(page.locate_broken(remark.bytes.start)));
                errors += 1;
                if errors == PROBLEMS_PER_FILE || copies.exhausted() {
                    break;
                }
            }
        }
    }
    reading
}
