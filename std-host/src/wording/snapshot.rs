//! All that the console shows, at one moment.

use std::collections::HashSet;

use recado_core::{
    Envelope, Exchange, Kind, Machine, MessageId, Name, Need, Party, Reach, Role, Session,
    SessionId, Stall, Standing,
};
use recado_shim::secrets::mask;

use super::listings::{PREVIEW_CHARS, folder_of, gist, paths};
use super::{View, notes};
use crate::operator::view::{self, Approval, Needed, Snapshot};
use crate::store::Result;

/// How many of what is over are still shown.
const ARCHIVED: usize = 200;
const FINISHED: u32 = 100;
const UNDECIDED: u32 = 50;
/// Characters of a question.
const QUESTION_CHARS: usize = 2000;

impl View<'_> {
    /// A snapshot whose `version` is yet to be set.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut archived = self.store.lately_archived(ARCHIVED + 1)?;
        let more_archived = archived.len() > ARCHIVED;
        archived.truncate(ARCHIVED);
        let mut proposed = HashSet::new();
        let sessions = self.broker.sessions().chain(self.broker.mirrored()).chain(&archived);
        let sessions = sessions.map(|it| self.session_row(it, &mut proposed));

        let finished = self.store.lately_finished(None, FINISHED)?;
        let exchanges = self.broker.exchanges().chain(&finished).map(|it| self.exchange_row(it));
        let exchanges = exchanges.chain(self.mirrors.exchanges().cloned().map(Ok));

        let mut undecided: Vec<_> = self.broker.held().copied().collect();
        undecided.sort_by_key(|envelope| envelope.id);
        undecided.extend(self.store.lately_undecided(UNDECIDED)?);

        Ok(Snapshot {
            version: 0,
            sessions: sessions.collect::<Result<_>>()?,
            more_archived,
            needs: self.needs(&undecided)?,
            exchanges: exchanges.collect::<Result<_>>()?,
            approvals: undecided.iter().map(|it| self.approval(it)).collect::<Result<_>>()?,
            machines: self.broker.machines().map(|it| self.machine_row(it)).collect(),
            hosts: self.broker.hosts().map(|it| self.host(it)).collect(),
            agents: self.settings.agents.keys().cloned().collect(),
            problems: self.problems().collect(),
            seq: self.store.last_seq()?,
        })
    }

    /// No two rows propose the same nickname.
    fn session_row(
        &self,
        session: &Session,
        proposed: &mut HashSet<String>,
    ) -> Result<view::Session> {
        let (id, dossier) = (session.id, self.store.dossier(session.id)?);
        let folder = folder_of(&dossier).to_owned();
        let machine = self.machine_of(session, &dossier).to_owned();
        let host = self.store.host_name(session.machine).map(str::to_owned);
        let title = mask(&dossier.title.unwrap_or_default()).into_owned();
        let spoken_for = |name: &Name| proposed.contains(name.as_str());
        let proposal = host.is_none().then(|| self.broker.propose_nickname(id, &title, spoken_for));
        let proposal = proposal.flatten().map(|name| name.to_string());
        proposed.extend(proposal.clone());
        Ok(view::Session {
            id: id.to_string(),
            name: self.full_name(session),
            nickname: session.nickname.as_ref().map(Name::to_string),
            proposal,
            title,
            agent: dossier.agent,
            machine,
            host,
            folder,
            branch: dossier.branch,
            state: self.broker.state(id),
            parent: session.parent.map(|id| id.to_string()),
            unread: self.broker.unread(id).count(),
        })
    }

    fn party(&self, party: impl Into<Party>) -> Result<view::Party> {
        let party = party.into();
        let (label, machine) = self.store.locate(party)?;
        let is_listed = self.broker.role(machine) != Role::Near;
        Ok(view::Party {
            id: party.session().filter(|_| is_listed).map(|id| id.to_string()),
            name: label.trim_start_matches('@').to_owned(),
            machine: self.store.machine_name(machine).to_owned(),
        })
    }

    pub fn exchange_row(&self, exchange: &Exchange) -> Result<view::Exchange> {
        let questions = exchange.questions.iter().map(|question| {
            let text = self.preview(question.id, QUESTION_CHARS)?;
            Ok(view::Question { id: question.id.to_string(), text, asked: question.asked.0 })
        });
        Ok(view::Exchange {
            id: exchange.id.to_string(),
            title: self.title(exchange)?,
            request: exchange.request,
            status: exchange.status(),
            asker: self.party(exchange.asker)?,
            worker: self.party(exchange.worker)?,
            host: self.host_in(exchange)?.map(str::to_owned),
            read_only: false,
            branch: self.branch(exchange)?,
            last: self.last_word(exchange)?,
            questions: questions.collect::<Result<_>>()?,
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
            status: envelope.standing,
            reason: self.why_held(envelope)?,
            preview: gist(&message),
            files: paths(&message),
            snippet: message.details.snippet.map(|it| mask(&it).into_owned()),
            sent: message.time.0,
            expires: self.broker.expiry(envelope).map(|time| time.0),
        })
    }

    pub(super) fn machine_row(&self, machine: &Machine) -> view::Machine {
        let name = |&id| self.store.machine_name(id).to_owned();
        let settings = self.settings.machines.get(machine.name.as_str());
        view::Machine {
            name: machine.name.to_string(),
            state: self.broker.connection(machine.id),
            listen: settings.and_then(|it| it.listen.as_ref()).map(ToString::to_string),
            startable: machine.startable,
            reach: match &machine.reach {
                Reach::All => None,
                Reach::Only(ids) => Some(ids.iter().map(name).collect()),
            },
            sessions: self.broker.sessions().filter(|it| it.machine == machine.id).count(),
        }
    }

    fn needs(&self, undecided: &[Envelope]) -> Result<Vec<Needed>> {
        let mut needs = Vec::new();
        for id in self.broker.sessions().chain(self.broker.stand_ins()).map(|session| session.id) {
            for need in self.broker.needs(id) {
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
                (None, None) => String::new(),
            };
            Ok(Needed {
                session: self.party(id)?,
                need,
                reason: notes::why_needed(self.broker, id, need),
                text,
                message: message.map(|id| id.to_string()),
                exchange: exchange.map(|exchange| exchange.id.to_string()),
            })
        });
        rows.collect()
    }

    /// The messages and exchanges that are behind a session's need.
    fn causes(
        &self,
        id: SessionId,
        need: Need,
        undecided: &[Envelope],
    ) -> Vec<(Option<MessageId>, Option<&Exchange>)> {
        let work = self.broker.exchanges_of(id).filter(|exchange| exchange.worker == id);
        let standing = |standing| undecided.iter().filter(move |it| it.standing == standing);
        match need {
            Need::Held => standing(Standing::Held)
                .filter(|it| it.held_up() == id.into())
                .map(|it| (Some(it.id), it.exchange.and_then(|id| self.broker.exchange(id))))
                .collect(),
            Need::Question => work
                .flat_map(|it| it.questions.iter().map(move |ask| (Some(ask.id), Some(it))))
                .collect(),
            Need::Withheld => work
                .filter(|exchange| exchange.withheld)
                .map(|exchange| {
                    let delivery = standing(Standing::Withheld)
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
            | Need::Credentials
            | Need::Outdated
            | Need::Stopped
            | Need::Screen
            | Need::Unread
            | Need::Shim => Vec::new(),
        }
    }
}
