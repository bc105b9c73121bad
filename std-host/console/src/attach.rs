//! Lending the terminal to a session. `recado attach` knows how, on any machine and inside tmux.

use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::{io, thread};

use recado_ipc::home::Home;
use recado_sys::process::Process;

use super::run::Event;

/// Starts the command, and gives its process unless that has exited. [`Event::Back`] follows.
pub fn begin(home: &Home, session: &str, events: Sender<Event>) -> io::Result<Option<Process>> {
    let mut command = recado_supervisor::recado(home)?;
    command.args(["attach", session]);
    let child =
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::piped()).spawn()?;
    let process = Process::of(child.id());
    thread::spawn(move || {
        let complaint = match child.wait_with_output() {
            Ok(output) if output.status.success() => None,
            Ok(output) => {
                // Warnings come before the cause.
                let said = String::from_utf8_lossy(&output.stderr);
                said.trim().lines().last().map(|it| it.trim_start_matches("recado: ").to_owned())
            }
            Err(error) => Some(error.to_string()),
        };
        events.send(Event::Back(complaint)).ok()
    });
    Ok(process)
}
