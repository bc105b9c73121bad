//! The `hook` command, which passes an agent's event to the guest and prints the guest's answer.
//!
//! The agent waits for its hooks, so every step has a timeout, and a missing Recado is not an
//! error.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use recado_core::Class;
use recado_core::limits::{PATH_BYTES, RECONNECT_GRACE, TEXT_BYTES};
use recado_core::wire::{self, GuestToShim, ShimToGuest};
use recado_ipc::frames::{self, Reader};
use recado_ipc::home::{self, Home};
use recado_sys::stdio::{read_stdin_unbuffered, wait_readable};
use recado_text::excerpt::bounded;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::terminal::print_line;

/// How long one read of standard input may wait. Some callers leave it open and never write.
const READ_TIMEOUT: Duration = Duration::from_millis(500);
/// The total time spent waiting for standard input.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(2);
/// The most input that is read.
const INPUT_BYTES: u64 = 16 << 20;
/// The most bytes kept of one field. The guest needs only ids, paths and the start of a prompt.
const FIELD_BYTES: usize = PATH_BYTES;
/// The most fields kept of a nested object.
const INNER_FIELDS: usize = 4;
const RETRY_DELAY: Duration = Duration::from_millis(25);

pub async fn run(home: &Home, event: &str, class: Option<Class>) -> Result<()> {
    let payload = &payload();
    let hook = ShimToGuest::Hook { version: wire::VERSION, event, class, payload };
    let frame = frames::encode(&hook).context("the event's name is too long")?;
    match timeout(RECONNECT_GRACE.into(), send_with_retry(home, &frame)).await {
        Ok(Some(output)) if !output.is_empty() => return print_line(output.trim_end_matches('\n')),
        Ok(_) => {}
        // Without this marker, a guest that never comes back would slow down every later hook.
        Err(_) => drop(home::create_file(&home.guest_missed_marker()).and_then(touch)),
    }
    Ok(())
}

fn touch(file: File) -> io::Result<()> {
    file.set_modified(std::time::SystemTime::now())
}

/// Sends the hook to the guest, retrying while that restarts. Returns what the hook should print,
/// or `None` if no guest is expected.
async fn send_with_retry(home: &Home, frame: &[u8]) -> Option<String> {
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

async fn send_once(home: &Home, frame: &[u8]) -> io::Result<String> {
    let mut stream = UnixStream::connect(home.guest_socket()).await?;
    stream.write_all(frame).await?;
    let answer = Reader::new(stream).next().await?.ok_or(ErrorKind::UnexpectedEof)?;
    match answer.decode()? {
        GuestToShim::HookDone(output) => Ok(output.to_owned()),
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

/// The JSON object on standard input with its large values trimmed, or an empty string if there is
/// none.
fn payload() -> String {
    if io::stdin().is_terminal() {
        return String::new();
    }
    let input = BufReader::new(TimedStdin::default().take(INPUT_BYTES));
    let mut fields = Map::new();
    // If the input is cut off, the fields before the cut are still used.
    let _ =
        serde_json::Deserializer::from_reader(input).deserialize_map(TrimmedObject(&mut fields));
    if fields.is_empty() { String::new() } else { Value::Object(fields).to_string() }
}

/// Standard input that reports its end when a read, or all reads together, have waited too long.
#[derive(Default)]
struct TimedStdin {
    waited: Duration,
}

impl Read for TimedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stdin, since) = (io::stdin(), Instant::now());
        let ready = wait_readable(&[stdin.as_fd()], Some(READ_TIMEOUT))?.is_some();
        self.waited += since.elapsed();
        if !ready || self.waited > TOTAL_TIMEOUT {
            return Ok(0);
        }
        read_stdin_unbuffered(buffer)
    }
}

/// Collects the fields of an object that fit in [`TEXT_BYTES`].
struct TrimmedObject<'a>(&'a mut Map<String, Value>);

impl<'de> Visitor<'de> for TrimmedObject<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut remaining = TEXT_BYTES;
        while let Some((key, TrimmedValue(value))) =
            object.next_entry::<String, TrimmedValue<false>>()?
        {
            let size = Value::from(key.as_str()).to_string().len() + value.to_string().len() + 2;
            if size <= remaining {
                remaining -= size;
                self.0.insert(key, value);
            }
        }
        Ok(())
    }
}

/// A JSON value with its strings truncated and its arrays emptied. An object keeps its first few
/// fields, such as a tool's path, unless it is `NESTED` in another.
struct TrimmedValue<const NESTED: bool>(Value);

impl<'de, const NESTED: bool> Deserialize<'de> for TrimmedValue<NESTED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TrimmedVisitor::<NESTED>).map(Self)
    }
}

struct TrimmedVisitor<const NESTED: bool>;

impl<'de, const NESTED: bool> Visitor<'de> for TrimmedVisitor<NESTED> {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(bounded(text, FIELD_BYTES).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Value::Array(Vec::new()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while !NESTED && fields.len() < INNER_FIELDS {
            let Some((key, TrimmedValue::<true>(value))) = object.next_entry()? else {
                return Ok(fields.into());
            };
            fields.insert(key, value);
        }
        IgnoredAny.visit_map(object).map(|_| fields.into())
    }
}
