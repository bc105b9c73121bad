//! A client of the operator's API that starts the host, and survives its restarts.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use recado_api::{Command, Failure, Request, Response};
use recado_core::Code;
use recado_ipc::home::Home;

use super::folder::require_operator;
use super::start::{connect, reconnect};

/// How often an idempotent command is retried. If the host dies more often in a row, the command
/// is the likely cause.
const RETRIES: u32 = 5;
/// A host that dies this long after it got a command is assumed to have died of something else.
const UNRELATED_AFTER: Duration = Duration::from_secs(5);
/// The pause before reconnecting, which lets a dying host's listener close.
const RECONNECT_DELAY: Duration = Duration::from_millis(50);

/// A blocking connection to the host.
pub struct Client {
    home: Home,
    stream: BufReader<UnixStream>,
}

impl Client {
    /// Connects, and starts the host if it is not running. A process that the host would refuse
    /// does not start one.
    pub fn connect(home: &Home) -> Result<Self> {
        let stream = match UnixStream::connect(home.operator_socket()) {
            // This tightens the folder's mode, in case it was opened up since the host started.
            Ok(stream) => home.create().map(|()| stream)?,
            Err(_) => {
                require_operator(home, process::id())?;
                connect(home)?
            }
        };
        Ok(Self { home: home.clone(), stream: BufReader::new(stream) })
    }

    /// Sends a request and returns its result. If the host refuses, the error is a [`Failure`].
    pub fn call<R: Request>(&mut self, request: R) -> Result<R::Response> {
        self.call_or_abandon(request, |_| Ok(true))?.context("the command was abandoned")
    }

    /// Like [`call`](Self::call), but `wait` does the waiting. It returns true once the socket is
    /// readable, or false to abandon the request.
    pub fn call_or_abandon<R: Request>(
        &mut self,
        request: R,
        wait: impl Fn(BorrowedFd<'_>) -> Result<bool>,
    ) -> Result<Option<R::Response>> {
        Ok(self.send(&request.into(), &wait)?.map(R::decode).transpose()?)
    }

    fn send(
        &mut self,
        command: &Command,
        wait: &dyn Fn(BorrowedFd<'_>) -> Result<bool>,
    ) -> Result<Option<Response>> {
        let mut line = serde_json::to_vec(command).context("this command is not valid text")?;
        line.push(b'\n');
        let mut disconnects = 0;
        while disconnects <= RETRIES {
            let sent_at = Instant::now();
            let sent = self.stream.get_mut().write_all(&line).is_ok();
            if !wait(self.stream.get_ref().as_fd())? {
                // On the old connection, the late response would be taken for the next command's.
                self.stream = BufReader::new(reconnect(&self.home)?);
                return Ok(None);
            }
            let mut response = String::new();
            if self.stream.read_line(&mut response).is_ok() && response.ends_with('\n') {
                return serde_json::from_str(&response)
                    .context("the host's answer makes no sense; try `recado restart`");
            }
            if sent && !command.is_idempotent() {
                return Err(Failure::unanswered().into());
            }
            disconnects = if sent_at.elapsed() < UNRELATED_AFTER { disconnects + 1 } else { 0 };
            thread::sleep(RECONNECT_DELAY);
            self.stream = BufReader::new(reconnect(&self.home)?);
        }
        let message = "the host keeps going away; see host.log in the Recado folder";
        Err(Failure::new(Code::Unavailable, message).into())
    }
}
