//! Where a listener's connections wait until they have said something.
//!
//! Turning newcomers away when it is full would let a silent crowd shut everyone out. So the one
//! that has waited longest makes room: an honest one speaks at once, and dials again if it must.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

/// Few enough that all of a host's porches leave it most of the usual 1,024 descriptors.
const PLACES: usize = 192;

/// One listener's.
#[derive(Default)]
pub struct Porch(Mutex<VecDeque<oneshot::Sender<()>>>);

impl Porch {
    /// Waits for what a connection says, until `patience` is spent or its place is needed.
    pub async fn hear<T>(
        &self,
        patience: Duration,
        words: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        let (place, displaced) = oneshot::channel();
        {
            let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            places.retain(|place| !place.is_closed());
            if places.len() == PLACES {
                places.pop_front();
            }
            places.push_back(place);
        }
        tokio::select! {
            biased;
            heard = timeout(patience, words) => heard?,
            _ = displaced => Err(io::Error::new(ErrorKind::TimedOut, "too many are silent")),
        }
    }
}
