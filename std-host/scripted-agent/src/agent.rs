//! The scripted agent's process.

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

use super::protocol::{AgentInfo, CommandOutput, Instruction, READY_EXTENSION, Reply};
use super::shim::Shim;
use super::trace;

/// The command line of `recado puppet`.
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The folder in which to create the control socket
    socket_folder: PathBuf,
    /// The arguments that a profile passes to an agent; they are only recorded
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<String>,
}

struct Agent {
    arguments: Vec<String>,
    shim: Mutex<Shim>,
    typed: Mutex<Vec<String>>,
}

/// Runs a scripted agent until an instruction tells it to exit.
///
/// The agent starts in the middle of a turn, which ends only when it is told to run the idle hook.
pub fn run(Arguments { socket_folder, rest }: Arguments) -> Result<()> {
    let shim = Mutex::new(Shim::start().context("cannot start `recado mcp`")?);
    let agent = Agent { arguments: rest, shim, typed: Mutex::default() };
    begin_turn()?;

    // The socket is renamed only once it is listening, so that a client that finds it can connect.
    let socket = socket_folder.join(process::id().to_string());
    let listener = UnixListener::bind(&socket)
        .with_context(|| format!("cannot listen in {}", socket_folder.display()))?;
    fs::rename(&socket, socket.with_extension(READY_EXTENSION))?;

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
    /// Records each line typed at the terminal. A line begins a turn, as a prompt does.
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
        let instruction = serde_json::from_str(&line)?;
        let reply: Reply = self.execute(instruction).map_err(|error| format!("{error:#}"));
        Ok(connection.write_all(format!("{}\n", json!(reply)).as_bytes())?)
    }

    fn execute(&self, instruction: Instruction) -> Result<Value> {
        let shim = || self.shim.lock();
        match instruction {
            Instruction::Send(line) => {
                trace::sent(&line);
                shim().send(&line)?;
            }
            Instruction::Receive(id) => {
                let responses = shim().responses.clone();
                let response = responses.take(&id)?;
                trace::received(&response);
                return Ok(response);
            }
            Instruction::Run { command, input } => {
                let (program, arguments) = command.split_first().context("no command")?;
                return Ok(json!(run_command(program, arguments, &input)?));
            }
            Instruction::Describe => {
                let shim = shim();
                return Ok(json!(AgentInfo {
                    pid: process::id(),
                    shim_pid: shim.pid,
                    arguments: self.arguments.clone(),
                    folder: env::current_dir()?,
                    typed: self.typed.lock().clone(),
                    initialize_result: shim.initialize_result.clone(),
                }));
            }
            Instruction::HangUp => shim().hang_up(),
            Instruction::Reconnect => {
                let mut shim = shim();
                shim.hang_up();
                *shim = Shim::start()?;
            }
            Instruction::Exit(status) => process::exit(status),
        }
        Ok(Value::Null)
    }
}

fn begin_turn() -> Result<()> {
    run_command(own_program()?, &["hook", "busy"], "").map(drop)
}

fn run_command(
    program: impl AsRef<OsStr>,
    arguments: &[impl AsRef<OsStr>],
    input: &str,
) -> Result<CommandOutput> {
    let mut command = Command::new(&program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().with_context(|| format!("cannot run {:?}", program.as_ref()))?;
    let mut stdin = child.stdin.take().context("the command has no input")?;
    let output = thread::scope(|scope| {
        // A write error is ignored, because the command need not read its input.
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        child.wait_with_output()
    })?;
    Ok(CommandOutput {
        success: output.status.success(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    })
}
