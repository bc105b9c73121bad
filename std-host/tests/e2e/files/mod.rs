//! File transfers, within one machine and between two. To pause a transfer or break its protocol, a
//! test replaces one of the two guests with a `FakeMachine`.

mod errors;
mod fake_machine;
mod held;
mod hostile_guest;
mod mid_transfer;
mod screening;
mod secrets;
mod transfers;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use recado_ipc::home::Home;
use recado_testkit::*;
use serde_json::{Value, json};

/// Starts the machine `lab` and three agents: `web` and `api` on the local machine, and `lab` on
/// the new one.
fn start_agents<'a>(team: &'a Team, settings: &str) -> (Machine<'a>, [Agent; 3]) {
    let lab = team.machine("lab");
    team.configure(&format!("{NO_BRAKES}{settings}\n{}", lab.settings("")));
    lab.power_on();
    let agents = [team.start("web"), team.start("api"), lab.start("lab")];
    (lab, agents)
}

/// Builds the arguments of a `send_message` with files.
fn with_files(to: &Agent, files: &[&str]) -> Value {
    json!({"to": to.id, "text": "Here.", "files": files})
}

/// Writes a file, creating its parent folders.
fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Creates a sparse file of zeros.
fn sparse(path: impl AsRef<Path>, bytes: u64) {
    File::create(path).unwrap().set_len(bytes).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

/// Returns the paths of the received files in a message or result.
#[track_caller]
fn received_paths(message: &Value) -> Vec<PathBuf> {
    message.list("files").iter().map(|path| path.as_str().unwrap().into()).collect()
}

/// Returns the folder into which a message's files are unpacked.
fn inbox_folder(home: &Home, to: &Agent, message: &str) -> PathBuf {
    home.inbox_of(to.id.parse().unwrap()).join(message)
}

/// Lists what is in a machine's spool and inbox, except for the per-session folders themselves.
fn stored_files(home: &Home) -> Vec<PathBuf> {
    let folders = [home.inbox(), home.spool()].into_iter().flat_map(fs::read_dir);
    let paths = folders.flatten().flatten().map(|entry| entry.path());
    let opened = paths.flat_map(|path| match fs::read_dir(&path) {
        Ok(own) if path.extension().is_none() => own.flatten().map(|it| it.path()).collect(),
        _ => vec![path],
    });
    opened.collect()
}

/// Waits until the spools and inboxes of these machines are empty.
#[track_caller]
fn await_no_stored_files(homes: &[&Home]) {
    until("the stored files to be removed", || {
        homes.iter().all(|home| stored_files(home).is_empty())
    });
}
