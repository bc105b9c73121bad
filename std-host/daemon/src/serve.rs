//! Starts the engine and everything that feeds it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use recado_api::Command;
use recado_ipc::home::Home;
use recado_scanner::Scanner;
use recado_screening::Screener;
use recado_store::Store;
use tokio::runtime;
use tokio::sync::{Notify, mpsc};

use crate::engine::{self, Event, Services};
use crate::hosts::{Dialer, Peers};
use crate::machines::{Gateway, Listeners, Starter};
use crate::operator;
use crate::screening::ScreeningQueue;
use crate::transfers::{Tickets, TransferManager};

/// How long a stop waits for the engine's last commit and checkpoint.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs the host until the operator stops it. The caller must hold the host's lock.
pub fn run(home: Home) -> Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(serve(home));
    // There is no need to wait for tasks: all that was acknowledged is in the store, and the next
    // host repeats unfinished work.
    runtime.shutdown_background();
    ended
}

async fn serve(home: Home) -> Result<()> {
    let store = Store::open(&home.store())?;
    let (engine, events) = engine::Handle::new();
    let (changed, changes) = mpsc::unbounded_channel();
    let (settings, _watch) =
        recado_config::watch(&home, move |settings| drop(changed.send(settings)));
    let screener = Arc::new(Screener::default());
    let screening = ScreeningQueue::new(screener.clone());
    let scanner = Scanner::start(home.clone(), screener.clone(), settings.scanner.clone());
    let tickets = Arc::new(Tickets::default());
    let transfers = Arc::new(TransferManager::new(
        engine.sink(Event::Transfer),
        screener.clone(),
        tickets.clone(),
        home.spool(),
    ));
    let peers = Peers {
        home: home.clone(),
        instance: store.instance()?,
        events: engine.sink(Event::Host),
        screening: screening.clone(),
        transfers: transfers.clone(),
    };
    let services = Services {
        engine: engine.clone(),
        runtime: runtime::Handle::current(),
        screening: screening.clone(),
        scanner: scanner.clone(),
        transfers,
        starter: Starter::spawn(home.clone(), engine.sink(Event::Machine), screening.clone()),
        store: home.store(),
    };

    // Bind the host's own sockets first, so that no machine's socket can take one of their paths.
    let links = recado_supervisor::listen(&home.link_socket())?;
    let (local, commands) = (
        recado_supervisor::listen(&home.local_socket())?,
        recado_supervisor::listen(&home.operator_socket())?,
    );
    let gateway = Gateway { events: engine.sink(Event::Machine), screening, tickets };
    let listeners: Listeners = Listeners::bind(gateway.clone(), settings);
    let failed = engine::start(store, listeners.settings(), services, events)?;
    tokio::spawn(gateway.listen_locally(local));
    // This makes the new sockets private, like the folder's other entries.
    home.create()?;
    tokio::spawn(peers.clone().listen(links));
    let mut dialer = Dialer::new(peers);
    dialer.configure(&listeners.settings());
    tokio::spawn(listeners.run(changes, move |settings| dialer.configure(settings)));
    tokio::spawn(recado_supervisor::supervise_guest(home.clone()));
    tokio::spawn(engine.clone().keep_pruning());

    let stop = Arc::new(Notify::new());
    let handler = {
        let (engine, home, stop) = (engine.clone(), home.clone(), stop.clone());
        move |command| {
            if matches!(command, Command::ReloadScanner(_)) {
                scanner.reload();
            }
            let (engine, home, stop) = (engine.clone(), home.clone(), stop.clone());
            async move {
                if matches!(command, Command::Stop(_)) {
                    stop.notify_one();
                }
                engine.command(&home, command).await
            }
        }
    };
    tokio::spawn(operator::serve(commands, home, handler));
    tokio::select! {
        () = stop.notified() => {
            let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, engine.end()).await;
            Ok(())
        }
        error = failed => Err(error?),
    }
}
