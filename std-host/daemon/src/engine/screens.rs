//! What a session's terminal shows, for the console's preview.
//!
//! tmux does not report changes to a pane, so the host polls the guest for as long as a console is
//! waiting. The guest keeps no state between two captures.

use std::time::Duration;

use recado_api::request::WatchScreen;
use recado_api::{Failure, Screen};
use recado_core::limits::SCREEN_BYTES;
use recado_core::{Life, State};
use recado_ipc::requests::CaptureScreen;
use recado_text::ansi;
use recado_text::excerpt::bounded;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::commands::CommandResult;
use super::requests::RequestError;
use super::responder::Responder;
use super::snapshots::version_of;
use super::{Engine, Handle};

/// The polling interval at first, and after the screen has long been unchanged.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// A repeated capture also holds [`TURNS`] for this long. Each capture starts a process, so all consoles
/// share one rate.
const TURN: Duration = Duration::from_millis(50);
static TURNS: Mutex<()> = Mutex::const_new(());
/// How long a guest may take over one capture.
const CAPTURE_TIMEOUT: Duration = Duration::from_secs(15);
/// How many bytes are kept of a guest's reason for having no capture.
const CAUSE_BYTES: usize = 200;

const NOT_CONNECTED: &str = "its machine is not connected";
const NO_ANSWER: &str = "its guest does not answer";

/// A pane's contents as tmux prints them, or why they cannot be had.
type Capture = Result<String, String>;

impl Engine<'_> {
    /// Asks a session's guest for one capture of its pane.
    pub(super) fn capture_screen(
        &mut self,
        address: &str,
        responder: Responder<Capture>,
    ) -> CommandResult<()> {
        let id = self.resolve(address)?;
        let machine = match self.broker.session(id) {
            Some(session) if session.remote_id.is_some() => Err("it is on another host"),
            Some(it) if it.life == Life::Running && self.links.contains_key(&it.machine) => {
                Ok(it.machine)
            }
            _ => Err(match self.broker.state(id) {
                State::Archived => "it is archived",
                State::Ended => "it has ended",
                State::Starting => "it is starting",
                _ => NOT_CONNECTED,
            }),
        };
        let machine = match machine {
            Ok(machine) => machine,
            Err(cause) => {
                self.after_commit.respond(responder, Ok(Err(cause.to_owned())));
                return Ok(());
            }
        };
        let console = responder.clone();
        let is_wanted = move || !console.is_closed();
        Ok(self.request_guest(
            machine,
            CaptureScreen { session: id },
            is_wanted,
            |engine, result| {
                let capture = match &result {
                    Ok(text) => Ok(bounded(text, SCREEN_BYTES)),
                    Err(RequestError::Failed(cause)) => Err(bounded(cause, CAUSE_BYTES)),
                    Err(RequestError::Malformed) => Err(NO_ANSWER),
                    Err(RequestError::Abandoned) => Err(NOT_CONNECTED),
                };
                engine
                    .after_commit
                    .respond(responder, Ok(capture.map(str::to_owned).map_err(str::to_owned)));
                Ok(())
            },
        )?)
    }
}

impl Handle {
    /// Polls a session's screen until it differs from the version that the console has seen.
    pub(super) async fn watch_screen(&self, request: WatchScreen) -> Result<Screen, Failure> {
        let mut interval = SHORTEST_INTERVAL;
        loop {
            // Sleeping first also limits the frame rate of a screen that keeps changing.
            if request.seen.is_some() {
                sleep(interval).await;
                interval = LONGEST_INTERVAL.min(interval * 5 / 4);
                let _turn = TURNS.lock().await;
                sleep(TURN).await;
            }
            let capture = timeout(CAPTURE_TIMEOUT, self.step(request.clone().into()))
                .await
                .ok()
                .transpose()?;
            let capture = capture.and_then(|it| serde_json::from_value::<Capture>(it).ok());
            let screen = match capture.unwrap_or_else(|| Err(NO_ANSWER.to_owned())) {
                Ok(text) => Screen { rows: ansi::spans(&text), ..Screen::default() },
                Err(cause) => Screen { absent: Some(cause), ..Screen::default() },
            };
            let version = version_of(&screen);
            if request.seen != Some(version) {
                return Ok(Screen { version, ..screen });
            }
        }
    }
}
