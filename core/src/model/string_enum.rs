//! Enums whose variants have a fixed string, which users type and the store keeps.

/// Declares such an enum, with `ALL`, `as_str`, `Display` and `FromStr`.
///
/// Each string is written out, so that renaming a variant cannot change what is stored. `strum`'s
/// derives are not enough here, because its `FromStr` does not trim the input.
macro_rules! string_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $spelling:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The variant's string.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $spelling,)+ }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl core::str::FromStr for $name {
            type Err = $crate::UnknownName;

            /// Parses a variant's string in any letter case, ignoring surrounding spaces.
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let known = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
                known.copied().ok_or($crate::UnknownName(&[$($spelling,)+]))
            }
        }
    };
}
pub(crate) use string_enum;

/// The error of parsing a string enum. It lists the valid strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownName(pub &'static [&'static str]);

impl core::fmt::Display for UnknownName {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("expected one of:")?;
        let mut separators = core::iter::once(" ").chain(core::iter::repeat(", "));
        self.0
            .iter()
            .zip(&mut separators)
            .try_for_each(|(spelling, gap)| write!(f, "{gap}{spelling}"))
    }
}

impl core::error::Error for UnknownName {}

/// For `#[serde(with = "...")]`: serialises a string enum as its string.
pub mod as_name {
    use core::fmt::{self, Display};

    use core::marker::PhantomData;
    use core::str::FromStr;

    use serde::{Deserializer, Serializer, de};

    /// Writes the variant's string.
    pub fn serialize<S: Serializer>(spelling: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(spelling)
    }

    /// Parses a variant's string.
    pub fn deserialize<'de, D, T>(from: D) -> Result<T, D::Error>
    where
        D: Deserializer<'de>,
        T: FromStr<Err: Display>,
    {
        from.deserialize_str(NameVisitor(PhantomData))
    }

    struct NameVisitor<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> de::Visitor<'_> for NameVisitor<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
}
