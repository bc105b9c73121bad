//! `recado demo`: a delegation between scripted agents, through a real but temporary host.
//!
//! | module | job |
//! |---|---|
//! | `script` | drives the agents, and reports each [`DemoEvent`] as it happens |
//! | `sandbox` | the temporary Recado that the script runs in |
//! | `printer` | prints events as text |
//! | `tour` | shows events as captions in the console |

mod printer;
mod sandbox;
mod script;
mod tour;

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use printer::Printer;
use recado_sys::signal::termination_flag;
use sandbox::Sandbox;
use script::{DemoEvent, run_script};
pub use tour::tour;

/// Runs the demo, and prints it to standard output. On a terminal, it pauses after each event so
/// that a person can read it.
pub fn print() -> Result<()> {
    let terminal = io::stdout().is_terminal();
    let printer = Printer::new();
    let result = run_in_sandbox(|event| {
        printer.print_event(&event, &mut io::stdout())?;
        Ok(if terminal { printer::reading_time(&event) } else { Duration::ZERO })
    });
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result.and_then(|()| Ok(printer.print_closing(&mut io::stdout())?)) {
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => Ok(()),
        result => result,
    }
}

/// Runs the demo without printing anything, and returns its events.
pub fn collect_events() -> Result<Vec<DemoEvent>> {
    let mut events = Vec::new();
    run_in_sandbox(|event| {
        events.push(event);
        Ok(Duration::ZERO)
    })?;
    Ok(events)
}

/// Runs the script in a new sandbox. `on_event` returns how long to pause after each event.
fn run_in_sandbox(mut on_event: impl FnMut(DemoEvent) -> Result<Duration>) -> Result<()> {
    // A signal only sets this flag, so that the demo unwinds and its processes are stopped.
    let interrupted = termination_flag()?;
    let sandbox = Sandbox::build().context("cannot set the demo up")?;
    run_script(&sandbox, &mut |event| sleep_unless_interrupted(on_event(event)?, &interrupted))?;
    sandbox.shut_down()
}

fn sleep_unless_interrupted(pause: Duration, interrupted: &AtomicBool) -> Result<()> {
    let end = Instant::now() + pause;
    loop {
        ensure!(!interrupted.load(Ordering::Relaxed), "the demo was interrupted");
        if Instant::now() >= end {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
}
