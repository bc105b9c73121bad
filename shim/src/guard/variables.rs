//! The variables by which Recado and the agents mark what a session starts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use crate::os::{self, Status};
use crate::profile::Profiles;

/// The `session_variables` that people also export in their own shells, to configure an agent.
const ALSO_SETTINGS: [&str; 2] = ["CLAUDE_ENV_FILE", "GEMINI_CLI_NO_RELAUNCH"];

/// The name of a session's variable that the first process of `chain` has, or that it shed.
pub fn inherited(home: &Home, chain: &[Status], profiles: &Profiles) -> Option<String> {
    let is_agents = |name: &str| {
        !ALSO_SETTINGS.contains(&name) && profiles.values().any(|it| it.owns_variable(name))
    };
    let at_terminal = chain.first()?.foreground.is_some();
    chain.iter().enumerate().find_map(|(depth, status)| {
        let variables = os::environment(status.process.pid).ok()?;
        let value = |name: &str| variables.iter().find(|(key, _)| key == name).map(|(_, it)| it);
        // An agent that works with another Recado folder may run this one for a test.
        let named = value(HOME_VARIABLE).map(PathBuf::from);
        let is_elsewhere = depth > 0 && named.as_ref().is_some_and(|it| is_another(home, it));
        if value(SESSION_VARIABLE).is_some() && !is_elsewhere {
            return Some(SESSION_VARIABLE.into());
        }
        // An editor or a tmux server may hand an agent's variable to a person's terminal, where
        // the person can unset it. The kernel would still show it in their shell.
        if depth > 0 && at_terminal {
            return None;
        }
        let default = |user: &OsString| Home::of_user(user.as_ref()).path().to_owned();
        let folder = named.or(value("HOME").map(default)).unwrap_or_default();
        let name =
            variables.iter().filter_map(|(name, _)| name.to_str()).find(|it| is_agents(it))?;
        (depth == 0 || is_this(home, &folder)).then(|| name.into())
    })
}

fn is_this(home: &Home, folder: &Path) -> bool {
    folder == home.path()
        || folder
            .canonicalize()
            .is_ok_and(|it| home.path().canonicalize().is_ok_and(|own| it == own))
}

fn is_another(home: &Home, folder: &Path) -> bool {
    folder.exists() && home.path().exists() && !is_this(home, folder)
}
