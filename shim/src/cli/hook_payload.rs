//! Reads the JSON that an agent gives its hook, and trims one that is too large for a frame.

use std::io::{self, BufReader, IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use recado_core::limits::{PATH_BYTES, TEXT_BYTES};
use recado_sys::stdio::{read_stdin_unbuffered, wait_readable};
use recado_text::excerpt::bounded;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// How long one read of standard input may wait. Some callers leave it open and never write.
const READ_TIMEOUT: Duration = Duration::from_millis(500);
/// The total time spent waiting for standard input.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(2);
/// The most input that is read.
const INPUT_BYTES: u64 = 16 << 20;
/// The most bytes kept of one field: enough for ids, paths and the start of a prompt.
const FIELD_BYTES: usize = PATH_BYTES;
/// The most fields kept of a nested object.
const INNER_FIELDS: usize = 4;

/// The JSON object on standard input, or an empty string if there is none, and whether that is all of
/// it. One that is too large has its long values trimmed.
pub fn payload() -> (String, bool) {
    if io::stdin().is_terminal() {
        return (String::new(), false);
    }
    let source = BufReader::new(TimedStdin::default().take(INPUT_BYTES));
    let (mut input, mut fields) = (Tee { source, copy: Vec::new() }, Map::new());
    // If the input is cut off, the fields before the cut are still used.
    let parsed = serde_json::Deserializer::from_reader(&mut input)
        .deserialize_map(TrimmedObject(&mut fields));
    match String::from_utf8(input.copy) {
        Ok(whole) if parsed.is_ok() && whole.len() <= TEXT_BYTES => (whole, true),
        _ if fields.is_empty() => (String::new(), false),
        _ => (Value::Object(fields).to_string(), false),
    }
}

/// Keeps a copy of what is read, until that is longer than [`TEXT_BYTES`].
struct Tee<R> {
    source: R,
    copy: Vec<u8>,
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        if self.copy.len() <= TEXT_BYTES {
            self.copy.extend_from_slice(&buffer[..count]);
        }
        Ok(count)
    }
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
