//! Hidden commands, which Recado runs itself. A running host of an earlier release may still call
//! them after an upgrade, so their spelling is fixed.

use anyhow::Result;
use recado_ipc::home::Home;
use recado_supervisor::DetachedProcess;

use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the host, and start it again if it dies
    #[command(hide = true, name = "keeper")]
    Supervise,
    /// Start the host for a shim, unless the operator has stopped it
    #[command(hide = true)]
    StartHost,
    /// Leave the terminal, and then become another program
    #[command(hide = true, name = "apart")]
    Exec {
        /// Die when this process, the parent, does
        #[arg(long)]
        tether: Option<u32>,
        program: String,
        arguments: Vec<String>,
    },
    /// Start one of Recado's own processes as a daemon, and print its process id
    #[command(hide = true)]
    Detach { role: DetachedProcess },
    /// Run a scripted agent, for the demo and the tests
    #[command(hide = true, name = "puppet")]
    ScriptedAgent(recado_scripted_agent::Arguments),
}

pub fn run(command: Command, out: Output) -> Result<()> {
    match command {
        Command::Supervise => recado_supervisor::supervise_host(&Home::from_env()?),
        Command::StartHost => recado_supervisor::start_for_shim(&Home::from_env()?),
        Command::Exec { tether, program, arguments } => {
            recado_supervisor::exec_without_terminal(tether, &program, &arguments)
        }
        Command::Detach { role } => {
            out.line(&recado_supervisor::detach(&Home::from_env()?, role)?.to_string())
        }
        Command::ScriptedAgent(arguments) => recado_scripted_agent::run(arguments),
    }
}
