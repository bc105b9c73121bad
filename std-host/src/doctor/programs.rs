//! Checks the programs that Recado runs.

use std::env;
use std::io::{self, ErrorKind};
use std::process::{Output, Stdio};
use std::time::Duration;

use recado_config::Settings;
use recado_ipc::home::Home;
use recado_text::major_and_minor;
use tokio::process::Command;
use tokio::time::timeout;

use super::finding::Finding;
use crate::install;

/// The oldest tmux that has every feature the guest needs.
const OLDEST_TMUX: (u32, u32) = (3, 2);
/// How long a program may take to print its version. Gemini CLI needs about 4 s.
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn tmux() -> Finding {
    let (major, minor) = OLDEST_TMUX;
    let fix = format!("install tmux {major}.{minor} or later, and then run `recado restart`");
    match version("tmux", "-V") {
        Ok(output) if major_and_minor(&output).is_some_and(|found| found < OLDEST_TMUX) => {
            Finding::wrong("tmux", format!("{output} is too old"), fix)
        }
        Ok(output) => Finding::ok("tmux", output),
        Err(cause) => Finding::wrong("tmux", format!("{cause}, so no agent can be started"), fix),
    }
}

pub fn git() -> Finding {
    match recado_git::version() {
        Ok(output) => Finding::ok("git", output),
        Err(cause) => Finding::wrong(
            "git",
            format!("{cause:#}, so delegates get no worktrees"),
            "install git, and then run `recado restart`",
        ),
    }
}

/// Checks that each agent on the `PATH` would join Recado when it is opened by hand.
pub fn agents(home: &Home, settings: &Settings) -> Vec<Finding> {
    let present = settings.agents.iter().filter(|(name, profile)| {
        profile.is_installable()
            && (is_on_path(name) || profile.programs.iter().any(|it| is_on_path(it)))
    });
    let check = |name: &String| {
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
    present.map(|(name, _)| check(name)).collect()
}

pub fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Returns what a program prints as its version, or why that failed.
pub fn version(program: &str, flag: &str) -> Result<String, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.and_then(|runtime| runtime.block_on(output_of(program, flag))) {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(output) => Err(format!("`{program} {flag}` failed with {}", output.status)),
        Err(error) => Err(match error.kind() {
            ErrorKind::NotFound => format!("{program} is not on the PATH"),
            ErrorKind::TimedOut => {
                format!("`{program} {flag}` does not answer within {} s", TIMEOUT.as_secs())
            }
            _ => format!("{program} cannot be run ({error})"),
        }),
    }
}

/// Runs a program. On timeout, its whole process group is killed.
async fn output_of(program: &str, flag: &str) -> io::Result<Output> {
    let mut command = Command::new(program);
    command.arg(flag).process_group(0);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let group = child.id();
    let answered = timeout(TIMEOUT, child.wait_with_output()).await;
    if let (Err(_), Some(group)) = (&answered, group) {
        recado_sys::process::kill_process_group(group);
    }
    answered?
}
