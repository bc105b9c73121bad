//! The engine: one thread that owns the broker and the only connection that writes to the store.
//!
//! It takes all the events that are waiting, gives them to the broker inside one transaction (group
//! commit), and lets nothing out until that has committed. If the commit fails, nothing has been
//! acknowledged, and the broker is opened again from the store.
//!
//! | module | job |
//! |---|---|
//! | `event`, `responder` | what comes in, and the way back to the operator |
//! | `world` | core's `World`, on the store |
//! | `effects`, `after_commit` | the broker's other effects, and holding them until the commit |
//! | `setup` | passing the settings on to the broker and the guests |
//! | `guests`, `reports` | frames from guests |
//! | `groups` | the results of a group send, until its call is answered |
//! | `requests` | requests to guests, and their responses |
//! | `tasks` | work that takes several such requests |
//! | `work` | sessions' branches: worktrees, deliveries, reviews and landings |
//! | `machines`, `launch` | starting machines and sessions |
//! | `hosts` | links to other hosts, and mirroring |
//! | `screening`, `transfers` | messages that other threads screen or copy |
//! | `needs` | status lines and `notify_command` |
//! | `prompts` | permission prompts, and their answers |
//! | `attention` | sessions' last words and tokens, and the digest |
//! | `audit` | driving the exporter |
//! | `store_gone` | refusing everything once the store has been removed |
//! | `commands` | routing the operator's commands to the modules below |
//! | `sessions`, `lists`, `decisions`, `prune` | commands that are answered at once |
//! | `pending`, `runs`, `resumes`, `reach`, `timeline`, `cleanup`, `gc` | commands that are answered later |
//! | `snapshots`, `screens`, `throttle` | what consoles watch |

mod after_commit;
mod attention;
mod audit;
mod cleanup;
mod commands;
mod decisions;
mod effects;
mod event;
mod gc;
mod groups;
mod guests;
mod hosts;
mod launch;
mod lists;
mod machines;
mod needs;
mod pending;
mod prompts;
mod prune;
mod reach;
mod reports;
mod requests;
mod responder;
mod resumes;
mod runs;
mod screening;
mod screens;
mod sessions;
mod setup;
mod snapshots;
mod store_gone;
mod tasks;
#[cfg(test)]
mod tests;
mod throttle;
mod timeline;
mod transfers;
mod work;
mod world;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use recado_core::limits::{
    ANSWERED_REQUESTS, LANDINGS, MACHINES, OPEN_EXCHANGES, PROXIES, SESSIONS,
};
use recado_core::{Broker, Code, Input, MachineId, Refusal, SessionId, Storage};
use recado_sys::clock::now;
use rusqlite::ErrorCode;
use static_cell::ConstStaticCell;
use tokio::sync::oneshot;

use self::after_commit::AfterCommit;
pub use self::after_commit::Services;
pub use self::event::{Event, Handle};
use recado_api::Failure;
use recado_config::Settings;
use recado_store::{Result, Store};

use self::groups::GroupSends;
use self::hosts::Hosts;
use self::needs::Alerts;
use self::pending::PendingCommands;
use self::work::WorkState;
use self::world::HostWorld;
use crate::link::Link;
use crate::render::{DISK_FULL, Renderer};

/// The broker's tables at the host's limits.
type Tables = Storage<
    MACHINES,
    { SESSIONS + PROXIES },
    { SESSIONS * (OPEN_EXCHANGES + ANSWERED_REQUESTS) },
    { 1 << 19 },
    { 1 << 14 },
    { 1 << 16 },
    LANDINGS,
>;

/// The tables are a static, which is never copied into place, so unused pages are never resident.
static TABLES: ConstStaticCell<Tables> = ConstStaticCell::new(Tables::new());

/// The most events in one commit, which bounds how long the first of them waits.
const BATCH_EVENTS: usize = 512;
/// The pause before a store that has just failed is tried again.
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Starts the engine. The receiver gets the error that ends it, if one does.
pub fn start(
    store: Store,
    settings: Settings,
    services: Services,
    events: Receiver<Event>,
) -> anyhow::Result<oneshot::Receiver<anyhow::Error>> {
    let (report, ended) = oneshot::channel();
    let world = HostWorld::new(store, Arc::new(settings), services.scanner.clone());
    let tables = TABLES.try_take().context("this process has an engine already")?;
    let thread = thread::Builder::new().name("engine".into());
    thread.spawn(move || {
        run(tables, world, &services, &events).map_err(|error| report.send(error))
    })?;
    Ok(ended)
}

/// Runs the engine, and opens a new broker after each failure of the store.
fn run(
    tables: &mut Tables,
    mut world: HostWorld,
    services: &Services,
    events: &Receiver<Event>,
) -> anyhow::Result<()> {
    let mut pending = PendingCommands::default();
    for generation in 0.. {
        let unreadable = |error| unreadable_store(&services.store, error);
        let next_id = world.store.next_id().map_err(unreadable)?;
        let records = world.store.live_records().map_err(unreadable)?;
        let broker = tables.broker(next_id);
        let (links, hosts, after_commit, alerts, work, groups) = Default::default();
        let mut engine = Engine {
            broker,
            world: &mut world,
            pending: &mut pending,
            links,
            hosts,
            after_commit,
            alerts,
            work,
            groups,
            generation,
            services,
        };
        let opened = engine
            .commit(&[], |engine| engine.open_broker(records).and_then(|()| engine.load_alerts()));
        if let Err(error) = &opened {
            // Reject the queued events, which would otherwise wait for as long as the store fails.
            engine.finish_batch(
                &events.try_iter().take(BATCH_EVENTS).collect::<Vec<_>>(),
                Some(error),
            );
        }
        let served = opened.and_then(|()| engine.serve(events));
        let Err(error) = served else { return Ok(()) };
        if recado_store::is_removal_error(&error) {
            engine.refuse_all(&error, events);
            return Ok(());
        }

        // Guests reconnect when their links are dropped, and their shims repeat what is unanswered.
        drop(engine);
        tracing::error!("nothing was stored: {error}");
        if recado_store::is_damage_error(&error) {
            return Err(unreadable_store(&services.store, error));
        }
        world.roll_back().map_err(|error| anyhow!("the store has failed: {error}"))?;
        thread::sleep(RETRY_DELAY);
    }
    Ok(())
}

/// The error that ends the host. That is safer than writing to a store that cannot be read.
fn unreadable_store(path: &Path, error: recado_store::Error) -> anyhow::Error {
    recado_store::request_full_check(path);
    anyhow!(error).context(recado_store::damage_advice(path))
}

/// One broker and its links. It is rebuilt from the store after a failed transaction.
struct Engine<'a> {
    broker: Broker<'a>,
    world: &'a mut HostWorld,
    pending: &'a mut PendingCommands,
    /// The current link of each connected machine and other host.
    links: HashMap<MachineId, Link>,
    hosts: Hosts,

    after_commit: AfterCommit,
    alerts: Alerts,
    work: WorkState,
    groups: GroupSends,
    /// How many brokers came before this one.
    generation: u64,
    services: &'a Services,
}

impl Engine<'_> {
    /// Serves until the store fails, or the host ends.
    fn serve(&mut self, events: &Receiver<Event>) -> Result<()> {
        loop {
            let timer = self.broker.deadline().map(|deadline| (deadline - now()).into());
            let snapshot = self.pending.watchers.due_in(self.world.store.changes());
            let due =
                [timer, snapshot, self.listing_due_in(), self.resume_due_in(), self.run_due_in()];
            let first = match due.into_iter().flatten().min() {
                Some(timeout) => events.recv_timeout(timeout),
                None => events.recv().map_err(RecvTimeoutError::from),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return Ok(());
            }
            let batch: Vec<_> =
                first.into_iter().chain(events.try_iter()).take(BATCH_EVENTS).collect();
            self.commit(&batch, |engine| {
                if engine.broker.deadline().is_some_and(|deadline| deadline <= now()) {
                    engine.apply_input(Input::Tick)?;
                }
                batch.iter().try_for_each(|event| engine.handle_event(event))?;
                engine.answer_pending()?;
                if engine.listing_due_in() == Some(Duration::ZERO) {
                    engine.update_listing()?;
                }
                prompts::forget_closed(&mut engine.world.prompts, &engine.broker);
                engine.update_status_lines()
            })?;
            if batch.iter().any(|event| matches!(event, Event::End(_))) {
                self.world.store.truncate_wal();
                return Ok(());
            }
            self.send_snapshots()?;
        }
    }

    /// Does `work` in one transaction, and then its I/O. If the transaction fails, whoever sent an
    /// event in `batch` is told that nothing happened.
    fn commit(
        &mut self,
        batch: &[Event],
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let done = self
            .world
            .store
            .begin()
            .and_then(|()| work(self))
            .and_then(|()| self.drive_exporter())
            .and_then(|()| self.world.store.commit());
        self.finish_batch(batch, done.as_ref().err());
        done
    }

    /// Does the work that waited for the commit. After an `error` it drops that work, and rejects
    /// each event instead.
    fn finish_batch(&mut self, batch: &[Event], error: Option<&recado_store::Error>) {
        if let Some(error) = error {
            self.after_commit.clear();
            let reject = if recado_store::is_removal_error(error) {
                Self::refuse_without_store
            } else {
                Self::reject_after_rollback
            };
            batch.iter().for_each(|event| reject(self, event, &failure(error)));
        }
        self.after_commit.flush(self.services);
    }

    fn handle_event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Command(command, responder) => self.command(command, responder),
            Event::Follow(query, responder) => {
                self.pending.followers.push((query.clone(), responder.clone()));
                Ok(())
            }
            Event::Machine(event) => self.machine_event(event),
            Event::Host(event) => self.host_event(event),
            Event::Transfer(finished) => self.transfer_finished(finished),
            Event::Forwarded(forwarded) => self.record_forwarded(forwarded),
            Event::Screened(envelope, Ok(result)) => self.screening_finished(envelope, result),
            Event::Screened(envelope, Err(error)) => {
                self.fail_message(envelope, Code::Unavailable, &error.to_string())
            }
            Event::Task(step) => step.run(self),
            Event::End(_responder) => Ok(()),
        }
    }

    /// Handles an event whose transaction has failed.
    fn reject_after_rollback(&mut self, event: &Event, failure: &Failure) {
        match event {
            Event::Command(_, responder) => {
                self.pending.forget(responder);
                self.after_commit.respond(responder.clone(), Err(failure.clone()))
            }
            Event::Follow(_, responder) => {
                self.after_commit.respond(responder.clone(), Err(failure.clone()))
            }
            Event::Machine(event) => self.reject_machine_event(event, failure),
            Event::Host(event) => self.reject_host_event(event),
            // The exporter's next report moves the cursor past these rows too.
            Event::Forwarded(_) => {}
            // The next broker asks for this work again.
            Event::Screened(..) | Event::Transfer(_) | Event::Task(_) => {}
            Event::End(_) => {}
        }
    }

    /// Gives the broker an input, and carries out its effects.
    fn handle_input(
        &mut self,
        input: Input<'_>,
    ) -> Result<std::result::Result<Option<SessionId>, Refusal>> {
        if let Input::Call(incoming) = input {
            self.begin_group_send(incoming);
        }
        let outcome = self.step_broker(input);
        self.run_effects(if let Input::Call(incoming) = input { Some(incoming) } else { None })?;
        Ok(outcome)
    }

    /// Gives the broker an input, and leaves its effects for the caller to carry out. That lets a
    /// new session's details be stored before it is launched.
    fn step_broker(&mut self, input: Input<'_>) -> std::result::Result<Option<SessionId>, Refusal> {
        self.world.now = now();
        self.pending.watchers.mark_dirty();
        self.hosts.listing.mark_dirty();
        self.broker.handle(self.world.now, input, self.world)
    }

    /// Like [`handle_input`](Self::handle_input), but ignores a refusal.
    fn apply_input(&mut self, input: Input<'_>) -> Result<()> {
        self.handle_input(input).map(drop)
    }

    fn renderer(&self) -> Renderer<'_> {
        let HostWorld { store, settings, exporter, scanner, mirrors, prompts, .. } = &*self.world;
        Renderer {
            broker: &self.broker,
            store,
            settings,
            scanner,
            mirrors,
            prompts,
            exporter: exporter.as_ref(),
            links: &self.links,
        }
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        self.links.values().for_each(Link::close);
    }
}

/// The failure that callers get when the store has failed.
fn failure(error: &recado_store::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Failure::new(Code::NoSpace, DISK_FULL),
        _ if recado_store::is_removal_error(error) => store_gone::failure(error),
        _ if recado_store::is_damage_error(error) => Failure::new(
            Code::Unavailable,
            "the host's store is damaged, so nothing happened; the operator can run `recado doctor`",
        ),
        _ => Failure::new(
            Code::Unavailable,
            format!("the host's store failed ({error}), so nothing happened; try again"),
        ),
    }
}
