//! The puppet's process.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use recado_sys::process::own_program;
use serde_json::{Value, json};

use super::cue::{Cue, Finished, Portrait, READY, Reply};
use super::shim::Shim;
use super::trace;

/// The command line of `recado puppet`.
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder to put the socket in
    wings: PathBuf,
    /// What a profile passes to an agent; it is only remembered
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<String>,
}

struct Agent {
    arguments: Vec<String>,
    shim: Mutex<Shim>,
    typed: Mutex<Vec<String>>,
}

/// Follows cues until one says to exit. The puppet begins in a turn, and only a cue ends one.
pub fn perform(Arguments { wings, rest }: Arguments) -> Result<()> {
    let shim = Mutex::new(Shim::start().context("cannot start `recado mcp`")?);
    let agent = Agent { arguments: rest, shim, typed: Mutex::default() };
    begin_turn()?;

    // The socket gets its name last, so that whoever sees it can connect.
    let socket = wings.join(process::id().to_string());
    let listener = UnixListener::bind(&socket)
        .with_context(|| format!("cannot listen in {}", wings.display()))?;
    fs::rename(&socket, socket.with_extension(READY))?;

    thread::scope(|scope| {
        let agent = &agent;
        scope.spawn(|| agent.read_terminal());
        for connection in listener.incoming() {
            let connection = connection?;
            scope.spawn(move || agent.serve(&connection));
        }
        Ok(())
    })
}

impl Agent {
    /// An entered line begins a turn, as a prompt does.
    fn read_terminal(&self) -> Result<()> {
        for line in io::stdin().lines() {
            let line = line?;
            begin_turn()?;
            self.typed.lock().push(line);
        }
        Ok(())
    }

    fn serve(&self, mut connection: &UnixStream) -> Result<()> {
        let mut line = String::new();
        BufReader::new(connection).read_line(&mut line)?;
        let cue = serde_json::from_str(&line)?;
        let reply: Reply = self.follow(cue).map_err(|error| format!("{error:#}"));
        Ok(connection.write_all(format!("{}\n", json!(reply)).as_bytes())?)
    }

    fn follow(&self, cue: Cue) -> Result<Value> {
        let shim = || self.shim.lock();
        match cue {
            Cue::Send(line) => {
                trace::sent(&line);
                shim().send(&line)?;
            }
            Cue::Receive(id) => {
                let responses = shim().responses.clone();
                let response = responses.take(&id)?;
                trace::received(&response);
                return Ok(response);
            }
            Cue::Run { command, input } => {
                let (program, arguments) = command.split_first().context("no command")?;
                return Ok(json!(run(program, arguments, &input)?));
            }
            Cue::Describe => {
                let shim = shim();
                return Ok(json!(Portrait {
                    pid: process::id(),
                    shim_pid: shim.pid,
                    arguments: self.arguments.clone(),
                    folder: env::current_dir()?,
                    typed: self.typed.lock().clone(),
                    greeting: shim.greeting.clone(),
                }));
            }
            Cue::HangUp => shim().hang_up(),
            Cue::Reconnect => {
                let mut shim = shim();
                shim.hang_up();
                *shim = Shim::start()?;
            }
            Cue::Exit(status) => process::exit(status),
        }
        Ok(Value::Null)
    }
}

fn begin_turn() -> Result<()> {
    run(own_program()?, &["hook", "busy"], "").map(drop)
}

fn run(
    program: impl AsRef<OsStr>,
    arguments: &[impl AsRef<OsStr>],
    input: &str,
) -> Result<Finished> {
    let mut command = Command::new(&program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().with_context(|| format!("cannot run {:?}", program.as_ref()))?;
    let mut stdin = child.stdin.take().context("the command has no input")?;
    let output = thread::scope(|scope| {
        // The command is free to ignore its input.
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        child.wait_with_output()
    })?;
    Ok(Finished {
        success: output.status.success(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}
