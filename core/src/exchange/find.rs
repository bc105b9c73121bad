//! Finding the exchange or question that a caller names. To the caller, another session's exchange
//! does not exist.

use crate::broker::{Broker, World};
use crate::model::{Exchange, Kind, MessageId, Party, Prefix, Refusal, SessionId};

impl Broker<'_> {
    /// Finds the exchange, open or finished, that `caller` means by an id or an id prefix.
    pub fn find_exchange(
        &self,
        caller: Party,
        id: &str,
        world: &mut dyn World,
    ) -> Result<Exchange, Refusal> {
        let prefix = Prefix::parse(id).ok_or(Refusal::UnknownExchange)?;
        if let Some(exchange) = only(
            self.open_exchanges_for(caller).filter(|exchange| exchange.id.starts_with(prefix)),
        )? {
            return Ok(exchange.clone());
        }
        let finished = match caller {
            Party::Session(id) => world.finished(prefix, Some(id)),
            Party::Operator => world.finished(prefix, None),
            Party::Script(_) | Party::Recado => None,
        };
        finished.ok_or(Refusal::UnknownExchange)
    }

    /// Finds the open question to `caller` with this id or prefix, and its exchange.
    pub(crate) fn find_question(
        &self,
        caller: Party,
        id: &str,
        world: &mut dyn World,
    ) -> Result<(Exchange, MessageId), Refusal> {
        let prefix = Prefix::parse(id).ok_or(Refusal::UnknownQuestion)?;
        let may_answer = |asker: Party| [asker, Party::Operator].contains(&caller);
        let exchanges =
            self.open_exchanges_for(caller).filter(|exchange| may_answer(exchange.asker.into()));
        let questions = exchanges
            .flat_map(|exchange| exchange.questions.iter().map(move |it| (exchange, it.id)));
        if let Some((exchange, ask)) = only(questions.filter(|(_, ask)| ask.starts_with(prefix)))? {
            return Ok((exchange.clone(), ask));
        }
        let past = prefix.whole().and_then(|id| world.message(MessageId(id)));
        let closed = past
            .is_some_and(|it| it.kind == Kind::Ask && may_answer(it.to) && it.state.was_relayed());
        Err(if closed { Refusal::QuestionClosed } else { Refusal::UnknownQuestion })
    }

    /// The exchange that a worker means when it names none.
    pub(crate) fn default_exchange(&self, worker: SessionId) -> Result<Exchange, Refusal> {
        let open = self.worked_by(worker).filter(|exchange| exchange.is_known_to(worker));
        let owed = only(open.clone().filter(|exchange| exchange.phase.owes_delivery()))?;
        owed.map_or_else(|| only(open), |owed| Ok(Some(owed)))?.cloned().ok_or(Refusal::NoExchange)
    }

    fn open_exchanges_for(&self, caller: Party) -> impl Iterator<Item = &Exchange> {
        let own = caller.session().map(|id| self.exchanges_of(id));
        let all = (caller == Party::Operator).then(|| self.exchanges());
        own.into_iter().flatten().chain(all.into_iter().flatten())
    }
}

/// The only item, if any. Several items are an ambiguity.
fn only<T>(mut items: impl Iterator<Item = T>) -> Result<Option<T>, Refusal> {
    let first = items.next();
    items.next().map_or(Ok(first), |_| Err(Refusal::AmbiguousExchange))
}
