//! The engine: one thread that owns the broker and the only connection that writes.
//!
//! It takes all the events that wait, gives them to the broker inside one transaction, commits, and
//! only then lets anything out. If the commit fails, nothing was acknowledged, and the broker is
//! opened again from the store.
//!
//! | module | job |
//! |---|---|
//! | `event` | what the engine is told, and the handle to tell it with |
//! | `guests` | frames from guests, as inputs |
//! | `reports` | what those say of sessions, for the broker and the dossiers |
//! | `machines` | starting and listing machines, and recording those turned away |
//! | `hosts` | other hosts: their links and frames, and what is mirrored |
//! | `commands` | the operator's commands, each to what carries it out |
//! | `waiting`, `runs`, `resumes` | those that are answered later, such as `run` and `resume` |
//! | `archive` | archiving a session, and naming the exchanges that end with it |
//! | `lists`, `timeline` | those that only read |
//! | `decisions` | the operator's word on held and withheld messages |
//! | `needs` | who needs the operator, for status lines and `notify_command` |
//! | `feed`, `glances` | what consoles watch: snapshots, and sessions' terminals |
//! | `rest` | keeping snapshots and listings to a share of the engine's time |
//! | `reach` | saving a machine's reach, and waiting for it to apply |
//! | `setup` | the settings, as core and guests need them |
//! | `audit` | starting and waking the forwarder, and storing its cursor |
//! | `prune` | removing history and landed files after `keep` |
//! | `sweep` | having guests remove archived delegates' folders and old messages' files |
//! | `ledger` | core's `World`: effects into the store, and facts out of it |
//! | `effects` | the other effects, as actions |
//! | `outcomes` | a message that other threads have screened, or failed at |
//! | `files` | jobs for messages with files, and clearing up after them |
//! | `launch` | the plan for starting a session |
//! | `store_gone` | refusing everything, once the store is gone |
//! | `actions` | what happens after the commit |

mod actions;
mod archive;
mod audit;
mod commands;
mod decisions;
mod effects;
mod event;
mod feed;
mod files;
mod glances;
mod guests;
mod hosts;
mod launch;
mod ledger;
mod lists;
mod machines;
mod needs;
mod outcomes;
mod prune;
mod reach;
mod reports;
mod rest;
mod resumes;
mod runs;
mod setup;
mod store_gone;
mod sweep;
mod timeline;
mod waiting;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use recado_core::limits::{ANSWERED_REQUESTS, MACHINES, OPEN_EXCHANGES, SESSIONS, STAND_INS};
use recado_core::{Broker, Code, Input, MachineId, Refusal, SessionId, Storage};
use recado_shim::os::now;
use rusqlite::ErrorCode;
use static_cell::ConstStaticCell;
use tokio::sync::oneshot;

use self::actions::Action;
pub use self::actions::Services;
pub use self::event::{Event, Handle};
use self::hosts::Hosts;
pub use self::hosts::Mirrors;
use self::ledger::Ledger;
use self::needs::Needy;
use self::waiting::Waiting;
use crate::machines::Link;
use crate::operator::Failure;
use crate::settings::Settings;
use crate::store::{self, Result, Store};
use crate::wording::{DISK_FULL, View};

/// The broker's tables at the host's limits.
type Tables = Storage<
    MACHINES,
    { SESSIONS + STAND_INS },
    { SESSIONS * (OPEN_EXCHANGES + ANSWERED_REQUESTS) },
    { 1 << 19 },
    { 1 << 14 },
    { 1 << 16 },
>;

/// A static is never copied into place, so the pages that are never used are never resident.
static TABLES: ConstStaticCell<Tables> = ConstStaticCell::new(Tables::new());

/// The most events in one commit, which bounds how long the first of them waits.
const BATCH: usize = 512;
/// How long to leave a store alone that has just failed.
const RETRY: Duration = Duration::from_millis(200);

/// Starts the engine. The receiver gets the error that ends it, if one does.
pub fn start(
    store: Store,
    settings: Settings,
    services: Services,
    events: Receiver<Event>,
) -> anyhow::Result<oneshot::Receiver<anyhow::Error>> {
    let (report, ended) = oneshot::channel();
    let ledger = Ledger::new(store, Arc::new(settings), services.scanner.clone());
    let tables = TABLES.try_take().context("this process has an engine already")?;
    let thread = thread::Builder::new().name("engine".into());
    thread.spawn(move || {
        run(tables, ledger, &services, &events).map_err(|error| report.send(error))
    })?;
    Ok(ended)
}

/// Serves, with a fresh broker after each failure of the store.
fn run(
    tables: &mut Tables,
    mut ledger: Ledger,
    services: &Services,
    events: &Receiver<Event>,
) -> anyhow::Result<()> {
    let mut waiting = Waiting::default();
    loop {
        let unreadable = |error| give_up(&services.store, error);
        let next_id = ledger.store.next_id().map_err(unreadable)?;
        let records = ledger.store.live_records().map_err(unreadable)?;
        let broker = tables.broker(next_id);
        let (links, hosts, actions, needy) = Default::default();
        let mut engine = Engine {
            broker,
            ledger: &mut ledger,
            waiting: &mut waiting,
            links,
            hosts,
            actions,
            needy,
            services,
        };
        let opened =
            engine.commit(&[], |engine| engine.open(records).and_then(|()| engine.recall_alerts()));
        if let Err(error) = &opened {
            // Or they would wait for as long as the store fails.
            engine.conclude(&events.try_iter().take(BATCH).collect::<Vec<_>>(), Some(error));
        }
        let served = opened.and_then(|()| engine.serve(events));
        let Err(error) = served else { return Ok(()) };
        if store::is_gone(&error) {
            engine.refuse_all(&error, events);
            return Ok(());
        }

        // Guests reconnect when their links are dropped, and their shims repeat what is unanswered.
        drop(engine);
        tracing::error!("nothing was stored: {error}");
        if store::is_damage(&error) {
            return Err(give_up(&services.store, error));
        }
        ledger.roll_back().map_err(|error| anyhow!("the store has failed: {error}"))?;
        thread::sleep(RETRY);
    }
}

/// Ends the host, rather than write to a store that cannot be read.
fn give_up(path: &Path, error: store::Error) -> anyhow::Error {
    store::suspect(path);
    anyhow!(error).context(store::advice(path))
}

struct Engine<'a> {
    broker: Broker<'a>,
    ledger: &'a mut Ledger,
    waiting: &'a mut Waiting,
    /// The current link of each connected machine and other host.
    links: HashMap<MachineId, Link>,
    hosts: Hosts,
    /// What is to happen once the open transaction has committed.
    actions: Vec<Action>,
    needy: Needy,
    services: &'a Services,
}

impl Engine<'_> {
    /// Serves until the store fails, or the host ends.
    fn serve(&mut self, events: &Receiver<Event>) -> Result<()> {
        loop {
            let timer = self.broker.deadline().map(|deadline| (deadline - now()).into());
            let snapshot = self.waiting.feed.due_in(self.ledger.store.changes());
            let due =
                [timer, snapshot, self.listing_due_in(), self.resume_due_in(), self.run_due_in()];
            let first = match due.into_iter().flatten().min() {
                Some(patience) => events.recv_timeout(patience),
                None => events.recv().map_err(RecvTimeoutError::from),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return Ok(());
            }
            let batch: Vec<_> = first.into_iter().chain(events.try_iter()).take(BATCH).collect();
            self.commit(&batch, |engine| {
                if engine.broker.deadline().is_some_and(|deadline| deadline <= now()) {
                    engine.tell(Input::Tick)?;
                }
                batch.iter().try_for_each(|event| engine.take(event))?;
                engine.answer_waiting()?;
                if engine.listing_due_in() == Some(Duration::ZERO) {
                    engine.update_listing()?;
                }
                engine.show_needs()
            })?;
            if batch.iter().any(|event| matches!(event, Event::End(_))) {
                self.ledger.store.fold_log();
                return Ok(());
            }
            self.feed_watchers()?;
        }
    }

    /// Does some work in one transaction, and then what it calls for. If that fails, those who
    /// asked for something in `batch` are told that nothing happened.
    fn commit(
        &mut self,
        batch: &[Event],
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let done = self
            .ledger
            .store
            .begin()
            .and_then(|()| work(self))
            .and_then(|()| self.forward())
            .and_then(|()| self.ledger.store.commit());
        self.conclude(batch, done.as_ref().err());
        done
    }

    fn conclude(&mut self, batch: &[Event], error: Option<&store::Error>) {
        if let Some(error) = error {
            self.actions.clear();
            let answer = if store::is_gone(error) { Self::refuse } else { Self::turn_away };
            batch.iter().for_each(|event| answer(self, event, &failure(error)));
        }
        self.actions.drain(..).for_each(|action| action.perform(self.services));
    }

    fn take(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Configured(settings) => self.configure(settings.clone()),
            Event::Command(command, responder) => self.command(command, responder),
            Event::Follow(query, responder) => {
                self.waiting.followers.push((query.clone(), responder.clone()));
                Ok(())
            }
            Event::Connected(link, _) => self.at_cost_of(link, |it| it.connected(link)),
            Event::Frame(received) => self.at_cost_of(&received.link, |it| it.frame(received)),
            Event::Disconnected(link) => self.at_cost_of(link, |it| it.disconnected(link)),
            Event::Host(news) => self.host_news(news),
            Event::StartFailed(machine, cause) => self.start_failed(machine, cause),
            Event::Forwarded(forwarded) => self.forwarded(forwarded),
            Event::Strangers(strangers) => self.record_strangers(strangers),
            Event::Screened(envelope, verdict) => self.screened(envelope, verdict),
            Event::Carried(envelope, outcome) => self.carried(envelope, outcome),
            Event::Failed(envelope, code, cause) => self.failed(envelope, *code, cause),
            Event::End(_) => Ok(()),
        }
    }

    fn turn_away(&mut self, event: &Event, failure: &Failure) {
        match event {
            Event::Configured(settings) => _ = self.ledger.configure(settings.clone()),
            Event::Command(_, responder) | Event::Follow(_, responder) => {
                self.waiting.forget(responder);
                self.actions.push(Action::Respond(responder.clone(), Err(failure.clone())))
            }
            Event::Connected(link, _) => self.actions.push(Action::Close(link.clone())),
            Event::Frame(received) => self.refuse_send(received, failure),
            Event::Host(news) => self.turn_host_away(news),
            Event::Strangers(_) | Event::End(_) => {}
            // The next batch moves the cursor past this one too.
            Event::Forwarded(_) => {}
            // The next broker asks for this work again.
            Event::Disconnected(_)
            | Event::StartFailed(..)
            | Event::Screened(..)
            | Event::Carried(..)
            | Event::Failed(..) => {}
        }
    }

    /// Gives the broker an input, and turns its effects into actions.
    fn input(
        &mut self,
        input: Input<'_>,
    ) -> Result<std::result::Result<Option<SessionId>, Refusal>> {
        let outcome = self.decide(input);
        self.take_effects(if let Input::Call(incoming) = input { Some(incoming) } else { None })?;
        Ok(outcome)
    }

    /// The first half of [`input`](Self::input), for when a new session needs its dossier in between.
    fn decide(&mut self, input: Input<'_>) -> std::result::Result<Option<SessionId>, Refusal> {
        self.ledger.now = now();
        self.waiting.feed.stir();
        self.hosts.listing.stir();
        self.broker.handle(self.ledger.now, input, self.ledger)
    }

    /// Gives the broker an input whose refusal nobody would hear.
    fn tell(&mut self, input: Input<'_>) -> Result<()> {
        self.input(input).map(drop)
    }

    fn view(&self) -> View<'_> {
        let Ledger { store, settings, forwarder, scanner, mirrors, .. } = &*self.ledger;
        View {
            broker: &self.broker,
            store,
            settings,
            scanner,
            mirrors,
            forwarder: forwarder.as_ref(),
        }
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        self.links.values().for_each(Link::close);
    }
}

/// What callers are told when the store has failed.
fn failure(error: &store::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Failure::new(Code::NoSpace, DISK_FULL),
        _ if store::is_gone(error) => store_gone::failure(error),
        _ if store::is_damage(error) => Failure::new(
            Code::Unavailable,
            "the host's store is damaged, so nothing happened; the operator can run `recado doctor`",
        ),
        _ => Failure::new(
            Code::Unavailable,
            format!("the host's store failed ({error}), so nothing happened; try again"),
        ),
    }
}
