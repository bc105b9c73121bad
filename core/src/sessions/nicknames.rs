//! Checking nicknames, and proposing one from a session's title.

use core::fmt::Write;

use heapless::String;

use crate::broker::Broker;
use crate::model::limits::NAME_BYTES;
use crate::model::{Name, Refusal, SessionId};

/// The most words and bytes of a title that a proposed nickname uses. The rest of a name is left
/// for a suffix.
const WORDS: usize = 3;
const STEM_BYTES: usize = 24;
/// Words that say nothing about which session is meant.
const STOP_WORDS: [&str; 10] = ["a", "an", "the", "to", "of", "for", "in", "on", "and", "with"];
/// Each plain letter, and the accented letters that are folded to it.
const ACCENTED: [(char, &str); 9] = [
    ('a', "àáâãäåāą"),
    ('c', "çćč"),
    ('e', "èéêëēęě"),
    ('i', "ìíîïī"),
    ('n', "ñń"),
    ('o', "òóôõöøō"),
    ('s', "ßśš"),
    ('u', "ùúûüū"),
    ('z', "źżž"),
];

impl Broker<'_> {
    /// Checks that a session could be given the nickname `text`, and returns it as a name.
    pub fn check_nickname(&self, id: SessionId, text: &str) -> Result<Name, Refusal> {
        self.session(id).ok_or(Refusal::Archived(id))?;
        self.free_nickname(text, Some(id))
    }

    /// Proposes a free nickname for a session that has none, avoiding those for which `is_reserved`
    /// returns `true`. It is made from the title, or from the folder's name if the title has no
    /// usable characters.
    pub fn propose_nickname(
        &self,
        id: SessionId,
        title: &str,
        is_reserved: impl Fn(&Name) -> bool,
    ) -> Option<Name> {
        let session = self.session(id).filter(|session| session.nickname.is_none())?;
        let stem = stem(title).or_else(|| stem(session.name.stem()));
        let stem = stem.as_deref().unwrap_or("agent");
        let numbered = (2..10).map(|number| {
            let mut text = String::<NAME_BYTES>::new();
            // A stem is short enough for this suffix.
            let _ = write!(text, "{stem}-{number}");
            text.parse().ok()
        });
        // Counting higher would get slower and slower when many sessions share a title.
        let by_id = (4..=12).map(|digits| Some(Name::automatic(stem, id, digits)));
        let mut names = [stem.parse().ok()].into_iter().chain(numbered).chain(by_id).flatten();
        let is_free =
            |name: &Name| !is_reserved(name) && self.free_nickname(name.as_str(), Some(id)).is_ok();
        Some(names.find(is_free).unwrap_or_else(|| session.name.clone()))
    }
}

/// The first significant words of a text, in lower case and joined by hyphens, if it has any in
/// ASCII.
fn stem(text: &str) -> Option<String<STEM_BYTES>> {
    let is_gap = |c: char| c != '\'' && c != '’' && !fold_letter(c).is_ascii_alphanumeric();
    let words = text.split(is_gap).map(|word| {
        let letters = word.chars().map(fold_letter).filter(char::is_ascii_alphanumeric);
        letters.take(STEM_BYTES).collect::<String<STEM_BYTES>>()
    });
    let mut words = words.filter(|word| !word.is_empty() && !STOP_WORDS.contains(&word.as_str()));
    let mut stem = words.next()?;
    for word in words.take(WORDS - 1) {
        if stem.len() + word.len() >= STEM_BYTES || write!(stem, "-{word}").is_err() {
            break;
        }
    }
    // A number alone, such as the "3" of "第3章", is no use as a name.
    stem.contains(char::is_alphabetic).then_some(stem)
}

/// Folds a letter to lower case, removing any accent, and narrowing a full-width form.
fn fold_letter(c: char) -> char {
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let c = c.to_lowercase().next().unwrap_or(c);
    let narrow = ('！'..='～').contains(&c).then(|| char::from_u32(c as u32 - 0xfee0)).flatten();
    let bare = || ACCENTED.iter().find(|(_, accented)| accented.contains(c)).map(|it| it.0);
    narrow.or_else(bare).unwrap_or(c)
}
