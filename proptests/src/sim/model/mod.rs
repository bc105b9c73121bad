//! The manual's rules. They take facts from the store and the settings, and never ask the broker
//! for a judgement. Whether a table is full, and the count of turns, are left to it.
//!
//! | module | its part |
//! |---|---|
//! | this one | settings, reach and holds |
//! | `deals` | the table of exchanges |
//! | `calls` | which calls are refused, and with what code |

mod calls;
mod deals;

use std::collections::BTreeMap;

use recado_core::limits::DAY;
use recado_core::{
    Access, Class, Envelope, Exchange, ExchangeId, Hold, Inbound, Kind, MachineId, Party, Policy,
    Reach, Screening, Session, SessionId, Time,
};

pub use self::calls::Expected;
use self::deals::Deal;
use super::{NEAR, PEER, Side, work};
use crate::{LOCAL, Scene};

/// What the model remembers of one host.
#[derive(Default)]
pub struct Model {
    pub side: Side,
    deals: BTreeMap<ExchangeId, Deal>,
    /// When each sender has its whole burst for each recipient again.
    rested: BTreeMap<(Party, SessionId), Time>,
    /// The latest time that the clock has shown, and until when its going back blurs the rate.
    latest: Time,
    blurred: Time,
}

/// The rules, at one moment.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    model: &'a Model,
    scene: &'a Scene,
}

/// What is to become of a message that has been screened.
#[derive(Debug, PartialEq)]
pub enum Passage {
    Free,
    Held,
    Withheld,
}

impl Model {
    pub fn new(side: Side) -> Self {
        Self { side, ..Self::default() }
    }

    pub fn at<'a>(&'a self, scene: &'a Scene) -> Rules<'a> {
        Rules { model: self, scene }
    }
}

impl<'a> Rules<'a> {
    fn session(self, party: impl Into<Party>) -> Option<&'a Session> {
        self.scene.store.records.sessions.get(&party.into().session()?)
    }

    /// Managed, session, user and project.
    fn scopes<T>(self, party: Party, get: fn(Policy) -> Option<T>) -> [Option<T>; 4] {
        let own =
            self.session(party).map_or(Default::default(), |it| (it.policy, it.project_settings()));
        [self.scene.config.managed, own.0, self.scene.config.user, own.1].map(get)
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

    /// The `inbound` for this message. None follows the classes.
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
        match &self.scene.machines[usize::from(from.0)].reach {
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

    /// Whether this kind of message may go that way. Replies need no reach of their own.
    pub fn may_go(self, kind: Kind, (from, origin): (Party, MachineId), to: &Session) -> bool {
        let store = &self.scene.store;
        let heard = |from| {
            let mut written = store.written(to.id.into(), from, self.scene.now - DAY);
            written.any(|it| store.was_relayed(it.id))
        };
        match kind {
            _ if self.party_reaches((from, origin), to.machine) => true,
            Kind::Message => self.reaches(to.machine, origin) && from.session().is_some_and(heard),
            _ => !kind.opens_exchange(),
        }
    }

    /// What the settings make of a message, whatever the operator then decides.
    pub fn passage(self, envelope: &Envelope) -> Passage {
        let Envelope { id, kind, from, to, origin, files, .. } = *envelope;
        let text = self.scene.store.text(id);
        let bare = kind.ends_exchange() && text.is_empty();
        let spoken = matches!(from, Party::Session(_) | Party::Script(_)) && !bare;
        let Some(recipient) = self.session(to).filter(|_| spoken) else { return Passage::Free };
        let found = work::verdict(self.model.side, text, files && origin != PEER);
        match self.screening(to) {
            Screening::Withhold if found.flagged => return Passage::Withheld,
            Screening::Hold if found.flagged => return Passage::Held,
            _ => {}
        }
        let sender = self.session(from);
        let leaves = origin != PEER && origin != recipient.machine;
        let can_give = sender.map_or(Access::Prompts, |it| {
            let may_bypass = it.class == Class::Bypass && (origin == LOCAL || !leaves);
            it.access.min(if may_bypass { Access::Bypass } else { Access::Prompts })
        });
        // `limits` judges the other reasons to hold a delegation, when its delegate is started.
        let misplaced =
            envelope.findings.iter().any(|it| !matches!(it, Hold::Secret | Hold::HiddenPath));
        let wider = kind == Kind::Brief && (recipient.access > can_give || misplaced);
        let classes = |it: &Session| (it.access == Access::Bypass, it.class == Class::Bypass);
        let classes = (sender.map_or((false, false), classes), classes(recipient));
        let ends = |it: &Exchange| [it.asker, it.worker].map(Party::Session);
        let mut delegations = self
            .scene
            .broker()
            .exchanges()
            .filter(|it| !it.request && (!it.phase.is_unseen() || from == it.asker.into()));
        let together = delegations.any(|it| ends(it) == [from, to] || ends(it) == [to, from]);
        let isolated = self.scopes(from, |it| it.isolate_machines).contains(&Some(true));
        let unwelcome = match self.inbound(kind, from, to) {
            Some(inbound) => inbound == Inbound::Hold,
            None => !together && (classes.0 != classes.1 || classes.0 == (false, true)),
        };
        let trusted = self.scene.store.records.trusted.contains(&(from, recipient.id));
        let held = found.hidden_path
            || (found.secret && origin != PEER)
            || wider
            || (!trusted && ((leaves && isolated) || unwelcome));
        if held { Passage::Held } else { Passage::Free }
    }
}
