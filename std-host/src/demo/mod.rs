//! `recado demo`: a delegation between scripted agents, through a real host of its own.
//!
//! - `play`: the story, which hands on each [`Beat`] as it happens
//! - `stage`: the temporary Recado that it plays in
//! - `narrator`: beats as text
//! - `tour`: beats as captions in the console

mod narrator;
mod play;
mod stage;
mod tour;

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use narrator::Narrator;
pub use play::{Beat, play};
use recado_sys::signal::termination_flag;
pub use stage::Stage;
pub use tour::tour;

/// Plays the demo on standard output: at reading pace on a terminal, and otherwise at once.
pub fn narrate() -> Result<()> {
    let terminal = io::stdout().is_terminal();
    let narrator = Narrator::new(terminal);
    let played = perform(|beat| {
        narrator.tell(&beat, &mut io::stdout())?;
        Ok(if terminal { narrator::reading_time(&beat) } else { Duration::ZERO })
    });
    let reader_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match played.and_then(|()| Ok(narrator.take_leave(&mut io::stdout())?)) {
        Err(error) if error.downcast_ref().is_some_and(reader_left) => Ok(()),
        told => told,
    }
}

/// Plays the demo in silence, and gives what happened.
pub fn record() -> Result<Vec<Beat>> {
    let mut beats = Vec::new();
    perform(|beat| {
        beats.push(beat);
        Ok(Duration::ZERO)
    })?;
    Ok(beats)
}

/// Plays on a new stage. `audience` says how long it wants to dwell on each beat.
fn perform(mut audience: impl FnMut(Beat) -> Result<Duration>) -> Result<()> {
    // A signal only sets this flag, so that the demo unwinds and its processes are stopped.
    let interrupted = termination_flag()?;
    let stage = Stage::build().context("cannot set the demo up")?;
    play(&stage, &mut |beat| rest(audience(beat)?, &interrupted))?;
    stage.strike()
}

fn rest(pause: Duration, interrupted: &AtomicBool) -> Result<()> {
    let end = Instant::now() + pause;
    loop {
        ensure!(!interrupted.load(Ordering::Relaxed), "the demo was interrupted");
        if Instant::now() >= end {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
}
