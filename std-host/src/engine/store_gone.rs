//! What the engine does once its store is gone: it refuses everything, with the cause.
//!
//! The host does not exit, because its keeper would then start one on an empty store.

use std::sync::mpsc::Receiver;

use recado_core::wire::{GuestToHost, HostToGuest};
use recado_core::{CallId, Code};
use recado_shim::home::Home;
use recado_shim::lock::holder;
use serde_json::json;

use super::actions::Action;
use super::waiting::Waiting;
use super::{Engine, Event};
use crate::machines::Received;
use crate::operator::Failure;
use crate::store;
use crate::wording::Outcome;

/// What callers are told.
pub fn failure(error: &store::Error) -> Failure {
    let message = format!(
        "{error}, so nothing more is accepted; the operator can run `recado stop --all`, and then \
         start again with a backup or an empty store"
    );
    Failure::new(Code::Unavailable, message)
}

impl Engine<'_> {
    /// Refuses every event until the host is stopped.
    pub(super) fn refuse_all(&mut self, error: &store::Error, events: &Receiver<Event>) {
        let failure = failure(error);
        tracing::error!("{failure}");
        *self.waiting = Waiting::default();
        // Shims repeat their blocked calls on a new link, and so hear the cause. But if the sockets
        // have gone too, the local guest's link is the only way left to tell its agents.
        let is_intact =
            |home: Home| home.local_socket().exists() && holder(&home.host_lock()).is_some();
        let has_sockets = self.services.store.parent().map(Home::at).is_some_and(is_intact);
        let closing = self.links.extract_if(|_, link| has_sockets || link.is_remote());
        closing.for_each(|(_, link)| link.close());
        for event in events {
            self.conclude(&[event], Some(error));
        }
    }

    /// Answers an event with `failure`. A guest is still welcomed, so that its callers are told.
    pub(super) fn refuse(&mut self, event: &Event, failure: &Failure) {
        match event {
            Event::Connected(link, _) => match self.broker.machine_named(link.machine()) {
                Ok(machine) => {
                    self.actions
                        .extend(self.links.insert(machine, link.clone()).map(Action::Close));
                    self.send(machine, &HostToGuest::Welcome { version: link.version() });
                    self.send_settings(machine);
                }
                Err(_) => self.turn_away(event, failure),
            },
            Event::Frame(received) => self.refuse_frame(received, failure),
            _ => self.turn_away(event, failure),
        }
    }

    fn refuse_frame(&mut self, received: &Received, failure: &Failure) {
        let Some(machine) = self.linked_machine(&received.link) else { return };
        match received.frame.decode() {
            Ok(GuestToHost::Call { caller, link, request, .. }) => {
                let outcome =
                    Outcome { result: json!(failure), refused: true, ..Outcome::default() };
                self.answer(machine, caller, CallId { link, number: request.number }, outcome);
            }
            Ok(GuestToHost::Join { token, .. }) => {
                self.send(machine, &HostToGuest::Joined(token, Err(&failure.message)));
            }
            _ => {}
        }
    }
}
