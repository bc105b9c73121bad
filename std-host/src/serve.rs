//! The running host: the engine, and all that feeds it.

use std::sync::Arc;

use anyhow::Result;
use recado_shim::home::Home;
use tokio::runtime;
use tokio::sync::Notify;

use crate::engine::{self, Event, Services};
use crate::machines::Gateway;
use crate::operator::{self, Command};
use crate::screening::Screener;
use crate::store::Store;
use crate::{daemon, settings};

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
    let (settings, _watch) = settings::watch(&home, {
        let engine = engine.clone();
        move |settings| engine.send(Event::Configured(Arc::new(settings)))
    });
    let screener = Arc::new(Screener::default());
    let services = Services {
        engine: engine.clone(),
        runtime: runtime::Handle::current(),
        screener: screener.clone(),
    };
    let failed = engine::start(store, settings, services, events)?;

    let gateway = Gateway { engine: engine.clone(), screener };
    tokio::spawn(gateway.listen(daemon::listen(&home.local_socket())?, settings::LOCAL.to_owned()));
    tokio::spawn(daemon::keep_guest(home.clone()));
    tokio::spawn(engine.clone().keep_pruning());

    let stop = Arc::new(Notify::new());
    let handler = {
        let stop = stop.clone();
        move |command| {
            let (engine, stop) = (engine.clone(), stop.clone());
            async move {
                if command == Command::Stop {
                    stop.notify_one();
                }
                engine.command(command).await
            }
        }
    };
    tokio::spawn(operator::serve(daemon::listen(&home.operator_socket())?, home, handler));
    tokio::select! {
        () = stop.notified() => Ok(()),
        error = failed => Err(error?),
    }
}
