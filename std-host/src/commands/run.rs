//! `recado run`

use std::path::PathBuf;

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;
use recado_text::printable_line;

use super::attach;
use crate::connection;
use crate::output::{Output, at_terminal, warn};

/// Start an agent as a new session, and attach to it
#[derive(clap::Args)]
pub struct Args {
    /// claude, codex, copilot, gemini, opencode, pi, or an agent from your settings
    agent: String,
    /// A nickname for the session
    #[arg(long)]
    name: Option<String>,
    /// What the session works on, for others to see
    #[arg(long)]
    title: Option<String>,
    /// The folder to work in; by default the current one
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Work in a new worktree of that folder's repository, on a branch of its own
    #[arg(long)]
    worktree: bool,
    /// The branch or commit that the worktree starts at; by default the folder's own
    #[arg(long, requires = "worktree")]
    base: Option<String>,
    /// The machine to run on
    #[arg(long)]
    machine: Option<String>,
    /// The model, by the agent's own name for it
    #[arg(long)]
    model: Option<String>,
    /// The reasoning effort, such as low or high
    #[arg(long)]
    effort: Option<String>,
    /// One of the agent's permission modes, such as plan or read-only
    #[arg(long)]
    mode: Option<String>,
    /// The agent's first prompt
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Leave the session in the background
    #[arg(long, short)]
    detach: bool,
    /// More arguments for the agent
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect(home)?;
    let run = request::Run {
        agent: args.agent,
        nickname: args.name,
        title: args.title,
        folder: args.dir,
        worktree: args.worktree,
        base: args.base,
        machine: args.machine,
        model: args.model,
        effort: args.effort,
        mode: args.mode,
        prompt: args.prompt,
        args: args.args,
        env: Vec::new(),
    };
    let run = run.with_local_context()?;
    let is_local = run.is_local();
    let session = host.call(run)?;
    out.result(&session, |session| {
        let (name, folder) = (session.address(), printable_line(&session.folder));
        format!("Started {name} in {folder}. `recado attach {name}` shows it.")
    })?;
    session.warning.iter().for_each(|warning| warn(warning));
    if args.detach || out.json || !at_terminal() {
        return Ok(());
    }
    if !is_local && attach::remote_command(host, &session).is_err() {
        return Ok(());
    }
    attach::exec(host, home, &session)
}
