//! Lists of sessions, exchanges, held messages and machines.

use std::collections::HashMap;

use recado_core::limits::MESSAGE_BYTES;
use recado_core::{
    Envelope, Exchange, Kind, Lookup, Machine, MessageId, Role, Session, SessionId, Standing, State,
};
use recado_shim::guest::Place;
use recado_shim::secrets::{mask, preview};
use serde_json::{Value, json};

use super::{View, merge, notes, sparse, timestamp, width};
use crate::store::{Dossier, Error, Message, Result};

/// Characters in the preview of a text.
pub(super) const PREVIEW_CHARS: usize = 200;
/// Characters of a pending question.
pub(super) const ASK_CHARS: usize = 1000;
/// Finished exchanges that an agent still sees listed.
const LATELY_FINISHED: u32 = 20;

/// Takes as many rows as fit in `room`, and says whether that left any out.
fn fitting(
    rows: impl Iterator<Item = Result<Value>>,
    mut room: usize,
) -> Result<(Vec<Value>, bool)> {
    let mut taken = Vec::new();
    for row in rows {
        let row = row?;
        let Some(left) = room.checked_sub(width(&row) + 1) else { return Ok((taken, true)) };
        room = left;
        taken.push(row);
    }
    Ok((taken, false))
}

/// Where a session works, or is to.
pub fn folder_of(dossier: &Dossier) -> &str {
    let planned = if let Place::Folder(folder) = &dossier.place { folder.to_str() } else { None };
    dossier.folder.as_deref().or(planned).unwrap_or_default()
}

/// The beginning of a message, after its title if it is a brief.
pub(super) fn gist(message: &Message) -> String {
    let Message { envelope, text, details, .. } = message;
    match details.content.title.as_ref().filter(|_| envelope.kind == Kind::Brief) {
        Some(title) => preview(&format!("{title}: {text}"), PREVIEW_CHARS),
        None => preview(text, PREVIEW_CHARS),
    }
}

/// A message's files as its sender named them, for a list.
pub(super) fn paths(message: &Message) -> Vec<String> {
    message.details.paths.iter().map(|path| mask(path).into_owned()).collect()
}

impl View<'_> {
    pub(super) fn peers(&self, caller: SessionId, query: Option<&str>) -> Result<Value> {
        let query = query.map(|query| query.trim().trim_start_matches('@').to_lowercase());
        let fits = |row: &Value| {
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
        let room = MESSAGE_BYTES.saturating_sub(width(&json!([you, machines])));

        // If not all fit, the living matter more, and no machine's crowd hides another's few.
        let mut places = HashMap::<_, usize>::new();
        let ranked = self.broker.peers(caller.into()).map(|it| {
            let has_ended = self.broker.state(it.id) == State::Ended;
            let place = places.entry((it.machine, has_ended)).or_default();
            *place += 1;
            ((has_ended, *place), it)
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        let rows = ranked.into_iter().map(|(_, session)| self.peer(session));
        let (peers, more) = fitting(rows.filter(|row| row.as_ref().map_or(true, fits)), room)?;
        Ok(sparse(
            json!({ "you": you, "peers": peers, "machines": machines, "more": more.then_some(true) }),
        ))
    }

    fn peer(&self, session: &Session) -> Result<Value> {
        let dossier = self.store.dossier(session.id)?;
        let mut row = json!({
            "session_id": session.id.to_string(),
            "name": session.label().as_str(),
            "title": mask(dossier.title.as_deref().unwrap_or_default()),
            "machine": self.machine_of(session, &dossier),
            "agent": dossier.agent,
            "state": self.broker.state(session.id).as_str(),
            "folder": folder_of(&dossier),
        });
        if let Some(host) = self.store.host_name(session.machine) {
            merge(&mut row, json!({ "host": host, "address": self.address(session.id.into())? }));
        }
        Ok(row)
    }

    /// A session's machine, as its own host calls it.
    pub(super) fn machine_of<'a>(&'a self, session: &Session, dossier: &'a Dossier) -> &'a str {
        dossier.machine.as_deref().unwrap_or_else(|| self.store.machine_name(session.machine))
    }

    /// The other host that one end of an exchange is on.
    pub(super) fn host_in(&self, exchange: &Exchange) -> Result<Option<&str>> {
        let host =
            |end: SessionId| Ok::<_, Error>(self.store.host_name(self.store.locate(end.into())?.1));
        Ok(host(exchange.worker)?.or(host(exchange.asker)?))
    }

    /// A session as the operator sees it.
    pub fn session(&self, session: &Session) -> Result<Value> {
        let (id, mut row) = (session.id, self.peer(session)?);
        let more = json!({
            "nickname": session.nickname.as_ref().map(|name| name.as_str()),
            "automatic_name": session.name.as_str(),
            "parent": session.parent.map(|id| id.to_string()),
            "shim": self.broker.presence(id).map(|presence| presence.shim),
            "class": session.counts_as().as_str(),
            "access": session.access.as_str(),
            "outdated": self.broker.presence(id).is_some_and(|presence| presence.outdated),
            "unread": self.broker.unread(id).count(),
            "needs_you": self.broker.needs(id).next().map(|need| notes::why_needed(self.broker, id, need)),
            "wakeable": self.broker.is_wakeable(id),
        });
        merge(&mut row, more);
        Ok(row)
    }

    pub(super) fn delegations_of(&self, caller: SessionId) -> Result<Value> {
        let finished = self.store.lately_finished(Some(caller), LATELY_FINISHED)?;
        let exchanges: Vec<_> = self.broker.exchanges_of(caller).chain(&finished).collect();
        let rows = exchanges.iter().map(|exchange| {
            let other = if exchange.asker == caller { exchange.worker } else { exchange.asker };
            let unread = self.broker.unread(caller).filter(|it| it.exchange == Some(exchange.id));
            let mut row = self.exchange(exchange, other)?;
            let own = json!({
                "other": self.address(other.into())?,
                "other_state": self.broker.state(other).as_str(),
                "unread": unread.count(),
            });
            merge(&mut row, own);
            Ok(row)
        });
        let (rows, more) = fitting(rows, MESSAGE_BYTES)?;
        let mut rows: Vec<_> = exchanges.into_iter().zip(rows).collect();
        rows.sort_by_key(|(exchange, _)| exchange.id);
        let side = |asks| {
            rows.iter().filter(move |(it, _)| (it.asker == caller) == asks).map(|(_, row)| row)
        };
        Ok(sparse(json!({
            "as_delegator": side(true).collect::<Vec<_>>(),
            "as_delegate": side(false).collect::<Vec<_>>(),
            "more": more.then_some(true),
        })))
    }

    /// An exchange as the operator sees it.
    pub fn delegation(&self, exchange: &Exchange) -> Result<Value> {
        let mut row = self.exchange(exchange, exchange.worker)?;
        let ends = json!({ "asker": self.store.label(exchange.asker)?, "worker": self.store.label(exchange.worker)? });
        merge(&mut row, ends);
        Ok(row)
    }

    /// What every view of an exchange has. Its machine is that of the end that is looked at.
    fn exchange(&self, exchange: &Exchange, end: SessionId) -> Result<Value> {
        let question = exchange.questions.first().map(|question| {
            Result::<_>::Ok(json!({ "ask_id": question.id.to_string(), "question": self.preview(question.id, ASK_CHARS)? }))
        });
        Ok(sparse(json!({
            "delegation_id": exchange.id.to_string(),
            "title": self.title(exchange)?,
            "request": exchange.request,
            "status": exchange.status().as_str(),
            "last": self.last_word(exchange)?,
            "pending_ask": question.transpose()?,
            "branch": self.branch(exchange)?,
            "machine": self.store.machine_name(self.store.locate(end.into())?.1),
            "host": self.host_in(exchange)?,
        })))
    }

    pub(super) fn title(&self, exchange: &Exchange) -> Result<String> {
        let Message { text, details, .. } = self.store.message(exchange.opening)?;
        let first_line = || preview(text.trim().lines().next().unwrap_or_default(), 80);
        Ok(details.content.title.map_or_else(first_line, |title| mask(&title).into_owned()))
    }

    pub(super) fn last_word(&self, exchange: &Exchange) -> Result<String> {
        let last = self.store.last_word(exchange.id)?;
        last.map_or(Ok(String::new()), |id| self.preview(id, PREVIEW_CHARS))
    }

    pub(super) fn branch(&self, exchange: &Exchange) -> Result<Option<String>> {
        Ok(if exchange.shows_checkout() {
            self.store.dossier(exchange.worker)?.branch
        } else {
            None
        })
    }

    pub(super) fn preview(&self, id: MessageId, chars: usize) -> Result<String> {
        Ok(preview(&self.store.message(id)?.text, chars))
    }

    /// A message as the operator sees it, whatever became of it.
    pub fn shown(&self, id: MessageId) -> Result<Value> {
        let message = self.store.message(id)?;
        let mut row = self.message(&message)?;
        let fate = json!({
            "to": self.store.label(message.envelope.to)?,
            "status": message.envelope.standing.as_str(),
            "snippet": message.details.snippet,
            "secret": message.details.secret,
        });
        merge(&mut row, sparse(fate));
        Ok(row)
    }

    /// A message that waits for the operator.
    pub fn held(&self, envelope: &Envelope) -> Result<Value> {
        let message = self.store.message(envelope.id)?;
        Ok(json!({
            "id": envelope.id.to_string(),
            "kind": envelope.kind.as_str(),
            "status": envelope.standing.as_str(),
            "from": self.store.label(envelope.from)?,
            "to": self.store.label(envelope.to)?,
            "preview": gist(&message),
            "files": paths(&message),
            "reason": self.why_held(envelope)?,
            "expires": self.broker.expiry(envelope).map(timestamp),
        }))
    }

    /// Why a message is held, and for a delegation what it would start, and where.
    pub(super) fn why_held(&self, envelope: &Envelope) -> Result<String> {
        if envelope.standing == Standing::Withheld {
            return Ok("screening withheld it".to_owned());
        }
        let why = notes::why_held(envelope, &self.store.details(envelope.id)?).unwrap_or_default();
        let Some(id) = envelope.to.session().filter(|_| envelope.kind == Kind::Brief) else {
            return Ok(why);
        };
        // The delegate of an expired brief has been archived.
        let archived = self.store.archived(Lookup::Id(id))?;
        let Some(delegate) = self.broker.session(id).or(archived.as_ref()) else { return Ok(why) };
        let Dossier { agent, place, .. } = self.store.dossier(delegate.id)?;
        let place = match place {
            Place::Fresh => "a new folder".to_owned(),
            Place::Folder(folder) => folder.display().to_string(),
            Place::Worktree { source, .. } => format!("a worktree of {}", source.display()),
        };
        let (access, machine) = (delegate.access, self.store.machine_name(delegate.machine));
        Ok(format!("{why}. It starts {agent} on {machine} in {place}, with access up to {access}"))
    }

    /// A machine, with its state and its reach: `null` for all. Or another host.
    pub fn machine(&self, machine: &Machine) -> Value {
        if machine.role != Role::Guest {
            return self.host_row(machine);
        }
        let settings = self.settings.machines.get(machine.name.as_str());
        let mut row = json!(self.machine_row(machine));
        row["attach"] = json!(settings.map(|it| &it.attach).filter(|command| !command.is_empty()));
        row
    }
}
