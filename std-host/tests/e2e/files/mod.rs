//! Files, within one machine and between two. To stop a copy halfway, or to cheat, a test plays one
//! of its two guests: that is `stooge`.

mod arriving;
mod failing;
mod holding;
mod hostile;
mod midway;
mod secrets;
mod stooge;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use recado_shim::home::Home;
use serde_json::{Value, json};

use crate::kit::*;

/// `web` on the local machine, `api` beside it and `lab` on a machine of that name.
fn cast<'a>(team: &'a Team, settings: &str) -> (Machine<'a>, [Agent; 3]) {
    let lab = team.machine("lab");
    team.configure(&format!("{NO_BRAKES}{settings}\n{}", lab.settings("")));
    lab.switch_on();
    let agents = [team.start("web"), team.start("api"), lab.start("lab")];
    (lab, agents)
}

/// The arguments of a `send_message` with files.
fn parcel(to: &Agent, files: &[&str]) -> Value {
    json!({"to": to.id, "text": "Here.", "files": files})
}

/// Writes a file, and the folders on the way to it.
fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Makes a file of so many zeros, which takes no room.
fn sparse(path: impl AsRef<Path>, bytes: u64) {
    File::create(path).unwrap().set_len(bytes).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

/// The landed paths in a message or a result.
#[track_caller]
fn landed(message: &Value) -> Vec<PathBuf> {
    message.list("files").iter().map(|path| path.as_str().unwrap().into()).collect()
}

/// The folder in which a message's files land.
fn landing(home: &Home, to: &Agent, message: &str) -> PathBuf {
    home.inbox_of(to.id.parse().unwrap()).join(message)
}

/// What is in a machine's spool, and in its inbox apart from the sessions' folders themselves.
fn kept(home: &Home) -> Vec<PathBuf> {
    let folders = [home.inbox(), home.spool()].into_iter().flat_map(fs::read_dir);
    let paths = folders.flatten().flatten().map(|entry| entry.path());
    let opened = paths.flat_map(|path| match fs::read_dir(&path) {
        Ok(own) if path.extension().is_none() => own.flatten().map(|it| it.path()).collect(),
        _ => vec![path],
    });
    opened.collect()
}

/// Waits until no inbox or spool of these has anything in it.
#[track_caller]
fn await_no_leftovers(homes: &[&Home]) {
    until("leftovers to go", || homes.iter().all(|home| kept(home).is_empty()));
}
