//! What became of a message while other threads screened or copied it.

use recado_core::{Code, Envelope, Input};

use super::Engine;
use crate::screening::Screened;
use crate::store::Result;
use crate::wording;

impl Engine<'_> {
    pub(super) fn screened(&mut self, envelope: &Envelope, verdict: &Screened) -> Result<()> {
        let Some(to) = envelope.to.session() else { return Ok(()) };
        if verdict.flagged || !verdict.secrets.is_empty() {
            self.ledger.store.amend_details(envelope.id, |details| {
                details.snippet = verdict.snippet.clone();
                details.secret = wording::secrets(&verdict.secrets, &[], &[]);
            })?;
        }
        self.tell(Input::Screened(to, envelope.id, verdict.for_broker()))
    }

    pub(super) fn failed(&mut self, envelope: &Envelope, code: Code, cause: &str) -> Result<()> {
        let Some(to) = envelope.to.session() else { return Ok(()) };
        self.ledger
            .store
            .amend_details(envelope.id, |details| details.failure = Some(cause.to_owned()))?;
        self.tell(Input::Failed(to, envelope.id, code))
    }
}
