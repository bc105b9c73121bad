//! The running host: the engine, and all that feeds it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use recado_shim::home::Home;
use tokio::runtime;
use tokio::sync::{Notify, mpsc};

use crate::engine::{self, Services};
use crate::files::{Carrier, Tickets};
use crate::hosts::{Border, Dialler};
use crate::machines::{Gateway, Listeners, Starter};
use crate::operator::{self, Command};
use crate::scanner::Scanner;
use crate::screening::Screener;
use crate::store::Store;
use crate::verdicts::Verdicts;
use crate::{daemon, settings};

/// How long a stop waits for the engine to put the store in order.
const FAREWELL: Duration = Duration::from_secs(3);

/// Serves until the operator says stop. The caller holds the host's lock.
pub fn run(home: Home) -> Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(serve(home));
    // All that was acknowledged is in the store, and the next host does unfinished work again.
    runtime.shutdown_background();
    ended
}

async fn serve(home: Home) -> Result<()> {
    let store = Store::open(&home.store())?;
    let (engine, events) = engine::Handle::new();
    let (changed, changes) = mpsc::unbounded_channel();
    let (settings, _watch) = settings::watch(&home, move |settings| drop(changed.send(settings)));
    let screener = Arc::new(Screener::default());
    let verdicts = Verdicts::new(screener.clone());
    let scanner = Scanner::start(home.clone(), screener.clone(), settings.scanner.clone());
    let tickets = Arc::new(Tickets::default());
    let carrier =
        Arc::new(Carrier::new(engine.clone(), screener.clone(), tickets.clone(), home.spool()));
    let border = Border {
        home: home.clone(),
        instance: store.instance()?,
        engine: engine.clone(),
        verdicts: verdicts.clone(),
        carrier: carrier.clone(),
    };
    let services = Services {
        engine: engine.clone(),
        runtime: runtime::Handle::current(),
        verdicts: verdicts.clone(),
        scanner: scanner.clone(),
        carrier,
        starter: Starter::spawn(home.clone(), engine.clone(), verdicts.clone()),
        store: home.store(),
    };

    // The host's own sockets come first, so that no machine's can take their place.
    let links = daemon::listen(&home.link_socket())?;
    let (local, commands) =
        (daemon::listen(&home.local_socket())?, daemon::listen(&home.operator_socket())?);
    let gateway = Gateway { engine: engine.clone(), verdicts, tickets };
    let listeners: Listeners = Listeners::bind(gateway.clone(), settings);
    let failed = engine::start(store, listeners.settings(), services, events)?;
    tokio::spawn(gateway.listen_locally(local));
    // This closes the new sockets to other users, as it does the folder's other entries.
    home.create()?;
    tokio::spawn(border.clone().listen(links));
    let mut dialler = Dialler::new(border);
    dialler.follow(&listeners.settings());
    tokio::spawn(listeners.follow(changes, move |settings| dialler.follow(settings)));
    tokio::spawn(daemon::keep_guest(home.clone()));
    tokio::spawn(engine.clone().keep_pruning());

    let stop = Arc::new(Notify::new());
    let handler = {
        let (engine, home, stop) = (engine.clone(), home.clone(), stop.clone());
        move |command| {
            if command == Command::ReloadScanner {
                scanner.reload();
            }
            let (engine, home, stop) = (engine.clone(), home.clone(), stop.clone());
            async move {
                if command == Command::Stop {
                    stop.notify_one();
                }
                engine.command(&home, command).await
            }
        }
    };
    tokio::spawn(operator::serve(commands, home, handler));
    tokio::select! {
        () = stop.notified() => {
            let _ = tokio::time::timeout(FAREWELL, engine.end()).await;
            Ok(())
        }
        error = failed => Err(error?),
    }
}
