//! Other hosts. Each end takes the other for a machine, and its sessions for *stand-ins*.
//!
//! ```text
//!          near host                            far host
//! alice ─▶ rules ─▶ builder@build ═══▶ alice@laptop ─▶ rules ─▶ builder
//!                         ◀═══ held, unread, read, refused ═══
//! ```
//!
//! So a message passes the ordinary rules twice, and each end keeps its own exchange. Where it was
//! written, it is on its way until the other end has relayed it, and unread until it is read there.
//! Nothing about the link is stored: each new one begins with inquiries after all that is open.
//!
//! | module | its part |
//! |---|---|
//! | `frames` | what two hosts tell each other |
//! | `stand_ins` | the other host's sessions |
//! | `leaving` | a message to one of them, and its fate |
//! | `arriving` | a message from one of them |
//! | `exchanges` | what happens at the worker's end without a message |

mod arriving;
mod exchanges;
mod frames;
mod leaving;
mod stand_ins;

pub use frames::{Card, Crossing, Fate, HostToHost, Mark, Neglect, Outcome, Purpose, Tidings};
pub(crate) use stand_ins::Afar;

use crate::broker::Step;
use crate::refusal::require;
use crate::session::Seat;
use crate::{
    Connection, Effect, Envelope, MachineId, Refusal, Role, Screened, SessionId, Standing,
};

impl Step<'_, '_> {
    /// Takes another host's word, but only about its own sessions and what was sent to them.
    /// Gives the stand-in of a session that is listed.
    pub(crate) fn heard(
        &mut self,
        host: MachineId,
        tidings: &Tidings<'_>,
        screened: Option<Screened>,
    ) -> Result<Option<SessionId>, Refusal> {
        require(self.broker.is_host(host) && self.broker.is_linked(host), Refusal::NoIdentity)?;
        let far = self.broker.role(host) == Role::Far;
        match *tidings {
            Tidings::Listed(ref card) if far => return self.stand_in_for(host, card).map(Some),
            Tidings::Unlisted(original) if far => self.unlisted(host, original),
            Tidings::RollCalled => self.host_roll_called(host),
            Tidings::Message(ref crossing) => self.arrive(host, crossing, screened),
            Tidings::AfterMessage(mark) => self.recount(host, mark),
            Tidings::Fate(message, fate) => self.meet_fate(host, message, fate),
            Tidings::AfterExchange(opening) => self.recount_exchange(host, opening),
            Tidings::Outcome(opening, outcome) => self.meet_outcome(host, opening, outcome),
            Tidings::AfterQuestion(ask) => self.recount_question(host, ask),
            Tidings::Answered(ask) => self.answered_there(host, ask),
            Tidings::Listed(_) | Tidings::Unlisted(_) => return Err(Refusal::OutOfReach),
        }
        Ok(None)
    }

    /// Opens a new link with the inquiries. The other end answers them before it sends a message,
    /// so no reply can overtake the news that what it replies to has arrived.
    pub(crate) fn call_roll(&mut self, host: MachineId) {
        let there = |seat: &Seat| seat.session.machine == host && seat.session.original.is_some();
        self.each_seat(there, |step, id| {
            step.inquire_after_messages(host, id);
            step.inquire_after_exchanges(host, id);
        });
        self.tell_host(host, Tidings::RollCalled);
    }

    fn host_roll_called(&mut self, host: MachineId) {
        if self.broker.connection(host) == Connection::Connecting {
            self.set_connection(host, Connection::Connected);
            self.unlist_the_unheard(host);
            self.touch_all();
        }
    }

    /// The link is lost, and so is all that was under way on it. The next one lists the host's
    /// sessions again, asks after what was crossing, and fetches the files of what had come.
    pub(crate) fn strand(&mut self, host: MachineId) {
        let broker = &mut *self.broker;
        for seat in broker.seats.rows_mut() {
            let there = seat.session.machine == host;
            if there {
                seat.afar.heard = false;
            }
            broker.slips.for_each_mut(seat.mailbox, |slip| {
                let Envelope { standing, origin, files, hold, .. } = slip.envelope;
                let crossing = there && standing == Standing::Crossing;
                let spooled = standing == Standing::Landing && hold.is_some();
                let fetching = origin == host && files && !spooled;
                if crossing || fetching {
                    slip.dispatched = false;
                }
            });
        }
    }

    /// Tells another host something, if it is there. Its next inquiries bring on what it missed.
    fn tell_host(&mut self, host: MachineId, tidings: Tidings<'static>) {
        if self.broker.is_linked(host) {
            self.emit(Effect::Tell(host, tidings));
        }
    }
}
