//! The hook that an agent's plugin keeps waiting for the next notice.

use std::cell::RefCell;

use tokio::sync::oneshot;

use super::session::SessionState;

/// The channel to that hook. Dropping it lets the hook go, and the plugin then starts another.
#[derive(Default)]
pub struct Listener(RefCell<Option<oneshot::Sender<String>>>);

impl SessionState {
    /// Registers a waiting hook in place of any earlier one, and returns what it should print.
    pub fn listen(&self) -> oneshot::Receiver<String> {
        let (sender, receiver) = oneshot::channel();
        self.listener.0.replace(Some(sender));
        self.route.set(Some(|_| true));
        self.report_presence();
        self.wake_watcher();
        receiver
    }

    pub fn has_listener(&self) -> bool {
        self.listener.0.borrow().as_ref().is_some_and(|it| !it.is_closed())
    }

    pub fn take_listener(&self) -> Option<oneshot::Sender<String>> {
        self.listener.0.take()
    }
}
