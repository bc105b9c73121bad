//! The result of each tool.

use recado_api::DeliveredChanges;
use recado_core::limits::MESSAGE_BYTES;
use recado_core::{
    Batch, Call, CallId, Envelope, ExchangeId, Kind, Mail, MessageId, MessageState, Party,
    Progress, Reply, Status,
};
use recado_profile::Place;
use recado_store::{Details, Result};
use recado_transfer::LeftOut;
use rusqlite::OptionalExtension;
use serde_json::{Value, json};

use super::{Renderer, merge, notes, secrets, without_nulls};

/// The call that a reply answers.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub from: Party,
    pub id: CallId,
    /// The inbox folder of the caller's machine.
    pub inbox: &'a str,
    /// The call itself, if it is answered in the step in which it arrived.
    pub call: Option<&'a Call<'a>>,
}

impl CallContext<'_> {
    /// The caller's own folder in the inbox. Only sessions have one.
    fn own_inbox(&self) -> String {
        self.from.session().map_or_else(String::new, |id| format!("{}/{id}", self.inbox))
    }
}

/// A tool's result, with what the shim needs in order to deliver it.
#[derive(Debug, Default)]
pub struct ToolResult {
    pub result: Value,
    pub refused: bool,
    /// The unread messages in it.
    pub unread: Batch,
    /// The path and the contents of each file that holds a text too long for the result.
    pub overflow: Vec<(String, String)>,
}

impl Renderer<'_> {
    /// Renders the broker's reply to a call.
    pub fn tool_result(&self, context: CallContext<'_>, reply: Reply) -> Result<ToolResult> {
        let mut tool_result =
            ToolResult { refused: matches!(reply, Reply::Refused(_)), ..ToolResult::default() };
        let result = match (reply, context.from.session()) {
            (Reply::Refused(refusal), _) => self.refusal(context, refusal)?,
            (Reply::Status, _) => self.status(context.from)?,
            (Reply::Peers, Some(caller)) => match context.call {
                Some(&Call::ListPeers { query, missing }) => self.peers(caller, query, missing)?,
                _ => self.peers(caller, None, None)?,
            },
            (Reply::Exchanges, Some(caller)) => self.delegations_of(caller)?,
            (Reply::History(exchange), Some(caller)) => {
                let (messages, more) =
                    self.history(caller, exchange, &context.own_inbox(), &mut tool_result)?;
                without_nulls(json!({ "messages": messages, "more": more.then_some(true) }))
            }
            (Reply::Inbox(exchange, mail), _) => {
                self.inbox(context, exchange, &mail, &mut tool_result)?
            }
            (Reply::Sent { message, progress, mail }, _) => {
                self.sent(context, message, progress, &mail, &mut tool_result)?
            }
            (Reply::Concluded { exchange, set_aside }, _) => self.concluded(exchange, set_aside)?,
            (Reply::Landing(id), _) => self.merge_result(id)?,
            (
                Reply::Done
                | Reply::Group
                | Reply::Work(_)
                | Reply::Peers
                | Reply::Exchanges
                | Reply::History(_),
                _,
            ) => json!({}),
        };
        Ok(ToolResult { result, ..tool_result })
    }

    fn inbox(
        &self,
        context: CallContext<'_>,
        only: Option<ExchangeId>,
        mail: &Mail,
        tool_result: &mut ToolResult,
    ) -> Result<Value> {
        let mut result = json!({ "messages": [] });
        merge(&mut result, self.mail(context, mail, tool_result)?);
        if mail.messages.is_empty() && !matches!(context.call, Some(Call::ReadInbox { .. })) {
            merge(&mut result, self.explain_empty_wait(context.from, only)?);
        }
        Ok(result)
    }

    /// The messages that a call has leased, other than its own reply.
    fn mail(
        &self,
        context: CallContext<'_>,
        mail: &Mail,
        tool_result: &mut ToolResult,
    ) -> Result<Value> {
        let others = mail.messages.iter().filter(|&&id| Some(id) != mail.reply);
        let messages = others
            .map(|&id| self.message_within(id, MESSAGE_BYTES, &context.own_inbox(), tool_result));
        let messages =
            Some(messages.collect::<Result<Vec<_>>>()?).filter(|messages| !messages.is_empty());
        Ok(without_nulls(json!({ "messages": messages, "more": mail.more.then_some(true) })))
    }

    /// Explains why a wait returned nothing, if its exchange is over or a worker is stuck.
    fn explain_empty_wait(&self, caller: Party, only: Option<ExchangeId>) -> Result<Value> {
        let mut landings =
            self.broker.landings().filter(|it| only.is_some() && it.work.exchange == only);
        if let Some(landing) = landings.next() {
            return Ok(
                json!({ "next": format!("Its landing {} is {}. A note will give the outcome.", landing.id, landing.status) }),
            );
        }
        if let Some(id) = only.filter(|&id| self.broker.exchange(id).is_none()) {
            // An exchange whose opening message was refused has no record.
            let status =
                self.store.exchange(id).optional()?.map_or(Status::Failed, |it| it.status());
            return Ok(
                json!({ "status": status.as_str(), "next": format!("The exchange is over: {status}.") }),
            );
        }
        let own = caller.session().into_iter().flat_map(|id| self.broker.exchanges_of(id));
        let awaited =
            own.filter(|it| caller == it.asker.into() && only.is_none_or(|id| id == it.id));
        let mut sentences = Vec::new();
        for exchange in awaited.filter(|exchange| exchange.status() != Status::Delivered) {
            if let Some(why) = notes::why_stuck(self.broker, exchange) {
                sentences.push(format!(
                    "{} ({}) {why}.",
                    self.store.label(exchange.worker)?,
                    exchange.id
                ));
            }
        }
        Ok(without_nulls(
            json!({ "next": Some(sentences.join(" ")).filter(|sentences| !sentences.is_empty()) }),
        ))
    }

    /// The result of a call that sent a message.
    fn sent(
        &self,
        context: CallContext<'_>,
        id: MessageId,
        progress: Progress,
        mail: &Mail,
        tool_result: &mut ToolResult,
    ) -> Result<Value> {
        let envelope = self.store.envelope(id)?.ok_or(recado_store::Error::QueryReturnedNoRows)?;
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
        let is_notable =
            envelope.files || envelope.hold.is_some() || envelope.kind == Kind::Deliver;
        let details = if is_notable { self.store.details(id)? } else { Details::default() };
        let mut left_out = details.content.left_out.clone();
        if let Some(reply) = mail.reply {
            let LeftOut { paths, more } = self.store.details(reply)?.content.left_out;
            left_out.paths.extend(paths);
            left_out.more += more;
            let mut reply =
                self.message_within(reply, MESSAGE_BYTES, &context.own_inbox(), tool_result)?;
            result[if envelope.kind == Kind::Ask { "answer" } else { "reply" }] =
                reply["text"].take();
            for field in ["truncated", "text_file", "files", "from", "caution", "unscreened"] {
                result[field] = reply[field].take();
            }
        }
        merge(&mut result, self.mail(context, mail, tool_result)?);
        merge(&mut result, self.progress(&envelope, &details, progress, mail)?);
        merge(&mut result, json!(left_out));
        if details.content.changes != DeliveredChanges::default() {
            result["head"] = json!(details.content.head);
            merge(&mut result, json!(details.content.changes));
        }
        let has_warning = |id| self.broker.unread(id).any(|it| it.quiet);
        let advice = [
            (!details.not_committed.is_empty(), secrets::NOT_COMMITTED_ADVICE),
            (
                details.content.left_out.paths.len() > details.not_committed.paths.len(),
                secrets::LEFT_OUT_ADVICE,
            ),
            // A note that wakes nobody would otherwise be read only after the work is done.
            (
                envelope.kind == Kind::Report && context.from.session().is_some_and(has_warning),
                "You have a note from Recado; call read_inbox.",
            ),
        ];
        let advice = advice.into_iter().filter_map(|(applies, text)| applies.then_some(text));
        let next = Vec::from_iter(result["next"].as_str().into_iter().chain(advice)).join(" ");
        result["next"] = json!(Some(next).filter(|next| !next.is_empty()));
        Ok(without_nulls(result))
    }

    /// How far a message has got, and what its sender might do next.
    fn progress(
        &self,
        envelope: &Envelope,
        details: &Details,
        progress: Progress,
        mail: &Mail,
    ) -> Result<Value> {
        let awaits_reply =
            matches!(envelope.kind, Kind::Request | Kind::Ask) && mail.reply.is_none();
        let host = self.store.host_name(self.store.locate(envelope.to)?.1);
        let held_here = envelope.hold.filter(|_| envelope.state != MessageState::HeldOnPeer);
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
            (Progress::Waiting, ..) => json!({
                "next": "It starts once those delegations have landed, so merge each when it has delivered. A note will tell you.",
            }),
            (Progress::Held, Some(hold), _) => {
                let why = notes::describe_message_hold(hold, details);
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
            _ if awaits_reply && mail.messages.is_empty() => {
                let mut fields = json!({ "next": "Nothing has come yet. Call wait, or carry on: you will be woken." });
                merge(&mut fields, self.explain_empty_wait(envelope.from, envelope.exchange)?);
                fields
            }
            _ if awaits_reply => {
                json!({ "next": "Deal with these messages, then call wait for your own reply." })
            }
            _ => json!({}),
        })
    }

    /// The fields that the result of `delegate` has about the exchange and the delegate.
    fn delegated(&self, id: ExchangeId) -> Result<Value> {
        let exchange = self.store.exchange(id)?;
        let mut result =
            json!({ "delegation_id": id.to_string(), "status": exchange.status().as_str() });
        if exchange.phase.is_unseen() {
            return Ok(result);
        }
        let details = self.store.session_details(exchange.worker)?;
        let left_behind =
            "Your folder has uncommitted changes, which the delegate's worktree does not have.";
        let warnings = details
            .left_behind
            .then_some(left_behind)
            .into_iter()
            .chain(details.work.warning.as_deref());
        let warning = Some(Vec::from_iter(warnings).join(" ")).filter(|it| !it.is_empty());
        let is_shared = matches!(details.place, Place::Worktree { .. })
            && details.folder.is_some()
            && details.branch.is_none();
        let delegate = json!({
            "child_session": exchange.worker.to_string(),
            "name": self.store.label(exchange.worker)?.trim_start_matches('@'),
            "branch": details.branch,
            "folder": details.folder,
            "shared": is_shared.then_some(true),
        "warning": warning,
            "next": details.not_started.map(|cause| format!("It could not be started: {}", notes::quoted(&cause))),
        });
        merge(&mut result, delegate);
        Ok(result)
    }

    /// The result of ending an exchange. `set_aside` is its closing text, if that was not relayed.
    fn concluded(&self, id: ExchangeId, set_aside: Option<MessageId>) -> Result<Value> {
        let mut result = json!({ "delegation_id": id.to_string(), "status": self.store.exchange(id)?.status().as_str() });
        let Some(message) = set_aside.map(|id| self.store.message(id)).transpose()? else {
            return Ok(result);
        };
        let outcome = match message.envelope.state {
            MessageState::Held => json!({
                "held": true,
                "secret": message.details.secret,
                "next": "It took effect. Its text waits for the operator.",
            }),
            MessageState::Withheld => json!({
                "withheld": true,
                "message_id": message.envelope.id.to_string(),
                "snippet": message.details.snippet,
                "next": "It took effect, but screening withheld its text.",
            }),
            _ => {
                let why =
                    message.details.failure.map(|cause| format!(": {}", notes::quoted(&cause)));
                json!({ "next": format!("It took effect, without its text{}.", why.unwrap_or_default()) })
            }
        };
        merge(&mut result, without_nulls(outcome));
        Ok(result)
    }
}
