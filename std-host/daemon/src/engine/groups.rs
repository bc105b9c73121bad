//! Collects the results of a group send, which the broker gives one by one.

use std::collections::HashMap;

use recado_core::{CallId, Incoming, Member, MessageId, Party, Refusal};
use recado_store::Result;

use super::Engine;
use crate::render::{GroupSend, ToolResult};

/// The group sends whose calls have not been answered.
pub(super) type GroupSends = HashMap<(Party, CallId), GroupSend>;

impl Engine<'_> {
    /// Starts on a call's results if it is a group send. A repeat starts afresh.
    pub(super) fn begin_group_send(&mut self, incoming: Incoming<'_>) {
        let Some(recipients) = incoming.request.call.recipients() else { return };
        // A call that was refused or abandoned gets no results.
        self.groups.retain(|&(from, call), _| self.broker.is_waiting(from, call));
        let call = CallId { link: incoming.link, number: incoming.request.number };
        let send = GroupSend {
            named: recipients.texts().map(String::from).collect(),
            results: Vec::new(),
        };
        self.groups.insert((incoming.caller.on(incoming.machine), call), send);
    }

    pub(super) fn add_group_result(
        &mut self,
        call: (Party, CallId),
        member: Member,
        result: std::result::Result<MessageId, Refusal>,
    ) {
        let Some(GroupSend { results, .. }) = self.groups.get_mut(&call) else { return };
        match results.iter_mut().find(|(other, _)| *other == member) {
            Some((_, earlier)) => *earlier = result,
            None => results.push((member, result)),
        }
    }

    pub(super) fn finish_group_send(&mut self, from: Party, call: CallId) -> Result<ToolResult> {
        let send = self.groups.remove(&(from, call)).unwrap_or_default();
        Ok(ToolResult {
            result: self.renderer().group_result(from, &send)?,
            ..ToolResult::default()
        })
    }
}
