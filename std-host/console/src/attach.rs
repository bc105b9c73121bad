//! Attaches the terminal to a session by running `recado attach`, which already handles other
//! machines and nested tmux.

use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::{io, thread};

use recado_ipc::home::Home;
use recado_sys::process::Process;

use super::event_loop::Event;

/// Starts `recado attach`, and returns its process unless it has already exited. Sends
/// [`Event::Detached`] when it exits.
pub fn spawn(home: &Home, session: &str, events: Sender<Event>) -> io::Result<Option<Process>> {
    let mut command = recado_supervisor::recado_command(home)?;
    command.args(["attach", session]);
    let child =
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::piped()).spawn()?;
    let process = Process::of(child.id());
    thread::spawn(move || {
        let error = match child.wait_with_output() {
            Ok(output) if output.status.success() => None,
            Ok(output) => {
                // The error is the last line. Any earlier lines are warnings.
                let stderr = String::from_utf8_lossy(&output.stderr);
                stderr.trim().lines().last().map(|it| it.trim_start_matches("recado: ").to_owned())
            }
            Err(error) => Some(error.to_string()),
        };
        events.send(Event::Detached(error)).ok()
    });
    Ok(process)
}
