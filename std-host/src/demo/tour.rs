//! The demo inside the console: each beat is a caption, and the console shows the rest by itself.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::{io, panic, thread};

use anyhow::{Context, Result};
use recado_console::Caption;
use recado_sys::signal::termination_flag;

use super::narrator::{self, Narrator};
use super::{Beat, Stage, play, rest};

/// There is a whole screen to take in with each caption.
const SLOWER: u32 = 2;
const THE_END: &str = "That is all. Only the agents were scripted: look around, and leave with q";

/// Plays the demo in the console, which stays open until the operator leaves it.
pub fn tour() -> Result<()> {
    let over = termination_flag()?;
    let stage = Stage::build().context("cannot set the demo up")?;
    // The console starts no host.
    stage.recado(&["sessions"])?;

    let (captions, script) = mpsc::channel();
    let player = || {
        let say = |caption| drop(captions.send(caption));
        let played = play(&stage, &mut |beat| {
            say(caption(&beat));
            rest(narrator::reading_time(&beat) * SLOWER, &over)
        });
        if over.load(Ordering::Relaxed) {
            return Ok(());
        }
        // The operator is free to step in, which the script does not allow for.
        let stuck = |error| format!("The script cannot go on; leave with q. {error:#}");
        let text = played.as_ref().map_or_else(stuck, |()| THE_END.to_owned());
        say(Caption { text, select: None });
        played
    };
    thread::scope(|scope| {
        let player = scope.spawn(player);
        let shown = recado_console::tour(&stage.home(), script);
        over.store(true, Ordering::Relaxed);
        shown.and(player.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    stage.strike()?;
    Ok(Narrator::new(true).take_leave(&mut io::stdout())?)
}

fn caption(beat: &Beat) -> Caption {
    let (text, select) = match beat {
        Beat::Scene { title } => ((*title).to_owned(), None),
        Beat::Started { name, branch: None, .. } => (format!("@{name} runs in tmux"), Some(name)),
        Beat::Started { name, branch: Some(branch), .. } => {
            (format!("@{name} runs in tmux, on the branch {branch}"), Some(name))
        }
        Beat::Prompted { name, .. } => {
            (format!("The host tells @{name} to read its inbox, in words of its own"), Some(name))
        }
        Beat::Read { to, kind, from, text } => {
            (format!("{from} → @{to}, {kind}: {text}"), Some(to))
        }
        Beat::Checkout { branch, dirty, .. } => {
            let changes = if *dirty { "with uncommitted changes" } else { "all committed" };
            (format!("The delivery names its branch: {branch}, {changes}"), None)
        }
        Beat::Withheld { from, snippet, .. } => {
            (format!("Withheld: nobody reads it, and @{from} is shown {snippet:?}"), Some(from))
        }
        Beat::Closed { status, worker, worker_state, commits } => {
            let kept = format!("its branch keeps {} commits", commits.len());
            (format!("The delegation is {status}; @{worker} is {worker_state}, and {kept}"), None)
        }
        Beat::Recorded { decisions } => {
            (format!("The timeline has every message: {}", narrator::tally(decisions)), None)
        }
    };
    Caption { text, select: select.cloned() }
}
