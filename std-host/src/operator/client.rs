//! The command line's end of the operator's socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use recado_core::Code;
use recado_shim::home::Home;
use serde_json::Value;

use super::{Command, Failure, Response, guard};
use crate::daemon;

/// Times that a command is given again. More losses in a row suggest that it causes them.
const REPEATS: u32 = 5;
/// A host that had a command for this long was not ended by it.
const INNOCENT: Duration = Duration::from_secs(5);
/// Lets a dying host's listener close before the next try.
const PAUSE: Duration = Duration::from_millis(50);

/// A blocking connection to the host.
pub struct Client {
    home: Home,
    stream: BufReader<UnixStream>,
}

impl Client {
    /// Connects, starting the host if it does not run. A process that it would refuse starts none.
    pub fn connect(home: &Home) -> Result<Self> {
        let stream = match UnixStream::connect(home.operator_socket()) {
            // The folder may have been opened to others since the host started.
            Ok(stream) => home.create().map(|()| stream)?,
            Err(_) => {
                guard(home, process::id())?;
                daemon::connect(home)?
            }
        };
        Ok(Self { home: home.clone(), stream: BufReader::new(stream) })
    }

    /// Gives the command's result. The host's refusal is a [`Failure`] inside the error.
    pub fn call(&mut self, command: &Command) -> Result<Value> {
        self.call_or_leave(command, |_| Ok(true)).map(Option::unwrap_or_default)
    }

    /// The same, where `wait` blocks until the socket can be read, or gives the command up.
    pub fn call_or_leave(
        &mut self,
        command: &Command,
        wait: impl Fn(BorrowedFd<'_>) -> Result<bool>,
    ) -> Result<Option<Value>> {
        let mut line = serde_json::to_vec(command).context("this command is not valid text")?;
        line.push(b'\n');
        let mut losses = 0;
        while losses <= REPEATS {
            let asked = Instant::now();
            let sent = self.stream.get_mut().write_all(&line).is_ok();
            if !wait(self.stream.get_ref().as_fd())? {
                // Its answer must not be taken for the next command's.
                self.stream = BufReader::new(daemon::reconnect(&self.home)?);
                return Ok(None);
            }
            let mut answer = String::new();
            if self.stream.read_line(&mut answer).is_ok() && answer.ends_with('\n') {
                let response: Response = serde_json::from_str(&answer)
                    .context("the host's answer makes no sense; try `recado restart`")?;
                return Ok(Some(response?));
            }
            if sent && !is_safe_to_repeat(command) {
                return Err(Failure::unanswered().into());
            }
            losses = if asked.elapsed() < INNOCENT { losses + 1 } else { 0 };
            thread::sleep(PAUSE);
            self.stream = BufReader::new(daemon::reconnect(&self.home)?);
        }
        let message = "the host keeps going away; see host.log in the Recado folder";
        Err(Failure::new(Code::Unavailable, message).into())
    }
}

/// Gives a command once, for those who must neither start a host nor repeat anything.
pub fn call_once(mut stream: &UnixStream, command: &Command) -> io::Result<Response> {
    let mut line = serde_json::to_string(command)? + "\n";
    stream.write_all(line.as_bytes())?;
    line.clear();
    // Nothing follows the response, so the buffer takes nothing away with it.
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Whether giving the command twice has the effect, and the result, of giving it once.
fn is_safe_to_repeat(command: &Command) -> bool {
    matches!(
        command,
        Command::Ping
            | Command::ReloadScanner
            | Command::Sessions { .. }
            | Command::Session { .. }
            | Command::Set { .. }
            | Command::Delegations { .. }
            | Command::Show { .. }
            | Command::Held { .. }
            | Command::Undecided
            | Command::Timeline(_)
            | Command::Machines
            | Command::Reach { .. }
            | Command::CheckName { .. }
            | Command::CheckArchive { .. }
            | Command::CheckSweep { .. }
            | Command::CheckPrune { .. }
            | Command::Watch { .. }
            | Command::Screen { .. }
    )
}
