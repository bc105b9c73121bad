//! The agents that were opened by hand and are waiting for a session, with their early hooks.

use std::cell::RefCell;
use std::collections::HashMap;

use recado_core::Class;
use recado_profile::Profile;
use recado_profile::permissions::Permissions;
use recado_roster::SessionRecord;
use recado_sys::process::{Process, ProcessStatus};
use tokio::sync::watch;

/// The most hooks kept for agents that have not joined, and may never do so.
const EARLY_HOOKS: usize = 64;

/// A hook that ran before its agent had joined.
pub struct EarlyHook {
    pub agent: Process,
    pub event: String,
    pub class: Option<Class>,
    pub payload: String,
}

/// The agents that are waiting to get a session.
#[derive(Default)]
pub struct Joins {
    /// The join requests that the host has not answered yet, by token.
    open: RefCell<HashMap<u64, Join>>,
    early: RefCell<Vec<EarlyHook>>,
}

/// A join request that the host has not answered.
pub struct Join {
    pub record: SessionRecord,
    pub permissions: Permissions,
    /// Receives the cause if the host refuses. It is dropped when the request is finished.
    pub refusal: watch::Sender<Option<String>>,
}

impl Joins {
    /// Opens the request that `send` makes, unless one with this token is open already.
    pub fn begin(&self, token: u64, send: impl FnOnce() -> Join) {
        self.open.borrow_mut().entry(token).or_insert_with(send);
    }

    /// Closes the request with this token.
    pub fn finish(&self, token: u64) -> Option<Join> {
        self.open.borrow_mut().remove(&token)
    }

    /// Removes and returns the hooks that were kept for an agent, oldest first.
    pub fn take_early_hooks(&self, agent: Option<Process>) -> Vec<EarlyHook> {
        self.early.borrow_mut().extract_if(.., |it| Some(it.agent) == agent).collect()
    }

    /// Keeps a hook until its agent has joined. Agents start their first hook and their shim
    /// concurrently.
    pub fn keep(&self, hook: EarlyHook) {
        let mut early = self.early.borrow_mut();
        early.retain(|it| {
            it.agent.is_running() && (it.agent, &it.event) != (hook.agent, &hook.event)
        });
        if early.len() == EARLY_HOOKS {
            early.remove(0);
        }
        early.push(hook);
    }

    /// The conversation that an agent's early hooks named last.
    pub fn conversation(&self, agent: Process, profile: &Profile) -> Option<String> {
        let early = self.early.borrow();
        let mut own = early.iter().rev().filter(|hook| hook.agent == agent);
        own.find_map(|hook| profile.read_hook(&hook.event, &hook.payload).conversation)
    }

    /// Drops the open requests after the host is lost.
    pub fn abandon(&self) {
        self.open.take();
    }

    /// Waits until none of these processes is joining. Returns the cause if the host refused.
    pub async fn wait_for_answer(&self, chain: &[ProcessStatus]) -> Option<String> {
        let concerns =
            |join: &&Join| chain.iter().any(|it| join.record.process == Some(it.process));
        let mut refusal = self.open.borrow().values().find(concerns)?.refusal.subscribe();
        refusal.wait_for(Option::is_some).await.ok()?.clone()
    }
}
