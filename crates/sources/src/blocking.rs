//! The same functions for callers that cannot wait asynchronously.

use windlass_model::Problem;
use windlass_stack::{LoadOptions, Loaded};
use windlass_swamp::{Input, Runnable};

/// [`crate::load`].
pub fn load(options: &LoadOptions) -> Loaded {
    wait(|| crate::load(options)).unwrap_or_else(Loaded::from)
}

/// [`crate::find_runnable`].
pub fn find_runnable(
    options: &LoadOptions,
    target: &str,
    method: &str,
    inputs: &[(String, Input)],
) -> Result<Runnable, Vec<Problem>> {
    wait(|| crate::find_runnable(options, target, method, inputs)).map_err(|problem| vec![problem])?
}

/// Runs a future on a thread of its own, since the caller's may already drive a runtime.
pub(crate) fn wait<F: Future<Output: Send>>(start: impl FnOnce() -> F + Send) -> Result<F::Output, Problem> {
    let run = || Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(start()));
    let thread = std::thread::Builder::new().stack_size(8 * windlass_input::MIB);
    let done: std::io::Result<_> = std::thread::scope(|scope| {
        thread.spawn_scoped(scope, run)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    done.map_err(|error| Problem::error(format!("cannot start a thread: {error}")))
}
