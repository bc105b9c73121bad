//! The settings that the rules depend on, and how their scopes combine.

use super::limits::OPEN_EXCHANGES;
use super::{Span, string_enum};

string_enum! {
    /// What a session does with a message or request that opens contact. Ordered by strictness.
    pub enum Inbound {
        /// The message is relayed.
        Accept = "accept",
        /// The message waits for the operator.
        Hold = "hold",
        /// The sender is refused.
        Refuse = "refuse",
    }
}

string_enum! {
    /// What happens to a message that screening flags. Ordered by strictness.
    pub enum Screening {
        /// The message is relayed, and the flag is recorded.
        Log = "log",
        /// The message waits for the operator.
        Hold = "hold",
        /// The message is not relayed, and its sender is told.
        Withhold = "withhold",
    }
}

string_enum! {
    /// Where a setting's value came from.
    pub enum Scope {
        /// No scope sets the value.
        Default = "default",
        /// The operator's own settings file.
        User = "user",
        /// `recado set`.
        Session = "session",
        /// The settings file in the session's folder.
        Project = "project",
        /// The organisation's settings file.
        Managed = "managed",
    }
}

/// The `[messages]` settings of one scope. `None` leaves a setting to the other scopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// What happens to a message that opens contact. If no scope sets it, the two sessions'
    /// permission classes decide.
    pub inbound: Option<Inbound>,
    /// Whether the session may open contact.
    pub send: Option<bool>,
    /// Whether the session may list its peers.
    pub list: Option<bool>,
    /// Whether every message that the session sends off its machine is held.
    pub isolate_machines: Option<bool>,
    /// What happens to flagged messages to the session.
    pub screening: Option<Screening>,
    /// How long a message to the session stays held; [`Span::FOREVER`] for `never`.
    pub hold_expiry: Option<Span>,
    /// How long after a notice the next one is due.
    pub renotify_after: Option<Span>,
}

impl Policy {
    /// A scope that sets nothing.
    pub const UNSET: Self = Self {
        inbound: None,
        send: None,
        list: None,
        isolate_machines: None,
        screening: None,
        hold_expiry: None,
        renotify_after: None,
    };

    /// Replaces a project or managed file that cannot be read, and of which no good version is
    /// known. It fails closed: the operator decides until the file is fixed.
    pub const UNREADABLE: Self = Self {
        inbound: Some(Inbound::Hold),
        isolate_machines: Some(true),
        screening: Some(Screening::Withhold),
        ..Self::UNSET
    };

    /// Combines two policies by taking the stricter value of each setting that has an order of
    /// strictness.
    pub fn tightened_by(self, other: Self) -> Self {
        let forbids = |one: Option<bool>, other| [one, other].into_iter().flatten().min();
        Self {
            inbound: self.inbound.max(other.inbound),
            send: forbids(self.send, other.send),
            list: forbids(self.list, other.list),
            isolate_machines: self.isolate_machines.max(other.isolate_machines),
            screening: self.screening.max(other.screening),
            ..self
        }
    }

    /// The policy to apply when the file that last gave this one has become unreadable. It is never
    /// looser.
    pub fn or_unreadable(self) -> Self {
        Self {
            inbound: self.inbound.max(Self::UNREADABLE.inbound),
            isolate_machines: Self::UNREADABLE.isolate_machines,
            screening: Self::UNREADABLE.screening,
            ..self
        }
    }
}

/// The `[limits]` settings. Zero turns each one off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brakes {
    /// Messages that one sender may send to one recipient at once.
    pub burst: u32,
    /// How fast the burst refills, in messages per minute.
    pub rate_per_minute: u32,
    /// How long the same message is refused as a duplicate.
    pub duplicate_window: Span,
    /// The number of consecutive hops with no person in between, after which a message is held.
    pub ping_pong: u32,
    /// The most delegates that may be alive on the host at once.
    pub max_delegates: u32,
    /// The most open exchanges of one asker, not counting requests whose reply it has read. Off, it
    /// is [`OPEN_EXCHANGES`].
    pub max_exchanges: u32,
}

impl Brakes {
    /// The limit that `max_exchanges` sets.
    pub fn open_exchanges(&self) -> u32 {
        let most = OPEN_EXCHANGES as u32;
        if self.max_exchanges == 0 { most } else { self.max_exchanges.min(most) }
    }
}

impl Default for Brakes {
    fn default() -> Self {
        Self {
            burst: 20,
            rate_per_minute: 30,
            duplicate_window: Span::seconds(30),
            ping_pong: 40,
            max_delegates: 24,
            max_exchanges: 8,
        }
    }
}

/// The settings that hold for the whole host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// The organisation's `[messages]`.
    pub managed: Policy,
    /// The operator's `[messages]`.
    pub user: Policy,
    /// The operator's `[limits]`.
    pub brakes: Brakes,
}

/// A setting's value, and where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<T> {
    /// The value in force.
    pub value: T,
    /// The scope that decided it.
    pub scope: Scope,
}

/// The four scopes of one session. Each method gives the setting that is in force.
#[derive(Clone, Copy, Debug)]
pub struct Scopes<'a> {
    pub(crate) config: &'a Config,
    pub(crate) session: &'a Policy,
    pub(crate) project: Policy,
}

impl Scopes<'_> {
    /// See [`Policy::inbound`].
    pub fn inbound(self) -> Setting<Option<Inbound>> {
        // Leaving it to the classes may hold a message, so unset ranks between `accept` and `hold`.
        let strictness = |inbound: Option<Inbound>| inbound.map_or(1, |inbound| 2 * inbound as u8);
        self.resolve(|policy| policy.inbound.map(Some), None, strictness)
    }

    /// See [`Policy::send`].
    pub fn send(self) -> Setting<bool> {
        self.resolve(|policy| policy.send, true, |allowed| !allowed)
    }

    /// See [`Policy::list`].
    pub fn list(self) -> Setting<bool> {
        self.resolve(|policy| policy.list, true, |allowed| !allowed)
    }

    /// See [`Policy::isolate_machines`]. `true` from any scope wins.
    pub fn isolate_machines(self) -> Setting<bool> {
        let on = |policy: &Policy| policy.isolate_machines.filter(|&on| on);
        let isolated = self.resolve(on, false, |on| on);
        if isolated.value {
            return isolated;
        }
        self.resolve(|policy| policy.isolate_machines, false, |on| on)
    }

    /// See [`Policy::screening`].
    pub fn screening(self) -> Setting<Screening> {
        self.resolve(|policy| policy.screening, Screening::Withhold, |screening| screening)
    }

    /// See [`Policy::hold_expiry`]. No value is stricter than another, so a project cannot change
    /// it.
    pub fn hold_expiry(self) -> Setting<Span> {
        self.resolve(|policy| policy.hold_expiry, Span::minutes(5), |_| ())
    }

    /// See [`Policy::renotify_after`]. No value is stricter than another, so a project cannot
    /// change it.
    pub fn renotify_after(self) -> Setting<Span> {
        self.resolve(|policy| policy.renotify_after, Span::minutes(3), |_| ())
    }

    /// Managed overrides session, which overrides user. The project's value then applies only if it
    /// is stricter.
    fn resolve<T: Copy, S: Ord>(
        self,
        get: impl Fn(&Policy) -> Option<T>,
        default: T,
        strictness: impl Fn(T) -> S,
    ) -> Setting<T> {
        let from = |policy, scope| get(policy).map(|value| Setting { value, scope });
        let chosen = from(&self.config.managed, Scope::Managed)
            .or_else(|| from(self.session, Scope::Session))
            .or_else(|| from(&self.config.user, Scope::User))
            .unwrap_or(Setting { value: default, scope: Scope::Default });
        from(&self.project, Scope::Project)
            .filter(|project| strictness(project.value) > strictness(chosen.value))
            .unwrap_or(chosen)
    }
}
