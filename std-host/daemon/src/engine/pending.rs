//! The operator's commands that are answered in a later step than the one in which they arrive.

use std::collections::HashMap;

use recado_api::TimelineRow;
use recado_core::wire::{Caller, Request};
use recado_core::{Call, CallId, Incoming, Input, MachineId, Party, ScreeningResult, Span};
use recado_store::Query;

use super::Engine;
use super::commands::CommandResult;
use super::reach::PendingReach;
use super::requests::GuestRequests;
use super::responder::Responder;
use super::resumes::PendingResume;
use super::runs::PendingRun;
use super::snapshots::SnapshotWatchers;
use crate::render::ToolResult;

/// The commands that have not been answered yet. They survive a failure of the store.
#[derive(Default)]
pub struct PendingCommands {
    /// The commands that were turned into tool calls, such as `cancel`.
    calls: HashMap<CallId, Responder>,
    calls_made: u32,
    pub runs: Vec<PendingRun>,
    pub resumes: Vec<PendingResume>,
    pub reaches: Vec<PendingReach>,
    /// The `timeline --follow` commands that wait for a row.
    pub followers: Vec<(Query, Responder<Vec<TimelineRow>>)>,
    pub watchers: SnapshotWatchers,
    pub guest_requests: GuestRequests,
}

impl PendingCommands {
    /// Takes the command that a call was made for, if it is one of the operator's.
    pub fn take_call(&mut self, from: Party, id: CallId) -> Option<Responder> {
        (from == Party::Operator).then(|| self.calls.remove(&id)).flatten()
    }

    /// Forgets a command whose transaction was rolled back, together with any session that it made.
    pub fn forget(&mut self, responder: &Responder) {
        self.calls.retain(|_, it| !it.is(responder));
        self.runs.retain(|it| !it.responder.is(responder));
        self.resumes.retain(|it| !it.responder.is(responder));
    }
}

impl Engine<'_> {
    /// Answers the pending commands that can be answered now.
    pub(super) fn answer_pending(&mut self) -> recado_store::Result<()> {
        self.answer_runs()?;
        self.answer_resumes()?;
        self.expire_guest_requests()?;
        self.confirm_reaches();
        self.answer_followers()
    }

    /// Makes a tool call as the operator. The tool's result becomes the command's response.
    pub(super) fn call_as_operator(
        &mut self,
        call: Call<'_>,
        responder: Responder,
    ) -> CommandResult<()> {
        self.pending.calls_made = self.pending.calls_made.wrapping_add(1);
        let id = CallId { link: CallId::DIRECT, number: self.pending.calls_made };
        self.pending.calls.insert(id, responder);
        self.world.screening_result = None;
        Ok(self.apply_input(Input::Call(Incoming {
            machine: MachineId::LOCAL,
            caller: Caller::Operator,
            link: id.link,
            orphaned: false,
            request: &Request { number: id.number, again: false, waited: Span::ZERO, call },
            screened: Some(ScreeningResult::default()),
        }))?)
    }

    /// Responds to a command with the result of the call that was made for it.
    pub(super) fn respond_with(&mut self, responder: Responder, tool_result: ToolResult) {
        let failure = tool_result
            .refused
            .then(|| serde_json::from_value(tool_result.result.clone()).ok())
            .flatten();
        self.after_commit.respond(responder, failure.map_or(Ok(tool_result.result), Err));
    }
}
