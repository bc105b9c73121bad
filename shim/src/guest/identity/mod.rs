//! Identifies callers. The kernel names the process, and its ancestors name the session.
//!
//! Environment variables and arguments never grant an identity. They can only deny one.
//!
//! - `ancestry` traces a process to its session.
//! - `join` gets a session for an agent that the operator opened by hand.

mod ancestry;
pub mod join;

use std::rc::Rc;

use recado_core::wire::{Caller, Role};
use recado_profile::find_agent;
use recado_roster::check_operator;
use recado_sys::process::{Process, arguments_of};

use self::ancestry::{Ambiguity, Ancestry};
use super::sessions::context::Guest;
use super::sessions::session::Session;

pub use self::ancestry::Rejection;

/// An identified caller.
pub enum Identity {
    Session(Rc<Session>),
    Script,
    Operator,
}

impl Identity {
    pub fn caller(&self) -> Caller {
        match self {
            Self::Session(session) => Caller::Session(session.id),
            Self::Script => Caller::Script,
            Self::Operator => Caller::Operator,
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match self {
            Self::Session(session) => Some(session),
            Self::Script | Self::Operator => None,
        }
    }
}

/// Identifies the process that opened a link. A shim that is under no session gets a new one.
pub async fn establish(guest: &Rc<Guest>, pid: u32, role: Role) -> Result<Identity, Rejection> {
    let ancestry = Ancestry::trace(guest, pid).await.ok_or(Rejection::Later)?;
    match (role, ancestry.ambiguity(&guest.settings().agents), ancestry.session) {
        (Role::Shim, Some(ambiguity), _) => Err(ambiguity.rejection()),
        (Role::Shim, None, None) => {
            join::register(guest, &ancestry.chain).await.map(Identity::Session)
        }
        // There is no way to tell which of the daemon's conversations ran this command.
        (_, Some(Ambiguity::Daemon(_)), _) => Ok(Identity::Script),
        (_, _, Some(session)) => Ok(Identity::Session(session)),
        (Role::Command { terminal }, _, None) => {
            let at_terminal = terminal && ancestry.chain[0].foreground.is_some();
            let is_operator = at_terminal && check_operator(&guest.home, pid).is_ok();
            Ok(if is_operator { Identity::Operator } else { Identity::Script })
        }
    }
}

/// The agent that ran a hook.
pub enum HookSource {
    /// The agent of this session.
    Session(Rc<Session>),
    /// An agent with this profile that has no session yet. Its shim may still get it one.
    Unjoined(Process, String),
}

/// Identifies the agent that ran a hook. Returns `None` if no agent did, or if it is ambiguous.
pub async fn of_hook(guest: &Rc<Guest>, pid: u32) -> Option<HookSource> {
    let ancestry = Ancestry::trace(guest, pid).await?;
    let agents = &guest.settings().agents;
    if ancestry.ambiguity(agents).is_some() {
        return None;
    }
    ancestry.session.map(HookSource::Session).or_else(|| {
        ancestry.chain[1..].iter().find_map(|parent| {
            let line = arguments_of(parent.process.pid);
            let (name, _) = find_agent(agents, &line)?;
            Some(HookSource::Unjoined(parent.process, name.clone()))
        })
    })
}
