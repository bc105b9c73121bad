//! Forwarding the timeline to a collector, as OTLP/HTTP logs.
//!
//! A thread reads the rows after the stored cursor on a connection of its own, posts them, and then
//! has the engine move the cursor. So each row arrives at least once, and no message waits for it.
//!
//! | module | job |
//! |---|---|
//! | `courier` | the thread: batches, and what to do after each answer |
//! | `collector` | one request, and what its answer means |
//! | `headers` | the headers in OpenTelemetry's standard variables |
//! | `records` | rows as log records, with or without what agents wrote |
//! | `otlp` | the protocol's messages |

mod collector;
mod courier;
mod headers;
pub mod otlp;
mod records;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::settings::Audit;
use crate::store::{self, Store};

/// The kind of the timeline row that records a [`Rejection`].
pub const KIND: &str = "audit";

/// The collector has answered for a batch.
#[derive(Debug)]
pub struct Forwarded {
    /// The `seq` of its first row and of its last.
    pub rows: (u64, u64),
    pub rejection: Option<Rejection>,
}

/// The collector dropped some of a batch, and the protocol does not say which.
#[derive(Debug, PartialEq)]
pub struct Rejection {
    pub count: u64,
    pub cause: String,
}

/// Forwards under one version of the settings, until it is dropped.
pub struct Forwarder {
    pub settings: Audit,
    bell: Bell,
    trouble: Trouble,
}

/// Tells a [`Forwarder`] that rows wait.
#[derive(Clone)]
pub struct Bell(SyncSender<()>);

impl Bell {
    pub fn ring(&self) {
        // If it is full, it has been rung already.
        let _ = self.0.try_send(());
    }
}

/// Why the last attempt failed, if it did.
#[derive(Clone, Default)]
struct Trouble(Arc<Mutex<Option<String>>>);

impl Trouble {
    fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }

    /// An outage is two lines in the log, however long it lasts.
    fn set(&self, now: Option<String>) {
        let mut last = self.0.lock();
        match &now {
            _ if *last == now => {}
            Some(cause) => tracing::warn!("audit: rows wait, because {cause}"),
            None => tracing::info!("audit: rows are forwarded again"),
        }
        *last = now;
    }
}

impl Forwarder {
    /// Starts on the rows after `cursor` in the store at `store`.
    pub fn start(
        settings: Audit,
        store: PathBuf,
        cursor: u64,
        report: impl Fn(Forwarded) + Send + 'static,
    ) -> Self {
        let (bell, rung) = mpsc::sync_channel(1);
        let trouble = Trouble::default();
        let (audit, shared) = (settings.clone(), trouble.clone());
        let run = move || courier::Courier::new(audit, store, cursor).run(&rung, &shared, report);
        if let Err(error) = thread::Builder::new().name("audit".into()).spawn(run) {
            trouble.set(Some(format!("no thread could be started ({error}); restart the host")));
        }
        Self { settings, bell: Bell(bell), trouble }
    }

    pub fn bell(&self) -> Bell {
        self.bell.clone()
    }

    /// How forwarding goes, for `status` and `doctor`.
    pub fn state(&self, store: &Store) -> store::Result<Value> {
        Ok(json!({
            "endpoint": self.settings.shown_endpoint(),
            "include_text": self.settings.include_text,
            "waiting": store.rows_to_forward()?,
            "rejected": store.rows_rejected()?,
            "error": self.trouble.get(),
        }))
    }
}
