//! Helm's and Argo CD's hooks, which a rendered source holds as if they were ordinary objects.
//!
//! A hook is a task of its source's *release*, and not an object that the stack owns. `annotations` reads what a hook
//! asks for, and `order` puts it in the graph. `due` compares a plan with the `release` that the inventory remembers,
//! as a pure function. `check` asks the server about what is due, and `run` carries it out.

mod annotations;
mod check;
mod due;
mod order;
mod release;
mod run;
mod stash;

pub(crate) use self::annotations::has_hook_annotation;
pub use self::annotations::skipped_hook;
pub(crate) use self::check::once_owned;
pub use self::due::first_install;
pub use self::order::{is_hook, release_order, tasks_of};
pub(crate) use self::release::Releases;
pub(crate) use self::run::Runner;

/// The label of each object that is made for a hook. Its value is the stack's id.
pub(crate) const HOOK_OF: &str = "windlass/hook-of";
/// The annotation that says which hook an object was made for.
pub(crate) const HOOK_ID: &str = "windlass/hook";
