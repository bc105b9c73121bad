//! What the engine does once its store has been removed: it refuses everything, and says why.
//!
//! The host does not exit, because its supervisor would then start another on an empty store.

use std::sync::mpsc::Receiver;

use recado_api::Failure;
use recado_core::wire::{GuestToHost, HostToGuest};
use recado_core::{CallId, Code};
use recado_ipc::home::Home;
use recado_ipc::lock::holder;

use super::pending::PendingCommands;
use super::{Engine, Event};
use crate::machines;
use crate::received::{GuestFrame, Received};
use crate::render::ToolResult;

/// The failure that every caller gets.
pub fn failure(error: &recado_store::Error) -> Failure {
    let message = format!(
        "{error}, so nothing more is accepted; the operator can run `recado stop --all`, and then \
         start again with a backup or an empty store"
    );
    Failure::new(Code::Unavailable, message)
}

impl Engine<'_> {
    /// Refuses every event until the host is stopped.
    pub(super) fn refuse_all(&mut self, error: &recado_store::Error, events: &Receiver<Event>) {
        let failure = failure(error);
        tracing::error!("{failure}");
        *self.pending = PendingCommands::default();
        // Closing a link makes its shims repeat their blocked calls on a new one, and so hear the
        // cause. But if the sockets were removed too, the local guest's link is the only way left
        // to reach its agents.
        let is_intact =
            |home: Home| home.local_socket().exists() && holder(&home.host_lock()).is_some();
        let has_sockets = self.services.store.parent().map(Home::at).is_some_and(is_intact);
        let closing = self.links.extract_if(|_, link| has_sockets || link.is_remote());
        closing.for_each(|(_, link)| link.close());
        for event in events {
            self.finish_batch(&[event], Some(error));
        }
    }

    /// Answers an event with `failure`. A guest may still connect, so that its callers can be told.
    pub(super) fn refuse_without_store(&mut self, event: &Event, failure: &Failure) {
        match event {
            Event::Machine(machines::Event::Connected(link, _)) => {
                match self.broker.machine_named(link.machine()) {
                    Ok(machine) => {
                        self.after_commit.close(self.links.insert(machine, link.clone()));
                        self.send_to_guest(
                            machine,
                            &HostToGuest::Welcome { version: link.version() },
                        );
                        self.send_settings(machine);
                    }
                    Err(_) => self.reject_after_rollback(event, failure),
                }
            }
            Event::Machine(machines::Event::Frame(received)) => {
                self.refuse_frame(received, failure)
            }
            _ => self.reject_after_rollback(event, failure),
        }
    }

    fn refuse_frame(&mut self, received: &Received<GuestFrame>, failure: &Failure) {
        let Some(machine) = self.linked_machine(&received.link) else { return };
        match *received.frame.borrow_dependent() {
            GuestToHost::Call { caller, link, ref request, .. } => {
                let id = CallId { link, number: request.number };
                self.send_answer(machine, caller, id, ToolResult::refusal(failure));
            }
            GuestToHost::Join { token, .. } => {
                self.send_to_guest(machine, &HostToGuest::Joined(token, Err(&failure.message)));
            }
            _ => {}
        }
    }
}
