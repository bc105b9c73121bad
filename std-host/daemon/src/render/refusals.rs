//! The cause of a refusal, and what to do about it.

use recado_api::Failure;
use recado_core::limits::{
    BLOCKED_CALLS, DEPTH, GROUP, IN_TRANSIT, LANDINGS, MACHINES, MODEL_BYTES, QUESTIONS, SESSIONS,
    UNREAD, UNREAD_NOTES,
};
use recado_core::{
    Address, Call, CallId, Code, InvalidName, Limit, Name, Party, Refusal, Session, Status,
};
use recado_store::{Result, Store};
use recado_text::excerpt::clip;
use serde_json::{Value, json};

use super::{CallContext, Renderer, ToolResult, notes, without_nulls};

/// How many names or ids a refusal lists.
const LISTED_NAMES: usize = 20;

/// The message for a refusal, without any detail that depends on the call's arguments.
pub fn describe_refusal(store: &Store, refusal: Refusal) -> Result<String> {
    use Refusal::*;
    Ok(match refusal {
        NoIdentity => "only an agent's session can do this, and the host knows of none for this process; \
                       start the agent with `recado run`"
            .into(),
        CallerArchived => "your session is archived; stop here, or ask the operator for `recado restore`".into(),
        Empty(name) => format!("`{name}` is empty; give it some text"),
        TooLong("title", max) => format!("`title` is longer than {max} characters; shorten it"),
        TooLong(name, max) => format!("`{name}` is longer than {} KiB; shorten it, or send it as a file", max / 1024),
        Incompatible(one, other) => format!("`{one}` and `{other}` exclude each other; leave one out"),
        BadModel(name) => format!("`{name}` must begin with a letter or a digit, and have at most {MODEL_BYTES} of those and . _ - : / @ + [ ]"),
        NotTaken(name) => format!("this agent cannot be given `{name}`, because its profile has no `{name}_args` or its arguments name one already; leave it out"),
        NoWorktree(why) => format!("no worktree can be made, because {why}; mend that, or leave out `worktree`, `base` and `uncommitted` to share the folder"),
        NotDelegation(id) => format!("{id} is a request, and only a delegation has a branch, or can be waited for"),
        UnknownLanding => "no landing has that id; `recado landings` lists them".into(),
        LandingState(id, status) if status.is_final() => format!("the landing {id} is over ({status}); `recado merge` makes a new one"),
        LandingState(id, status) => format!("the landing {id} is {status}, so it needs no approval; `recado landings` says more"),
        Advancing(id) => format!("the landing {id} has passed its checks, and is moving its target now; wait for its outcome"),
        BadName(why) => format!("that is not a valid nickname: {why}"),
        NameTaken(id) => format!("that name is taken by {} (session {id}); choose another", store.label(id)?),
        SelfRequest => "that is your own session, which cannot wait for itself; use send_message".into(),
        KeyUsed(id) => format!("this key was used for message {id}, whose text or files differ, so nothing was sent; use a new key"),
        TurnedDown(id) => format!("this was sent before as message {id}, which was held and has not been approved; to try again, use a new key"),
        UnknownSession => "no session has that name or id".into(),
        AmbiguousSession => "several sessions match".into(),
        UnknownGroup => "no group has that name; use :delegates, :project or :all".into(),
        NoProject => "no session is known to work in this project; send from its folder, or write :project:NAME for the project of a session".into(),
        Unlanded(id, status) => format!("{}; leave it out of `after`", notes::describe_unlanded(id, status)),
        UnknownExchange => "you have no delegation or request with that id; list_delegations shows yours".into(),
        NoExchange => "nobody has delegated or requested anything of you; to write to a peer, use send_message".into(),
        AmbiguousExchange => "several of your exchanges match; give one's whole id".into(),
        UnknownQuestion => "no open question to you has that id; list_delegations shows them as pending_ask".into(),
        UnknownMachine => "no machine has that name".into(),
        UnknownAgent => "no agent profile has that name".into(),
        PartlySent => "some of the group have this message, and it can no longer go to the rest; do not send it again".into(),
        InTerminal(id) => format!("that prompt cannot be answered from outside; run `recado attach {}`", store.label(id)?),
        NotHeld => "no held message has that id, and no expired or withheld one, no landing and no open prompt; `recado needs` and `recado held --all` list them"
            .into(),
        Disabled(key) => format!("the setting `{key}` is off for this session; only the operator can change that"),
        OutOfReach => "that is out of this machine's reach; only the operator can change that".into(),
        Archived(id) if store.host_name(store.locate(id.into())?.1).is_some() => {
            format!("{} is archived on its host, or that host is no longer linked", store.label(id)?)
        }
        Archived(id) => format!("{} is archived; the operator can bring it back with `recado restore`", store.label(id)?),
        NeverStarted(id) => format!("{} is a delegate that never started, so there is nothing to restore; delegate the work again", store.label(id)?),
        Remote(id) => {
            let (name, host) = store.locate(id.into())?;
            format!("{name} is read-only here; run the command on {}", store.machine_name(host))
        }
        GivenUp(host) => format!(
            "{} was told that this request was not relayed, and has given it up; its asker has to send it again",
            store.machine_name(host)
        ),
        OnPeer(host, code) => format!("{} did not take it: {}", store.machine_name(host), describe_peer_code(code)),
        Untracked(host) => format!(
            "it had left for {} when that session was archived here, so what became of it is not known",
            store.machine_name(host)
        ),
        MachineOff(id) => format!("the machine {} is not connected; the operator has to start it", store.machine_name(id)),
        WrongRole(id) => format!(
            "this tool is for the other end of {id}: its worker has ask, report and deliver, and its \
             asker has answer, steer, merge, close_delegation and cancel"
        ),
        WrongState(id, status) => format!("the exchange {id} is {status}; {}", advice_for_status(status)),
        Withdrawn => "the exchange ended while this was on its way".into(),
        SteerUnread => "your asker has steered since; call read_inbox, act on that, then deliver".into(),
        QuestionClosed => "that question was answered already, or has lapsed; use steer to add something".into(),
        Live(id) => format!("its conversation is open in {}; end that one first", store.label(id)?),
        Limit(limit) => describe_limit(limit),
        StoreFull => super::DISK_FULL.into(),
        Refused(id) => format!("{} takes no messages or requests; only the operator can change that", store.label(id)?),
        Duplicate => "you sent the same to the same session a moment ago; there is no need to repeat it".into(),
        RateLimited(wait) => format!("you are sending there too fast; wait {} s", wait.as_millis().div_ceil(1000)),
        InboxFull(id) => format!("{} has {UNREAD} such messages unread; send again when it has read", store.label(id)?),
        Withheld(id) => format!(
            "screening withheld it, because part of it reads like an attempt to take over its reader. \
             If you were quoting that part, describe it in your own words, or say where it is. \
             Otherwise say plainly what you need and why, and send that. \
             If it must go as it is, ask the operator for `recado approve {id}`"
        ),
        Failed(id, _) => {
            let cause = store.details(id)?.failure;
            format!("nothing was sent: {}", cause.map_or("it could not be relayed".into(), |it| notes::quoted(&it)))
        }
    })
}

/// Explains a code that another host sent. That host's own text is never relayed.
fn describe_peer_code(code: Code) -> &'static str {
    match code {
        Code::Withheld => "its screening withheld it; say plainly what you need, and send that",
        Code::Refused | Code::Disabled | Code::NoIdentity => {
            "its settings refuse it; only its operator can change that"
        }
        Code::OutOfReach => "a mirror works one way, so only a reply goes back",
        Code::NotFound | Code::Ambiguous => "it has no such session, exchange or question",
        Code::Archived => "that session is archived there",
        Code::WrongState => "the exchange has moved on there; call read_inbox",
        Code::Duplicate => "it has just had the same; there is no need to repeat it",
        Code::RateLimited => "too much has come too fast; wait a while",
        Code::InboxFull => "that session has too much unread; send again when it has read",
        Code::Limit => "it is at one of its limits; try again later",
        Code::NoSpace => "a disk is full there; try again later",
        Code::TooLarge => "it is too large for that host; send less",
        Code::Invalid => "it could not use the text or the files; its timeline has the cause",
        Code::Unavailable | Code::OutcomeUnknown => {
            "it cannot reach that session now; try again later"
        }
    }
}

fn advice_for_status(status: Status) -> &'static str {
    match status {
        Status::Sending | Status::Held | Status::Waiting => {
            "it takes only cancel until its worker can see it"
        }
        Status::Starting => "its worker has to read its opening first, with read_inbox",
        Status::Working | Status::Asking => {
            "only a delivery with no open question can be closed; wait, or cancel"
        }
        Status::Delivered => "close it, or steer",
        _ => "it is over, so use send_message or begin a new one",
    }
}

fn describe_limit(limit: Limit) -> String {
    match limit {
        Limit::Sessions => format!(
            "there is no room for another session (at most {SESSIONS}, and a share for each machine); the operator can archive some"
        ),
        Limit::Machines => {
            format!(
                "a host has at most {MACHINES} machines and other hosts; remove some from the settings"
            )
        }
        Limit::Depth => format!("delegations nest at most {DEPTH} deep; do this work yourself"),
        Limit::OpenExchanges(max) => {
            format!(
                "you have {max} exchanges open, which is `max_exchanges`; close or cancel one first"
            )
        }
        Limit::Group => format!("a message goes to at most {GROUP} sessions at once; name fewer"),
        Limit::Delegates(max) => {
            format!("{max} delegates are alive, which is `max_delegates`; wait until one is closed")
        }
        Limit::Questions => {
            format!("you have {QUESTIONS} questions open in this exchange; wait for an answer")
        }
        Limit::Calls => format!(
            "too many of your calls are blocked (at most {BLOCKED_CALLS}); wait for one to return"
        ),
        Limit::InTransit => {
            format!("{IN_TRANSIT} of your messages are still on their way there; wait for them")
        }
        Limit::Contacts => "you have written to too many sessions lately; wait a while".into(),
        Limit::Notes => format!("you have {UNREAD_NOTES} unread notes; call read_inbox first"),
        Limit::Landings => format!(
            "too many landings wait on this host (at most {LANDINGS}); the operator can approve or deny some"
        ),
        Limit::Capacity => {
            "too many messages and exchanges wait on this host; try again when some are done".into()
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.take(LISTED_NAMES).collect::<Vec<_>>().join(", ")
}

impl ToolResult {
    /// The result of a call that the host itself refuses, outside the broker.
    pub fn refusal(failure: &Failure) -> Self {
        Self { result: json!(failure), refused: true, ..Self::default() }
    }
}

impl Renderer<'_> {
    /// The result of a tool call that was refused.
    pub(super) fn refusal(&self, context: CallContext<'_>, refusal: Refusal) -> Result<Value> {
        let named = context.call.and_then(|call| match (call, refusal) {
            (Call::SendMessage { to, .. } | Call::Request { to, .. }, _) => Some(*to),
            (Call::Delegate(delegation), Refusal::UnknownAgent) => delegation.agent,
            (Call::Delegate(delegation), _) => delegation.machine,
            (
                Call::Cancel { exchange: id, .. }
                | Call::Steer { exchange: id, .. }
                | Call::Close { exchange: id, .. }
                | Call::Answer { ask: id, .. },
                _,
            ) => Some(*id),
            _ => None,
        });
        self.refusal_of(context.from, named, refusal, Some(context.id))
    }

    /// The fields of a refusal, for a whole `call` or for one recipient of a group send.
    pub(super) fn refusal_of(
        &self,
        from: Party,
        named: Option<&str>,
        refusal: Refusal,
        call: Option<CallId>,
    ) -> Result<Value> {
        let Failure { error, message } = self.failure(from, named, refusal)?;
        let withheld = match refusal {
            Refusal::Withheld(id) => Some(id),
            Refusal::OnPeer(_, Code::Withheld) if let Some(call) = call => {
                self.store.receipt(from, call)?.map(|it| it.id)
            }
            _ => None,
        };
        let details = withheld.map(|id| self.store.details(id)).transpose()?;
        Ok(without_nulls(json!({
            "error": error,
            "message": message,
            "message_id": if let Refusal::Withheld(id) = refusal { Some(id.to_string()) } else { None },
            "secret": details.as_ref().and_then(|details| details.secret.as_ref()),
            "snippet": details.and_then(|details| details.snippet),
            "retry_after_seconds": if let Refusal::RateLimited(wait) = refusal { Some(wait.as_millis().div_ceil(1000)) } else { None },
        })))
    }

    /// Renders a refusal. Where the caller `named` something unknown, it suggests names that would
    /// work.
    pub fn failure(&self, caller: Party, named: Option<&str>, refusal: Refusal) -> Result<Failure> {
        let address = Address::new(named.unwrap_or_default());
        let name = clip(address.as_str(), 80);
        if let Some(failure) = self.failure_for_other_host(caller, address, refusal) {
            return Ok(failure);
        }
        let list_command =
            if caller.session().is_some() { "list_peers" } else { "`recado sessions`" };
        let message = match refusal {
            Refusal::UnknownSession
                if caller.session().is_some()
                    && name.parse::<Name>() == Err(InvalidName::Reserved) =>
            {
                format!(
                    "'{name}' is not a session and has no inbox, so it takes no reply; \
                     the operator sees what you say in your own conversation"
                )
            }
            Refusal::UnknownSession => match self.similar_names(caller, address) {
                similar if similar.is_empty() => {
                    format!("no session is called '{name}'; {list_command} shows who is there")
                }
                similar => format!("no session is called '{name}'; did you mean {similar}?"),
            },
            Refusal::AmbiguousSession => {
                let candidates = self
                    .broker
                    .candidates(caller, address)
                    .map(|it| format!("@{} ({})", self.full_name(it), it.id));
                format!("'{name}' matches several sessions; use one of {}", list(candidates))
            }
            Refusal::AmbiguousExchange if caller.session().is_some() => {
                let own = caller.session().into_iter().flat_map(|id| self.broker.exchanges_of(id));
                let own: Result<Vec<_>> = own
                    .map(|it| {
                        Ok(format!(
                            "{} ({}, asked by {})",
                            it.id,
                            it.status(),
                            self.store.label(it.asker)?
                        ))
                    })
                    .collect();
                format!(
                    "several of your exchanges match; give one as delegation_id: {}",
                    list(own?.into_iter())
                )
            }
            Refusal::UnknownExchange if caller == Party::Operator => {
                format!("no exchange has the id '{name}'; `recado delegations` lists them")
            }
            Refusal::UnknownQuestion if caller == Party::Operator => {
                format!("no open question has the id '{name}'; `recado delegations` shows them")
            }
            Refusal::OutOfReach => format!(
                "'{name}' is out of this machine's reach; only the operator can change that"
            ),
            Refusal::NameTaken(id)
                if !self
                    .broker
                    .machine_of(id.into())
                    .is_some_and(|it| self.broker.reaches(caller, it)) =>
            {
                "that name is taken; choose another".into()
            }
            Refusal::UnknownMachine => {
                let known = self.broker.reachable(caller).map(|machine| machine.name.to_string());
                format!("no machine is called '{name}'; use one of {}", list(known))
            }
            Refusal::UnknownAgent => {
                let which = if name.is_empty() {
                    "for your own agent".into()
                } else {
                    format!("called '{name}'")
                };
                format!(
                    "there is no agent profile {which}; name one of {}",
                    list(self.settings.agents.keys().cloned())
                )
            }
            _ => describe_refusal(self.store, refusal)?,
        };
        Ok(Failure::new(refusal.code(), message))
    }

    /// The names most similar to an unknown one, among those that the caller may see.
    fn similar_names(&self, caller: Party, address: Address<'_>) -> String {
        let address = address.remote().map_or(address, |(name, _)| name);
        let wanted = clip(address.as_str(), 64).to_lowercase();
        let similarity = |session: &Session| {
            let name = session.label().as_str().to_lowercase();
            // Jaro-Winkler penalises a single typo in a short name too much.
            let typo = if strsim::osa_distance(&wanted, &name) <= 1 { 0.9 } else { 0.0 };
            strsim::jaro_winkler(&wanted, &name).max(typo)
        };
        let listed = self.broker.peers(caller).filter(|_| self.broker.may_list(caller));
        let mut similar: Vec<_> =
            listed.map(|it| (similarity(it), it)).filter(|(score, _)| *score > 0.75).collect();
        similar.sort_by(|a, b| b.0.total_cmp(&a.0));
        list(similar.iter().take(3).map(|(_, it)| format!("@{}", self.full_name(it))))
    }
}
