//! What can be learnt of an agent with no look at its screen: from its processes, its terminal and
//! its own state file. None of it starts a program.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Guest;
use super::session::Session;
use crate::os::{self, Process};
use crate::profile::{Recorded, StateFile};
use crate::saves;

/// How much of a transcript's end is read. The lines that end a turn are its last few.
const TAIL_BYTES: u64 = 64 << 10;

/// Whether the agent is stopped. Its own program may be the child of a launcher that is not.
pub fn is_stopped(session: &Session) -> bool {
    session.processes().into_iter().filter_map(Process::status).any(|status| status.is_stopped)
}

/// Whether the agent may have written to its terminal since then.
pub fn has_drawn_since(session: &Session, time: SystemTime) -> bool {
    let agent = session.record().process;
    agent.and_then(|it| os::terminal_quiet_since(it.pid)).is_none_or(|quiet| quiet > time)
}

/// Continues an agent that has suspended itself, as on Ctrl-Z, where no shell could do that.
///
/// Such an agent has given its terminal back, still has the keyboard, and waits for the signal. One
/// that merely reads whole lines takes no notice of it.
pub fn undo_suspension(session: &Session) {
    let Some(agent) = session.record().process.and_then(Process::status) else { return };
    if agent.foreground == Some(agent.group) && os::terminal_is_canonical(agent.process.pid) {
        agent.process.continue_group();
    }
}

/// What the agent has recorded of its own state, if its profile says where.
pub fn recorded(guest: &Guest, session: &Session) -> Recorded {
    let read = |rules: &StateFile| {
        let mut paths = paths(rules, session).into_iter();
        Some(rules.read(&paths.find_map(|it| saves::read_tail(&it, TAIL_BYTES).ok()?)?))
    };
    guest.with_profile(session, |profile| read(profile.state_file.as_ref()?)).unwrap_or_default()
}

fn paths(rules: &StateFile, session: &Session) -> Vec<PathBuf> {
    let Some(file) = &rules.file else {
        return session.record().transcript.iter().map(PathBuf::from).collect();
    };
    let of = |Process { pid, .. }| {
        let named = rules.folder_variable.as_ref().and_then(|it| os::variable(pid, it));
        let named = named.filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder =
            named.or_else(|| Some(Path::new(&os::variable(pid, "HOME")?).join(&rules.folder)));
        Some(folder?.join(file.replace("{pid}", &pid.to_string())))
    };
    session.processes().into_iter().filter_map(of).collect()
}
