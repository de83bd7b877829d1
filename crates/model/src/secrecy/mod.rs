//! The one rule for what is secret, which every output shares.
//!
//! A value is secret because it was marked so, as `secret()` does, or because of where it stands: in a Secret, in a
//! copy of something secret (`objects`), or as the password of a URL (`url`). [`Marked::masked`](crate::Marked::masked)
//! hides all of these in a value, and [`Secrets`] in text that others wrote. `placeholder` keeps the mask, and other
//! text that only stands for a value, from being written back.

mod known;
mod objects;
mod placeholder;
pub mod url;

pub use self::known::Secrets;
pub(crate) use self::objects::reads_a_secret;
pub use self::objects::{PUBLIC_IN_METADATA, PUBLIC_IN_SECRET, is_secret_object, mark_secret_values};
pub use self::placeholder::{LITERAL, calls_secret, find_placeholder, is_literal, is_meant_to_stay_encrypted};
