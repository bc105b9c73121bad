//! The host's orders. Each takes effect before the next is read, and its slow part runs as a task.

use std::rc::Rc;

use recado_core::SessionId;
use recado_core::wire::Order;

use super::roster::{Ending, Record};
use super::{Guest, background, launch, received};

pub fn obey(guest: &Rc<Guest>, id: SessionId, order: Order) {
    if order == Order::End {
        background::end(guest, id);
    }
    match (order, guest.session(id)) {
        (Order::Launch { number, notice, plan }, _) => {
            launch::order(guest, id, number, notice, plan)
        }
        (Order::Discard(message), _) => received::discard(guest, id, message),
        (_, None) => {}
        (Order::Notice(notice), Some(session)) => session.owe(notice),
        (Order::End, Some(session)) if session.record().by_hand => {}
        (Order::End, Some(session))
            if session.record().is_pending() && !session.launching.get() =>
        {
            session.end(Ending::Exited(String::new()));
        }
        (Order::End, Some(session)) => session.called_off.notify_one(),
        (Order::Suspend, Some(session)) if session.is_running() => {
            session.amend(|record| record.suspended = true);
            session.called_off.notify_one();
        }
        // The host has heard nothing of a launch under way, so it means the one before.
        (Order::Forget, Some(session)) if session.launching.get() => {}
        (Order::Forget, Some(_)) => guest.dismiss(id),
        (Order::Become(other), Some(session)) if other != id && session.is_running() => {
            let record = Record { launch: 0, noticed: None, ..session.record().clone() };
            guest.snapshots.transfer(id, other);
            guest.dismiss(id);
            launch::take_in(guest, other, record);
        }
        (Order::Become(_) | Order::Suspend, Some(_)) => {}
    }
}
