//! The results of screening or copying a message on another thread.

use recado_core::{Code, Envelope, Input};
use recado_screening::ScreeningResult;
use recado_store::Result;

use super::{Engine, Event};
use crate::render;
use crate::screening::Lane;

impl Engine<'_> {
    /// Queues a message for screening. [`Event::Screened`] follows, or for a message with files, the
    /// result of inspecting them.
    pub(super) fn start_screening(&mut self, envelope: &Envelope) -> Result<()> {
        if envelope.files {
            return self.start_transfer(envelope, None);
        }
        let message = self.world.store.message(envelope.id)?;
        self.after_commit.run(move |services| {
            let engine = services.engine.clone();
            services.screening.queue(Lane::Messages(message.envelope.from), move |screener| {
                engine
                    .send(Event::Screened(message.envelope, screener.screen_all(message.texts())));
            });
        });
        Ok(())
    }

    pub(super) fn screening_finished(
        &mut self,
        envelope: &Envelope,
        screening_result: &ScreeningResult,
    ) -> Result<()> {
        let Some(to) = envelope.to.session() else { return Ok(()) };
        let snippet = screening_result.suspect_part();
        if snippet.is_some() || !screening_result.secrets.is_empty() {
            self.world.store.update_details(envelope.id, |details| {
                details.snippet = snippet;
                details.secret = render::secrets(&screening_result.secrets, &[], &[]);
            })?;
        }
        self.apply_input(Input::Screened(to, envelope.id, screening_result.for_broker()))
    }

    /// Tells the broker that a message could not be screened or copied, and stores the cause.
    pub(super) fn fail_message(
        &mut self,
        envelope: &Envelope,
        code: Code,
        cause: &str,
    ) -> Result<()> {
        let Some(to) = envelope.to.session() else { return Ok(()) };
        self.world
            .store
            .update_details(envelope.id, |details| details.failure = Some(cause.to_owned()))?;
        self.apply_input(Input::Failed(to, envelope.id, code))
    }
}
