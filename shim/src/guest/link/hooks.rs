//! Routes a hook to its session, or keeps it until its agent has joined. Hooks work while the host
//! is away.

use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use recado_core::limits::RECONNECT_GRACE;
use tokio::time::{Instant, sleep};

use crate::guest::driver::HookCall;
use crate::guest::identity::{self, HookSource};
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::joins::EarlyHook;
use crate::guest::sessions::prompts;
use crate::guest::sessions::session::Session;

/// How long a hook waits for the shim to connect.
const SHIM_WAIT: Duration = Duration::from_millis(1750);

/// How long the agent then gets to load its tools.
const TOOL_LOADING_TIME: Duration = Duration::from_millis(750);

// A hook gives up on the guest after `RECONNECT_GRACE`, so the waits must be shorter.
const _: () = assert!(
    SHIM_WAIT.as_millis() + TOOL_LOADING_TIME.as_millis() < RECONNECT_GRACE.as_millis() as u128
);

/// What becomes of a hook.
pub enum HookReply {
    /// It prints this.
    Done(String),
    /// It waits, for the operator or for a notice, and then prints this future's output.
    Waits(Pin<Box<dyn Future<Output = String>>>),
}

/// Handles a hook that the process `pid` ran. Its payload is `whole` unless it had to be trimmed.
pub async fn handle(guest: &Rc<Guest>, pid: u32, hook: HookCall<'_>, whole: bool) -> HookReply {
    let HookCall { event, class, payload } = hook;
    match identity::of_hook(guest, pid).await {
        Some(HookSource::Session(session))
            if session.with_profile(|profile| profile.listening_event() == Some(event)) =>
        {
            let notice = session.listen();
            return HookReply::Waits(Box::pin(async { notice.await.unwrap_or_default() }));
        }
        Some(HookSource::Session(session)) => {
            if session.with_profile(|profile| profile.awaits_shim(event, payload)) {
                wait_for_shim(|| session.presence().shim).await;
            }
            let waiting = prompts::open(guest, &session, hook, whole).await;
            // The agent is waiting, and each save takes half a millisecond, so save only once.
            let output = session.batch(|| guest.answer_hook(&session, hook));
            let Some(waiting) = waiting else { return HookReply::Done(output) };
            let guest = guest.clone();
            return HookReply::Waits(Box::pin(async move { waiting.output(&guest).await }));
        }
        Some(HookSource::Unjoined(agent, name)) => {
            guest.joins.keep(EarlyHook {
                agent,
                event: event.into(),
                class,
                payload: payload.into(),
            });
            if guest.settings().agents.get(&name).is_some_and(|it| it.awaits_shim(event, payload)) {
                let has_shim =
                    |it: &Rc<Session>| it.record().process == Some(agent) && it.presence().shim;
                wait_for_shim(|| guest.sessions.borrow().values().any(has_shim)).await;
            }
        }
        None => {}
    }
    HookReply::Done(String::new())
}

async fn wait_for_shim(is_present: impl Fn() -> bool) {
    let deadline = Instant::now() + SHIM_WAIT;
    while !is_present() && Instant::now() < deadline {
        sleep(Duration::from_millis(25)).await;
    }
    // Nothing signals when the agent has loaded the shim's tools.
    sleep(TOOL_LOADING_TIME).await;
}
