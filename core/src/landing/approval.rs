//! Who may review and merge a branch, and which landings need the operator's approval.

use crate::broker::{Broker, Reply, Step};
use crate::delivery::IdentifiedCall;
use crate::model::{
    Access, Call, Exchange, Landing, LandingId, LandingMode, LandingReason, LandingStatus,
    MachineId, Party, Proposal, Refusal, Session, SessionId, Work, require,
};

impl From<&Exchange> for Work {
    fn from(delegation: &Exchange) -> Self {
        let Exchange { id, asker, worker, .. } = *delegation;
        Self { author: worker, exchange: Some(id), asker: Some(asker) }
    }
}

impl Work {
    /// The work of a session that has no asker.
    pub fn alone(author: SessionId) -> Self {
        Self { author, exchange: None, asker: None }
    }
}

impl Broker<'_> {
    /// The work that a session means when it names none: its own.
    fn own_work(&self, id: SessionId) -> Work {
        self.worked_by(id).find(|it| !it.request).map_or(Work::alone(id), Work::from)
    }

    /// Checks that a party may ask for this work to land. A worker may not, since that is its
    /// asker's decision.
    fn check_requester(&self, requester: Party, work: Work) -> Result<(), Refusal> {
        let Party::Session(id) = requester else {
            return require(requester == Party::Operator, Refusal::NoIdentity);
        };
        require(self.session(id).is_some(), Refusal::CallerArchived)?;
        // The caller's delegation may have been reopened since its call.
        let work = if id == work.author { self.own_work(id) } else { work };
        let refusal = work.exchange.map_or(Refusal::UnknownExchange, Refusal::WrongRole);
        require(id == work.asker.unwrap_or(work.author), refusal)
    }

    /// Why a session's landing has to wait for the operator, if it does.
    fn reason_to_ask(&self, requester: &Session, proposal: &Proposal) -> Option<LandingReason> {
        let leaves_own_work = !is_internal(requester, proposal);
        let ping_pong = self.config().brakes.ping_pong;
        let reasons = [
            (LandingReason::Secret, leaves_own_work && proposal.secret),
            (LandingReason::Protected, leaves_own_work && proposal.protected),
            (LandingReason::OutOfScope, leaves_own_work && proposal.out_of_scope),
            (LandingReason::Ask, leaves_own_work && proposal.mode == LandingMode::Ask),
            (LandingReason::ReadOnly, requester.access == Access::ReadOnly),
            (
                LandingReason::OntoLocal,
                proposal.machine == MachineId::LOCAL && requester.machine != MachineId::LOCAL,
            ),
            (LandingReason::PingPong, (1..=requester.hops).contains(&ping_pong)),
        ];
        reasons.into_iter().find_map(|(reason, applies)| applies.then_some(reason))
    }
}

/// Whether a delegate merges into its own branch. That changes nothing of the operator's, and the
/// result is approved and checked when that branch lands.
fn is_internal(requester: &Session, proposal: &Proposal) -> bool {
    proposal.into_own_branch && requester.parent.is_some()
}

impl Step<'_, '_> {
    /// Answers a `review` or a `merge` with the work that it means.
    pub fn find_work(
        &mut self,
        identified: IdentifiedCall<'_>,
        named: Option<&str>,
    ) -> Result<Reply, Refusal> {
        let (from, caller) = (identified.from, identified.session()?);
        let is_merge = matches!(identified.call, Call::Merge { .. });
        let is_repeat = is_merge && identified.incoming.request.again;
        if let Some(id) =
            is_repeat.then(|| self.world.landing_of_call(from, identified.id)).flatten()
        {
            return Ok(Reply::Landing(id));
        }
        let work = match named {
            Some(id) => {
                let exchange = self.broker.find_exchange(from, id, self.world)?;
                require(!exchange.request, Refusal::NotDelegation(exchange.id))?;
                Work::from(&exchange)
            }
            None => self.broker.own_work(caller),
        };
        if is_merge {
            self.broker.check_requester(from, work)?;
        }
        // The author's record is missing if its brief never got through.
        let author = self.broker.live_or_archived(work.author, self.world);
        let machine = author.ok_or(Refusal::UnknownExchange)?.machine;
        require(self.broker.reaches(from, machine), Refusal::OutOfReach)?;
        Ok(Reply::Work(work))
    }

    /// Makes a landing. It replaces the author's earlier one, unless the two are the same.
    pub fn propose(&mut self, proposal: Proposal) -> Result<(), Refusal> {
        let Proposal { work, requester, call, machine, target, head, options, .. } = proposal;
        self.broker.check_requester(requester, work)?;
        require(self.broker.machine(machine).is_some(), Refusal::UnknownMachine)?;
        if requester != Party::Operator && self.world.landing_of_call(requester, call).is_some() {
            return Ok(());
        }
        let earlier = self.broker.landing_of(work.author).copied();
        match earlier {
            Some(it) if (it.head, it.target, it.options) == (head, target, options) => {
                let approves = requester == Party::Operator && it.status == LandingStatus::Held;
                return if approves { self.approve_landing(it.id) } else { Ok(()) };
            }
            Some(it) if it.is_advancing() => return Err(Refusal::Advancing(it.id)),
            _ => {}
        }
        require(!self.world.is_full(), Refusal::StoreFull)?;
        self.broker.check_landing_capacity(requester, earlier.is_some())?;
        if let Some(earlier) = earlier {
            self.stop_landing(earlier, LandingStatus::Stale, Some(LandingReason::Replaced));
        }

        let session = requester.session().and_then(|id| self.broker.session(id));
        let reason = session.and_then(|it| self.broker.reason_to_ask(it, &proposal));
        let landing = Landing {
            runs_checks: !session.is_some_and(|it| is_internal(it, &proposal)),
            id: LandingId(self.broker.new_id()),
            work,
            requester,
            call,
            machine,
            target,
            head,
            options,
            status: LandingStatus::Held,
            reason,
            since: self.now,
            turn: 0,
            retries: 0,
            checked: None,
        };
        match reason {
            Some(_) => _ = self.set_status(landing, LandingStatus::Held, reason),
            None => self.enqueue(landing),
        }
        self.advance_landings();
        Ok(())
    }

    pub fn approve_landing(&mut self, id: LandingId) -> Result<(), Refusal> {
        let landing = *self.broker.landing(id).ok_or(Refusal::UnknownLanding)?;
        require(landing.status == LandingStatus::Held, Refusal::LandingState(id, landing.status))?;
        if let Some(requester) = landing.requester.session() {
            self.restart_hops(requester);
        }
        self.enqueue(landing);
        self.advance_landings();
        Ok(())
    }

    pub fn deny_landing(&mut self, id: LandingId) -> Result<(), Refusal> {
        let landing = *self.broker.landing(id).ok_or(Refusal::UnknownLanding)?;
        require(!landing.is_advancing(), Refusal::Advancing(id))?;
        self.stop_landing(landing, LandingStatus::Denied, None);
        self.advance_landings();
        Ok(())
    }
}
