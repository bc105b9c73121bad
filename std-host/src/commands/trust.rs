//! `recado trust`

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use recado_api::{CommandFile, ProjectCommands, request};
use recado_ipc::home::Home;
use recado_profile::shell_line;
use recado_text::printable_line;

use crate::connection;
use crate::output::Output;

/// Show the commands in a project's .recado.toml, and allow them until they change
#[derive(clap::Args)]
pub struct Args {
    /// The project's folder; by default the current one
    dir: Option<PathBuf>,
    /// The machine that the folder is on
    #[arg(long, requires = "dir")]
    machine: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { dir, machine, yes }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let folder = dir.unwrap_or(".".into());
    let folder = if machine.is_some() { folder } else { path::absolute(folder)? };
    let mut files = host.call(request::ListProjectCommands { machine: machine.clone(), folder })?;
    if !out.json {
        files.iter().try_for_each(|file| out.line(&describe(file)))?;
    }
    if files.iter().any(|file| !file.trusted) {
        let question = "These commands run as you, outside any agent's sandbox. Allow them?";
        ensure!(yes || out.confirm(question)?, "nothing was trusted");
        files = host.call(request::Trust { machine, files })?;
    }
    out.list(&files, "No .recado.toml there has commands.", |_| {
        "They are trusted until they change.".into()
    })
}

fn describe(CommandFile { file, commands, .. }: &CommandFile) -> String {
    let ProjectCommands { worktree_setup, checks } = commands;
    let line = |key: &str, words: &Vec<String>| format!("  {key}: {}", shell_line(words));
    let mut lines = vec![file.display().to_string()];
    lines.extend(worktree_setup.iter().map(|words| line("worktree_setup", words)));
    lines.extend(checks.iter().flatten().map(|words| line("check", words)));
    if checks.as_ref().is_none_or(Vec::is_empty) {
        lines.push("  no checks".into());
    }
    lines.iter().map(|line| printable_line(line)).collect::<Vec<_>>().join("\n")
}
