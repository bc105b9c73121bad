//! Finds out whether a person is looking at a pane, and reports the turns that they have seen.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use recado_tmux::{self as tmux, Pane, ShownPane};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::context::Guest;

/// How often to look whether the operator has come to a session whose last turn they missed.
const POLL: Duration = Duration::from_secs(1);

/// The panes that each tmux server's clients show.
#[derive(Default)]
pub struct Viewers {
    /// By the server's socket, with the time at which the server was asked.
    shown: RefCell<HashMap<PathBuf, (Instant, Vec<ShownPane>)>>,
    /// Notified when a turn has ended.
    pub turn_ended: Notify,
}

impl Viewers {
    /// Whether a terminal that shows this pane has the focus, or `None` if none shows it. The answer
    /// may be as old as `max_age`.
    pub async fn of(&self, pane: &Pane, max_age: Duration) -> Option<bool> {
        let is_fresh = |(asked, _): &(Instant, _)| asked.elapsed() < max_age;
        if !self.shown.borrow().get(&pane.socket).is_some_and(is_fresh) {
            let shown = tmux::shown_panes(&pane.socket).await.unwrap_or_default();
            self.shown.borrow_mut().insert(pane.socket.clone(), (Instant::now(), shown));
        }
        let shown = self.shown.borrow();
        let own = shown.get(&pane.socket)?.1.iter().filter(|it| it.id == pane.id);
        own.map(|it| it.has_focus).max()
    }
}

/// Reports each turn's end, and reports it again when the operator first looks at that pane.
pub async fn run(guest: &Guest) -> Infallible {
    loop {
        let (began, mut any_unseen) = (Instant::now(), false);
        for session in guest.sessions() {
            let (seen, pane) = {
                let record = session.record();
                (record.last_turn.as_ref().map(|turn| turn.seen), record.pane.clone())
            };
            let is_seen = match (seen, pane.filter(|_| session.is_running())) {
                (None | Some(Some(true)), _) => continue,
                (_, Some(pane)) => {
                    any_unseen = true;
                    guest.viewers.of(&pane, began.elapsed()).await == Some(true)
                }
                (_, None) => false,
            };
            session.set_seen(is_seen);
        }
        let _ = timeout(
            if any_unseen { POLL } else { Duration::MAX },
            guest.viewers.turn_ended.notified(),
        )
        .await;
    }
}
