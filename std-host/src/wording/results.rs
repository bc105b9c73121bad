//! The result of each tool.

use recado_core::limits::MESSAGE_BYTES;
use recado_core::{
    Batch, Call, CallId, Envelope, ExchangeId, Kind, Mail, MessageId, Party, Progress, Reply,
    Standing, Status,
};
use rusqlite::OptionalExtension;
use serde_json::{Value, json};

use super::{View, merge, notes, secrets, sparse};
use crate::files::LeftOut;
use crate::store::{Details, Result};

/// The call that a reply answers.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub from: Party,
    pub id: CallId,
    /// The inbox folder of the caller's machine.
    pub inbox: &'a str,
    /// The call itself, if it is answered in the step that brought it.
    pub call: Option<&'a Call<'a>>,
}

impl Asked<'_> {
    /// The caller's own folder in that. Only a session is sent mail.
    fn own_inbox(&self) -> String {
        self.from.session().map_or_else(String::new, |id| format!("{}/{id}", self.inbox))
    }
}

/// A result, and what the shim needs to hand it on.
#[derive(Debug, Default)]
pub struct Outcome {
    pub result: Value,
    pub refused: bool,
    /// The unread messages in it.
    pub unread: Batch,
    /// The path and the text of each file that it names as the whole of a text.
    pub overflow: Vec<(String, String)>,
}

impl View<'_> {
    /// Words a reply.
    pub fn outcome(&self, asked: Asked<'_>, reply: Reply) -> Result<Outcome> {
        let mut outcome =
            Outcome { refused: matches!(reply, Reply::Refused(_)), ..Outcome::default() };
        let result = match (reply, asked.from.session()) {
            (Reply::Refused(refusal), _) => self.refusal(asked, refusal)?,
            (Reply::Status, _) => self.status(asked.from)?,
            (Reply::Peers, Some(caller)) => {
                let query =
                    if let Some(Call::ListPeers { query }) = asked.call { *query } else { None };
                self.peers(caller, query)?
            }
            (Reply::Exchanges, Some(caller)) => self.delegations_of(caller)?,
            (Reply::History(exchange), Some(caller)) => {
                let (messages, more) =
                    self.history(caller, exchange, &asked.own_inbox(), &mut outcome)?;
                sparse(json!({ "messages": messages, "more": more.then_some(true) }))
            }
            (Reply::Inbox(exchange, mail), _) => {
                self.inbox(asked, exchange, &mail, &mut outcome)?
            }
            (Reply::Sent { message, progress, mail }, _) => {
                self.sent(asked, message, progress, &mail, &mut outcome)?
            }
            (Reply::Concluded { exchange, set_aside }, _) => self.concluded(exchange, set_aside)?,
            (Reply::Done | Reply::Peers | Reply::Exchanges | Reply::History(_), _) => json!({}),
        };
        Ok(Outcome { result, ..outcome })
    }

    fn inbox(
        &self,
        asked: Asked<'_>,
        only: Option<ExchangeId>,
        mail: &Mail,
        outcome: &mut Outcome,
    ) -> Result<Value> {
        let mut result = json!({ "messages": [] });
        merge(&mut result, self.mail(asked, mail, outcome)?);
        if mail.messages.is_empty() && !matches!(asked.call, Some(Call::ReadInbox { .. })) {
            merge(&mut result, self.nothing_came(asked.from, only)?);
        }
        Ok(result)
    }

    /// The messages that a call has taken, other than its own reply.
    fn mail(&self, asked: Asked<'_>, mail: &Mail, outcome: &mut Outcome) -> Result<Value> {
        let others = mail.messages.iter().filter(|&&id| Some(id) != mail.reply);
        let messages =
            others.map(|&id| self.fitted(id, MESSAGE_BYTES, &asked.own_inbox(), outcome));
        let messages =
            Some(messages.collect::<Result<Vec<_>>>()?).filter(|messages| !messages.is_empty());
        Ok(sparse(json!({ "messages": messages, "more": mail.more.then_some(true) })))
    }

    /// Why a wait may have come to nothing: its exchange is over, or a worker is stuck.
    fn nothing_came(&self, caller: Party, only: Option<ExchangeId>) -> Result<Value> {
        if let Some(id) = only.filter(|&id| self.broker.exchange(id).is_none()) {
            // One whose opening was refused has left no record.
            let status =
                self.store.exchange(id).optional()?.map_or(Status::Failed, |it| it.status());
            return Ok(
                json!({ "status": status.as_str(), "next": format!("The exchange is over: {status}.") }),
            );
        }
        let own = caller.session().into_iter().flat_map(|id| self.broker.exchanges_of(id));
        let awaited =
            own.filter(|it| caller == it.asker.into() && only.is_none_or(|id| id == it.id));
        let mut words = Vec::new();
        for exchange in awaited.filter(|exchange| exchange.status() != Status::Delivered) {
            if let Some(why) = notes::why_stuck(self.broker, exchange) {
                words.push(format!(
                    "{} ({}) {why}.",
                    self.store.label(exchange.worker)?,
                    exchange.id
                ));
            }
        }
        Ok(sparse(json!({ "next": Some(words.join(" ")).filter(|words| !words.is_empty()) })))
    }

    fn sent(
        &self,
        asked: Asked<'_>,
        id: MessageId,
        progress: Progress,
        mail: &Mail,
        outcome: &mut Outcome,
    ) -> Result<Value> {
        let envelope = self.store.envelope(id)?.ok_or(crate::store::Error::QueryReturnedNoRows)?;
        let mut result = match (envelope.kind, envelope.exchange) {
            (Kind::Request, Some(exchange)) => {
                json!({ "request_id": exchange.to_string(), "replied": mail.reply.is_some() })
            }
            (Kind::Ask, _) => json!({ "ask_id": id.to_string(), "answered": mail.reply.is_some() }),
            (Kind::Brief, Some(exchange)) => self.delegated(exchange)?,
            (Kind::Message, _) => {
                json!({ "message_id": id.to_string(), "status": if progress == Progress::Held { "held" } else { "queued" } })
            }
            _ => json!({ "message_id": id.to_string() }),
        };
        let is_notable = envelope.files || envelope.hold.is_some();
        let details = if is_notable { self.store.details(id)? } else { Details::default() };
        let mut left_out = details.content.left_out.clone();
        if let Some(reply) = mail.reply {
            let LeftOut { paths, more } = self.store.details(reply)?.content.left_out;
            left_out.paths.extend(paths);
            left_out.more += more;
            let mut reply = self.fitted(reply, MESSAGE_BYTES, &asked.own_inbox(), outcome)?;
            result[if envelope.kind == Kind::Ask { "answer" } else { "reply" }] =
                reply["text"].take();
            for field in ["truncated", "text_file", "files", "from"] {
                result[field] = reply[field].take();
            }
        }
        merge(&mut result, self.mail(asked, mail, outcome)?);
        merge(&mut result, self.progress(&envelope, &details, progress, mail)?);
        merge(&mut result, json!(left_out));
        if !details.content.left_out.paths.is_empty() {
            let next = result["next"].as_str().into_iter().chain([secrets::LEFT_OUT_ADVICE]);
            result["next"] = next.collect::<Vec<_>>().join(" ").into();
        }
        Ok(sparse(result))
    }

    /// How far a message has come, and what its sender might do next.
    fn progress(
        &self,
        envelope: &Envelope,
        details: &Details,
        progress: Progress,
        mail: &Mail,
    ) -> Result<Value> {
        let awaits = matches!(envelope.kind, Kind::Request | Kind::Ask) && mail.reply.is_none();
        let host = self.store.host_name(self.store.locate(envelope.to)?.1);
        let held_here = envelope.hold.filter(|_| envelope.standing != Standing::HeldThere);
        Ok(match (progress, held_here, host) {
            (Progress::Queued, _, Some(host)) => json!({
                "status": "queued",
                "link": "down",
                "next": format!(
                    "The link to {host} is down. It goes when that is back, and a note will give \
                     the outcome; do not send it again."
                ),
            }),
            (Progress::Sending | Progress::Queued, ..) => json!({
                "sending": true,
                "next": "It is still on its way. A note will give the outcome; do not send it again.",
            }),
            (Progress::Held, Some(hold), _) => {
                let why = notes::hold_of(hold, details);
                json!({
                    "held": true,
                    "secret": details.secret,
                    "next": format!("It waits for the operator: {why}. A note will give the outcome."),
                })
            }
            (Progress::Held, None, Some(host)) => json!({
                "held": true,
                "next": format!("It waits for the operator of {host}. A note will give the outcome."),
            }),
            _ if awaits && mail.messages.is_empty() => {
                let mut fields = json!({ "next": "Nothing has come yet. Call wait, or carry on: you will be woken." });
                merge(&mut fields, self.nothing_came(envelope.from, envelope.exchange)?);
                fields
            }
            _ if awaits => {
                json!({ "next": "Deal with these messages, then call wait for your own reply." })
            }
            _ => json!({}),
        })
    }

    fn delegated(&self, id: ExchangeId) -> Result<Value> {
        let exchange = self.store.exchange(id)?;
        let mut result =
            json!({ "delegation_id": id.to_string(), "status": exchange.status().as_str() });
        if exchange.phase.is_unseen() {
            return Ok(result);
        }
        let dossier = self.store.dossier(exchange.worker)?;
        let warning =
            "Your folder has uncommitted changes, which the delegate's worktree does not have.";
        let delegate = json!({
            "child_session": exchange.worker.to_string(),
            "name": self.store.label(exchange.worker)?.trim_start_matches('@'),
            "branch": dossier.branch,
            "folder": dossier.folder,
            "warning": dossier.left_behind.then_some(warning),
            "next": dossier.not_started.map(|cause| format!("It could not be started: {}", notes::quoted(&cause))),
        });
        merge(&mut result, delegate);
        Ok(result)
    }

    fn concluded(&self, id: ExchangeId, set_aside: Option<MessageId>) -> Result<Value> {
        let mut result = json!({ "delegation_id": id.to_string(), "status": self.store.exchange(id)?.status().as_str() });
        let Some(text) = set_aside.map(|id| self.store.message(id)).transpose()? else {
            return Ok(result);
        };
        let fate = match text.envelope.standing {
            Standing::Held => json!({
                "held": true,
                "secret": text.details.secret,
                "next": "It took effect. Its text waits for the operator.",
            }),
            Standing::Withheld => json!({
                "withheld": true,
                "message_id": text.envelope.id.to_string(),
                "snippet": text.details.snippet,
                "next": "It took effect, but screening withheld its text.",
            }),
            _ => {
                let why = text.details.failure.map(|cause| format!(": {}", notes::quoted(&cause)));
                json!({ "next": format!("It took effect, without its text{}.", why.unwrap_or_default()) })
            }
        };
        merge(&mut result, sparse(fate));
        Ok(result)
    }
}
