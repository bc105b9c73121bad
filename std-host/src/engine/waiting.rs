//! The operator's commands that are answered later than the step that brought them.

use std::collections::HashMap;

use recado_core::wire::{Caller, Request};
use recado_core::{Call, CallId, Incoming, Input, MachineId, Party, Screened, Span};

use super::Engine;
use super::actions::Action;
use super::commands::Met;
use super::event::Responder;
use super::feed::Feed;
use super::glances::Glances;
use super::reach::Saved;
use super::resumes::PendingResume;
use super::runs::PendingRun;
use super::sweep::Sweeps;
use crate::store::{self, Query};
use crate::wording::Outcome;

/// Each kind of command that waits. It outlives a failure of the store.
#[derive(Default)]
pub struct Waiting {
    /// Those that were made as calls of the operator's.
    calls: HashMap<CallId, Responder>,
    calls_made: u32,
    pub runs: Vec<PendingRun>,
    pub resumes: Vec<PendingResume>,
    /// Those that wait for a timeline row.
    pub followers: Vec<(Query, Responder)>,
    pub sweeps: Sweeps,
    pub feed: Feed,
    pub glances: Glances,
    pub reaches: Vec<Saved>,
}

impl Waiting {
    pub fn take_call(&mut self, from: Party, id: CallId) -> Option<Responder> {
        (from == Party::Operator).then(|| self.calls.remove(&id)).flatten()
    }

    /// Forgets a command whose transaction was undone, and with it any session that it made.
    pub fn forget(&mut self, responder: &Responder) {
        self.calls.retain(|_, it| !it.same_channel(responder));
        self.runs.retain(|it| !it.responder.same_channel(responder));
        self.resumes.retain(|it| !it.responder.same_channel(responder));
    }
}

impl Engine<'_> {
    /// Answers the commands whose time has come.
    pub(super) fn answer_waiting(&mut self) -> store::Result<()> {
        self.answer_runs()?;
        self.answer_resumes()?;
        self.abandon_sweeps();
        self.abandon_glances();
        self.confirm_reaches();
        self.feed_followers()
    }

    /// Makes a call as the operator, with no guest between.
    pub(super) fn call(&mut self, call: Call<'_>, responder: &Responder) -> Met<()> {
        self.waiting.calls_made = self.waiting.calls_made.wrapping_add(1);
        let id = CallId { link: CallId::DIRECT, number: self.waiting.calls_made };
        self.waiting.calls.insert(id, responder.clone());
        self.ledger.verdict = None;
        Ok(self.tell(Input::Call(Incoming {
            machine: MachineId::LOCAL,
            caller: Caller::Operator,
            link: id.link,
            orphaned: false,
            request: &Request { number: id.number, again: false, waited: Span::ZERO, call },
            screened: Some(Screened::default()),
        }))?)
    }

    /// Responds to a command with the result of the call that it was made as.
    pub(super) fn respond_with(&mut self, responder: Responder, outcome: Outcome) {
        let failure =
            outcome.refused.then(|| serde_json::from_value(outcome.result.clone()).ok()).flatten();
        self.actions.push(Action::Respond(responder, failure.map_or(Ok(outcome.result), Err)));
    }
}
