//! `hook`: passes an agent's event to the guest, and the guest's word back.
//!
//! The agent waits for its hooks, so every step has a time limit, and a missing Recado is no error.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use recado_core::Class;
use recado_core::limits::{PATH_BYTES, RECONNECT_GRACE, TEXT_BYTES};
use recado_core::wire::{self, GuestToShim, ShimToGuest};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use super::say;
use crate::excerpt::bounded;
use crate::frames::{self, Reader};
use crate::home::Home;

/// How long standard input may be silent. Some callers leave it open and never write.
const SILENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };
/// How long an input that trickles is waited for in all, and how much is read of one that floods.
const WAITING: Duration = Duration::from_secs(2);
const INPUT_BYTES: u64 = 16 << 20;
/// The most that is kept of one field. The guest needs ids, paths and how a prompt begins.
const FIELD_BYTES: usize = PATH_BYTES;
const INNER_FIELDS: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(25);

pub async fn run(home: &Home, event: &str, class: Option<Class>) -> Result<()> {
    let payload = &payload();
    let hook = ShimToGuest::Hook { version: wire::VERSION, event, class, payload };
    let frame = frames::encode(&hook).context("the event's name is too long")?;
    match timeout(RECONNECT_GRACE.into(), tell(home, &frame)).await {
        Ok(Some(output)) if !output.is_empty() => return say(output.trim_end_matches('\n')),
        Ok(_) => {}
        // Without this mark, a guest that was killed for good would slow down every later hook.
        Err(_) => drop(crate::home::create_file(&home.guest_missed()).and_then(touch)),
    }
    Ok(())
}

fn touch(file: File) -> io::Result<()> {
    file.set_modified(std::time::SystemTime::now())
}

/// What the guest has the hook print, or `None` if no guest is to be expected.
async fn tell(home: &Home, frame: &[u8]) -> Option<String> {
    let mut restarting = false;
    loop {
        match exchange(home, frame).await {
            Ok(output) => return Some(output),
            Err(error) => match error.kind() {
                // A guest leaves its socket behind, and the next one replaces it.
                ErrorKind::ConnectionRefused if gone_for_good(home) => return None,
                ErrorKind::NotFound if !restarting && !is_first_start(home) => return None,
                ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::PermissionDenied => {
                    return None;
                }
                _ => restarting = true,
            },
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn exchange(home: &Home, frame: &[u8]) -> io::Result<String> {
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
    home.installs().exists() && !gone_for_good(home)
}

/// Whether Recado was stopped, or an earlier hook has waited in vain for this socket's successor.
fn gone_for_good(home: &Home) -> bool {
    let modified = |path| fs::metadata(path).and_then(|file| file.modified()).ok();
    home.stop_marker().exists() || modified(home.guest_missed()) > modified(home.guest_socket())
}

/// The JSON object on standard input, less its bulk; empty if there is none.
fn payload() -> String {
    if io::stdin().is_terminal() {
        return String::new();
    }
    let input = BufReader::new(Impatient::default().take(INPUT_BYTES));
    let mut fields = Map::new();
    // If the input breaks off, the fields before the break are still good.
    let _ = serde_json::Deserializer::from_reader(input).deserialize_map(Slim(&mut fields));
    if fields.is_empty() { String::new() } else { Value::Object(fields).to_string() }
}

/// Standard input, which ends when it falls silent or has kept the hook waiting for too long.
#[derive(Default)]
struct Impatient {
    waited: Duration,
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stdin, since) = (io::stdin(), Instant::now());
        let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&SILENCE))? > 0;
        self.waited += since.elapsed();
        if !ready || self.waited > WAITING {
            return Ok(0);
        }
        Ok(rustix::io::read(&stdin, buffer)?)
    }
}

/// Collects an object's fields, for as long as they fit.
struct Slim<'a>(&'a mut Map<String, Value>);

impl<'de> Visitor<'de> for Slim<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut room = TEXT_BYTES;
        while let Some((key, Field(value))) = object.next_entry::<String, Field<false>>()? {
            let size = Value::from(key.as_str()).to_string().len() + value.to_string().len() + 2;
            if size <= room {
                room -= size;
                self.0.insert(key, value);
            }
        }
        Ok(())
    }
}

/// A value whose text is cut, and whose list is emptied unread. An object keeps its first few
/// fields, such as a tool's path, unless it is itself `NESTED` in one.
struct Field<const NESTED: bool>(Value);

impl<'de, const NESTED: bool> Deserialize<'de> for Field<NESTED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Shallow::<NESTED>).map(Self)
    }
}

struct Shallow<const NESTED: bool>;

impl<'de, const NESTED: bool> Visitor<'de> for Shallow<NESTED> {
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
            let Some((key, Field::<true>(value))) = object.next_entry()? else {
                return Ok(fields.into());
            };
            fields.insert(key, value);
        }
        IgnoredAny.visit_map(object).map(|_| fields.into())
    }
}
