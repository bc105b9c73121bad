//! Turns guests' connections and frames into inputs for the broker.

use std::time::Instant;

use recado_api::Failure;
use recado_core::wire::{GuestToHost, HostToGuest};
use recado_core::{Call, CallId, Incoming, Input, MachineId, Party};
use recado_store::Result;

use super::Engine;
use super::reports::JoinRequest;
use crate::link::Link;
use crate::machines;
use crate::received::{GuestFrame, Received};
use crate::render::ToolResult;

impl Engine<'_> {
    pub(super) fn machine_event(&mut self, event: &machines::Event) -> Result<()> {
        use machines::Event::*;
        match event {
            Configured(settings) => self.apply_settings(settings.clone()),
            Connected(link, _permit) => self.charge_to(link, |it| it.guest_connected(link)),
            Frame(received) => self.charge_to(&received.link, |it| it.guest_frame(received)),
            Disconnected(link) => self.charge_to(link, |it| it.guest_disconnected(link)),
            StartFailed(machine, cause) => self.start_failed(machine, cause),
            UnknownVms(unknown_vms) => self.record_unknown_vms(unknown_vms),
        }
    }

    /// Handles an event whose transaction has failed.
    pub(super) fn reject_machine_event(&mut self, event: &machines::Event, failure: &Failure) {
        use machines::Event::*;
        match event {
            Configured(settings) => _ = self.world.configure(settings.clone()),
            Connected(link, _) => self.after_commit.close(link.clone()),
            Frame(received) => self.refuse_send(received, failure),
            // The next broker starts with no links, and starts the machines that it needs again.
            Disconnected(_) | StartFailed(..) | UnknownVms(_) => {}
        }
    }

    /// Does work that a guest or another host has caused, and charges its quota for the time and
    /// disk.
    pub(super) fn charge_to(
        &mut self,
        link: &Link,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let began = Instant::now();
        self.world.bytes_added = 0;
        let done = work(self);
        link.charge(began.elapsed(), self.world.bytes_added);
        done
    }

    /// Makes a link its machine's only one. It replaces any earlier link, which may have died
    /// without anyone noticing.
    pub(super) fn guest_connected(&mut self, link: &Link) -> Result<()> {
        let Ok(machine) = self.broker.machine_named(link.machine()) else {
            self.after_commit.close(link.clone());
            return Ok(());
        };
        self.after_commit.close(self.links.remove(&machine));
        self.apply_input(Input::Connected(machine))?;
        self.links.insert(machine, link.clone());
        self.send_to_guest(machine, &HostToGuest::Welcome { version: link.version() });
        self.send_settings(machine);
        self.alerts.forget_line(machine);
        if link.is_remote() {
            // A guest starts to expect regular pings once it has had the first.
            self.send_to_guest(machine, &HostToGuest::Ping);
            self.stop_starting(link.machine());
        }
        self.repeat_pending_deletes(machine)
    }

    pub(super) fn guest_disconnected(&mut self, link: &Link) -> Result<()> {
        let lost = link.clone();
        self.after_commit.run(move |services| services.transfers.lost(&lost));
        let Some(machine) = self.linked_machine(link) else { return Ok(()) };
        self.links.remove(&machine);
        self.apply_input(Input::Disconnected(machine))
    }

    /// The machine or host whose current link this is.
    pub(super) fn linked_machine(&self, link: &Link) -> Option<MachineId> {
        self.links.iter().find(|(_, current)| *current == link).map(|(&machine, _)| machine)
    }

    pub(super) fn guest_frame(&mut self, received: &Received<GuestFrame>) -> Result<()> {
        let Some(machine) = self.linked_machine(&received.link) else { return Ok(()) };
        let cleared = &received.cleared;
        match *received.frame.borrow_dependent() {
            GuestToHost::Call { caller, link, orphaned, ref request } => {
                self.world.screening_result = received.screening_result.clone();
                let worker =
                    caller.on(machine).session().filter(|&id| self.broker.speaks_for(machine, id));
                // A delivery waits for its commit, whose paths are screened with its text.
                let is_delivery = matches!(request.call, Call::Deliver { .. });
                let awaits_commit =
                    is_delivery && self.open_delegation_with_branch(worker)?.is_some();
                let screened = received.screened().filter(|_| !awaits_commit);
                self.apply_input(Input::Call(Incoming {
                    machine,
                    caller,
                    link,
                    orphaned,
                    request,
                    screened,
                }))?;
                self.look_for_conflicts(
                    worker.filter(|_| matches!(request.call, Call::Report { .. })),
                )
            }
            GuestToHost::Abandon(caller, call) => {
                self.apply_input(Input::Abandon(machine, caller, call))
            }
            GuestToHost::Closed(caller, link) => {
                self.apply_input(Input::Closed(machine, caller, link))
            }
            GuestToHost::Response(id, json) => self.handle_guest_response(&received.link, id, json),

            GuestToHost::Background(session) => self.end_if_archived(machine, session),
            GuestToHost::Synced => {
                self.apply_input(Input::Synced(machine))?;
                self.clean_up_landings(machine)
            }
            GuestToHost::Report(session, report) => {
                self.handle_report(machine, session, report, cleared)
            }
            GuestToHost::Join { token, agent, folder, conversation, access } => {
                let request = JoinRequest { token, agent, folder, conversation, access };
                let joined = match self.join(machine, request, cleared)? {
                    Ok(session) => Ok(session),
                    Err(refusal) => {
                        Err(self.renderer().failure(Party::Script(machine), None, refusal)?.message)
                    }
                };
                self.send_to_guest(
                    machine,
                    &HostToGuest::Joined(token, joined.as_ref().copied().map_err(String::as_str)),
                );
                Ok(())
            }
            GuestToHost::Discarded(message) => {
                self.world.store.forget_pending_delete(machine, message)
            }
            GuestToHost::Hello { .. } | GuestToHost::Files(_) | GuestToHost::Pong => Ok(()),
        }
    }

    /// Tells the caller of a send that it was not stored. Other frames are repeated on the next
    /// link.
    pub(super) fn refuse_send(&mut self, received: &Received<GuestFrame>, failure: &Failure) {
        let frame = received.frame.borrow_dependent();
        if let Some(machine) = self.linked_machine(&received.link)
            && let GuestToHost::Call { caller, link, ref request, .. } = *frame
            // A repeated call may have been stored the first time, so it cannot be refused.
            && request.call.has_effect()
            && !request.again
        {
            let id = CallId { link, number: request.number };
            self.send_answer(machine, caller, id, ToolResult::refusal(failure));
        }
    }
}
