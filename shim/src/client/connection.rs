//! The state of a process's link to the host.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use recado_core::link::Link;
use recado_core::wire::{Role, TransferProgress};
use recado_core::{Batch, Call};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::reply::{Refusal, Reply};
use super::slot::{CALLS, EncodedCall};

/// A process's link to the host. It survives any number of reconnections.
pub struct Connection {
    pub(super) socket: PathBuf,
    pub(super) role: Role,
    pub(super) id: LinkId,
    pub(super) link: Link<CriticalSectionRawMutex, EncodedCall, Reply, CALLS>,
    pub(super) state: watch::Sender<ConnectionState>,
    /// Whether a frame is only partly written.
    pub(super) writing: watch::Sender<bool>,
    /// The latest progress of a file transfer. Only `send` reads it, and `send` makes one call.
    pub(super) progress: watch::Sender<TransferProgress>,
    /// Notified when a call is made, so that the next connection attempt starts at once.
    pub(super) call_made: Notify,
}

/// The part of a call's id that all calls on one link share.
#[derive(Clone, Copy, Debug)]
pub enum LinkId {
    /// No other process has used this id.
    Fresh(u64),
    /// An earlier process may have made the same calls under this id.
    Reused(u64),
}

impl LinkId {
    /// Generates a fresh id.
    pub fn random() -> Self {
        Self::Fresh(RandomState::new().hash_one(std::process::id()))
    }
}

/// The result of the latest connection attempt.
#[derive(Clone, Debug)]
pub enum ConnectionState {
    /// The first attempt is still running.
    Connecting,
    /// The host is reachable.
    Connected,
    /// The guest or the host is unreachable.
    Disconnected {
        /// When the connection was lost.
        since: Instant,
        /// What went wrong.
        cause: String,
    },
    /// The guest rejected this process, or a sandbox keeps it from reaching the guest.
    Rejected(Refusal),
}

impl Connection {
    /// Waits until `pick` returns a value for the connection's state.
    pub async fn wait_for<T>(&self, pick: impl Fn(&ConnectionState) -> Option<T>) -> T {
        let mut state = self.state.subscribe();
        loop {
            if let Some(picked) = pick(&state.borrow_and_update()) {
                return picked;
            }
            // The sender is in `self`, so this cannot fail.
            let _ = state.changed().await;
        }
    }

    /// Subscribes to the progress of a call's file transfer.
    pub fn progress(&self) -> watch::Receiver<TransferProgress> {
        self.progress.subscribe()
    }

    /// Retracts the confirmation that these messages were read.
    pub fn unread(&self, messages: Batch) {
        if self.link.post(EncodedCall::new(&Call::Unread(messages), Instant::now())).is_err() {
            eprintln!("recado: a cancelled call's messages count as read; history shows them");
        }
    }

    /// Waits until the host has received every confirmation.
    pub async fn drained(&self) {
        self.link.drained().await;
    }
}
