//! What the binary does when Bolt runs it as a task.

use std::io::{self, Write};

use crate::app::Exit;

pub fn run() -> Exit {
    let attempt = || -> io::Result<bool> {
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(windlass_bolt::run_task(io::stdin()));
        runtime.shutdown_background();
        io::stdout().write_all(format!("{}\n", outcome.result).as_bytes())?;
        Ok(outcome.succeeded())
    };
    match attempt() {
        Ok(true) => Exit::Success,
        Ok(false) => Exit::Failure,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: cannot run the task: {error}");
            Exit::Failure
        }
    }
}
