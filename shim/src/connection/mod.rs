//! Calls to the host, by way of the guest, on core's [`Link`].
//!
//! - `dial` keeps a socket to the guest open, and moves the link's frames over it.
//! - `errand` is one call, from when it is made until it has an answer or is given up.
//! - `reply` is what comes back, and the receipt that says what became of its messages.

mod dial;
mod errand;
mod reply;

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use recado_core::link::{self, Link};
use recado_core::wire::{Headway, PREFIX_BYTES, Role};
use recado_core::{Batch, Call};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

pub use self::errand::Errand;
pub use self::reply::{Receipt, Refusal, Reply};
use crate::frames;
use crate::home::Home;

/// Calls and confirmations in flight at once.
pub const CALLS: usize = 128;

type Pending = link::Pending<'static, CriticalSectionRawMutex, Queued, Reply, CALLS>;

/// A process's one link. It outlives any number of sockets, guests and hosts.
pub struct Connection {
    socket: PathBuf,
    role: Role,
    id: LinkId,
    link: Link<CriticalSectionRawMutex, Queued, Reply, CALLS>,
    state: watch::Sender<State>,
    /// Whether a frame is only partly written.
    writing: watch::Sender<bool>,
    /// The latest news of a copy. Only `send` looks, which makes one call.
    headway: watch::Sender<Headway>,
    /// A call was made, so the next attempt to connect should not wait.
    wanted: Notify,
}

/// The half of a call's id that all calls on a link share.
#[derive(Clone, Copy, Debug)]
pub enum LinkId {
    /// No other process has had it.
    Fresh(u64),
    /// An earlier process may have made the same calls under it.
    Reused(u64),
}

impl LinkId {
    /// One drawn at random.
    pub fn random() -> Self {
        Self::Fresh(RandomState::new().hash_one(std::process::id()))
    }
}

/// How the last attempt to connect went.
#[derive(Clone, Debug)]
pub enum State {
    /// The first is still under way.
    Dialling,
    /// The host is there.
    Live,
    /// The guest or the host is missing.
    Away {
        /// When that began.
        since: Instant,
        /// What went wrong.
        cause: String,
    },
    /// The guest turned this process down, or a sandbox keeps it from the guest.
    Rejected(Refusal),
}

/// A call as the link keeps it, to be written as often as it takes.
#[derive(Clone)]
struct Queued {
    encoded: Arc<[u8]>,
    since: Instant,
}

impl Queued {
    fn new(call: &Call<'_>, since: Instant) -> Self {
        let frame = frames::encode(call).expect("a call's size is checked before it is queued");
        Self { encoded: frame[PREFIX_BYTES..].into(), since }
    }
}

impl Connection {
    /// Starts connecting, on the current runtime. The connection lasts as long as the process.
    pub fn open(home: &Home, role: Role, id: LinkId) -> &'static Self {
        let connection = &*Box::leak(Box::new(Self {
            socket: home.guest_socket(),
            role,
            id,
            link: Link::new(),
            state: watch::Sender::new(State::Dialling),
            writing: watch::Sender::new(false),
            headway: watch::Sender::default(),
            wanted: Notify::new(),
        }));
        tokio::spawn(connection.keep_open());
        connection
    }

    /// Waits until the state is one that `pick` makes something of.
    pub async fn until<T>(&self, pick: impl Fn(&State) -> Option<T>) -> T {
        let mut state = self.state.subscribe();
        loop {
            if let Some(picked) = pick(&state.borrow_and_update()) {
                return picked;
            }
            // The sender is in `self`, so this cannot fail.
            let _ = state.changed().await;
        }
    }

    /// Changes whenever the files of a call get on.
    pub fn headway(&self) -> watch::Receiver<Headway> {
        self.headway.subscribe()
    }

    /// Takes back the confirmation that these messages were read.
    pub fn unread(&self, messages: Batch) {
        if self.link.post(Queued::new(&Call::Unread(messages), Instant::now())).is_err() {
            eprintln!("recado: a cancelled call's messages count as read; history shows them");
        }
    }

    /// Waits until the host has every confirmation.
    pub async fn drained(&self) {
        self.link.drained().await;
    }
}
