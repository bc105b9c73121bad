//! The `hook` command, which passes an agent's event to the guest and prints the guest's answer.
//!
//! The agent waits for its hooks, so every step has a timeout, and a missing Recado is not an
//! error. Only a permission prompt waits longer, and prints nothing if the guest goes away.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::Class;
use recado_core::limits::RECONNECT_GRACE;
use recado_core::wire::{self, GuestToShim, ShimToGuest};
use recado_ipc::frames::{self, Reader};
use recado_ipc::home::{self, Home};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::hook_payload::payload;
use super::terminal::print_line;

const RETRY_DELAY: Duration = Duration::from_millis(25);

pub async fn run(home: &Home, event: &str, class: Option<Class>) -> Result<()> {
    let (payload, whole) = payload();
    let hook = ShimToGuest::Hook { version: wire::VERSION, event, class, payload: &payload, whole };
    let frame = frames::encode(&hook).context("the event's name is too long")?;
    let output = match timeout(RECONNECT_GRACE.into(), send_with_retry(home, &frame)).await {
        Ok(Some(Answer::Done(output))) => output,
        // This is never sent again, so that nothing but the guest that listed it can answer it.
        Ok(Some(Answer::Waits(reader))) => match receive(reader).await {
            Ok(Answer::Done(output)) => output,
            _ => String::new(),
        },
        Ok(None) => String::new(),
        // Without this marker, a guest that never comes back would slow down every later hook.
        Err(_) => {
            drop(home::create_file(&home.guest_missed_marker()).and_then(touch));
            String::new()
        }
    };
    if output.is_empty() { Ok(()) } else { print_line(output.trim_end_matches('\n')) }
}

/// The guest's answer to a hook.
enum Answer {
    /// What the hook should print.
    Done(String),
    /// That will come on this connection, once the operator has decided.
    Waits(Reader<UnixStream>),
}

fn touch(file: File) -> io::Result<()> {
    file.set_modified(std::time::SystemTime::now())
}

/// Sends the hook to the guest, retrying while that restarts. Returns `None` if no guest is
/// expected.
async fn send_with_retry(home: &Home, frame: &[u8]) -> Option<Answer> {
    let mut restarting = false;
    loop {
        match send_once(home, frame).await {
            Ok(output) => return Some(output),
            Err(error) => match error.kind() {
                // A dead guest leaves its socket behind, and the next guest replaces it.
                ErrorKind::ConnectionRefused if is_guest_gone(home) => return None,
                ErrorKind::NotFound if !restarting && !is_first_start(home) => return None,
                ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::PermissionDenied => {
                    return None;
                }
                _ => restarting = true,
            },
        }
        sleep(RETRY_DELAY).await;
    }
}

async fn send_once(home: &Home, frame: &[u8]) -> io::Result<Answer> {
    let mut stream = UnixStream::connect(home.guest_socket()).await?;
    stream.write_all(frame).await?;
    receive(Reader::new(stream)).await
}

async fn receive(mut reader: Reader<UnixStream>) -> io::Result<Answer> {
    let answer = reader.next().await?.ok_or(ErrorKind::UnexpectedEof)?;
    match answer.decode()? {
        GuestToShim::HookDone(output) => Ok(Answer::Done(output.to_owned())),
        GuestToShim::HookWaits => Ok(Answer::Waits(reader)),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}

/// Whether the shim of an installed agent may be starting this folder's first guest.
fn is_first_start(home: &Home) -> bool {
    home.installs().exists() && !is_guest_gone(home)
}

/// Whether Recado was stopped, or an earlier hook has already timed out waiting for a new guest.
fn is_guest_gone(home: &Home) -> bool {
    let modified = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
    home.stop_marker().exists()
        || modified(home.guest_missed_marker()) > modified(home.guest_socket())
}
