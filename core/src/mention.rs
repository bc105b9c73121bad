//! Mentioning a session in a text: who is offered for what was typed after `@`, and under which name.

use core::fmt::Write;

use heapless::String;

use crate::limits::NAME_BYTES;
use crate::{Address, Broker, Name, Refusal, SessionId, State};

/// Words of a title that a proposed nickname takes, and their length. The rest is for a suffix.
const WORDS: usize = 3;
const STEM_BYTES: usize = 24;
/// Words that say nothing about which session is meant.
const FILLERS: [&str; 10] = ["a", "an", "the", "to", "of", "for", "in", "on", "and", "with"];
/// The accented letters that stand for each plain one.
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

/// What the palette knows of a session.
#[derive(Clone, Copy, Debug)]
pub struct Mentionable<'a> {
    /// Its nickname, or else its automatic name.
    pub name: &'a str,
    /// The nickname that it would get, if it has none.
    pub proposal: Option<&'a str>,
    /// Its title; may be empty.
    pub title: &'a str,
    /// Its state.
    pub state: State,
}

/// A place in the palette. The least comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    by_title: bool,
    unnamed: bool,
    fit: Fit,
    ended: bool,
}

/// How much of a text a query is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Beginning,
    Word,
    Inside,
}

impl Mentionable<'_> {
    /// Its place among those that are offered for `query`, if it is one of them.
    pub fn rank(&self, query: &str) -> Option<Rank> {
        let query = Address::new(query).as_str();
        let by_name = fit(self.name, query);
        // A proposal is made from the title, so it counts for no more than that.
        let by_title = || self.proposal.into_iter().chain([self.title]);
        let fit = by_name.or_else(|| by_title().filter_map(|text| fit(text, query)).min())?;
        (self.state != State::Archived).then_some(Rank {
            by_title: by_name.is_none(),
            unnamed: self.proposal.is_some(),
            fit,
            ended: self.state == State::Ended,
        })
    }
}

/// The best way in which `text` holds `query`, in any letter case.
fn fit(text: &str, query: &str) -> Option<Fit> {
    let fit_at = |(at, _)| {
        let (before, rest) = text.split_at(at);
        let mut rest = lower_case(rest);
        lower_case(query).all(|c| rest.next() == Some(c)).then(|| match before.chars().last() {
            None if rest.next().is_none() && !query.is_empty() => Fit::Whole,
            None => Fit::Beginning,
            Some(c) if c.is_alphanumeric() => Fit::Inside,
            Some(_) => Fit::Word,
        })
    };
    text.char_indices().filter_map(fit_at).min()
}

fn lower_case(text: &str) -> impl Iterator<Item = char> + Clone {
    text.chars().flat_map(char::to_lowercase)
}

impl Broker<'_> {
    /// The nickname that a session would have if it were given `text`, or why it cannot be.
    pub fn check_nickname(&self, id: SessionId, text: &str) -> Result<Name, Refusal> {
        self.session(id).ok_or(Refusal::Archived(id))?;
        self.free_nickname(text, Some(id))
    }

    /// A free nickname for a session that has none, and none that is `spoken_for`. It is made from
    /// its title, or from its folder's name where a name can hold nothing of that.
    pub fn propose_nickname(
        &self,
        id: SessionId,
        title: &str,
        spoken_for: impl Fn(&Name) -> bool,
    ) -> Option<Name> {
        let session = self.session(id).filter(|session| session.nickname.is_none())?;
        let stem = stem(title).or_else(|| stem(session.name.stem()));
        let stem = stem.as_deref().unwrap_or("agent");
        let numbered = (2..10).map(|number| {
            let mut text = String::<NAME_BYTES>::new();
            // A stem leaves room for this.
            let _ = write!(text, "{stem}-{number}");
            text.parse().ok()
        });
        // Counting on would take ever longer in a crowd with one title.
        let by_id = (4..=12).map(|digits| Some(Name::automatic(stem, id, digits)));
        let mut names = [stem.parse().ok()].into_iter().chain(numbered).chain(by_id).flatten();
        let is_free =
            |name: &Name| !spoken_for(name) && self.free_nickname(name.as_str(), Some(id)).is_ok();
        Some(names.find(is_free).unwrap_or_else(|| session.name.clone()))
    }
}

/// The first telling words of a text, in lower case and between hyphens, if it has any in ASCII.
fn stem(text: &str) -> Option<String<STEM_BYTES>> {
    let is_gap = |c: char| c != '\'' && c != '’' && !plain(c).is_ascii_alphanumeric();
    let words = text.split(is_gap).map(|word| {
        let letters = word.chars().map(plain).filter(char::is_ascii_alphanumeric);
        letters.take(STEM_BYTES).collect::<String<STEM_BYTES>>()
    });
    let mut words = words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str()));
    let mut stem = words.next()?;
    for word in words.take(WORDS - 1) {
        if stem.len() + word.len() >= STEM_BYTES || write!(stem, "-{word}").is_err() {
            break;
        }
    }
    // A number alone, as from "第3章", names nothing.
    stem.contains(char::is_alphabetic).then_some(stem)
}

/// A letter in lower case, without its accent or its full width.
fn plain(c: char) -> char {
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let c = c.to_lowercase().next().unwrap_or(c);
    let narrow = ('！'..='～').contains(&c).then(|| char::from_u32(c as u32 - 0xfee0)).flatten();
    let bare = || ACCENTED.iter().find(|(_, accented)| accented.contains(c)).map(|it| it.0);
    narrow.or_else(bare).unwrap_or(c)
}
