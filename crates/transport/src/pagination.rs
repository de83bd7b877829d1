//! A list whose pages never end is a reply that never ends.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::Error;

/// With 500 items on a page, five million.
const MOST_PAGES: usize = 10_000;

/// The page tokens that one list has given so far.
#[derive(Debug, Default)]
pub struct Pagination {
    hasher: RandomState,
    seen: HashSet<u64>,
}

impl Pagination {
    /// Notes the token for the next page, and fails if following it would lead nowhere.
    pub fn follow(&mut self, server: &str, token: &str) -> Result<(), Error> {
        if self.seen.insert(self.hasher.hash_one(token)) && self.seen.len() < MOST_PAGES {
            return Ok(());
        }
        Err(Error::Unending { server: server.to_owned(), after: format!("page {}", self.seen.len()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_and_an_endless_line_of_pages_are_refused() {
        let pages_until_refusal = |token: fn(usize) -> usize| {
            let mut pagination = Pagination::default();
            (0..2 * MOST_PAGES).position(|page| pagination.follow("a", &token(page).to_string()).is_err())
        };
        assert_eq!(pages_until_refusal(|page| page % 3), Some(3));
        assert_eq!(pages_until_refusal(|page| page), Some(MOST_PAGES - 1));
    }
}
