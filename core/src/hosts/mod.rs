//! Messages between hosts.
//!
//! The other host is the *peer*. Each end treats its peer as a machine, and represents the peer's
//! sessions by *proxy sessions*. The *near* host opens the link and mirrors the *far* host's
//! sessions.
//!
//! ```text
//!          near host                            far host
//! alice ─▶ rules ─▶ builder@build ═══▶ alice@laptop ─▶ rules ─▶ builder
//!                         ◀═══ held, unread, read, refused ═══
//! ```
//!
//! So a message passes the ordinary rules twice, and each end keeps its own exchange. On the
//! sending host, a message is pending until the peer has relayed it, and unread until it is read
//! there. Nothing about the link is stored: each new link begins with a *sync*, which queries
//! everything that is still open.
//!
//! | module | its subject |
//! |---|---|
//! | `proxies` | the peer's sessions |
//! | `outbound`, `status` | a message to one of them, and the statuses that the peer reports for it |
//! | `inbound` | a message from one of them |
//! | `exchanges` | changes at the worker's end that no message reports |

mod exchanges;
mod inbound;

mod outbound;
mod proxies;
mod status;

pub use crate::protocol::peer::{
    DeliveryStatus, ExchangeUpdate, HostToHost, MessageRef, PeerEvent, PeerMessage, Purpose,
    SessionSummary, UnreadReason,
};

use crate::broker::tables::SessionEntry;
use crate::broker::{Effect, ScreeningResult, Step};
use crate::model::{
    Connection, Envelope, MachineId, MachineRole, MessageState, Refusal, SessionId, require,
};

impl Step<'_, '_> {
    /// Applies an event from a peer, which is trusted only about its own sessions and the messages
    /// sent to them. Returns the proxy of a session that the event lists.
    pub(crate) fn on_peer_event(
        &mut self,
        host: MachineId,
        event: &PeerEvent<'_>,
        screened: Option<ScreeningResult>,
    ) -> Result<Option<SessionId>, Refusal> {
        require(self.broker.is_host(host) && self.broker.is_linked(host), Refusal::NoIdentity)?;
        let far = self.broker.role(host) == MachineRole::Far;
        match *event {
            PeerEvent::Listed(ref summary) if far => {
                return self.upsert_proxy(host, summary).map(Some);
            }
            PeerEvent::Unlisted(remote_id) if far => self.on_unlisted(host, remote_id),
            PeerEvent::Synced => self.on_peer_synced(host),
            PeerEvent::Message(ref message) => self.receive_from_peer(host, message, screened),
            PeerEvent::QueryMessage(reference) => self.resend_status(host, reference),
            PeerEvent::DeliveryStatus(message, status) => {
                self.on_delivery_status(host, message, status)
            }
            PeerEvent::QueryExchange(opening) => self.resend_exchange_update(host, opening),
            PeerEvent::ExchangeUpdate(opening, update) => {
                self.on_exchange_update(host, opening, update)
            }
            PeerEvent::QueryQuestion(ask) => self.resend_answered(host, ask),
            PeerEvent::Answered(ask) => self.on_answered_by_peer(host, ask),
            PeerEvent::Listed(_) | PeerEvent::Unlisted(_) => return Err(Refusal::OutOfReach),
        }
        Ok(None)
    }

    /// Begins a new link by querying everything that is open. The peer answers before it sends any
    /// message, so a reply cannot overtake the status of the message that it replies to.
    pub(crate) fn start_peer_sync(&mut self, host: MachineId) {
        let is_proxy = |entry: &SessionEntry| {
            entry.session().machine == host && entry.session().remote_id.is_some()
        };
        self.for_each_session(is_proxy, |step, id| {
            step.query_messages(host, id);
            step.query_exchanges(host, id);
        });
        self.tell_peer(host, PeerEvent::Synced);
    }

    fn on_peer_synced(&mut self, host: MachineId) {
        if self.broker.connection(host) == Connection::Connecting {
            self.broker.set_connection(host, Connection::Connected, self.now);
            self.archive_unlisted(host);
            self.mark_all_dirty();
        }
    }

    /// Forgets what was in progress on a lost link. The next link lists the peer's sessions again,
    /// queries the messages that were being forwarded, and fetches files again.
    pub(crate) fn reset_peer_link(&mut self, host: MachineId) {
        self.broker.unlist_proxies(host);
        self.broker.redispatch(|recipient, envelope| {
            let Envelope { state, origin, files, hold, .. } = *envelope;
            let forwarding = recipient.machine == host && state == MessageState::Forwarding;
            let spooled = state == MessageState::Copying && hold.is_some();
            let fetching = origin == host && files && !spooled;
            forwarding || fetching
        });
    }

    /// Sends an event to a peer, if it is linked. Its next sync recovers any event that it missed.
    fn tell_peer(&mut self, host: MachineId, event: PeerEvent<'static>) {
        if self.broker.is_linked(host) {
            self.emit(Effect::TellPeer(host, event));
        }
    }
}
