//! Runs the demo inside the console. Each event becomes a caption, while the console shows the
//! sessions as usual.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::{io, panic, thread};

use anyhow::{Context, Result};
use recado_api::Session;
use recado_console::Caption;
use recado_sys::signal::termination_flag;

use super::printer::{self, Printer};
use super::sandbox::Sandbox;
use super::script::{DemoEvent, run_script};
use super::sleep_unless_interrupted;

/// The factor by which pauses are longer than in the printed demo, because each caption comes with
/// a whole screen to read.
const PAUSE_FACTOR: u32 = 2;
const FINAL_CAPTION: &str =
    "That is all. Only the agents were scripted: look around, and leave with q";

/// Runs the demo in the console, which stays open until the operator quits.
pub fn tour() -> Result<()> {
    let stopping = termination_flag()?;
    let sandbox = Sandbox::build().context("cannot set the demo up")?;
    // Any command starts the host, which the console itself would not do.
    sandbox.recado::<Vec<Session>>(&["sessions"])?;

    let (captions, receiver) = mpsc::channel();
    let script = || {
        let show = |caption| drop(captions.send(caption));
        let result = run_script(&sandbox, &mut |event| {
            show(caption(&event));
            sleep_unless_interrupted(printer::reading_time(&event) * PAUSE_FACTOR, &stopping)
        });
        if stopping.load(Ordering::Relaxed) {
            return Ok(());
        }
        // The operator can interfere through the console, which may make the script fail.
        let failure_text = |error| format!("The script cannot go on; leave with q. {error:#}");
        let text = result.as_ref().map_or_else(failure_text, |()| FINAL_CAPTION.to_owned());
        show(Caption { text, select: None });
        result
    };
    thread::scope(|scope| {
        let script = scope.spawn(script);
        let console_result = recado_console::tour(&sandbox.home(), receiver);
        stopping.store(true, Ordering::Relaxed);
        console_result.and(script.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    sandbox.shut_down()?;
    Ok(Printer::new().print_closing(&mut io::stdout())?)
}

fn caption(event: &DemoEvent) -> Caption {
    let (text, select) = match event {
        DemoEvent::Section { title } => ((*title).to_owned(), None),
        DemoEvent::Started { name, branch: None, .. } => {
            (format!("@{name} runs in tmux"), Some(name))
        }
        DemoEvent::Started { name, branch: Some(branch), .. } => {
            (format!("@{name} runs in tmux, on the branch {branch}"), Some(name))
        }
        DemoEvent::Prompted { name, .. } => {
            (format!("The host tells @{name} to read its inbox, in words of its own"), Some(name))
        }
        DemoEvent::Read { to, kind, from, text } => {
            (format!("{from} → @{to}, {kind}: {text}"), Some(to))
        }
        DemoEvent::Checkout { branch, dirty, .. } => {
            let changes = if *dirty { "with uncommitted changes" } else { "all committed" };
            (format!("The delivery names its branch: {branch}, {changes}"), None)
        }
        DemoEvent::Withheld { from, snippet, .. } => {
            (format!("Withheld: nobody reads it, and @{from} is shown {snippet:?}"), Some(from))
        }
        DemoEvent::Held { branch, into, change } => {
            (format!("{branch} waits to land in {into}: {change}"), None)
        }
        DemoEvent::Closed { status, worker, worker_state, commits } => {
            let kept = format!("main has its {} commits", commits.len());
            (format!("The delegation is {status}; @{worker} is {worker_state}, and {kept}"), None)
        }
        DemoEvent::TimelineSummary { decisions } => {
            (format!("The timeline has every message: {}", printer::format_counts(decisions)), None)
        }
    };
    Caption { text, select: select.cloned() }
}
