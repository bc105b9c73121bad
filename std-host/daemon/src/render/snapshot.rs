//! Everything that the console shows, at one moment.

use std::collections::HashSet;

use recado_api::{Approval, NeedRow, Snapshot};
use recado_core::{
    Envelope, Exchange, Kind, Landing, LandingStatus, MachineRole, MessageId, MessageState, Name,
    Need, Party, Session, SessionId, Stall,
};
use recado_store::Result;
use recado_text::secrets::mask;

use super::lists::{PREVIEW_CHARS, after_of, message_preview, paths};
use super::{Renderer, notes};

/// How many archived sessions, finished exchanges and undecided messages are still shown.
const ARCHIVED: usize = 200;
const FINISHED: u32 = 100;
const UNDECIDED: u32 = 50;
/// How many characters of a question are shown.
const QUESTION_CHARS: usize = 2000;

impl Renderer<'_> {
    /// Takes a snapshot. The caller sets its `version`.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut archived = self.store.recently_archived(ARCHIVED + 1)?;
        let more_archived = archived.len() > ARCHIVED;
        archived.truncate(ARCHIVED);
        let mut proposed = HashSet::new();
        let listed: Vec<_> =
            self.broker.sessions().chain(self.broker.mirrored()).chain(&archived).collect();
        let sessions = listed.iter().map(|it| self.snapshot_session(it, &mut proposed));
        let sessions: Vec<_> = sessions.collect::<Result<_>>()?;
        let with_branch: Vec<_> = listed
            .into_iter()
            .zip(&sessions)
            .filter(|(_, row)| row.branch.is_some())
            .map(|(it, _)| it)
            .collect();

        let finished = self.store.recently_finished(None, FINISHED)?;
        let own: Vec<_> = self.broker.exchanges().chain(&finished).collect();
        let exchanges = own.iter().map(|it| self.exchange(it));
        let exchanges = exchanges.chain(self.mirrors.exchanges().cloned().map(Ok));

        let mut undecided: Vec<_> = self.broker.held().copied().collect();
        undecided.sort_by_key(|envelope| envelope.id);
        undecided.extend(self.store.recently_undecided(UNDECIDED)?);

        Ok(Snapshot {
            version: 0,
            sessions,
            work: self.work_rows(&own, &with_branch)?,
            more_archived,
            needs: self.needs(&undecided)?,
            exchanges: exchanges.collect::<Result<_>>()?,
            approvals: undecided.iter().map(|it| self.approval(it)).collect::<Result<_>>()?,
            machines: self.broker.machines().map(|it| self.machine(it)).collect(),
            hosts: self.broker.hosts().map(|it| self.host(it)).collect(),
            agents: self.settings.agents.keys().cloned().collect(),
            problems: self.problems().collect(),
            seq: self.store.last_seq()?,
        })
    }

    /// A session with the fields that only a snapshot has. No two get the same proposed nickname.
    fn snapshot_session(
        &self,
        session: &Session,
        proposed: &mut HashSet<String>,
    ) -> Result<recado_api::Session> {
        let details = self.store.session_details(session.id)?;
        let row = self.session_with(session, &details)?;
        let is_taken = |name: &Name| proposed.contains(name.as_str());
        let proposal = row
            .host
            .is_none()
            .then(|| self.broker.propose_nickname(session.id, &row.title, is_taken));
        let proposal = proposal.flatten().map(|name| name.to_string());
        proposed.extend(proposal.clone());
        Ok(recado_api::Session { branch: details.branch, proposal, ..row })
    }

    fn party(&self, party: impl Into<Party>) -> Result<recado_api::Party> {
        let party = party.into();
        let (label, machine) = self.store.locate(party)?;
        let is_listed = self.broker.role(machine) != MachineRole::Near;
        Ok(recado_api::Party {
            id: party.session().filter(|_| is_listed).map(|id| id.to_string()),
            name: label.trim_start_matches('@').to_owned(),
            machine: self.store.machine_name(machine).to_owned(),
        })
    }

    /// An exchange as the operator sees it.
    pub fn exchange(&self, exchange: &Exchange) -> Result<recado_api::Exchange> {
        let questions = exchange.questions.iter().map(|question| {
            let text = self.preview(question.id, QUESTION_CHARS)?;
            Ok(recado_api::Question { id: question.id.to_string(), text, asked: question.asked.0 })
        });
        let worker = self.worker_details(exchange)?;
        let landing = self.current_landing(exchange.worker, &worker)?;
        Ok(recado_api::Exchange {
            id: exchange.id.to_string(),
            title: self.title(exchange)?,
            request: exchange.request,
            status: exchange.status(),
            asker: self.party(exchange.asker)?,
            worker: self.party(exchange.worker)?,
            host: self.host_in(exchange)?.map(str::to_owned),
            read_only: false,
            branch: worker.branch,
            changed: worker.work.changed,
            landed: landing.is_some_and(|it| it.landing.status == LandingStatus::Landed),
            last: self.last_message_preview(exchange)?,
            questions: questions.collect::<Result<_>>()?,
            after: after_of(exchange),
            since: exchange.since.0,
        })
    }

    fn approval(&self, envelope: &Envelope) -> Result<Approval> {
        let message = self.store.message(envelope.id)?;
        Ok(Approval {
            id: envelope.id.to_string(),
            kind: envelope.kind,
            from: self.party(envelope.from)?,
            to: self.party(envelope.to)?,
            status: envelope.state,
            reason: self.why_held(envelope)?,
            preview: message_preview(&message),
            files: paths(&message),
            snippet: message.details.snippet.map(|it| mask(&it).into_owned()),
            sent: message.time.0,
            expires: self.broker.expiry(envelope).map(|time| time.0),
        })
    }

    fn needs(&self, undecided: &[Envelope]) -> Result<Vec<NeedRow>> {
        let mut needs = Vec::new();
        for id in self.broker.sessions().chain(self.broker.proxies()).map(|session| session.id) {
            for need in self.broker.needs(id).filter(|&need| need != Need::Landing) {
                let mut causes = self.causes(id, need, undecided);
                if causes.is_empty() {
                    causes.push((None, None));
                }
                needs.extend(causes.into_iter().map(|cause| (need, cause, id)));
            }
        }
        needs.sort_by_key(|&(need, (message, _), id)| (need, message, id));
        let rows = needs.into_iter().map(|(need, (message, exchange), id)| {
            let chars = if need == Need::Question { QUESTION_CHARS } else { PREVIEW_CHARS };
            let text = match (message, exchange) {
                (Some(message), _) => self.preview(message, chars)?,
                (None, Some(exchange)) => self.title(exchange)?,
                (None, None) if need == Need::Trust => self
                    .store
                    .session_details(id)?
                    .work
                    .untrusted
                    .unwrap_or_default()
                    .display()
                    .to_string(),
                (None, None) => String::new(),
            };
            Ok(NeedRow {
                session: self.party(id)?,
                need,
                reason: notes::why_needed(self.broker, id, need),
                text,
                message: message.map(|id| id.to_string()),
                exchange: exchange.map(|exchange| exchange.id.to_string()),
                author: None,
            })
        });
        // A landing waits even if every session that it concerns is archived.
        let landings = self.broker.landings().filter(|it| it.status.needs_operator());
        let mut rows: Vec<_> =
            rows.chain(landings.map(|it| self.landing_need(it))).collect::<Result<_>>()?;
        rows.sort_by_key(|row| row.need);
        Ok(rows)
    }

    fn landing_need(&self, landing: &Landing) -> Result<NeedRow> {
        let (author, row) = (landing.work.author, self.landing(&self.store.landing(landing.id)?)?);
        let title = self.store.session_details(author)?.title;
        let what = format!("{} → {}", mask(title.as_deref().unwrap_or(&row.branch)), row.into);
        let (reason, text) = match (landing.status, row.reason) {
            (LandingStatus::Blocked, Some(why)) => {
                ("a landing is blocked", format!("{why} ({what})"))
            }
            _ => ("it asks to land", what),
        };
        Ok(NeedRow {
            session: self.party(self.broker.waiting_for(landing).unwrap_or(author))?,
            need: Need::Landing,
            reason: reason.to_owned(),
            text,
            message: None,
            exchange: row.delegation_id,
            author: Some(row.session_id),
        })
    }

    /// The messages and exchanges that cause a session's need.
    fn causes(
        &self,
        id: SessionId,
        need: Need,
        undecided: &[Envelope],
    ) -> Vec<(Option<MessageId>, Option<&Exchange>)> {
        let work = self.broker.exchanges_of(id).filter(|exchange| exchange.worker == id);
        let in_state = |state| undecided.iter().filter(move |it| it.state == state);
        match need {
            Need::Held => in_state(MessageState::Held)
                .filter(|it| it.held_party() == id.into())
                .map(|it| (Some(it.id), it.exchange.and_then(|id| self.broker.exchange(id))))
                .collect(),
            Need::Question => work
                .flat_map(|it| it.questions.iter().map(move |ask| (Some(ask.id), Some(it))))
                .collect(),
            Need::Withheld => work
                .filter(|exchange| exchange.withheld)
                .map(|exchange| {
                    let delivery = in_state(MessageState::Withheld)
                        .find(|it| it.kind == Kind::Deliver && it.exchange == Some(exchange.id));
                    (delivery.map(|it| it.id), Some(exchange))
                })
                .collect(),
            Need::Stalled => {
                work.filter(|it| it.stall == Stall::Reported).map(|it| (None, Some(it))).collect()
            }
            Need::Error | Need::Interrupted => {
                work.filter(|it| it.halt.is_some()).map(|it| (None, Some(it))).collect()
            }
            Need::Dialog
            | Need::Landing
            | Need::Trust
            | Need::Credentials
            | Need::Outdated
            | Need::Stopped
            | Need::Screen
            | Need::Unread
            | Need::Shim => Vec::new(),
        }
    }
}
