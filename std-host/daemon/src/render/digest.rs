//! What has happened since the operator last looked.

use recado_api::{DIGEST_LIMIT, Digest, DigestRow, timestamp};
use recado_core::{Attention, ExchangeId, LandingId, LandingStatus, MessageId, Time};
use recado_store::{Outcome, Result};
use recado_text::secrets::mask;

use super::Renderer;

/// How many characters of a delivery or a cause are shown.
const DETAIL_CHARS: usize = 400;

impl Renderer<'_> {
    pub fn digest(&self, since: Time) -> Result<Digest> {
        let mut outcomes = self.store.outcomes(since, DIGEST_LIMIT + 1)?;
        let mut digest = Digest {
            since: timestamp(since),
            needs: self.needs(&self.undecided()?)?.len(),
            more: outcomes.len() > DIGEST_LIMIT as usize,
            sessions: self.broker.sessions().map(|it| self.session(it)).collect::<Result<_>>()?,
            ..Digest::default()
        };
        outcomes.truncate(DIGEST_LIMIT as usize);
        for (time, outcome) in outcomes.into_iter().rev() {
            match outcome {
                Outcome::Delivered(id, message) => {
                    digest.delivered.push(self.delegation_row(time, id, Some(message))?)
                }
                Outcome::Failed(id, note) => {
                    digest.failed.push(self.delegation_row(time, id, note)?)
                }
                Outcome::Landing(id) => match self.landing_row(time, id)? {
                    (LandingStatus::Landed, row) => digest.landed.push(row),
                    (_, row) => digest.failed.push(row),
                },
            }
        }
        Ok(digest)
    }

    /// How many outcomes the operator has not seen, and how many sessions are marked.
    pub(super) fn count_unseen(&self) -> Result<usize> {
        let marked = self.broker.sessions().filter(|it| it.attention == Attention::Unseen);
        Ok(marked.count() + self.store.outcomes(self.store.seen()?, DIGEST_LIMIT)?.len())
    }

    fn delegation_row(
        &self,
        time: Time,
        id: ExchangeId,
        message: Option<MessageId>,
    ) -> Result<DigestRow> {
        let exchange = self.store.exchange(id)?;
        let detail = message.map(|id| self.preview(id, DETAIL_CHARS)).transpose()?;
        Ok(DigestRow {
            time: timestamp(time),
            session: self.store.label(exchange.worker)?,
            session_id: exchange.worker.to_string(),
            delegation_id: Some(id.to_string()),
            title: self.title(&exchange)?,
            status: exchange.status().to_string(),
            detail: detail.unwrap_or_default(),
        })
    }

    fn landing_row(&self, time: Time, id: LandingId) -> Result<(LandingStatus, DigestRow)> {
        let stored = self.store.landing(id)?;
        let (author, status, landing) =
            (stored.landing.work.author, stored.landing.status, self.landing(&stored)?);
        let title = self.store.session_details(author)?.title;
        let why = landing.reason.map(|why| format!(": {why}")).unwrap_or_default();
        let row = DigestRow {
            time: timestamp(time),
            session: self.store.label(author)?,
            session_id: landing.session_id,
            delegation_id: landing.delegation_id,
            title: mask(&title.unwrap_or_default()).into_owned(),
            status: status.to_string(),
            detail: format!("{} → {}{why}", landing.branch, landing.into),
        };
        Ok((status, row))
    }
}
