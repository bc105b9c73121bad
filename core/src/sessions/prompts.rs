//! Permission prompts: which are open, and answering each at most once.
//!
//! An answer is an [`Input`](crate::Input) of the operator's. No call and no frame leads to one, so no
//! agent, script, guest or other host can give it.

use crate::broker::{Broker, Effect, Step};
use crate::model::{
    Decision, OpenPrompt, PermissionPrompt, Prefix, PromptId, PromptState, Refusal, Row, SessionId,
};

impl Broker<'_> {
    /// A session's open permission prompts, oldest first.
    pub fn prompts(&self, id: SessionId) -> &[PermissionPrompt] {
        self.entry(id).map_or(&[], |entry| &entry.agent.prompts)
    }

    fn all_prompts(&self) -> impl Iterator<Item = (SessionId, PermissionPrompt)> {
        self.sessions().flat_map(|it| self.prompts(it.id).iter().map(|&prompt| (it.id, prompt)))
    }

    /// The open permission prompt whose id has this prefix, with its session, if there is only one.
    pub fn find_prompt(&self, id: Prefix) -> Option<(SessionId, PermissionPrompt)> {
        let mut matching = self.all_prompts().filter(|(_, prompt)| prompt.id.starts_with(id));
        matching.next().filter(|_| matching.next().is_none())
    }
}

impl Step<'_, '_> {
    /// Adds a prompt. A repeated report can only make it unanswerable.
    pub fn on_prompt_opened(&mut self, id: SessionId, opened: OpenPrompt<'_>) {
        let OpenPrompt { token, waited, answerable, .. } = opened;
        let state = if answerable { PromptState::Answerable } else { PromptState::InTerminal };
        let prompt = PermissionPrompt {
            id: PromptId(self.broker.next_id()),
            token,
            since: self.now - waited,
            state,
        };
        let Some(agent) = self.broker.agent_mut(id) else { return };
        match agent.prompts.iter_mut().find(|it| it.token == token) {
            Some(_) if answerable => {}
            Some(known) => known.state = state,
            None => {
                if agent.prompts.push(prompt).is_ok() {
                    let used = self.broker.new_id();
                    self.emit(Effect::ReserveIds(used + 1));
                }
            }
        }
        self.broker.mark_dirty(id);
    }

    pub fn on_prompt_closed(&mut self, id: SessionId, token: u64) {
        if let Some(agent) = self.broker.agent_mut(id) {
            agent.prompts.retain(|prompt| prompt.token != token);
            self.broker.mark_dirty(id);
        }
    }

    /// Drops the prompts of a session whose process or link is gone.
    pub fn forget_prompts(&mut self, id: SessionId) {
        if let Some(agent) = self.broker.agent_mut(id) {
            agent.prompts.clear();
        }
    }

    pub fn answer_prompt(&mut self, id: PromptId, allow: bool) -> Result<(), Refusal> {
        let found = self.broker.all_prompts().find(|(_, prompt)| prompt.id == id);
        let (session, prompt) = found.ok_or(Refusal::NotHeld)?;
        match prompt.state {
            PromptState::Answerable => {}
            PromptState::InTerminal => return Err(Refusal::InTerminal(session)),
            PromptState::Answered => return Err(Refusal::NotHeld),
        }
        let prompts = self.broker.agent_mut(session).into_iter().flat_map(|it| &mut it.prompts);
        prompts.filter(|it| it.id == id).for_each(|it| it.state = PromptState::Answered);
        self.broker.mark_dirty(session);
        let decision = if allow { Decision::Approved } else { Decision::Denied };
        self.emit(Effect::Row(Row::Prompt(session, prompt, decision)));
        Ok(())
    }
}
