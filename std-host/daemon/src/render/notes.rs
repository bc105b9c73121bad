//! The text of what the host tells sessions and the operator.
//!
//! Agents trust a note as Recado's own, so it never contains a peer's text. It has only names, ids,
//! the reader's own paths, and the quoted output of a program that failed.

use recado_api::{local_time, timestamp};
use recado_core::limits::{HELD, NOTICES, RESUMES};
use recado_core::{
    Broker, Cause, Code, Envelope, Exchange, ExchangeId, Halt, Hold, Need, Note, Obstacle, Refusal,
    SessionId, State, Status,
};
use recado_store::{Details, Result, Store};
use recado_text::excerpt::clip;
use recado_text::printable_line;
use recado_text::secrets::mask;

use super::{landings, refusals, secrets};

/// The text of a note.
pub fn note(store: &Store, note: Note<'_>) -> Result<String> {
    let yours = |it: &Envelope| {
        Result::<_>::Ok(format!("Your {} {} to {}", it.kind, it.id, store.label(it.to)?))
    };
    let left_out = match note {
        Note::Relayed(it) | Note::Held(it, _) | Note::HeldOnPeer(it, _) => {
            secrets::left_out(&store.details(it.id)?.content.left_out)
        }
        _ => String::new(),
    };
    let text = match note {
        Note::Relayed(it) if it.approved => {
            format!("{} was approved by the operator, and relayed.", yours(it)?)
        }
        Note::Relayed(it) if it.hold.is_some() => {
            format!("{} was approved by a change of settings, and relayed.", yours(it)?)
        }
        Note::Relayed(it) => format!("{} has been relayed.", yours(it)?),
        Note::Held(it, why) => format!(
            "{} is held for the operator: {}.",
            yours(it)?,
            describe_message_hold(why, &store.details(it.id)?)
        ),
        Note::HeldOnPeer(it, host) => {
            format!("{} is held for the operator of {}.", yours(it)?, store.machine_name(host))
        }
        Note::NotSent(it, why) => {
            let failed = if it.kind.opens_exchange() { " The exchange has failed." } else { "" };
            let snippet = match why {
                Cause::Refused(Refusal::Withheld(id)) => store.details(id)?.snippet,
                Cause::Refused(Refusal::OnPeer(_, Code::Withheld)) => store.details(it.id)?.snippet,
                _ => None,
            };
            let snippet =
                snippet.map(|snippet| format!(" The part was: {snippet:?}")).unwrap_or_default();
            let may_be_approved = matches!(why, Cause::Expired | Cause::Displaced)
                && (it.awaits_late_decision() || it.awaits_peer_decision());
            let late = if may_be_approved {
                " The operator can still approve it, and you would be told."
            } else {
                ""
            };
            format!(
                "{} was not relayed: {}.{failed}{late}{snippet}",
                yours(it)?,
                describe_cause(store, why)?
            )
        }
        Note::Unread(it, Cause::Archived) => {
            format!("{} will not be read: that session was archived.", yours(it)?)
        }
        Note::Unread(it, why @ Cause::LinkDown(_)) => format!(
            "{} is not known to be read: {}. It goes on when the link is back; do not send it again.",
            yours(it)?,
            describe_cause(store, why)?
        ),
        Note::Unread(it, why @ Cause::Refused(Refusal::Untracked(_))) => {
            format!("{} may or may not get read: {}.", yours(it)?, describe_cause(store, why)?)
        }
        Note::Unread(it, why @ Cause::Forgotten(_)) => {
            format!("{} may never be read: {}.", yours(it)?, describe_cause(store, why)?)
        }
        Note::Unread(it, why) => format!(
            "{} is still unread: {}. It stays in that inbox.",
            yours(it)?,
            describe_cause(store, why)?
        ),
        Note::Idle { message, ended } => {
            format!(
                "{} was read, and that session {}.",
                yours(message)?,
                if ended { "has ended" } else { "is now idle" }
            )
        }
        Note::Started(worker) => {
            let warning = store.session_details(worker)?.work.warning.map(|it| format!(" {it}"));
            format!(
                "Your delegate {} has started.{}",
                store.label(worker)?,
                warning.unwrap_or_default()
            )
        }
        Note::Failed(worker, why) => format!(
            "The exchange with {} has failed: {}.",
            store.label(worker)?,
            describe_cause(store, why)?
        ),
        Note::Closed(verdict) => format!(
            "The operator has {verdict} the delivery in your place, which ends this exchange."
        ),
        Note::Cancelled(Cause::Operator) => "The operator has cancelled this exchange.".into(),
        Note::Cancelled(why) => {
            format!("This exchange is cancelled: {}.", describe_cause(store, why)?)
        }
        Note::Reminder(asker) => format!(
            "Reminder: {} is waiting for your result. Call deliver when you are done, or ask if you are stuck.",
            store.label(asker)?,
        ),
        Note::Stalled(worker) => format!(
            "{} has stalled: it is idle, was reminded, and has not delivered. You can steer it, or cancel.",
            store.label(worker)?,
        ),
        Note::Halted(worker, why, resets) => {
            let next = match (why, resets) {
                (_, Some(at)) => format!("Its work goes on at {}, when the limit is reset.", timestamp(at)),
                (Halt::Interrupted, _) => "It gets no reminder. Leave it to the operator, unless you have something new for it.".into(),
                (Halt::Unreachable, _) => "The exchange stays open until it is back. You can wait, or cancel.".into(),
                (Halt::Withheld, _) => "The operator can let it through, or the worker deliver again.".into(),
                _ => "It needs the operator. You can wait, steer it to try again, or cancel.".into(),
            };
            format!("{} has stopped: {}. {next}", store.label(worker)?, describe_halt(why))
        }
        Note::Reset => {
            "The limit that stopped your last turn is reset. Go on where you left off.".into()
        }
        Note::Resumed(asker) => format!(
            "Your process was lost, and has been resumed. {} is still waiting for your result: go on where you left off, and deliver.",
            store.label(asker)?,
        ),
        Note::Answered { ask, answer } => format!(
            "The operator has answered the question {ask} in your place: {}",
            clip(&mask(&store.message(answer)?.text), 2000),
        ),
        Note::Steered(steer) => format!(
            "The operator has steered {}, who will deliver again: {}",
            store.label(steer.to)?,
            clip(&mask(&store.message(steer.id)?.text), 2000),
        ),
        Note::Landing(landing, returned) => landings::outcome_note(store, landing, returned)?,
        Note::Returned(landing, returned) => landings::returned_note(store, landing, returned)?,
        Note::ComingConflict { one, other, files } => format!(
            "{} would conflict with those of {} in {files}. Whichever lands second will have to resolve that, \
             so it may be quicker to agree now on who changes what.",
            one.map(|id| store.label(id))
                .transpose()?
                .map_or("Your changes".into(), |name| format!("The changes of {name}")),
            store.label(other)?,
        ),
        Note::AnsweredOnPeer(ask, host) => format!(
            "The operator of {} has answered the question {ask} in your place.",
            store.machine_name(host),
        ),
    };
    Ok(text + &left_out)
}

/// Describes the cause of a failure or a delay, as a clause.
pub fn describe_cause(store: &Store, cause: Cause<'_>) -> Result<String> {
    Ok(match cause {
        Cause::Refused(refusal) => {
            format!("{} ({})", refusals::describe_refusal(store, refusal)?, refusal.code())
        }
        Cause::Operator => "the operator denied it".into(),
        Cause::AccessLowered => {
            "you now have less access than it would start with; delegate it again".into()
        }
        Cause::Expired => "it expired before the operator decided".into(),
        Cause::Displaced => {
            format!("it expired, because {HELD} newer messages are held for the same session")
        }
        Cause::Archived => "the other session was archived".into(),
        Cause::Unlanded(id, status) => describe_unlanded(id, status),
        Cause::ReachCut => "the asker's machine may no longer reach the worker's".into(),
        Cause::Exited("") => "the agent exited".into(),
        Cause::Exited(how) => format!("the agent exited: {}", quoted(how)),
        Cause::NotStarted(why) => format!("it could not be started: {}", quoted(why)),
        Cause::NoCredentials => describe_halt(Halt::NoCredentials).into(),
        Cause::ResumedInVain => format!("the agent was resumed {RESUMES} times, and did not read"),
        Cause::OpenElsewhere(other) => {
            format!("its conversation is open in {}, so it cannot be resumed", store.label(other)?)
        }
        Cause::Ignored => format!("the agent was given {NOTICES} notices, and did not read"),
        Cause::Busy => "the agent has been busy, so no notice could be given".into(),
        Cause::Starting => "the agent has not finished starting".into(),
        Cause::Dialog => "the agent has a dialog up, so no notice could be given".into(),
        Cause::Obstacle(it) => {
            format!("no notice could be given, because {}", describe_obstacle(it))
        }
        Cause::Halted(why) => describe_halt(why).into(),
        Cause::Unreachable => describe_halt(Halt::Unreachable).into(),
        Cause::LinkDown(host) => format!("the link to {} is down", store.machine_name(host)),
        Cause::OnPeer(host) => {
            format!("the cause is on {}, in that host's timeline", store.machine_name(host))
        }
        Cause::Forgotten(host) => {
            format!("{} no longer has a record of it", store.machine_name(host))
        }
    })
}

/// Why a delegation cannot come after this one, as a clause.
pub fn describe_unlanded(id: ExchangeId, status: Status) -> String {
    let why = match status {
        Status::Accepted => "the operator has denied or discarded its work".into(),
        Status::Failed => "it has failed".into(),
        status => format!("it was {status}"),
    };
    format!("it comes after the delegation {id}, which will not land, because {why}")
}

/// Quotes a program's output on one line, cut short and with secrets masked.
pub fn quoted(output: &str) -> String {
    format!("“{}”", clip(&printable_line(&mask(output.trim())), 1000))
}

fn describe_obstacle(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Draft => "the operator has a draft at its prompt",
        Obstacle::CopyMode => "its pane is in tmux's copy mode",
        Obstacle::Shell => "its pane shows a shell",
        Obstacle::Unrecognised => "its screen is not recognised",
        Obstacle::NoRoute => "it runs outside tmux and cannot be woken",
        Obstacle::Failed => "typing into its pane failed",
        Obstacle::Stopped => "its process is stopped",
        Obstacle::Changed => "its prompt has changed, and may hold a draft",
    }
}

/// Why a session has stopped working, as a clause.
fn describe_halt(halt: Halt) -> &'static str {
    match halt {
        Halt::Interrupted => "the operator interrupted it",
        Halt::RateLimit => "it got an API error, for a rate limit (429)",
        Halt::UsageLimit => "its account has reached a usage limit",
        Halt::Authentication => "it got an API error, because its key or login was not accepted",
        Halt::Outage => {
            "it got an API error, because the service is overloaded, failing or out of reach"
        }
        Halt::ContextFull => "it got an API error, because its conversation is too long",
        Halt::ApiError => "it got an API error, which its pane shows",
        Halt::Withheld => "screening withheld its delivery",
        Halt::Unreachable => "its machine is not connected",
        Halt::NoCredentials => {
            "the agent cannot start until the operator resumes it with its credentials"
        }
    }
}

/// Why a message is held, as a clause.
pub fn describe_hold(hold: Hold) -> &'static str {
    match hold {
        Hold::Secret => "it holds a secret",
        Hold::Flagged => "screening flagged it",
        Hold::HiddenPath => "a path leaves the sender's folder through a hidden name",
        Hold::PingPong => {
            "many messages have led to it with no person in between, so this may be a loop"
        }
        Hold::Wider => "the delegate would have more access, or fewer restrictions, than its asker",
        Hold::OntoLocal => {
            "the delegate would run on the host's own machine, and its asker does not"
        }
        Hold::OtherFolder => "the delegate would work outside its asker's own repository or folder",
        Hold::Isolated => "it would leave its machine",
        Hold::Inbound => "its recipient holds what comes in",
        Hold::Class => "one of the two skips permission prompts, and the other is not known to",
    }
}

/// Why one particular message is held. This says which kind of secret, or which file.
pub fn describe_message_hold(why: Hold, details: &Details) -> String {
    match (why, &details.secret, &details.in_files.snippet) {
        (Hold::Secret, Some(which), _) => format!("{} ({which})", describe_hold(why)),
        (Hold::Flagged, _, Some(part)) => format!("{} ({part:?})", describe_hold(why)),
        _ => describe_hold(why).to_owned(),
    }
}

/// The name of a hold, followed by its description.
pub fn hold_reason(why: Hold) -> String {
    format!("{why}: {}", describe_hold(why))
}

/// Every reason why a message is held, for the operator.
pub fn why_held(envelope: &Envelope, details: &Details) -> Option<String> {
    let first = envelope.hold?;
    let flagged = envelope.flagged.then_some(Hold::Flagged);
    let others = envelope.findings.iter().chain(flagged).filter(|&other| other != first);
    let clauses: Vec<_> =
        [first].into_iter().chain(others).map(|it| describe_message_hold(it, details)).collect();
    Some(format!("{first}: {}", clauses.join(", and ")))
}

/// Why a session needs the operator.
pub fn describe_need(need: Need) -> &'static str {
    match need {
        Need::Prompt => "it asks for permission",
        Need::Dialog => "a dialog is up",
        Need::Credentials => {
            "it lacks its credentials; run `recado resume` in a shell that has them"
        }
        Need::Outdated => "its shim is too old; run `recado resume --outdated`",
        Need::Error => "an API error or a usage limit has stopped it",
        Need::Stopped => "mail waits, and its process is stopped; `fg` continues it",
        Need::Screen => "mail waits, and its screen is not recognised",
        Need::Interrupted => "you interrupted it, and it still owes a delivery",
        Need::Held => "a message is held",
        Need::Landing => "a landing waits; `recado landings` says for what",
        Need::Trust => "its project has commands to look at with `recado trust`",
        Need::Question => "its question is unanswered",
        Need::Withheld => "its delivery was withheld",
        Need::Stalled => "it has stalled without delivering",
        Need::Unread => "notices are not getting its messages read",
        Need::Shim => "its shim is not connected",
    }
}

/// Why one particular session needs the operator. For an error, this says which.
pub fn why_needed(broker: &Broker<'_>, id: SessionId, why: Need) -> String {
    let presence = broker.presence(id).filter(|_| why == Need::Error);
    match presence.and_then(|it| Some((it.halt?, it.resets))) {
        Some((error, Some(at))) => {
            format!("{}, until {}", describe_halt(error), local_time(&timestamp(at), "%F %R %Z"))
        }
        Some((error, None)) => describe_halt(error).into(),
        None => describe_need(why).into(),
    }
}

/// What keeps an exchange's worker from delivering, if anything does.
pub fn why_stuck(broker: &Broker<'_>, exchange: &Exchange) -> Option<String> {
    let worker = exchange.worker;
    let hindered = broker
        .presence(worker)
        .and_then(|it| it.obstacle)
        .filter(|_| broker.unread(worker).next().is_some());
    Some(match (exchange.status(), broker.needs(worker).next(), broker.state(worker)) {
        (Status::Waiting, ..) => {
            let ids = Vec::from_iter(exchange.after.iter().map(ToString::to_string)).join(" and ");
            format!("starts once {ids} has landed, and there is room among the running delegates")
        }
        (Status::Held, ..) => "has not seen it: it is held for the operator".into(),
        _ if let Some(landing) = broker.landing_of(worker) => {
            format!("has its landing {} {}", landing.id, landing.status)
        }
        (Status::Asking, ..) => "waits for your answer to its question".into(),
        (_, Some(why), _) => format!("needs the operator: {}", why_needed(broker, worker, why)),
        _ if let Some(why) = exchange.halt => format!("has stopped: {}", describe_halt(why)),
        (_, None, state @ (State::Unreachable | State::Ended | State::Stopped)) => {
            format!("is {state}")
        }
        (Status::Working, None, State::Idle) if hindered.is_none() => {
            "is idle, and has not delivered".into()
        }
        _ => format!("cannot be woken now: {}", describe_obstacle(hindered?)),
    })
}
