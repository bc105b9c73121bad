//! Detects the environment variables that Recado and the agents set inside a session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use recado_ipc::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use recado_profile::Profiles;
use recado_sys::process::{ProcessStatus, environment_of};

/// The `session_variables` that people also export in their own shells, to configure an agent.
const ALSO_SETTINGS: [&str; 2] = ["CLAUDE_ENV_FILE", "GEMINI_CLI_NO_RELAUNCH"];

/// The name of a session variable that the first process of `chain` has, or that an ancestor had
/// and it dropped.
pub fn inherited(home: &Home, chain: &[ProcessStatus], profiles: &Profiles) -> Option<String> {
    let is_agent_variable = |name: &str| {
        !ALSO_SETTINGS.contains(&name) && profiles.values().any(|it| it.owns_variable(name))
    };
    let at_terminal = chain.first()?.foreground.is_some();
    chain.iter().enumerate().find_map(|(depth, status)| {
        let variables = environment_of(status.process.pid).ok()?;
        let value = |name: &str| variables.iter().find(|(key, _)| key == name).map(|(_, it)| it);
        // An agent that belongs to another Recado folder may be running this one for a test.
        let named = value(HOME_VARIABLE).map(PathBuf::from);
        let is_elsewhere = depth > 0 && named.as_ref().is_some_and(|it| is_other_home(home, it));
        if value(SESSION_VARIABLE).is_some() && !is_elsewhere {
            return Some(SESSION_VARIABLE.into());
        }
        // An editor or a tmux server may leak an agent's variable into a person's terminal. The
        // person can unset it there, but the kernel would still show it for their shell.
        if depth > 0 && at_terminal {
            return None;
        }
        let default = |user: &OsString| Home::of_user(user.as_ref()).path().to_owned();
        let folder = named.or(value("HOME").map(default)).unwrap_or_default();
        let name = variables
            .iter()
            .filter_map(|(name, _)| name.to_str())
            .find(|it| is_agent_variable(it))?;
        (depth == 0 || is_same_home(home, &folder)).then(|| name.into())
    })
}

fn is_same_home(home: &Home, folder: &Path) -> bool {
    folder == home.path()
        || folder
            .canonicalize()
            .is_ok_and(|it| home.path().canonicalize().is_ok_and(|own| it == own))
}

fn is_other_home(home: &Home, folder: &Path) -> bool {
    folder.exists() && home.path().exists() && !is_same_home(home, folder)
}
