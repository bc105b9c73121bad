//! What a session's terminal shows, by way of its guest.
//!
//! tmux tells nobody when a pane changes, so the host asks again and again, but only for as long as
//! a console waits. The guest keeps nothing between two glances.

use std::time::Duration;

use recado_core::limits::SCREEN_BYTES;
use recado_core::wire::HostToGuest;
use recado_core::{Life, State};
use recado_shim::excerpt::bounded;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use super::feed::version_of;
use super::{Engine, Handle};
use crate::machines::Link;
use crate::operator::view::Screen;
use crate::operator::{Command, Response};
use crate::wording;

/// The pause between glances, at first and at a screen that has long been still.
const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(1);
/// How long a guest may take over one.
const PATIENCE: Duration = Duration::from_secs(15);
/// Bytes of a guest's word on why it has nothing to show.
const CAUSE_BYTES: usize = 200;

/// The glances that guests have yet to answer.
#[derive(Default)]
pub struct Glances {
    asked: Vec<(u64, Link, Responder)>,
    begun: u64,
}

/// What a pane holds, as tmux prints it, or why that cannot be had.
type Capture<T> = Result<T, T>;

fn respond(responder: Responder, capture: Capture<&str>) -> Action {
    Action::Respond(responder, Ok(json!(capture)))
}

impl Engine<'_> {
    /// Responds with one [`Capture`].
    pub(super) fn glance(&mut self, address: &str, responder: &Responder) -> Met<()> {
        let id = self.resolve(address)?;
        if self.broker.session(id).is_some_and(|session| session.original.is_some()) {
            self.actions.push(respond(responder.clone(), Err("it is on another host")));
            return Ok(());
        }
        let running = self.broker.session(id).filter(|session| session.life == Life::Running);
        let linked =
            running.and_then(|it| Some((it.machine, self.links.get(&it.machine)?.clone())));
        let Some((machine, link)) = linked else {
            let cause = match self.broker.state(id) {
                State::Archived => "it is archived",
                State::Ended => "it has ended",
                State::Starting => "it is starting",
                _ => "its machine is not connected",
            };
            self.actions.push(respond(responder.clone(), Err(cause)));
            return Ok(());
        };
        let Glances { asked, begun } = &mut self.waiting.glances;
        *begun += 1;
        let token = *begun;
        asked.push((token, link, responder.clone()));
        self.send(machine, &HostToGuest::Glance(token, id));
        Ok(())
    }

    /// Takes a guest's answer, if that guest was asked.
    pub(super) fn glanced(&mut self, link: &Link, token: u64, capture: Capture<&str>) {
        let asked = self.waiting.glances.asked.extract_if(.., |it| it.0 == token && it.1 == *link);
        let capture = capture.map(|text| bounded(text, SCREEN_BYTES));
        let capture = capture.map_err(|cause| bounded(cause, CAUSE_BYTES));
        self.actions.extend(asked.map(|(_, _, responder)| respond(responder, capture)));
    }

    /// Ends the glances whose link is lost, or whose console has left.
    pub(super) fn abandon_glances(&mut self) {
        let over = self.waiting.glances.asked.extract_if(.., |(_, link, responder)| {
            responder.is_closed() || self.links.values().all(|it| it != link)
        });
        let lost = Err("its machine is not connected");
        self.actions.extend(over.map(|(_, _, responder)| respond(responder, lost)));
    }
}

impl Handle {
    /// Gives a session's screen, once it is not the one that was `seen`.
    pub(super) async fn screen(&self, session: String, seen: Option<u64>) -> Response {
        let mut pause = SHORTEST;
        loop {
            // A screen that never rests is shown at this pace too.
            if seen.is_some() {
                sleep(pause).await;
                pause = LONGEST.min(pause * 5 / 4);
            }
            let glance = self.ask(Command::Screen { session: session.clone(), seen });
            let capture = timeout(PATIENCE, glance).await.ok().transpose()?;
            let capture = capture.and_then(|it| serde_json::from_value::<Capture<String>>(it).ok());
            let screen = match capture.unwrap_or_else(|| Err("its guest does not answer".into())) {
                Ok(text) => Screen { rows: wording::screen_rows(&text), ..Screen::default() },
                Err(cause) => Screen { absent: Some(cause), ..Screen::default() },
            };
            let version = version_of(&screen);
            if seen != Some(version) {
                return Ok(json!(Screen { version, ..screen }));
            }
        }
    }
}
