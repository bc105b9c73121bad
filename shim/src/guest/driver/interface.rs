//! The interface between a session and its agent.

use std::pin::Pin;

use anyhow::Result;
use recado_core::Class;
use recado_ipc::Backoff;

use super::observation::Observation;

/// The result of an async method of a trait object.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// One run of `recado hook`.
#[derive(Clone, Copy)]
pub struct HookCall<'a> {
    pub event: &'a str,
    /// The class given on the hook's command line.
    pub class: Option<Class>,
    /// The agent's JSON, trimmed if it was very large.
    pub payload: &'a str,
}

/// One way of watching, waking and answering a session's agent.
///
/// The session's watcher calls [`observe`](Self::observe), corrects the session's state from the
/// result, and passes the same result to [`give_notice`](Self::give_notice).
pub trait Driver {
    /// Whether observations can tell what the agent is doing. If not, only its hooks can.
    fn can_observe(&self) -> bool;

    /// How often to poll the agent while it is idle, if the driver has work to do then.
    fn idle_interval(&self) -> Option<Backoff>;

    /// Observes the agent. Returns `None` if there is nothing to act on.
    ///
    /// `is_routine` means that no change is expected, so the driver should do as little as it can.
    fn observe(&self, is_routine: bool) -> BoxFuture<'_, Option<Observation>>;

    /// Gives an idle agent its pending notice, or takes back one that is no longer pending, as far
    /// as `observation` shows that to be safe.
    fn give_notice<'a>(&'a self, observation: &'a Observation) -> BoxFuture<'a, ()>;

    /// Records what a hook reports, and returns what the hook should print, which may be a notice.
    fn answer_hook(&self, hook: HookCall) -> String;

    /// Learns what it can from a shim that the agent has started.
    fn shim_connected(&self, pid: u32);
}
