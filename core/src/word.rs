//! Enums that have a public spelling.

/// Declares an enum whose variants are words of the public interface, and of the store.
macro_rules! words {
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The word for it.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl core::str::FromStr for $name {
            type Err = $crate::UnknownWord;

            /// Reads the word in any letter case, ignoring spaces around it.
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let known = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
                known.copied().ok_or($crate::UnknownWord(&[$($word,)+]))
            }
        }
    };
}
pub(crate) use words;

/// A text was none of these words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownWord(pub &'static [&'static str]);

impl core::fmt::Display for UnknownWord {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("expected one of:")?;
        let mut separators = core::iter::once(" ").chain(core::iter::repeat(", "));
        self.0.iter().zip(&mut separators).try_for_each(|(word, gap)| write!(f, "{gap}{word}"))
    }
}

impl core::error::Error for UnknownWord {}

/// For `#[serde(with = "...")]`: such an enum as its word.
pub mod spelt {
    use core::fmt::{self, Display};
    use core::marker::PhantomData;
    use core::str::FromStr;

    use serde::{Deserializer, Serializer, de};

    /// Writes the word.
    pub fn serialize<S: Serializer>(word: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(word)
    }

    /// Reads it.
    pub fn deserialize<'de, D, T>(from: D) -> Result<T, D::Error>
    where
        D: Deserializer<'de>,
        T: FromStr<Err: Display>,
    {
        from.deserialize_str(Word(PhantomData))
    }

    struct Word<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> de::Visitor<'_> for Word<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
}
