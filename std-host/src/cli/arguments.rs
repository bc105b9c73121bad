//! What can be typed. The doc comments here are the help text.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};
use recado_core::Name;

use super::moment::moment;
use crate::daemon::Role;
use crate::demo::puppet;

/// Lets coding agents delegate work and ask each other things, safely.
#[derive(Parser)]
#[command(name = "recado", version)]
pub struct CommandLine {
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub action: Option<Action>,
}

#[derive(Subcommand)]
pub enum Action {
    #[command(flatten)]
    Operate(Operation),
    #[command(flatten)]
    Shared(recado_shim::Command),
    /// Screen a text for prompt injection; needs no host
    Scan(Scan),
    /// Manage stage two of screening, the neural classifier
    Scanner {
        #[command(subcommand)]
        action: ScannerAction,
    },
    /// Add Recado to an agent's own settings, so that sessions opened by hand join
    Install {
        /// A profile's name, such as claude or codex
        agent: String,
    },
    /// Take exactly that out again
    Uninstall {
        /// The name that it was installed under
        agent: String,
    },
    /// Open the console; at a terminal, so does `recado` alone
    Ui,
    /// Watch two scripted agents work through a delegation; needs no account
    Demo,
    /// Say what is wrong and how to mend it; starts nothing
    Doctor,
    /// Run the host in the foreground
    Serve,
    /// Stop the host; agents keep running
    Stop {
        /// End the agents, the local guest and Recado's tmux server too
        #[arg(long)]
        all: bool,
    },
    /// Replace the host and the local guest, as after an upgrade; agents keep running
    Restart,
    /// Be the far end of a mirror; the other host runs this over SSH
    Link {
        /// Know the other host by this name, whatever it says; for a command in authorized_keys
        #[arg(long = "as", value_name = "NAME")]
        pinned: Option<Name>,
    },
    /// Print a shell's completions for this command
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff; `recado manual | man -l -` shows it
    Manual,
    /// Run the host, and start it again if it dies
    #[command(hide = true)]
    Keeper,
    /// Leave the terminal and become a program; the host runs a machine's start command so
    #[command(hide = true)]
    Apart {
        #[arg(long)]
        tether: Option<u32>,
        program: String,
        arguments: Vec<String>,
    },
    /// Start a process of Recado's own away from this one
    #[command(hide = true)]
    Detach { role: Role },
    /// Be a scripted agent
    #[command(hide = true)]
    Puppet(puppet::Arguments),
    /// Cut texts as screening does, for training
    #[command(hide = true)]
    Pieces,
}

/// What the operator asks of a running host.
#[derive(Subcommand)]
pub enum Operation {
    /// Start an agent as a new session, and attach to it
    Run(Run),
    /// Show a session in this terminal, resuming it if it has ended
    Attach {
        /// A name or an id
        #[arg(required_unless_present = "next", conflicts_with = "next")]
        session: Option<String>,
        /// Take a session that needs you
        #[arg(long)]
        next: bool,
    },
    /// List the sessions, and who needs you
    Sessions {
        /// Archived ones too
        #[arg(long)]
        all: bool,
    },
    /// Give a session a nickname, or clear it
    Name {
        /// A name or an id
        session: String,
        /// The new nickname; none clears it
        nickname: Option<String>,
    },
    /// Start an ended session again, in its own conversation
    Resume(Resume),
    /// End a session and its open delegations, and put it away; it stays readable
    Archive {
        /// A name or an id
        session: String,
        /// Do not ask before ending open delegations
        #[arg(long, short)]
        yes: bool,
    },
    /// Bring an archived session back
    Restore {
        /// A name or an id
        session: String,
    },
    /// Change one message setting for one session, or say what access it has
    Set {
        /// A name or an id
        session: String,
        /// inbound, send, list, isolate_machines, screening, hold_expiry, renotify_after or class
        key: String,
        /// The value; `unset` clears it
        value: String,
    },
    /// List delegations and requests
    Delegations {
        /// Only those of this session
        session: Option<String>,
    },
    /// Print the messages of an exchange or a session, or one message
    Show {
        /// An exchange's id, a session's name or id, or a message's whole id
        id: String,
    },
    /// Call an exchange off
    Cancel {
        /// The exchange's id
        id: String,
        /// What to tell its worker
        #[arg(long)]
        reason: Option<String>,
    },
    /// Answer a worker's question in its asker's place
    Answer {
        /// The question's id, as `recado delegations` shows it
        ask_id: String,
        /// The answer; `-` reads it from standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// List the messages that wait for your approval
    Held {
        /// Also those that have expired or were withheld, which you can still approve
        #[arg(long)]
        all: bool,
    },
    /// Let a held message through, or one that has expired or was withheld
    Approve {
        /// The message's id
        id: String,
        /// And all later ones from that sender to that recipient, which are still screened
        #[arg(long)]
        always: bool,
    },
    /// Turn a held, expired or withheld message down
    Deny {
        /// The message's id
        id: String,
    },
    /// Print the record of messages and decisions
    Timeline(Box<Timeline>),
    /// Prune the store now, and remove archived delegates' worktrees that are clean and merged
    Gc {
        /// Remove nothing, and say what would go
        #[arg(long)]
        dry_run: bool,
    },
    /// List the machines, their state and their reach
    Machines,
}

#[derive(Args)]
pub struct Scan {
    /// Screen the `text` of each line of JSON
    #[arg(long)]
    pub jsonl: bool,
    /// Leave stage two out, as on a host without ONNX Runtime
    #[arg(long)]
    pub stage_one: bool,
    /// Other weights for stage one's model, as `scripts/train` writes them
    #[arg(long, hide = true, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// What to read; without it, or with `-`, standard input
    pub file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum ScannerAction {
    /// Fetch ONNX Runtime, and the model that your settings name; a running host takes them up
    Install {
        /// Take Microsoft's onnxruntime wheel from here, not from the package index
        #[arg(long, value_name = "FILE_OR_URL")]
        from: Option<String>,
        /// That wheel's checksum, if it is not the pinned version
        #[arg(long, value_name = "HEX", requires = "from")]
        sha256: Option<String>,
    },
}

#[derive(Args)]
pub struct Run {
    /// claude, codex, gemini, or an agent from your settings
    pub agent: String,
    /// A nickname for the session
    #[arg(long)]
    pub name: Option<String>,
    /// What it works on, for others to see
    #[arg(long)]
    pub title: Option<String>,
    /// The folder to work in; by default this one
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// The machine to run on
    #[arg(long)]
    pub machine: Option<String>,
    /// Its first prompt
    #[arg(long, allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Leave it in the background
    #[arg(long, short)]
    pub detach: bool,
    /// More arguments for the agent
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Args)]
pub struct Timeline {
    /// Go on printing rows as they come, until --until if that is given
    #[arg(long, short)]
    pub follow: bool,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// Only rows from or to this session
    #[arg(long)]
    pub session: Option<String>,
    /// Only rows of this machine
    #[arg(long)]
    pub machine: Option<String>,
    /// Only this decision: relayed, withheld, held, approved, denied, expired or refused
    #[arg(long)]
    pub decision: Option<String>,
    /// Only this kind, such as message, request or deliver
    #[arg(long)]
    pub kind: Option<String>,
    /// Only rows of this exchange
    #[arg(long, value_name = "ID")]
    pub delegation: Option<String>,
    /// From this age (2h), date (2026-03-01) or time (2026-03-01T09:30); in UTC, or add an offset (+09:00)
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<u64>,
    /// Before this age, date or time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub until: Option<u64>,
    /// Only rows whose text has this, in any letter case
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Only the last so many rows
    #[arg(long, short = 'n', value_name = "N")]
    pub last: Option<u32>,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_command_line_is_consistent() {
        CommandLine::command().debug_assert();
    }

    #[test]
    fn json_is_ours_anywhere_before_the_agents_arguments() {
        let json = |line: &str| CommandLine::try_parse_from(line.split(' ')).unwrap().json;
        assert!(json("recado --json") && json("recado --json run claude"));
        assert!(json("recado run claude --json -- -p") && json("recado answer 1a2b3c -x --json"));
        assert!(!json("recado run claude -- --json"));
    }
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("which").required(true).args(["session", "all", "outdated"])))]
pub struct Resume {
    /// A name or an id
    pub session: Option<String>,
    /// Every session that was lost with its machine or its tmux server
    #[arg(long)]
    pub all: bool,
    /// Every session that still runs an older Recado's shim; its agent is ended first
    #[arg(long)]
    pub outdated: bool,
    /// The folder to work in from now on, if it has moved
    #[arg(long, value_name = "DIR", conflicts_with_all = ["all", "outdated"])]
    pub dir: Option<PathBuf>,
    /// Use this shell's API keys and tokens, even where the session had others
    #[arg(long)]
    pub new_credentials: bool,
}
