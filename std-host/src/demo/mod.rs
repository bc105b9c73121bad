//! `recado demo`: a delegation between scripted agents, through a real host of its own.
//!
//! - `play`: the story, which hands on each [`Beat`] as it happens
//! - `stage`: the temporary Recado that it plays in
//! - `narrator`: beats as text
//! - `tour`: beats as captions in the console
//! - [`puppet`]: the scripted agent

mod narrator;
mod play;
pub mod puppet;
mod stage;
mod tour;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use narrator::Narrator;
pub use play::{Beat, play};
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
    let interrupted = interruption()?;
    let stage = Stage::build().context("cannot set the demo up")?;
    play(&stage, &mut |beat| rest(audience(beat)?, &interrupted))?;
    stage.strike()
}

/// A signal only raises this flag, so that the play unwinds and the stage is cleared.
fn interruption() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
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
