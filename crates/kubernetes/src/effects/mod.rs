//! What the controllers will do about a change.
