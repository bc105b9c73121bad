//! Carries out the host's orders. Each takes effect before the next is read, and any slow part runs
//! as a task.

use std::rc::Rc;
use std::time::Duration;

use recado_core::SessionId;
use recado_core::wire::Order;
use recado_roster::{Ending, SessionRecord};
use tokio::time::sleep;

use crate::guest::cleanup::received;
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::launch;

/// How often to check whether an archived delegate's agent has ended.
const EXIT_POLL: Duration = Duration::from_millis(50);

pub fn handle(guest: &Rc<Guest>, id: SessionId, order: Order) {
    if order == Order::End {
        end_background(guest, id);
    }
    match (order, guest.session(id)) {
        (Order::Launch { number, notice, plan }, _) => {
            launch::order(guest, id, number, notice, plan)
        }
        (Order::Discard(message), _) => received::discard(guest, id, message),
        (_, None) => {}
        (Order::Notice(notice), Some(session)) => session.set_pending_notice(notice),
        (Order::End, Some(session)) if session.record().by_hand => {}
        (Order::End, Some(session))
            if session.record().is_pending() && !session.launching.get() =>
        {
            session.end(Ending::Exited(String::new()));
        }
        (Order::End, Some(session)) => {
            session.is_ending.set(true);
            session.next_launch.take();
            session.stop_requested.notify_one();
        }
        (Order::Suspend, Some(session)) if session.is_running() => {
            session.update(|record| record.suspended = true);
            session.stop_requested.notify_one();
        }
        // The host has not heard of the launch in progress, so this order is about the previous
        // one.
        (Order::Forget, Some(session)) if session.launching.get() => {}
        (Order::Forget, Some(session)) => {
            guest.remove_session(id);
            if let Some((number, notice, plan)) = session.next_launch.take() {
                launch::order(guest, id, number, notice, &plan);
            }
        }
        (Order::Become(other), Some(session)) if other != id && session.is_running() => {
            let record = SessionRecord { launch: 0, noticed: None, ..session.record().clone() };
            guest.snapshots.reassign(id, other);
            guest.remove_session(id);
            launch::adopt_running(guest, other, record);
        }
        (Order::Become(_) | Order::Suspend, Some(_)) => {}
    }
}

/// Ends the processes that a delegate has left running, after its agent has ended.
fn end_background(guest: &Rc<Guest>, id: SessionId) {
    let session = guest.session(id).filter(|it| !it.record().by_hand);
    guest.background.end(&guest.home, id, async move {
        while session.as_ref().is_some_and(|it| it.record().ending.is_none() && !it.is_removed()) {
            sleep(EXIT_POLL).await;
        }
    });
}
