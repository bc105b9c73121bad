//! The timeline rows that are stored for core's decisions.

use recado_core::{Address, Call, Cause, Decision, Hold, MachineId, Party, Reason, Row, Time};
use recado_store::{Entry, LANDING_KIND, PROMPT_KIND, Result, Store};
use recado_text::secrets::preview;

use super::{PromptTexts, landings, notes, refusals};

/// How many characters of a refused text or of a prompt are kept. Neither became a message, and they
/// must not fill the disk.
const KEPT_CHARS: usize = 2000;

/// Renders one of core's rows for the store.
pub fn entry(store: &Store, prompts: &PromptTexts, now: Time, row: Row<'_>) -> Result<Entry> {
    Ok(match row {
        Row::Message(envelope, decision, why) => {
            let (to_name, to_machine) = store.locate(envelope.to)?;
            let may_be_marked = decision == Decision::Relayed
                && ![Party::Recado, Party::Operator].contains(&envelope.from);
            let why = match why {
                Some(Reason::Held(hold @ Hold::Secret)) => Some(format!(
                    "{hold}: {}",
                    notes::describe_message_hold(hold, &store.details(envelope.id)?)
                )),
                None if may_be_marked => {
                    store.details(envelope.id)?.any_snippet().map(|_| "caution".to_owned())
                }
                other => other.map(|why| reason(store, why)).transpose()?,
            };
            Entry {
                to: Some(envelope.to),
                to_name,
                to_machine: Some(store.machine_name(to_machine).to_owned()),
                message: Some(envelope.id),
                exchange: envelope.exchange,
                reason: why,
                ..store.entry(
                    now,
                    envelope.kind.as_str(),
                    decision,
                    envelope.from,
                    envelope.origin,
                )?
            }
        }
        Row::Refusal(from, machine, call, to, refusal) => {
            let named = match call {
                Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                    format!("@{}", preview(Address::new(to).as_str(), 80))
                }
                _ => String::new(),
            };
            let kind = call.kind().map_or("call", |kind| kind.as_str());
            Entry {
                to: to.map(Party::Session),
                to_name: to.map_or(Ok(named), |to| store.label(to))?,
                reason: Some(reason(store, Reason::Cause(Cause::Refused(refusal)))?),
                text: Some(preview(call.text().1, KEPT_CHARS)),
                ..store.entry(now, kind, Decision::Refused, from, machine)?
            }
        }
        Row::Landing(landing, decision) => {
            let (details, author) = (store.landing(landing.id)?.details, landing.work.author);
            let why =
                landings::landing_reason(landing, &details, false).map(|why| format!("; {why}"));
            let (to_name, to_machine) = store.locate(author.into())?;
            Entry {
                to: Some(author.into()),
                to_name,
                to_machine: Some(store.machine_name(to_machine).to_owned()),
                exchange: landing.work.exchange,
                text: Some(format!(
                    "landing {} of commit {:.12} is {}",
                    landing.id, landing.head, landing.status
                )),
                reason: Some(format!(
                    "{}: {} into {}{}",
                    landing.status,
                    details.branch,
                    details.into,
                    why.unwrap_or_default()
                )),
                ..store.entry(
                    now,
                    LANDING_KIND,
                    decision,
                    landing.requester,
                    store.locate(landing.requester)?.1,
                )?
            }
        }
        Row::Prompt(id, prompt, decision) => {
            let (to_name, to_machine) = store.locate(id.into())?;
            let text = prompts.get(&(id, prompt.token));
            Entry {
                to: Some(id.into()),
                to_name,
                to_machine: Some(store.machine_name(to_machine).to_owned()),
                reason: text.map(|it| format!("prompt {}: {}", prompt.id, it.tool)),
                text: text.map(|it| preview(&it.detail, KEPT_CHARS)),
                ..store.entry(now, PROMPT_KIND, decision, Party::Operator, MachineId::LOCAL)?
            }
        }
        Row::Refusals(from, machine, code, count) => Entry {
            reason: Some(code.to_string()),
            text: Some(format!("{count} more sends were refused with {code}")),
            ..store.entry(now, "summary", Decision::Refused, from, machine)?
        },
        Row::ClassChanges(id, machine, count, class) => Entry {
            to: Some(Party::Recado),
            to_name: store.label(Party::Recado)?,
            text: Some(format!("its permission class changed {count} more times, and is {class}")),
            ..store.entry(now, "class", Decision::Relayed, id.into(), machine)?
        },
        Row::Class(id, machine, before, after) => Entry {
            to: Some(Party::Recado),
            to_name: store.label(Party::Recado)?,
            text: Some(format!("its permission class changed from {before} to {after}")),
            ..store.entry(now, "class", Decision::Relayed, id.into(), machine)?
        },
    })
}

/// Renders the reason for a decision. Any quoted text must come after a colon, because the exporter
/// cuts a reason there when it leaves texts out.
fn reason(store: &Store, reason: Reason<'_>) -> Result<String> {
    Ok(match reason {
        Reason::Flagged => "flagged: screening found a hit, and it was let through".into(),
        Reason::Held(hold) => notes::hold_reason(hold),
        Reason::OnPeer(host) => {
            format!("there: that is for the operator of {} to decide", store.machine_name(host))
        }
        Reason::Always => "always, for this sender and recipient".into(),
        Reason::Settings => "what held it no longer applies".into(),
        Reason::Withdrawn => "withdrawn: its exchange or its recipient ended".into(),
        Reason::Unseen => "not shown: its recipient had not seen the exchange".into(),
        Reason::Cause(Cause::Refused(refusal)) => {
            format!("{}: {}", refusal.code(), refusals::describe_refusal(store, refusal)?)
        }
        Reason::Cause(cause) => notes::describe_cause(store, cause)?,
    })
}
