//! Frames from guests, as inputs to the broker.

use std::time::Instant;

use recado_core::wire::{GuestToHost, HostToGuest};
use recado_core::{CallId, Incoming, Input, MachineId, Party};
use serde_json::json;

use super::Engine;
use super::actions::Action;
use super::reports::Joining;
use crate::machines::{Link, Received};
use crate::operator::Failure;
use crate::store::Result;
use crate::wording::Outcome;

impl Engine<'_> {
    /// Does what a guest has caused, and charges its machine for the time and the room.
    pub(super) fn at_cost_of(
        &mut self,
        link: &Link,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let began = Instant::now();
        self.ledger.added = 0;
        let done = work(self);
        link.charge(began.elapsed(), self.ledger.added);
        done
    }

    /// A machine has one link. A new one takes the place of one that may not be known dead yet.
    pub(super) fn connected(&mut self, link: &Link) -> Result<()> {
        let Ok(machine) = self.broker.machine_named(link.machine()) else {
            self.actions.push(Action::Close(link.clone()));
            return Ok(());
        };
        self.actions.extend(self.links.remove(&machine).map(Action::Close));
        self.tell(Input::Connected(machine))?;
        self.links.insert(machine, link.clone());
        self.send(machine, &HostToGuest::Welcome { version: link.version() });
        self.send_settings(machine);
        self.needy.forget_line(machine);
        if link.is_remote() {
            // From its first ping on, a guest expects more.
            self.send(machine, &HostToGuest::Ping);
            self.actions.push(Action::Started(link.machine().to_owned()));
        }
        self.clear_litter(machine)
    }

    pub(super) fn disconnected(&mut self, link: &Link) -> Result<()> {
        self.actions.push(Action::Strand(link.clone()));
        let Some(machine) = self.linked_machine(link) else { return Ok(()) };
        self.links.remove(&machine);
        self.tell(Input::Disconnected(machine))
    }

    /// The machine or host whose current link this is.
    pub(super) fn linked_machine(&self, link: &Link) -> Option<MachineId> {
        self.links.iter().find(|(_, current)| *current == link).map(|(&machine, _)| machine)
    }

    pub(super) fn frame(&mut self, received: &Received) -> Result<()> {
        let (Some(machine), Ok(frame)) =
            (self.linked_machine(&received.link), received.frame.decode())
        else {
            return Ok(());
        };
        let hearsay = &received.hearsay;
        match frame {
            GuestToHost::Call { caller, link, orphaned, request } => {
                self.ledger.verdict = received.verdict.clone();
                let screened = received.screened();
                self.tell(Input::Call(Incoming {
                    machine,
                    caller,
                    link,
                    orphaned,
                    request: &request,
                    screened,
                }))
            }
            GuestToHost::Abandon(caller, call) => self.tell(Input::Abandon(machine, caller, call)),
            GuestToHost::Closed(caller, link) => self.tell(Input::Closed(machine, caller, link)),
            GuestToHost::Swept(token, json) => self.swept(&received.link, token, json),
            GuestToHost::Glanced(token, capture) => {
                self.glanced(&received.link, token, capture);
                Ok(())
            }
            GuestToHost::Background(session) => self.end_if_archived(machine, session),
            GuestToHost::RollCalled => self.tell(Input::RollCalled(machine)),
            GuestToHost::Report(session, report) => self.report(machine, session, report, hearsay),
            GuestToHost::Join { token, agent, folder, conversation, access } => {
                let joining = Joining { token, agent, folder, conversation, access };
                let joined = match self.join(machine, joining, hearsay)? {
                    Ok(session) => Ok(session),
                    Err(refusal) => {
                        Err(self.view().failure(Party::Script(machine), None, refusal)?.message)
                    }
                };
                self.send(
                    machine,
                    &HostToGuest::Joined(token, joined.as_ref().copied().map_err(String::as_str)),
                );
                Ok(())
            }
            GuestToHost::Discarded(message) => self.ledger.store.forget_litter(machine, message),
            GuestToHost::Hello { .. } | GuestToHost::Files(_) | GuestToHost::Pong => Ok(()),
        }
    }

    /// Tells the caller of a send that it was not stored. Anything else is repeated on the next link.
    pub(super) fn refuse_send(&mut self, received: &Received, failure: &Failure) {
        if let (Some(machine), Ok(GuestToHost::Call { caller, link, request, .. })) =
            (self.linked_machine(&received.link), received.frame.decode())
            // Of a repeat, an earlier copy may have been stored.
            && request.call.kind().is_some()
            && !request.again
        {
            let outcome = Outcome { result: json!(failure), refused: true, ..Outcome::default() };
            self.answer(machine, caller, CallId { link, number: request.number }, outcome);
        }
    }
}
