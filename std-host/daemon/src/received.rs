//! A frame on its way from a socket to the engine.
//!
//! A frame is decoded once, where it is read. The decoded value borrows its texts from the frame's
//! bytes, so the two travel together in a self-referential cell.

use std::io;

use recado_core::hosts::HostToHost;
use recado_core::wire::GuestToHost;
use recado_ipc::frames::Frame;
use recado_screening::ScreeningResult;
use self_cell::self_cell;
use tokio::sync::OwnedSemaphorePermit;

use crate::link::Link;
use crate::screening::ClearedStrings;

self_cell! {
    /// A decoded frame from a guest.
    pub struct GuestFrame {
        owner: Frame,
        #[covariant]
        dependent: GuestToHost,
    }
}

self_cell! {
    /// A decoded frame from another host.
    pub struct PeerFrame {
        owner: Frame,
        #[covariant]
        dependent: HostToHost,
    }
}

impl GuestFrame {
    pub fn decode(frame: Frame) -> io::Result<Self> {
        Self::try_new(frame, |frame| frame.decode())
    }
}

impl PeerFrame {
    pub fn decode(frame: Frame) -> io::Result<Self> {
        Self::try_new(frame, |frame| frame.decode())
    }
}

/// A [`GuestFrame`] or a [`PeerFrame`], with the results of screening it.
pub struct Received<F> {
    pub link: Link,
    pub frame: F,
    /// The result for its texts, if it is a message that has already been screened.
    pub screening_result: Option<Result<ScreeningResult, recado_screening::Error>>,
    /// Those of its other strings that may be shown.
    pub cleared: ClearedStrings,
    /// Its share of its machine's window, which is freed once the engine has handled it.
    pub _permit: OwnedSemaphorePermit,
}

impl<F> Received<F> {
    /// The result of screening in the form that the broker takes, if there is one.
    pub fn screened(&self) -> Option<recado_core::ScreeningResult> {
        self.screening_result.as_ref()?.as_ref().ok().map(ScreeningResult::for_broker)
    }
}
