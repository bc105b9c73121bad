//! Routes each of the operator's commands to its handler.

use recado_api::{Command, Failure, HostStatus, Request, request};
use recado_core::{
    Address, Call, Code, Connection, Files, Input, MachineId, Party, Prefix, Refusal, SessionId,
};

use serde::Serialize;

use super::Engine;
use super::responder::Responder;

/// Why a command has no result.
pub(super) enum CommandError {
    /// The command was refused, and the operator is told why.
    Failure(Failure),
    /// The store has failed, which ends the transaction.
    Store(recado_store::Error),
}

impl From<recado_store::Error> for CommandError {
    fn from(error: recado_store::Error) -> Self {
        Self::Store(error)
    }
}

impl From<Failure> for CommandError {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

pub(super) type CommandResult<T> = Result<T, CommandError>;

/// Separates a failure of the store, which ends the transaction, from a command's own response.
pub(super) fn split_store_error<T>(
    result: CommandResult<T>,
) -> recado_store::Result<Result<T, Failure>> {
    match result {
        Ok(result) => Ok(Ok(result)),
        Err(CommandError::Failure(failure)) => Ok(Err(failure)),
        Err(CommandError::Store(error)) => Err(error),
    }
}

/// Calls a handler, and has the compiler check that its result is the one that its request
/// declares.
struct Dispatcher<'d, 'e> {
    engine: &'d mut Engine<'e>,
    responder: &'d Responder,
}

impl<'e> Dispatcher<'_, 'e> {
    /// For a handler that has its result at once.
    fn now<R: Request>(
        self,
        request: &R,
        handler: impl FnOnce(&mut Engine<'e>, &R) -> CommandResult<R::Response>,
    ) -> CommandResult<()> {
        let result = handler(self.engine, request)?;
        self.engine.respond_now(self.responder.cast(), result)
    }

    /// For a handler that keeps the responder, and answers in a later step.
    fn later<R: Request>(
        self,
        request: &R,
        handler: impl FnOnce(&mut Engine<'e>, &R, Responder<R::Response>) -> CommandResult<()>,
    ) -> CommandResult<()> {
        handler(self.engine, request, self.responder.cast())
    }
}

impl Engine<'_> {
    pub(super) fn command(
        &mut self,
        command: &Command,
        responder: &Responder,
    ) -> recado_store::Result<()> {
        let Err(failure) = split_store_error(self.dispatch(command, responder))? else {
            return Ok(());
        };
        self.after_commit.respond(responder.clone(), Err(failure));
        self.run_effects(None)
    }

    fn dispatch(&mut self, command: &Command, responder: &Responder) -> CommandResult<()> {
        let to = Dispatcher { engine: self, responder };
        match command {
            Command::Ping(it) => to.now(it, Self::host_status),
            Command::ReloadScanner(it) => to.now(it, Self::host_status),
            Command::Stop(it) => to.now(it, Self::host_status),
            Command::Audit(it) => to.now(it, |engine, _| Ok(engine.renderer().audit()?)),

            Command::Run(it) => to.later(it, Self::run),
            Command::ListSessions(it) => to.now(it, Self::list_sessions),
            Command::GetSession(it) => to.now(it, Self::get_session),
            Command::SetNickname(it) => to.now(it, Self::set_nickname),
            Command::CheckNickname(it) => to.now(it, Self::check_nickname),
            Command::Resume(it) => to.later(it, Self::resume),
            Command::Archive(it) => to.now(it, Self::archive),
            Command::CheckArchive(it) => to.now(it, Self::check_archive),
            Command::Restore(it) => to.now(it, Self::restore),
            Command::Set(it) => to.now(it, Self::set),

            Command::ListExchanges(it) => to.now(it, Self::list_exchanges),
            Command::Cancel(it) => to.later(it, |engine, it, responder| {
                engine.call_as_operator(
                    Call::Cancel { exchange: &it.id, reason: it.reason.as_deref() },
                    responder.cast(),
                )
            }),
            Command::Answer(it) => {
                to.later(it, |engine, request::Answer { ask, text }, responder| {
                    engine.call_as_operator(Call::Answer { ask, text }, responder.cast())
                })
            }

            Command::Steer(it) => to.later(it, |engine, request::Steer { id, text }, responder| {
                let steer = Call::Steer { exchange: id, text, files: Files::new() };
                engine.call_as_operator(steer, responder.cast())
            }),
            Command::Close(it) => to.later(it, |engine, it, responder| {
                let close =
                    Call::Close { exchange: &it.id, verdict: it.verdict, note: it.note.as_deref() };
                engine.call_as_operator(close, responder.cast())
            }),
            Command::SendMessage(it) => to.later(it, |engine, it, responder| {
                engine.call_as_operator(message(&it.to, &it.text), responder.cast())
            }),
            Command::SendToGroup(it) => to.later(it, |engine, it, responder| {
                engine
                    .call_as_operator(message(&(it.to.join(",") + ","), &it.text), responder.cast())
            }),
            Command::Show(it) => to.now(it, Self::show),
            Command::ListHeld(it) => to.now(it, Self::list_held),
            Command::CountUndecided(it) => to.now(it, Self::count_undecided),
            Command::ListNeeds(it) => {
                to.now(it, |engine, it| Ok(engine.renderer().need_details(it.id.as_deref())?))
            }
            Command::GetDigest(it) => to.now(it, Self::digest),
            Command::MarkSeen(it) => to.now(it, Self::mark_seen),
            Command::Approve(it) => to.later(it, Self::approve),
            Command::Deny(it) => to.later(it, Self::deny),
            Command::Review(it) => to.later(it, Self::review),
            Command::ReadDiff(it) => to.later(it, Self::read_diff),
            Command::Merge(it) => to.later(it, Self::merge),
            Command::ListLandings(it) => to.now(it, Self::list_landings),
            Command::GetLanding(it) => to.later(it, Self::get_landing),
            Command::SendBack(it) => to.later(it, Self::send_back),
            Command::Discard(it) => to.later(it, Self::discard_work),
            Command::ListProjectCommands(it) => to.later(it, Self::list_project_commands),
            Command::Trust(it) => to.now(it, Self::trust),
            Command::Timeline(it) => to.later(it, Self::timeline),

            Command::ListMachines(it) => to.now(it, Self::list_machines),
            Command::SetReach(it) => to.later(it, Self::await_reach),

            // `Handle::collect_garbage` makes this one of the next few.
            Command::CollectGarbage(_) => {
                Err(Failure::new(Code::Invalid, "this takes several steps").into())
            }
            Command::CleanDelegates(it) => to.later(it, Self::clean_delegates),
            Command::CleanInbox(it) => to.later(it, Self::clean_inbox),
            Command::Prune(it) => to.now(it, Self::prune),
            Command::CheckPrune(it) => to.now(it, Self::check_prune),

            Command::WatchSnapshot(it) => to.later(it, |engine, it, responder| {
                engine.pending.watchers.watch(it.seen, &responder.cast());
                Ok(())
            }),
            // One step is one capture. `Handle::watch_screen` makes the response from those.
            Command::WatchScreen(it) => self.capture_screen(&it.session, responder.cast()),
        }
    }

    /// Answers a command once the transaction has committed.
    pub(super) fn respond_now<T: Serialize + 'static>(
        &mut self,
        responder: Responder<T>,
        result: T,
    ) -> CommandResult<()> {
        self.after_commit.respond(responder, Ok(result));
        // This also fails if a lookup in the store failed, which must not be mistaken for one that
        // found nothing.
        Ok(self.run_effects(None)?)
    }

    fn host_status<R>(&mut self, _: &R) -> CommandResult<HostStatus> {
        Ok(HostStatus {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            guest: self.broker.connection(MachineId::LOCAL) == Connection::Connected,
            problems: self.world.settings.problems.clone(),
            full: self.world.store.is_full(),
            scanner: Some(self.world.scanner.state()),
        })
    }

    /// Finds the session that the operator means by an address.
    pub(super) fn resolve(&mut self, address: &str) -> CommandResult<SessionId> {
        let found = self.broker.resolve(Party::Operator, Address::new(address), self.world);
        self.or_refuse(Some(address), found)
    }

    /// Like [`resolve`](Self::resolve), for a text that may have been meant as another kind of id.
    /// If it looks like an id and matches no session, `explain` words the failure.
    pub(super) fn resolve_or_explain(
        &mut self,
        address: &str,
        explain: impl FnOnce(Prefix) -> String,
    ) -> CommandResult<SessionId> {
        self.resolve(address).map_err(|error| match (Prefix::parse(address), error) {
            (Some(id), CommandError::Failure(failure)) if failure.is(Code::NotFound) => {
                Failure::new(Code::NotFound, explain(id)).into()
            }
            (_, error) => error,
        })
    }

    /// Finds the machine that the operator has named, or else the local one.
    pub(super) fn machine_or_local(&self, name: Option<&str>) -> CommandResult<MachineId> {
        let found = name.map_or(Ok(MachineId::LOCAL), |name| self.broker.machine_named(name));
        self.or_refuse(name, found)
    }

    /// Gives the broker an input from the operator, and turns a refusal into the command's failure.
    pub(super) fn try_input(&mut self, input: Input<'_>) -> CommandResult<()> {
        let result = self.handle_input(input)?;
        self.or_refuse(None, result).map(drop)
    }

    /// Turns a refusal into the command's failure. `named` is what the operator typed, if the
    /// refusal may be about that.
    pub(super) fn or_refuse<T>(
        &self,
        named: Option<&str>,
        result: Result<T, Refusal>,
    ) -> CommandResult<T> {
        result.map_err(|refusal| {
            self.renderer()
                .failure(Party::Operator, named, refusal)
                .map_or_else(CommandError::Store, CommandError::Failure)
        })
    }
}

fn message<'a>(to: &'a str, text: &'a str) -> Call<'a> {
    Call::SendMessage { to, text, files: Files::new(), notify_when_idle: false, urgent: false }
}
