//! Telling a draft at the prompt of an agent whose profile has no screen rules.
//!
//! The prompt is noted once it has been drawn after a turn. A notice is typed only while it still
//! looks the same.

use std::time::Duration;

use super::session::Session;
use super::sight::Sight;

/// How long a prompt that keeps changing is waited for.
const PATIENCE: Duration = Duration::from_secs(2);

/// What stands for a prompt in a session's record, which must not hold the operator's text.
pub fn checksum(typing_area: &str) -> u32 {
    crc32fast::hash(typing_area.as_bytes())
}

/// Waits for a prompt to be drawn.
#[derive(Default)]
pub struct PlainPrompt {
    /// What the last look found, while the prompt is waited for.
    last_seen: Option<String>,
    /// The last prompt that was taken to be empty.
    empty: String,
}

impl PlainPrompt {
    /// Notes the prompt, once two looks in a row agree on it.
    pub fn observe(&mut self, session: &Session, sight: &Sight) {
        let seen = &sight.typing_area;
        if self.last_seen.replace(seen.clone()).as_ref() != Some(seen)
            && session.since().elapsed() < PATIENCE
        {
            return;
        }
        self.last_seen = None;
        let pasted = session.record().pasted;
        // The operator may have typed ahead, during the turn.
        let has_draft = !self.empty.is_empty() && seen.starts_with(&self.empty);
        if !pasted && !has_draft {
            self.empty.clone_from(seen);
        }
        session.amend(|record| {
            record.prompt = Some(checksum(if pasted { seen } else { &self.empty }))
        });
        session.end_awaiting_prompt();
    }
}
