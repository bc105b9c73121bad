//! Everything that the console shows, at one moment.

use std::collections::HashSet;

use recado_api::{Approval, Snapshot};
use recado_core::{Envelope, Exchange, LandingStatus, MachineRole, Name, Party, Session};
use recado_profile::Profile;
use recado_store::Result;
use recado_text::secrets::mask;

use super::Renderer;
use super::lists::{after_of, message_preview, paths};

/// How many archived sessions, finished exchanges and undecided messages are still shown.
const ARCHIVED: usize = 200;
const FINISHED: u32 = 100;
const UNDECIDED: u32 = 50;
/// How many characters of a question are shown.
pub(super) const QUESTION_CHARS: usize = 2000;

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

        let undecided = self.undecided()?;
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
            modes: self.settings.agents.values().map(Profile::mode_names).collect(),
            unseen: self.count_unseen()?,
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

    /// The held messages, oldest first, and then the latest withheld and expired ones.
    pub(super) fn undecided(&self) -> Result<Vec<Envelope>> {
        let mut undecided: Vec<_> = self.broker.held().copied().collect();
        undecided.sort_by_key(|envelope| envelope.id);
        undecided.extend(self.store.recently_undecided(UNDECIDED)?);
        Ok(undecided)
    }

    pub(super) fn party(&self, party: impl Into<Party>) -> Result<recado_api::Party> {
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
            snippet: message.details.any_snippet().map(|it| mask(it).into_owned()),
            sent: message.time.0,
            expires: self.broker.expiry(envelope).map(|time| time.0),
        })
    }
}
