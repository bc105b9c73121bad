//! The commands that exist on every machine, shared by `recado` and `recado-shim`.

mod hook;
mod hook_payload;
mod progress;
mod send;
mod status;
mod terminal;

use std::os::unix::process::CommandExt;
use std::{env, io, process};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use recado_core::Class;
use recado_ipc::Endpoint;
use recado_ipc::home::Home;
use recado_roster::check_operator;

use crate::{guest, mcp};

pub use self::send::SendArgs;

/// A command that needs only the guest. `recado` flattens these into its own command line.
#[derive(Clone, Debug, Subcommand)]
pub enum Command {
    /// Serve this machine's agents, and connect them to a host
    Guest {
        /// The address that the host listens on
        #[arg(long, value_name = "vsock:CID:PORT|unix:PATH")]
        host: Endpoint,
    },
    /// Run the agent that a tmux option describes; the guest runs this in a new pane
    #[command(hide = true)]
    Enter {
        /// The option's name
        option: String,
    },
    /// Serve Recado's tools to an agent, over standard input and output
    Mcp,
    /// Tell Recado what an agent is doing; used by agents' hooks
    Hook {
        /// idle, busy, dialog, or an event that the agent's profile names
        event: String,
        /// Whether the agent asks before it acts, or skips permission prompts
        #[arg(long, value_name = "prompts|bypass")]
        class: Option<Class>,
    },
    /// Send a message to a session, or to several
    Send(SendArgs),
    /// Show who you are, whether messaging is live, and the settings in effect
    Status,
    /// Show the pane of a session on this machine; used by a machine's `attach` command
    Pane {
        /// The session's id
        session: String,
    },
}

impl Command {
    /// Runs the command. It starts its own async runtime, so it must not be called from inside one.
    /// With `json`, the output is one JSON value. On an error, the caller should report it and exit
    /// with status 1.
    pub fn run(self, home: &Home, json: bool) -> Result<()> {
        match self {
            Self::Guest { host } => {
                log_to_stderr();
                block_on(guest::run(home.clone(), host))
            }
            Self::Enter { option } => match guest::enter(&option)? {},
            Self::Mcp => block_on(mcp::serve(home)),
            Self::Hook { event, class } => block_on(hook::run(home, &event, class)),
            Self::Send(args) => block_on(send::run(home, args, json)),
            Self::Status => block_on(status::run(home, json)),
            Self::Pane { session } => pane(home, &session),
        }
    }
}

/// Replaces this process with a tmux client that shows a session.
fn pane(home: &Home, session: &str) -> Result<()> {
    check_operator(home, process::id())?;
    let id = session.parse().ok().with_context(|| format!("`{session}` is not a session's id"))?;
    Err(recado_roster::attach_command(home, id)?.exec()).context("cannot run tmux")
}

/// Like [`Parser::parse`], but a usage error in a `hook` command exits with status 1, because
/// agents treat a hook's status 2 as an order to block.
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

/// Sends the log to standard error. If that cannot be written, as on a full disk, the process
/// continues.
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
