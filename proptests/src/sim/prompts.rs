//! Permission prompts: agents open and close them, and the operator answers, perhaps much later.

use std::collections::{BTreeMap, BTreeSet};

use recado_core::limits::PROMPTS;
use recado_core::wire::Report;
use recado_core::{Decision, Input, OpenPrompt, PromptId, PromptState, SessionId, Span};

use super::guest::Guest;
use super::{Side, Simulation};
use crate::{TestHost, TimelineEntry};

/// A guest's report of a permission prompt.
pub fn prompt_opened(token: u64, answerable: bool) -> Report<'static> {
    Report::PromptOpened(OpenPrompt {
        token,
        waited: Span::ZERO,
        answerable,
        tool: "Bash",
        detail: "ls",
    })
}

/// Every prompt that the operator could have seen listed.
#[derive(Default)]
pub struct PromptChecker {
    /// The session and the token that each id stood for.
    listed: BTreeMap<PromptId, (SessionId, u64)>,
    answered: BTreeSet<PromptId>,
    /// The ids that were listed as answerable only in the terminal.
    in_terminal: BTreeSet<PromptId>,
}

impl PromptChecker {
    pub fn after(&mut self, host: &TestHost, input: Input<'_>) {
        for entry in &host.store.timeline {
            let TimelineEntry::Prompt(session, it, decision) = *entry else { continue };
            let allowed = decision == Decision::Approved;
            assert!(
                matches!(input, Input::AnswerPrompt { prompt, allow } if (prompt, allow) == (it.id, allowed)),
                "a prompt is answered by another than the operator: {it:?}"
            );
            assert_eq!(
                self.listed[&it.id],
                (session, it.token),
                "an answer reaches another request"
            );
            assert!(self.answered.insert(it.id), "a prompt is answered twice: {it:?}");
            assert!(
                !self.in_terminal.contains(&it.id),
                "an unanswerable prompt is answered: {it:?}"
            );
        }
        for session in host.broker().sessions() {
            for it in host.broker().prompts(session.id) {
                let before = self.listed.insert(it.id, (session.id, it.token));
                let is_reported =
                    matches!(input, Input::Report(machine, ..) if machine == session.machine);
                assert!(before.is_some() || is_reported, "another machine opens a prompt: {it:?}");
                assert!(
                    before.is_none_or(|before| before == (session.id, it.token)),
                    "an id is used again: {it:?}"
                );
                assert!(
                    it.id.0 < host.store.id_floor,
                    "an id would be used again after a crash: {it:?}"
                );
                self.in_terminal.extend((it.state == PromptState::InTerminal).then_some(it.id));
            }
        }
    }
}

/// Checks that the host lists exactly the prompts that are open.
pub fn check_listed(host: &TestHost, guests: &[Guest]) {
    for (guest, id) in guests.iter().flat_map(|guest| guest.running().map(move |id| (guest, id))) {
        let listed = host
            .broker()
            .prompts(id)
            .iter()
            .map(|it| (it.token, it.state != PromptState::InTerminal));
        let is_known = host.broker().presence(id).is_some();
        assert!(
            !is_known || listed.collect::<BTreeMap<_, _>>() == guest.agents[&id].prompts,
            "the list of prompts is untrue: {id:?}"
        );
    }
}

impl Simulation<'_> {
    pub(super) fn prompt_changes(&mut self, side: Side) -> Option<()> {
        let (machine, id) = self.some_agent(side)?;
        self.shims += 1;
        let (fresh, other) = (self.shims, self.rng.machine());
        let (guest, rng) = (self.nodes[side].guest(machine), &mut self.rng);
        let open = &mut guest.agents.get_mut(&id)?.prompts;
        let change = match (rng.below(8), rng.among(open.keys().copied())) {
            // A guest that lies about another machine's session.
            (0, known) if other != machine => {
                let lie = known.map_or(prompt_opened(fresh, true), Report::PromptClosed);
                self.nodes[side].guest(other).report(id, lie);
                return Some(());
            }
            (1, Some(token)) => open.insert(token, false).map(|_| prompt_opened(token, false))?,
            (2 | 3, Some(token)) => open.remove(&token).map(|_| Report::PromptClosed(token))?,
            _ if open.len() == PROMPTS => return None,
            _ => prompt_opened(fresh, *open.entry(fresh).or_insert(!rng.one_in(6))),
        };
        guest.report(id, change);
        self.rng.one_in(2).then(|| _ = self.flow())
    }

    /// The operator answers one of the latest prompts, whether or not it is still listed.
    pub(super) fn operator_answers(&mut self, side: Side) -> Option<()> {
        let listed = &self.nodes[side].checker.prompts.listed;
        let (&prompt, &(id, token)) = self.rng.among(listed.iter().rev().take(4))?;
        let allow = self.rng.one_in(2);
        self.step(side, Input::AnswerPrompt { prompt, allow }).ok()?;
        let machine = self.nodes[side].host.session(id).machine;
        // The answer may be lost with the link.
        (!self.fault(6)).then_some(())?;
        let guest = self.nodes[side].guest(machine);
        guest.agents.get_mut(&id)?.prompts.remove(&token)?;
        guest.report(id, Report::PromptClosed(token));
        Some(())
    }
}
