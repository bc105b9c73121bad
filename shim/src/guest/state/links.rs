//! The table of open links from shims and commands.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use recado_core::CallId;
use recado_core::wire::{Caller, GuestToShim};

use super::outbox::Outbox;

/// The open links of shims and commands, by caller and [`CallId::link`].
#[derive(Default)]
pub struct Links(RefCell<HashMap<(Caller, u64), Rc<Outbox>>>);

impl Links {
    /// Registers a connection, and returns any earlier one for the same link.
    pub fn insert(&self, caller: Caller, link: u64, outbox: Rc<Outbox>) -> Option<Rc<Outbox>> {
        self.0.borrow_mut().insert((caller, link), outbox)
    }

    /// Unregisters a connection. Returns `false` if it has been replaced or removed already.
    pub fn remove(&self, caller: Caller, link: u64, outbox: &Rc<Outbox>) -> bool {
        let (mut links, key) = (self.0.borrow_mut(), (caller, link));
        links.get(&key).is_some_and(|current| Rc::ptr_eq(current, outbox))
            && links.remove(&key).is_some()
    }

    /// Forwards an answer or a progress report. If the link has closed, the host has already been
    /// told.
    pub fn forward_to(&self, caller: Caller, call: CallId, frame: &GuestToShim) {
        if let Some(outbox) = self.0.borrow().get(&(caller, call.link)) {
            // This cannot be too large, because it arrived in a larger frame.
            let _ = outbox.send(frame);
        }
    }

    /// Closes the links of one caller. Each link then reports its closing to the host.
    pub fn close(&self, caller: Caller) {
        let links = self.0.borrow();
        links.iter().filter(|(key, _)| key.0 == caller).for_each(|(_, outbox)| outbox.close());
    }

    /// Closes every link after the host is lost.
    pub fn close_all(&self) {
        self.0.take().values().for_each(|outbox| outbox.close());
    }
}
