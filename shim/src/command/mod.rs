//! The commands that exist on every machine. `hook`, `send` and `status` each have a file here,
//! and `gauge` shows the progress of a `send`.

mod gauge;
mod hook;
mod send;
mod status;

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::{env, process};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use recado_core::Class;
use recado_core::wire::Role;

pub use self::send::SendArgs;
use crate::guest::{self, Endpoint};
use crate::home::Home;
use crate::{guard, mcp};

/// A command that needs only the guest. `recado` flattens these into its own command line.
#[derive(Clone, Debug, Subcommand)]
pub enum Command {
    /// Serve this machine's agents, and connect them to a host
    Guest {
        /// Where the host listens
        #[arg(long, value_name = "vsock:CID:PORT|unix:PATH")]
        host: Endpoint,
    },
    /// Become the agent that a tmux buffer describes; the guest runs this in a new pane
    #[command(hide = true)]
    Enter {
        /// The buffer's name
        buffer: String,
    },
    /// Serve Recado's tools to an agent, over standard input and output
    Mcp,
    /// Tell Recado what an agent is doing; for agents' hooks
    Hook {
        /// idle, busy, dialog, or an event that the agent's profile names
        event: String,
        /// Whether the agent asks before it acts, or skips permission prompts
        #[arg(long, value_name = "prompts|bypass")]
        class: Option<Class>,
    },
    /// Send a message to a session
    Send(SendArgs),
    /// Show who you are, whether messaging is live, and the settings in effect
    Status,
    /// Show the pane of a session on this machine; for a machine's `attach` command
    Pane {
        /// The session's id
        session: String,
    },
}

impl Command {
    /// Runs the command on a runtime of its own, so not from inside another. With `json`, what it
    /// prints is one JSON value. The caller reports an error, and exits with status 1.
    pub fn run(self, home: &Home, json: bool) -> Result<()> {
        match self {
            Self::Guest { host } => {
                log_to_stderr();
                block_on(guest::run(home.clone(), host))
            }
            Self::Enter { buffer } => match guest::enter(&buffer)? {},
            Self::Mcp => block_on(mcp::serve(home)),
            Self::Hook { event, class } => block_on(hook::run(home, &event, class)),
            Self::Send(args) => block_on(send::run(home, args, json)),
            Self::Status => block_on(status::run(home, json)),
            Self::Pane { session } => pane(home, &session),
        }
    }
}

/// Becomes the tmux client that shows a session.
fn pane(home: &Home, session: &str) -> Result<()> {
    guard(home, process::id())?;
    let id = session.parse().ok().with_context(|| format!("`{session}` is not a session's id"))?;
    Err(guest::attach_command(home, id)?.exec()).context("cannot run tmux")
}

/// Parses the process's command line as [`Parser::parse`] does, except that a mistake in a `hook`
/// command exits with status 1: agents take a hook's 2 as an order to block.
pub fn parse<P: Parser>() -> P {
    P::try_parse().unwrap_or_else(|error| {
        let command = env::args_os().skip(1).find(|arg| !arg.as_encoded_bytes().starts_with(b"-"));
        if error.use_stderr() && command.is_some_and(|command| command == "hook") {
            let _ = error.print();
            process::exit(1);
        }
        error.exit()
    })
}

/// Has the log go to standard error. On a full disk it is lost, and the process goes on.
pub fn log_to_stderr() {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    let _ = log.log_internal_errors(false).try_init();
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start an event loop")?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

/// The role of `send` and `status`. A person may redirect any of the streams, but seldom all.
fn role() -> Role {
    let terminal =
        io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    Role::Command { terminal }
}

/// Prints a line. A reader that has seen enough, like `head`, is no failure.
fn say(line: &str) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
