//! The programs that Recado runs.

use std::env;
use std::process::{Command, Stdio};

use recado_shim::home::Home;

use super::Finding;
use crate::install;
use crate::settings::Settings;

/// The first tmux with all that the guest needs.
const OLDEST_TMUX: (u32, u32) = (3, 2);

pub fn tmux() -> Finding {
    let (major, minor) = OLDEST_TMUX;
    let fix = format!("install tmux {major}.{minor} or later, and then run `recado restart`");
    match version("tmux", "-V") {
        Ok(said) if release(&said).is_some_and(|release| release < OLDEST_TMUX) => {
            Finding::wrong("tmux", format!("{said} is too old"), fix)
        }
        Ok(said) => Finding::ok("tmux", said),
        Err(cause) => Finding::wrong("tmux", format!("{cause}, so no agent can be started"), fix),
    }
}

pub fn git() -> Finding {
    match recado_shim::git::version() {
        Ok(said) => Finding::ok("git", said),
        Err(cause) => Finding::wrong(
            "git",
            format!("{cause:#}, so delegates get no worktrees"),
            "install git, and then run `recado restart`",
        ),
    }
}

/// The agents that could be opened by hand here, and whether they would join.
pub fn agents(home: &Home, settings: &Settings) -> Vec<Finding> {
    let present = settings.agents.iter().filter(|(name, profile)| {
        !profile.install.is_empty()
            && (is_on_path(name) || profile.programs.iter().any(|it| is_on_path(it)))
    });
    let examine = |name: &String| {
        let fix = format!("run `recado install {name}`");
        match install::installed(home, name) {
            Some(binary) if binary.is_file() => {
                Finding::ok("agent", format!("{name} has Recado in its own settings"))
            }
            Some(binary) => {
                let finding = format!("{name}'s settings run {}, which is gone", binary.display());
                Finding::wrong("agent", finding, fix)
            }
            None => {
                let finding = format!(
                    "{name} has no Recado in its own settings, so it does not join when opened by hand"
                );
                Finding::advice("agent", finding, fix)
            }
        }
    };
    present.map(|(name, _)| examine(name)).collect()
}

fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// What a program says of its version, or why it says nothing.
fn version(program: &str, flag: &str) -> Result<String, String> {
    match Command::new(program).arg(flag).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(output) => Err(format!("`{program} {flag}` ends with {}", output.status)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(format!("{program} is not on the PATH"))
        }
        Err(error) => Err(format!("{program} cannot be run ({error})")),
    }
}

/// The numbers in `tmux 3.3a` or `tmux next-3.5`. A build from source may have none.
fn release(said: &str) -> Option<(u32, u32)> {
    let mut numbers = said.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok());
    numbers.next().zip(numbers.next())
}

#[cfg(test)]
mod tests {
    use super::release;

    #[test]
    fn a_release_is_read_as_numbers() {
        assert_eq!(release("tmux 3.1c"), Some((3, 1)));
        assert_eq!(release("tmux next-3.10"), Some((3, 10)));
        assert_eq!(release("tmux master"), None);
    }
}
