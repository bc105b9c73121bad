//! What sessions have said and used, and what the operator has seen of it.

use recado_api::{Digest, request};
use recado_core::limits::LAST_WORDS_CHARS;
use recado_core::{Attention, Input, ModelChoice, SessionId, Span, Time};
use recado_store::{LastTurn, Result};
use recado_sys::clock::now;
use recado_text::excerpt::tail;
use recado_text::secrets::mask;

use super::Engine;
use super::commands::CommandResult;

impl Engine<'_> {
    /// Stores how a turn ended. A repeated report does not mark the session again.
    pub(super) fn record_last_turn(
        &mut self,
        id: SessionId,
        token: u64,
        ago: Span,
        seen: bool,
        words: &str,
    ) -> Result<()> {
        let mut is_new = false;
        self.world.store.update_session_details(id, |details| {
            is_new = details.last_turn.as_ref().is_none_or(|turn| turn.token != token);
            if is_new {
                let words = mask(&tail(words, LAST_WORDS_CHARS + 1)).into_owned();
                details.last_turn = Some(LastTurn { token, ended: now() - ago, words });
            }
        })?;
        if is_new {
            self.apply_input(Input::FinishedUnwatched(id))?;
        }
        if seen { self.apply_input(Input::Seen(id)) } else { Ok(()) }
    }

    /// Stores a conversation's tokens, and adds the new ones to the total of each session above it.
    pub(super) fn record_usage(
        &mut self,
        id: SessionId,
        tokens: u64,
        model: Option<&str>,
    ) -> Result<()> {
        let (store, mut added) = (&self.world.store, 0);
        store.update_session_details(id, |it| {
            added = it.usage.report(it.conversation.as_deref(), tokens);
            it.usage.model = model.filter(|it| ModelChoice::is_valid(it)).map(String::from);
        })?;
        let mut above = store.session(id)?.and_then(|it| it.parent).filter(|_| added > 0);
        while let Some(asker) = above.map(|id| store.session(id)).transpose()?.flatten() {
            store.update_session_details(asker.id, |it| {
                it.usage.delegates =
                    Some(it.usage.delegates.unwrap_or_default().saturating_add(added));
            })?;
            above = asker.parent;
        }
        Ok(())
    }

    pub(super) fn digest(
        &mut self,
        &request::GetDigest { since, keep }: &request::GetDigest,
    ) -> CommandResult<Digest> {
        let seen = self.world.store.seen()?;
        let since = since.map_or(seen, Time);
        let digest = self.renderer().digest(since)?;
        // A digest that begins later has left out some of what is unseen.
        if !keep && since <= seen {
            self.world.store.set_seen(now())?;
        }
        let marked = self.broker.sessions().filter(|it| !keep && it.attention == Attention::Unseen);
        for id in marked.map(|it| it.id).collect::<Vec<_>>() {
            self.apply_input(Input::Seen(id))?;
        }
        Ok(digest)
    }

    pub(super) fn mark_seen(&mut self, request: &request::MarkSeen) -> CommandResult<()> {
        let id = self.resolve(&request.session)?;
        Ok(self.apply_input(Input::Seen(id))?)
    }
}
