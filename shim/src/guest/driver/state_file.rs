//! Finds and reads the file in which an agent records its own state.

use std::path::{Path, PathBuf};

use recado_profile::{RecordedState, StateFile};
use recado_sys::fs::read_tail;
use recado_sys::process::{Process, variable_of};

use crate::guest::state::session::SessionState;

/// The number of bytes read from the end of a transcript. The lines that end a turn are among its
/// last few.
const TAIL_BYTES: u64 = 64 << 10;

/// Reads what the agent has recorded about its own state, if its profile names a state file.
pub fn read(session: &SessionState, processes: &[Process]) -> RecordedState {
    let read = |rules: &StateFile| {
        let mut paths = paths(rules, session, processes).into_iter();
        Some(rules.read(&paths.find_map(|it| read_tail(&it, TAIL_BYTES).ok()?)?))
    };
    session.with_profile(|profile| read(profile.state_file.as_ref()?)).unwrap_or_default()
}

fn paths(rules: &StateFile, session: &SessionState, processes: &[Process]) -> Vec<PathBuf> {
    let Some(file) = &rules.file else {
        return session.record().transcript.iter().map(PathBuf::from).collect();
    };
    let of = |Process { pid, .. }| {
        let named = rules.folder_variable.as_ref().and_then(|it| variable_of(pid, it));
        let named = named.filter(|it| !it.is_empty()).map(PathBuf::from);
        let folder =
            named.or_else(|| Some(Path::new(&variable_of(pid, "HOME")?).join(&rules.folder)));
        let conversation = session.record().conversation.clone().unwrap_or_default();
        let file = file.replace("{pid}", &pid.to_string()).replace("{conversation}", &conversation);
        Some(folder?.join(file))
    };
    processes.iter().copied().filter_map(of).collect()
}
