//! A reference model of the documented rules. It takes facts from the store and the settings, and
//! never asks the broker for a decision. It does not predict full tables or hop counts.
//!
//! | module | its part |
//! |---|---|
//! | this one | settings, reach and holds |
//! | `exchanges` | the status of each exchange |
//! | `calls` | which calls are refused, and with what code |
//! | `groups` | who is in a group, and the result for each |

mod calls;
mod exchanges;
mod groups;

use std::collections::BTreeMap;

use recado_core::limits::DAY;
use recado_core::{
    Access, Class, Envelope, Exchange, ExchangeId, Hold, Inbound, Kind, MachineId, Party, Policy,
    Reach, Screening, Session, SessionId, Time,
};

pub use self::calls::Expected;
use self::exchanges::ModelExchange;
use super::{NEAR, PEER, Side, jobs};
use crate::{LOCAL, TestHost};

/// What the model remembers of one host.
#[derive(Default)]
pub struct Model {
    pub side: Side,
    exchanges: BTreeMap<ExchangeId, ModelExchange>,
    /// When each sender has its whole burst for each recipient again.
    refilled_at: BTreeMap<(Party, SessionId), Time>,
    /// The latest time that the clock has shown. After the clock goes back, the rate cannot be
    /// predicted for a while.
    latest: Time,
    rate_uncertain_until: Time,
}

/// The model's rules, applied to a host's current state.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    model: &'a Model,
    host: &'a TestHost,
}

/// What should happen to a message that has been screened.
#[derive(Debug, PartialEq)]
pub enum Admission {
    Free,
    Held,
    Withheld,
}

impl Model {
    pub fn new(side: Side) -> Self {
        Self { side, ..Self::default() }
    }

    pub fn at<'a>(&'a self, host: &'a TestHost) -> Rules<'a> {
        Rules { model: self, host }
    }
}

impl<'a> Rules<'a> {
    fn session(self, party: impl Into<Party>) -> Option<&'a Session> {
        self.host.store.records.sessions.get(&party.into().session()?)
    }

    /// A setting's value in the managed, session, user and project scopes.
    fn scopes<T>(self, party: Party, get: fn(Policy) -> Option<T>) -> [Option<T>; 4] {
        let own =
            self.session(party).map_or(Default::default(), |it| (it.policy, it.project_settings()));
        [self.host.config.managed, own.0, self.host.config.user, own.1].map(get)
    }

    /// A setting that is on by default, and that a project can only turn off.
    fn allows(self, party: Party, get: fn(Policy) -> Option<bool>) -> bool {
        let [managed, session, user, project] = self.scopes(party, get);
        managed.or(session).or(user) != Some(false) && project != Some(false)
    }

    fn screening(self, to: Party) -> Screening {
        let [managed, session, user, project] = self.scopes(to, |it| it.screening);
        let chosen = managed.or(session).or(user).unwrap_or(Screening::Withhold);
        project.map_or(chosen, |project| project.max(chosen))
    }

    /// The `inbound` setting for this message. `None` means that the classes decide.
    pub fn inbound(self, kind: Kind, from: Party, to: Party) -> Option<Inbound> {
        let here = self.session(to).is_some_and(|it| it.machine != PEER);
        if !matches!(kind, Kind::Message | Kind::Request)
            || !here
            || [Party::Operator, to].contains(&from)
        {
            return Some(Inbound::Accept);
        }
        let [managed, session, user, project] = self.scopes(to, |it| it.inbound);
        managed.or(session).or(user).max(project.filter(|&it| it != Inbound::Accept))
    }

    pub fn reaches(self, from: MachineId, to: MachineId) -> bool {
        let near = self.model.side == NEAR;
        match &self.host.machines[usize::from(from.0)].reach {
            _ if from == PEER => !near && to != PEER,
            Reach::All => near || to != PEER,
            Reach::Only(named) => from == to || named.contains(&to),
        }
    }

    fn party_reaches(self, (from, origin): (Party, MachineId), to: MachineId) -> bool {
        match from {
            Party::Operator => to != PEER || self.model.side == NEAR,
            _ => self.reaches(origin, to),
        }
    }

    /// Whether reach allows this kind of message. A reply needs no reach of its own.
    pub fn may_go(self, kind: Kind, (from, origin): (Party, MachineId), to: &Session) -> bool {
        let store = &self.host.store;
        let was_written_to = |from| {
            let mut written = store.written(to.id.into(), from, self.host.now - DAY);
            written.any(|it| store.was_relayed(it.id))
        };
        match kind {
            _ if self.party_reaches((from, origin), to.machine) => true,
            Kind::Message => {
                self.reaches(to.machine, origin) && from.session().is_some_and(was_written_to)
            }
            _ => !kind.opens_exchange(),
        }
    }

    /// What the settings do with a message, whatever the operator then decides.
    pub fn admission(self, envelope: &Envelope) -> Admission {
        let Envelope { id, kind, from, to, origin, files, .. } = *envelope;
        let text = self.host.store.text(id);
        let bare = kind.ends_exchange() && text.is_empty();
        let spoken = matches!(from, Party::Session(_) | Party::Script(_)) && !bare;
        let Some(recipient) = self.session(to).filter(|_| spoken) else { return Admission::Free };
        let found = jobs::screening_result(self.model.side, text, files && origin != PEER);
        match self.screening(to) {
            Screening::Withhold if found.flagged => return Admission::Withheld,
            Screening::Hold if found.flagged => return Admission::Held,
            Screening::Withhold | Screening::Hold if found.flagged_file => return Admission::Held,
            _ => {}
        }
        let sender = self.session(from);
        let leaves = origin != PEER && origin != recipient.machine;
        let can_give = sender.map_or(Access::Prompts, |it| {
            let may_bypass = it.class == Class::Bypass && (origin == LOCAL || !leaves);
            it.access.min(if may_bypass { Access::Bypass } else { Access::Prompts })
        });
        // `privileges` checks the other reasons to hold a delegation, when its delegate starts.
        let misplaced =
            envelope.findings.iter().any(|it| !matches!(it, Hold::Secret | Hold::HiddenPath));
        let wider = kind == Kind::Brief && (recipient.access > can_give || misplaced);
        let classes = |it: &Session| (it.access == Access::Bypass, it.class == Class::Bypass);
        let classes = (sender.map_or((false, false), classes), classes(recipient));
        let ends = |it: &Exchange| [it.asker, it.worker].map(Party::Session);
        let mut delegations = self
            .host
            .broker()
            .exchanges()
            .filter(|it| !it.request && (!it.phase.is_unseen() || from == it.asker.into()));
        let together = delegations.any(|it| ends(it) == [from, to] || ends(it) == [to, from]);
        let isolated = self.scopes(from, |it| it.isolate_machines).contains(&Some(true));
        let inbound_holds = match self.inbound(kind, from, to) {
            Some(inbound) => inbound == Inbound::Hold,
            None => !together && (classes.0 != classes.1 || classes.0 == (false, true)),
        };
        let trusted = self.host.store.records.trusted.contains(&(from, recipient.id));
        let held = found.hidden_path
            || (found.secret && origin != PEER)
            || wider
            || (!trusted && ((leaves && isolated) || inbound_holds));
        if held { Admission::Held } else { Admission::Free }
    }
}
