//! A serde format in which any bytes are valid, so that no mutation is wasted on a syntax error. It
//! follows the wire types, and so covers a new variant or field automatically.

use std::sync::LazyLock;

use recado_core::SessionId;
use recado_proptests::Records;
use serde::Deserialize;
use serde::de::value::Error;
use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

const NAMES: [&str; 7] = ["ann", "Bob", "cat", "api", "local", "vm", "lab"];
const TEXTS: [&str; 10] =
    ["one", "two", "three", "", "ann", "prompts", "bypass", "vm", "lab", "/src/api"];
const ADDRESSES: [&str; 6] = ["@ann", "api", ".", "ann@lab", "cat@lab", ""];
const MILLIS: [u64; 8] = [0, 1, 5_000, 21_000, 50_000, 600_000, 86_400_000, u64::MAX];

/// The text of each of the first ids.
static IDS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..4096).map(|id| SessionId(id).to_string()).collect());

/// The fuzzer's bytes, followed by endless zeros.
#[derive(Default)]
pub struct ByteSource<'a> {
    bytes: &'a [u8],
    /// The name of the field that is being read.
    field: &'static str,
    sessions: Vec<u64>,
    exchanges: Vec<u64>,
    messages: Vec<u64>,
}

impl<'a> ByteSource<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, ..Self::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Biases later ids towards those in these records.
    pub fn prefer_ids_in(&mut self, records: &Records) {
        self.sessions = records.sessions.keys().map(|id| id.0).collect();
        self.exchanges = records.exchanges.keys().rev().map(|id| id.0).take(8).collect();
        self.messages = records.envelopes.keys().rev().map(|id| id.0).take(16).collect();
    }

    pub fn byte(&mut self) -> u8 {
        self.bytes.split_off_first().copied().unwrap_or(0)
    }

    pub fn of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub fn one_in(&mut self, n: u8) -> bool {
        self.byte() % n == n - 1
    }

    /// One of the choices half of the time, and otherwise `None`.
    pub fn maybe<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        self.one_in(2).then(|| self.of(choices))
    }

    pub fn arbitrary<T: Deserialize<'static>>(&mut self) -> T {
        self.field = "";
        T::deserialize(self).expect("any bytes are a value")
    }

    /// A small number, or one of the four largest.
    fn number(&mut self) -> u64 {
        match self.byte() {
            byte @ ..252 => u64::from(byte % 8),
            byte => u64::MAX - u64::from(u8::MAX - byte),
        }
    }

    fn id(&mut self, known: fn(&Self) -> &Vec<u64>) -> u64 {
        match (usize::from(self.byte()), known(self)) {
            (byte @ ..224, known) if !known.is_empty() => known[byte % known.len()],
            (255, _) => u64::MAX,
            (byte, _) => byte as u64 % 32,
        }
    }

    fn text(&mut self) -> &'static str {
        let field = self.field;
        let id = match field {
            "name" | "nickname" => return self.of(&NAMES),
            "to" if self.one_in(8) => return self.of(&ADDRESSES),
            "to" => self.id(|it| &it.sessions),
            "exchange" => self.id(|it| &it.exchanges),
            "ask" => self.id(|it| &it.messages),
            _ => return self.of(&TEXTS),
        };
        &IDS[id as usize % IDS.len()]
    }
}

macro_rules! methods {
    ($source:ident, $visitor:ident: $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        fn $name<V>($source, $($argument: $type,)* $visitor: V) -> Result<V::Value, Error>
        where
            V: Visitor<'de>,
        $body
    )*};
}

impl<'de> de::Deserializer<'de> for &mut ByteSource<'_> {
    type Error = Error;

    methods! { self, visitor:
        deserialize_any() { visitor.visit_unit() }
        deserialize_bool() { visitor.visit_bool(self.one_in(2)) }
        deserialize_u8() { visitor.visit_u8(self.byte()) }
        deserialize_u32() { visitor.visit_u32(self.number() as u32) }
        deserialize_u64() { visitor.visit_u64(self.number()) }
        deserialize_str() { visitor.visit_borrowed_str(self.text()) }
        deserialize_bytes() { visitor.visit_borrowed_bytes(self.text().as_bytes()) }
        deserialize_option() {
            if self.one_in(2) { visitor.visit_some(self) } else { visitor.visit_none() }
        }
        deserialize_seq() {
            let length = self.of(&[0, 0, 0, 1, 1, 2]);
            visitor.visit_seq(Fields(self, &[""; 2][..length]))
        }
        deserialize_tuple(length: usize) { visitor.visit_seq(Fields(self, &[""; 8][..length])) }
        deserialize_struct(_name: &'static str, fields: &'static [&'static str]) {
            visitor.visit_seq(Fields(self, fields))
        }
        deserialize_newtype_struct(name: &'static str) {
            let number = match name {
                "SessionId" => self.id(|it| &it.sessions),
                "ExchangeId" => self.id(|it| &it.exchanges),
                "MessageId" => self.id(|it| &it.messages),
                "MachineId" => self.of(&[0, 1, 2]),
                "Span" | "Time" => self.of(&MILLIS),
                _ => return visitor.visit_newtype_struct(self),
            };
            visitor.visit_newtype_struct(number.into_deserializer())
        }
        deserialize_enum(_name: &'static str, variants: &'static [&'static str]) {
            let name = self.of(variants);
            visitor.visit_enum(Variant(self, name))
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u16 f32 f64 char string byte_buf unit unit_struct tuple_struct map
        identifier ignored_any
    }
}

struct Fields<'d, 'a>(&'d mut ByteSource<'a>, &'static [&'static str]);

impl<'de> de::SeqAccess<'de> for Fields<'_, '_> {
    type Error = Error;

    fn next_element_seed<T>(&mut self, seed: T) -> Result<Option<T::Value>, Error>
    where
        T: DeserializeSeed<'de>,
    {
        let Some(field) = self.1.split_off_first() else { return Ok(None) };
        self.0.field = field;
        seed.deserialize(&mut *self.0).map(Some)
    }
}

struct Variant<'d, 'a>(&'d mut ByteSource<'a>, &'static str);

impl<'de> de::EnumAccess<'de> for Variant<'_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Error> {
        Ok((seed.deserialize(de::value::StrDeserializer::new(self.1))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, '_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T>(self, seed: T) -> Result<T::Value, Error>
    where
        T: DeserializeSeed<'de>,
    {
        seed.deserialize(self.0)
    }

    methods! { self, visitor:
        tuple_variant(length: usize) { visitor.visit_seq(Fields(self.0, &[""; 8][..length])) }
        struct_variant(fields: &'static [&'static str]) {
            visitor.visit_seq(Fields(self.0, fields))
        }
    }
}
