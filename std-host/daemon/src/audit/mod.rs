//! Forwarding the timeline to a collector, as OTLP/HTTP logs.
//!
//! A thread reads the rows after the stored cursor on its own database connection, posts them, and
//! then has the engine advance the cursor. Each row therefore arrives at least once, and no message
//! ever waits for the collector.
//!
//! | module | job |
//! |---|---|
//! | `exporter` | the thread: batching and retries |
//! | `collector` | one request, and what its response means |
//! | `headers` | the headers in OpenTelemetry's standard variables |
//! | `records` | rows as log records, with or without what agents wrote |
//! | `otlp` | the protocol's messages |

mod collector;
mod exporter;
mod headers;
pub mod otlp;
mod records;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;
use recado_api::AuditStatus;
use recado_config::Audit;
use recado_store::Store;

/// A batch that the collector has accepted.
#[derive(Debug)]
pub struct Forwarded {
    /// The `seq` of its first row and of its last.
    pub rows: (u64, u64),
    pub rejection: Option<Rejection>,
}

/// The collector dropped some rows of a batch. The protocol does not say which.
#[derive(Debug, PartialEq)]
pub struct Rejection {
    pub count: u64,
    pub cause: String,
}

/// A handle to the exporter's thread, which runs with one version of the settings until this is
/// dropped.
pub struct ExporterHandle {
    pub settings: Audit,
    wakeup: Wakeup,
    last_error: LastError,
}

/// Tells the exporter that rows are waiting.
#[derive(Clone)]
pub struct Wakeup(SyncSender<()>);

impl Wakeup {
    pub fn wake(&self) {
        // A full channel means that a wake-up is already pending.
        let _ = self.0.try_send(());
    }
}

/// Why the last attempt failed, if it did.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<String>>>);

impl LastError {
    fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }

    /// Logs only changes, so an outage takes two lines however long it lasts.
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

impl ExporterHandle {
    /// Starts exporting the rows after `cursor` from the database at `store`.
    pub fn start(
        settings: Audit,
        store: PathBuf,
        cursor: u64,
        report: impl Fn(Forwarded) + Send + 'static,
    ) -> Self {
        let (wakeup, wakeups) = mpsc::sync_channel(1);
        let last_error = LastError::default();
        let (audit, shared) = (settings.clone(), last_error.clone());
        let run =
            move || exporter::Exporter::new(audit, store, cursor).run(&wakeups, &shared, report);
        if let Err(error) = thread::Builder::new().name("audit".into()).spawn(run) {
            last_error.set(Some(format!("no thread could be started ({error}); restart the host")));
        }
        Self { settings, wakeup: Wakeup(wakeup), last_error }
    }

    pub fn wakeup(&self) -> Wakeup {
        self.wakeup.clone()
    }

    /// How forwarding is going, for `status` and `doctor`.
    pub fn status(&self, store: &Store) -> recado_store::Result<AuditStatus> {
        Ok(AuditStatus {
            endpoint: self.settings.shown_endpoint(),
            include_text: self.settings.include_text,
            waiting: store.rows_to_forward()?,
            rejected: store.rows_rejected()?,
            error: self.last_error.get(),
        })
    }
}
