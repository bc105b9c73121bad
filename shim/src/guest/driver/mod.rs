//! Watches, wakes and answers an agent, behind the [`Driver`] trait.
//!
//! | driver | used for an agent | observes | wakes with |
//! |---|---|---|---|
//! | `socket` | outside tmux | its state file | Claude Code's inbox socket |
//! | `terminal` | in tmux, with screen rules | its state file and screen | that socket, or typing |
//! | `plain_prompt` | in tmux, without screen rules | its state file and prompt | the same |
//! | `plugin` | with a plugin of Recado's | nothing, since its hooks report all | that plugin |
//!
//! Each builds on `socket`. [`Drivers::select`] is the only place that chooses between them.

mod api_error;
mod claude_socket;
pub mod halt;
mod hooks;
mod interface;
mod observation;
mod pane_view;
mod plain_prompt;
mod plugin;
mod process;
mod socket;
mod state_file;
mod terminal;
mod typist;

use self::claude_socket::ClaudeSocket;
use self::plain_prompt::{PlainPromptDriver, PromptTracker};
use self::plugin::PluginDriver;
use self::process::ProcessMonitor;
use self::socket::SocketDriver;
use self::terminal::TerminalDriver;
use self::typist::Typist;
use super::state::session::SessionState;

pub use self::hooks::allow_inbox_read;
pub use self::interface::{Driver, HookCall};
pub use self::observation::Observation;
pub use self::process::is_bare_shell;

/// What one session's drivers remember. It is kept apart from them, so that nothing is lost when
/// new settings select another driver.
#[derive(Default)]
pub struct Drivers {
    process: ProcessMonitor,
    socket: ClaudeSocket,
    typist: Typist,
    prompt: PromptTracker,
}

impl Drivers {
    /// Chooses the driver from the session's profile, and from whether it has a pane.
    pub fn select<'a>(&'a self, session: &'a SessionState) -> Box<dyn Driver + 'a> {
        let base = SocketDriver { session, process: &self.process, socket: &self.socket };
        if session.with_profile(|profile| profile.listening_event().is_some()) {
            return Box::new(PluginDriver(base));
        }
        let Some(pane) = session.record().pane.clone() else { return Box::new(base) };
        let terminal = TerminalDriver { base, pane, typist: &self.typist };
        if session.with_profile(|profile| profile.screen.is_some()) {
            Box::new(terminal)
        } else {
            Box::new(PlainPromptDriver { terminal, prompt: &self.prompt })
        }
    }
}
