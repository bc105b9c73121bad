//! Sessions, exchanges, held messages and machines, as rows of a list.

use std::collections::HashMap;

use recado_api::{HeldMessage, PENDING_ASK_CHARS, timestamp};
use recado_core::limits::MESSAGE_BYTES;
use recado_core::{
    Attention, Envelope, Exchange, Kind, Lookup, Machine, MessageId, MessageState, Reach, Session,
    SessionId, State, Time,
};
use recado_profile::{Place, Profile};
use recado_store::{Content, Error, Message, Result, SessionDetails};
use recado_text::secrets::{mask, preview};
use serde_json::{Value, json};

use super::messages::ask_id;
use super::{Renderer, json_len, merge, notes, without_nulls};

/// How many characters the preview of a text has.
pub(super) const PREVIEW_CHARS: usize = 200;
/// How many finished exchanges an agent still sees listed.
const RECENTLY_FINISHED: u32 = 20;

/// Takes as many rows as fit in `budget` bytes, and says whether any were left out.
pub(super) fn take_fitting(
    rows: impl Iterator<Item = Result<Value>>,
    mut budget: usize,
) -> Result<(Vec<Value>, bool)> {
    let mut taken = Vec::new();
    for row in rows {
        let row = row?;
        let Some(left) = budget.checked_sub(json_len(&row) + 1) else { return Ok((taken, true)) };
        budget = left;
        taken.push(row);
    }
    Ok((taken, false))
}

/// The folder that a session works in, or will work in once it starts.
pub fn folder_of(details: &SessionDetails) -> &str {
    let planned = if let Place::Folder(folder) = &details.place { folder.to_str() } else { None };
    details.folder.as_deref().or(planned).unwrap_or_default()
}

/// The ids of the delegations that one comes after.
pub(super) fn after_of(exchange: &Exchange) -> Vec<String> {
    exchange.after.iter().map(ToString::to_string).collect()
}

/// The beginning of a message. For a brief, its title comes first.
pub(super) fn message_preview(message: &Message) -> String {
    let Message { envelope, text, details, .. } = message;
    match details.content.title.as_ref().filter(|_| envelope.kind == Kind::Brief) {
        Some(title) => preview(&format!("{title}: {text}"), PREVIEW_CHARS),
        None => preview(text, PREVIEW_CHARS),
    }
}

/// The paths of a message's files as the sender gave them, with secrets masked.
pub(super) fn paths(message: &Message) -> Vec<String> {
    message.details.paths.iter().map(|path| mask(path).into_owned()).collect()
}

impl Renderer<'_> {
    /// The result of `list_peers`.
    pub(super) fn peers(
        &self,
        caller: SessionId,
        query: Option<&str>,
        missing: Option<&str>,
    ) -> Result<Value> {
        let query = query.map(|query| query.trim().trim_start_matches('@').to_lowercase());
        let matches_query = |row: &Value| {
            let mut texts =
                row.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
            query.as_ref().is_none_or(|query| texts.any(|text| text.to_lowercase().contains(query)))
        };
        let you = self.broker.session(caller).map(|session| self.peer(session)).transpose()?;
        let machines: Vec<_> = self
            .broker
            .reachable(caller.into())
            .map(|it| json!({ "name": it.name.as_str() }))
            .collect();
        let agents = self.startable_agents(caller, missing.unwrap_or_default())?;
        let budget = MESSAGE_BYTES.saturating_sub(json_len(&json!([you, machines, agents])));

        // In case not all fit, list live sessions first, and take from each machine in turn so that
        // a crowded machine cannot hide the others.
        let mut counts = HashMap::<_, usize>::new();
        let ranked = self.broker.peers(caller.into()).map(|it| {
            let has_ended = self.broker.state(it.id) == State::Ended;
            let count = counts.entry((it.machine, has_ended)).or_default();
            *count += 1;
            ((has_ended, *count), it)
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        let rows = ranked.into_iter().map(|(_, session)| self.peer(session));
        let (peers, more) =
            take_fitting(rows.filter(|row| row.as_ref().map_or(true, matches_query)), budget)?;
        Ok(without_nulls(
            json!({ "you": you, "peers": peers, "machines": machines, "agents": agents, "more": more.then_some(true) }),
        ))
    }

    /// The profiles that a session can delegate to. One whose program is `missing` on its machine is
    /// listed only if the profile names another machine in its reach.
    fn startable_agents(&self, caller: SessionId, missing: &str) -> Result<Vec<Value>> {
        let own = self.store.locate(caller.into())?.1;
        let can_start = |name: &str, profile: &Profile| {
            self.broker.reachable(caller.into()).any(|it| match it.id == own {
                true => {
                    profile.for_machine(it.name.as_str()).is_some()
                        && !missing.lines().any(|it| it == name)
                }
                false => profile.machines.iter().flatten().any(|name| it.name.is(name.trim())),
            })
        };
        let agents = self.settings.agents.iter().filter(|(name, it)| can_start(name, it));
        let row = |(name, it): (_, &Profile)| {
            Ok(without_nulls(json!({ "name": name, "about": it.about })))
        };
        Ok(take_fitting(agents.map(row), MESSAGE_BYTES / 4)?.0)
    }

    fn peer(&self, session: &Session) -> Result<Value> {
        let details = self.store.session_details(session.id)?;
        let mut row = json!({
            "session_id": session.id.to_string(),
            "name": session.label().as_str(),
            "title": mask(details.title.as_deref().unwrap_or_default()),
            "machine": self.machine_of(session, &details),
            "agent": details.agent,
            "state": self.broker.state(session.id).as_str(),
            "folder": folder_of(&details),
        });
        if let Some(host) = self.store.host_name(session.machine) {
            merge(&mut row, json!({ "host": host, "address": self.address(session.id.into())? }));
        }
        Ok(row)
    }

    /// A session's machine, by the name that its own host uses.
    pub(super) fn machine_of<'a>(
        &'a self,
        session: &Session,
        details: &'a SessionDetails,
    ) -> &'a str {
        details.machine.as_deref().unwrap_or_else(|| self.store.machine_name(session.machine))
    }

    /// The other host that an exchange's asker or worker is on.
    pub(super) fn host_in(&self, exchange: &Exchange) -> Result<Option<&str>> {
        let host =
            |end: SessionId| Ok::<_, Error>(self.store.host_name(self.store.locate(end.into())?.1));
        Ok(host(exchange.worker)?.or(host(exchange.asker)?))
    }

    /// A session as the operator sees it.
    pub fn session(&self, session: &Session) -> Result<recado_api::Session> {
        self.session_with(session, &self.store.session_details(session.id)?)
    }

    pub(super) fn session_with(
        &self,
        session: &Session,
        details: &SessionDetails,
    ) -> Result<recado_api::Session> {
        let (id, presence) = (session.id, self.broker.presence(session.id));
        let host = self.store.host_name(session.machine);
        let (choice, usage) = (details.model.reported().or(details.model.chosen()), &details.usage);
        let words = details.last_turn.as_ref().map(|turn| turn.words.clone());
        Ok(recado_api::Session {
            id: id.to_string(),
            short_name: session.label().to_string(),
            title: mask(details.title.as_deref().unwrap_or_default()).into_owned(),
            machine: self.machine_of(session, details).to_owned(),
            agent: details.agent.clone(),
            state: self.broker.state(id),
            folder: folder_of(details).to_owned(),
            host: host.map(str::to_owned),
            remote_address: host.map(|_| self.address(id.into())).transpose()?,
            nickname: session.nickname.as_ref().map(ToString::to_string),
            automatic_name: session.name.to_string(),
            parent: session.parent.map(|id| id.to_string()),
            shim: presence.map(|presence| presence.shim),
            class: session.counts_as(),
            access: session.access,
            outdated: presence.is_some_and(|presence| presence.outdated),
            unread: self.broker.unread(id).count(),
            needs_you: self
                .broker
                .needs(id)
                .next()
                .map(|need| notes::why_needed(self.broker, id, need)),
            wakeable: self.broker.is_wakeable(id),
            unseen: session.attention == Attention::Unseen,
            since: timestamp(self.state_since(session, details)),
            model: usage.model.clone().or(choice.model.map(String::from)),
            effort: choice.effort.map(String::from),
            tokens: usage.own,
            tree_tokens: usage.delegates.map(|it| it.saturating_add(usage.own.unwrap_or_default())),
            last_words: words.filter(|words| !words.is_empty()),
            warning: None,
            branch: None,
            proposal: None,
        })
    }

    /// When a session entered its state. The end of a turn is stored, so that it survives a restart.
    pub(super) fn state_since(&self, session: &Session, details: &SessionDetails) -> Time {
        let ended = details.last_turn.as_ref().map(|turn| turn.ended);
        let ended =
            ended.filter(|&it| it >= session.since && self.broker.state(session.id) == State::Idle);
        ended.or(self.broker.active_at(session.id)).unwrap_or(session.since)
    }

    /// The result of `list_delegations`.
    pub(super) fn delegations_of(&self, caller: SessionId) -> Result<Value> {
        let finished = self.store.recently_finished(Some(caller), RECENTLY_FINISHED)?;
        let exchanges: Vec<_> = self.broker.exchanges_of(caller).chain(&finished).collect();
        let rows = exchanges.iter().map(|exchange| {
            let other = if exchange.asker == caller { exchange.worker } else { exchange.asker };
            let unread = self.broker.unread(caller).filter(|it| it.exchange == Some(exchange.id));
            let mut row = self.exchange_for_agent(exchange, other)?;
            let own = json!({
                "other": self.address(other.into())?,
                "other_state": self.broker.state(other).as_str(),
                "unread": unread.count(),
            });
            merge(&mut row, own);
            Ok(row)
        });
        let (rows, more) = take_fitting(rows, MESSAGE_BYTES)?;
        let mut rows: Vec<_> = exchanges.into_iter().zip(rows).collect();
        rows.sort_by_key(|(exchange, _)| exchange.id);
        let side = |asks| {
            rows.iter().filter(move |(it, _)| (it.asker == caller) == asks).map(|(_, row)| row)
        };
        Ok(without_nulls(json!({
            "as_delegator": side(true).collect::<Vec<_>>(),
            "as_delegate": side(false).collect::<Vec<_>>(),
            "more": more.then_some(true),
        })))
    }

    /// An exchange as one of its two sessions sees it. `other` is the session at the other end.
    fn exchange_for_agent(&self, exchange: &Exchange, other: SessionId) -> Result<Value> {
        let work = self.worker_details(exchange)?;
        let question = exchange.questions.first().map(|question| {
            Result::<_>::Ok(json!({ "ask_id": question.id.to_string(), "question": self.preview(question.id, PENDING_ASK_CHARS)? }))
        });
        Ok(without_nulls(json!({
            "delegation_id": exchange.id.to_string(),
            "title": self.title(exchange)?,
            "request": exchange.request,
            "status": exchange.status().as_str(),
            "last": self.last_message_preview(exchange)?,
            "pending_ask": question.transpose()?,
            "after": Some(after_of(exchange)).filter(|after| !after.is_empty()),
            "branch": work.branch,
            "changed": work.work.changed,
            "landing": self.current_landing(exchange.worker, &work)?.map(|it| it.landing.status.as_str()),
            "machine": self.store.machine_name(self.store.locate(other.into())?.1),
            "host": self.host_in(exchange)?,
        })))
    }

    pub(super) fn title(&self, exchange: &Exchange) -> Result<String> {
        let Message { text, details, .. } = self.store.message(exchange.opening)?;
        let first_line = || preview(text.trim().lines().next().unwrap_or_default(), 80);
        Ok(details.content.title.map_or_else(first_line, |title| mask(&title).into_owned()))
    }

    pub(super) fn last_message_preview(&self, exchange: &Exchange) -> Result<String> {
        let last = self.store.last_message(exchange.id)?;
        last.map_or(Ok(String::new()), |id| self.preview(id, PREVIEW_CHARS))
    }

    /// The details of an exchange's worker, or none if its checkout is private.
    pub(super) fn worker_details(&self, exchange: &Exchange) -> Result<SessionDetails> {
        if exchange.shows_checkout() {
            self.store.session_details(exchange.worker)
        } else {
            Ok(SessionDetails::default())
        }
    }

    pub(super) fn preview(&self, id: MessageId, chars: usize) -> Result<String> {
        Ok(preview(&self.store.message(id)?.text, chars))
    }

    /// A message as the operator sees it, whatever became of it.
    pub fn stored_message(&self, id: MessageId) -> Result<recado_api::Message> {
        let Message { envelope, time, text, details } = self.store.message(id)?;
        let snippet = details.any_snippet().cloned();
        let unscreened = [details.in_files.unscreened, details.in_diff.unscreened].concat();
        let Content {
            title,
            contract,
            scope,
            verdict,
            branch,
            head,
            dirty,
            changes,
            setup,
            files,
            left_out,
        } = details.content;
        Ok(recado_api::Message {
            id: id.to_string(),
            kind: envelope.kind.to_string(),
            from: self.address(envelope.from)?,
            text,
            time: timestamp(time),
            delegation_id: envelope.exchange.map(|id| id.to_string()),
            ask_id: ask_id(&envelope),
            title,
            contract,
            scope,
            verdict,
            branch,
            head,
            dirty,
            changes,
            setup,
            files,
            left_out: Some(left_out.paths).filter(|paths| !paths.is_empty()),
            more_left_out: Some(left_out.more).filter(|&more| more > 0),
            to: self.store.label(envelope.to)?,
            status: envelope.state.to_string(),
            snippet,
            unscreened,
            secret: details.secret,
        })
    }

    /// A message that waits for the operator.
    pub fn held(&self, envelope: &Envelope) -> Result<HeldMessage> {
        let message = self.store.message(envelope.id)?;
        Ok(HeldMessage {
            id: envelope.id.to_string(),
            kind: envelope.kind,
            status: envelope.state,
            from: self.store.label(envelope.from)?,
            to: self.store.label(envelope.to)?,
            preview: message_preview(&message),
            files: paths(&message),
            reason: self.why_held(envelope)?,
            expires: self.broker.expiry(envelope).map(timestamp),
        })
    }

    /// Why a message is held. For a delegation, also what it would start and where.
    pub(super) fn why_held(&self, envelope: &Envelope) -> Result<String> {
        if envelope.state == MessageState::Withheld {
            return Ok("screening withheld it".to_owned());
        }
        let why = notes::why_held(envelope, &self.store.details(envelope.id)?).unwrap_or_default();
        let Some(id) = envelope.to.session().filter(|_| envelope.kind == Kind::Brief) else {
            return Ok(why);
        };
        // The delegate of an expired brief has been archived.
        let archived = self.store.archived(Lookup::Id(id))?;
        let Some(delegate) = self.broker.session(id).or(archived.as_ref()) else { return Ok(why) };
        let SessionDetails { agent, place, work, .. } = self.store.session_details(delegate.id)?;
        let place = match place {
            Place::Fresh | Place::Copy(_) => "a new folder".to_owned(),
            Place::Folder(folder) => folder.display().to_string(),
            Place::Worktree { source, .. } if work.origin.is_some() => {
                format!("a copy of the repository at {}", source.display())
            }
            Place::Worktree { source, .. } => format!("a worktree of {}", source.display()),
        };
        let (access, machine) = (delegate.access, self.store.machine_name(delegate.machine));
        Ok(format!("{why}. It starts {agent} on {machine} in {place}, with access up to {access}"))
    }

    /// A machine as the operator sees it.
    pub fn machine(&self, machine: &Machine) -> recado_api::Machine {
        let name = |&id| self.store.machine_name(id).to_owned();
        let settings = self.settings.machines.get(machine.name.as_str());
        recado_api::Machine {
            name: machine.name.to_string(),
            state: self.broker.connection(machine.id),
            listen: settings.and_then(|it| it.listen.as_ref()).map(ToString::to_string),
            startable: machine.startable,
            reach: match &machine.reach {
                Reach::All => None,
                Reach::Only(ids) => Some(ids.iter().map(name).collect()),
            },
            sessions: self.broker.sessions().filter(|it| it.machine == machine.id).count(),
            attach: settings.map(|it| it.attach.clone()).filter(|command| !command.is_empty()),
            version: self.links.get(&machine.id).map(|link| link.release().to_owned()),
        }
    }
}
