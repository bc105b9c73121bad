//! The `recado` program: the operator's commands, the host, and the local guest and shim.
//!
//! | module | job |
//! |---|---|
//! | `commands` | one file for each command |
//! | `connection` | connecting to the host, for the commands that need one |
//! | `output`, `table`, `pager` | printing results without letting their text control the terminal |
//! | `time` | parsing `--since` and `--until` |
//! | `doctor` | the checks of `recado doctor` |
//! | `install` | adding Recado to an agent's own settings |
//! | `demo` | the script of `recado demo` |

mod commands;
mod connection;
mod demo;
mod doctor;
mod input;
mod install;
mod output;
mod pager;
mod table;
mod time;

use std::process::ExitCode;

use recado_api::Failure;

use self::commands::Cli;
use self::output::{Closed, Output, warn};

fn main() -> ExitCode {
    let cli: Cli = recado_shim::parse();
    let out = Output { json: cli.json };
    match commands::run(cli, out) {
        Err(error) if !error.is::<Closed>() => {
            if let Some(failure) = error.downcast_ref::<Failure>().filter(|_| out.json) {
                let _ = out.value(failure);
            }
            warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
