//! A message from another host: an ordinary send by its sender's stand-in. No call waits for it
//! and no note is made about it. Its host is told its fate instead.

use core::fmt::{Display, Write};

use heapless::String;

use super::{Card, Crossing, Fate, Mark, Neglect, Purpose, Tidings};
use crate::broker::Step;
use crate::dispatch::Asked;
use crate::refusal::require;
use crate::wire::{Caller, Request};
use crate::{
    Broker, Call, CallId, Cause, Code, Envelope, ExchangeId, Incoming, MachineId, MessageId, Party,
    Refusal, Role, Screened, Span, Standing, State, Status,
};

/// An id, as a caller would write it.
type Id = String<12>;

fn written(id: impl Display) -> Id {
    let mut text = Id::new();
    // Every id is as long as this.
    let _ = write!(text, "{id}");
    text
}

impl Fate {
    /// What a message's standing tells its sender. A refusal is told once, with its cause.
    fn of(envelope: &Envelope) -> Option<Self> {
        Some(match envelope.standing {
            Standing::Held => Self::Held,
            Standing::Unread => Self::Unread,
            Standing::Read => Self::Read(envelope.watched),
            Standing::Withdrawn => Self::Withdrawn,
            Standing::Withheld => Self::Refused(Code::Withheld),
            Standing::Denied => Self::Denied,
            Standing::Expired => Self::Expired,
            _ => return None,
        })
    }

    pub(crate) fn refused(refusal: Refusal) -> Self {
        match refusal {
            Refusal::RateLimited(wait) => Self::Braked(wait),
            _ => Self::Refused(refusal.code()),
        }
    }

    pub(crate) fn neglected(cause: Cause<'_>) -> Self {
        Self::Neglected(Neglect::of(cause))
    }
}

impl Broker<'_> {
    /// Whether a message was written on another host.
    pub fn came_from_afar(&self, envelope: &Envelope) -> bool {
        envelope.from != Party::Recado && self.is_host(envelope.origin)
    }
}

impl Step<'_, '_> {
    pub(super) fn arrive(
        &mut self,
        host: MachineId,
        crossing: &Crossing<'_>,
        screened: Option<Screened>,
    ) {
        let mark = Mark { from: crossing.from.as_ref().map(|it| it.id), message: crossing.message };
        let applied = self.arrived(host, mark).filter(|it| it.standing != Standing::Refused);
        let fate = match applied {
            Some(_) => return self.recount(host, mark),
            None => match self.send_for(host, crossing, screened) {
                Err(refusal) => Fate::refused(refusal),
                // It has taken effect, whatever becomes of its text.
                Ok(()) if crossing.purpose.kind().ends_exchange() => Fate::Read(false),
                Ok(()) => return,
            },
        };
        self.tell_host(host, Tidings::Fate(crossing.message, fate));
    }

    fn send_for(
        &mut self,
        host: MachineId,
        crossing: &Crossing<'_>,
        screened: Option<Screened>,
    ) -> Result<(), Refusal> {
        let from = match &crossing.from {
            Some(card) => self.sender(host, card)?,
            None => Party::Script(host),
        };
        let about = match crossing.purpose {
            Purpose::Message(_) | Purpose::Request => written(crossing.to),
            Purpose::Answer(ask) => written(ask),
            Purpose::Ask(opening) | Purpose::Report(opening) | Purpose::Deliver(opening) => {
                written(self.worked_there(from, opening).ok_or(Refusal::UnknownExchange)?)
            }
            Purpose::Steer(opening) | Purpose::Close(opening, _) | Purpose::Cancel(opening) => {
                let opened = self.world.receipt(from, CallId::of_crossing(opening));
                written(opened.and_then(|it| it.exchange).ok_or(Refusal::UnknownExchange)?)
            }
        };
        let id = CallId::of_crossing(crossing.message);
        let call = call(crossing, &about);
        let request = Request { number: id.number, again: false, waited: Span::ZERO, call };
        let incoming = Incoming {
            machine: host,
            caller: from.session().map_or(Caller::Script, Caller::Session),
            link: id.link,
            orphaned: false,
            request: &request,
            screened,
        };
        let asked = Asked { from, id, call: &request.call, incoming, hops: Some(crossing.hops) };
        self.send(asked).inspect_err(|&refusal| self.record_refusal(asked, refusal))
    }

    /// The stand-in for a message's sender. A mirrored host can only reply, so its sender is known.
    fn sender(&mut self, host: MachineId, card: &Card) -> Result<Party, Refusal> {
        if self.broker.role(host) == Role::Near {
            let (id, now) = (self.stand_in_for(host, card)?, self.now);
            self.edit(id, |session| session.since = now);
            return Ok(id.into());
        }
        if let Some(session) = self.broker.by_original(host, card.id) {
            return Ok(session.id.into());
        }
        require(self.stand_in(host, card.id).is_some(), Refusal::OutOfReach)?;
        self.stand_in_for(host, &Card { state: State::Archived, ..card.clone() }).map(Party::from)
    }

    /// The exchange that this message of ours opened, if `worker` works in it.
    fn worked_there(&mut self, worker: Party, opening: MessageId) -> Option<ExchangeId> {
        let envelope = self.world.message(opening).filter(|it| it.to == worker)?;
        let id = envelope.exchange?;
        // It has read the opening, even if a cancelled call has made that unread again there.
        if self.broker.exchange(id).is_some_and(|exchange| exchange.phase == Status::Starting) {
            self.mark_read(worker.session()?, &[opening]);
        }
        Some(id)
    }

    /// The last copy here of another host's message.
    pub(super) fn arrived(&mut self, host: MachineId, mark: Mark) -> Option<Envelope> {
        let from = match mark.from {
            Some(original) => self.stand_in(host, original)?.id.into(),
            None => Party::Script(host),
        };
        self.world.receipt(from, CallId::of_crossing(mark.message))
    }

    /// Tells a host again what has become of a message of its.
    pub(super) fn recount(&mut self, host: MachineId, mark: Mark) {
        let fate = match self.arrived(host, mark) {
            Some(envelope) if envelope.kind.ends_exchange() => Some(Fate::Read(false)),
            Some(Envelope { standing: Standing::Unread, told: true, .. }) => {
                Some(Fate::Neglected(Neglect::Untold))
            }
            None | Some(Envelope { standing: Standing::Refused, .. }) => Some(Fate::Unknown),
            Some(envelope) => Fate::of(&envelope),
        };
        if let Some(fate) = fate {
            self.tell_host(host, Tidings::Fate(mark.message, fate));
        }
    }

    /// Tells the host of a message that came from afar where it now stands.
    pub(crate) fn tell_standing(&mut self, envelope: &Envelope) {
        if let Some(fate) = Fate::of(envelope) {
            self.tell_fate(envelope, fate);
        }
    }

    pub(crate) fn tell_fate(&mut self, envelope: &Envelope, fate: Fate) {
        if let Some(call) = self.world.call_of(envelope.id) {
            self.tell_host(envelope.origin, Tidings::Fate(call.crossing(), fate));
        }
    }
}

/// The call that would have sent this message, about this recipient, exchange or question.
fn call<'a>(crossing: &Crossing<'a>, about: &'a str) -> Call<'a> {
    let (text, files, timeout) = (crossing.text, crossing.files.clone(), Span::ZERO);
    let exchange = Some(about);
    match crossing.purpose {
        Purpose::Message(notify_when_idle) => {
            Call::SendMessage { to: about, text, files, notify_when_idle, urgent: crossing.urgent }
        }
        Purpose::Request => Call::Request { to: about, text, files, timeout },
        Purpose::Ask(_) => Call::Ask { question: text, exchange, timeout },
        Purpose::Report(_) => Call::Report { text, exchange },
        Purpose::Deliver(_) => Call::Deliver { summary: text, files, exchange, checkout: None },
        Purpose::Answer(_) => Call::Answer { ask: about, text },
        Purpose::Steer(_) => Call::Steer { exchange: about, text, files },
        Purpose::Close(_, verdict) => Call::Close { exchange: about, verdict, note: Some(text) },
        Purpose::Cancel(_) => Call::Cancel { exchange: about, reason: Some(text) },
    }
}
