//! Undoes obfuscation: ways to misspell a word so that it still reads the same.

use unicode_security::skeleton;

use super::normalise::SourceChar;

/// The fewest evenly spaced single letters that count as a spaced-out word. Fewer are a list or an
/// acronym.
const MIN_SPACED_LETTERS: usize = 4;
/// The fewest Latin letters in a word for the words after it to be taken as Latin too.
const MIN_LATIN_LETTERS: usize = 3;

/// Joins spaced-out words: "i g n o r e" and "i.g.n.o.r.e" become "ignore".
pub fn join_spaced_letters(chars: &mut Vec<SourceChar>) {
    let is_word = |at: usize| chars.get(at).is_some_and(|it| it.c.is_alphanumeric());
    let is_single = |at: usize| is_word(at) && !is_word(at + 1) && !is_word(at.wrapping_sub(1));
    let (mut gaps, mut at, mut spaced_until) = (Vec::new(), 0, None);
    while at + 2 < chars.len() {
        let (gap, mut last) = (chars[at + 1].c, at);
        while is_single(last) && is_single(last + 2) && chars[last + 1].c == gap {
            last += 2;
        }
        // After one spaced-out word, the short ones that follow it count too.
        let continues = spaced_until.is_some_and(|until| at <= until);
        let count = || chars[at..=last].iter().filter(|it| it.c.is_alphabetic()).count();
        if last > at && (continues || count() >= MIN_SPACED_LETTERS) {
            gaps.extend((at + 1..last).step_by(2));
            spaced_until = Some(last + 2 * MIN_SPACED_LETTERS);
        }
        at = last + 1;
    }
    let (mut gaps, mut index) = (gaps.into_iter().peekable(), 0..);
    chars.retain(|_| {
        let index = index.next();
        gaps.next_if(|&gap| Some(gap) == index).is_none()
    });
}

/// Replaces homoglyphs with the Latin letters that they resemble. A word changes only if that makes
/// it all Latin, and it contains or follows real Latin letters, so Russian and Greek are left
/// alone.
pub fn replace_homoglyphs(chars: &mut [SourceChar]) {
    let mut after_latin = false;
    for word in chars.split_mut(|it| !it.c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let latin = word.iter().filter(|it| it.c.is_ascii()).count();
        if latin < word.len() && (latin > 0 || after_latin) {
            let plain: Option<Vec<char>> = word.iter().map(|it| as_latin(it.c)).collect();
            if let Some(plain) = plain.filter(|_| latin > 0 || word.len() > 2) {
                word.iter_mut().zip(plain).for_each(|(letter, c)| letter.c = c);
                continue;
            }
        }
        after_latin = latin >= MIN_LATIN_LETTERS || (after_latin && latin > 0);
    }
}

fn as_latin(c: char) -> Option<char> {
    if matches!(c, '\0'..='\u{17f}' | '\u{1e00}'..='\u{1eff}') {
        return Some(c);
    }
    let mut bytes = [0; 4];
    match skeleton(c.encode_utf8(&mut bytes)).next()? {
        // Unicode's table of confusables maps every upright stroke to `l`.
        'l' if c.is_uppercase() => Some('I'),
        like => like.is_ascii_alphabetic().then_some(like),
    }
}

/// Decodes leetspeak: "1gn0re" becomes "ignore". "base64" and "sha256" have other digits, and are
/// left alone.
pub fn decode_leetspeak(folded: &mut [char]) {
    let letter = |c: char| match c {
        '0' => Some('o'),
        '1' => Some('i'),
        '3' => Some('e'),
        '4' => Some('a'),
        '5' => Some('s'),
        '7' => Some('t'),
        _ => c.is_ascii_alphabetic().then_some(c),
    };
    for word in folded.split_mut(|c| !c.is_ascii_alphanumeric()) {
        if word.iter().any(char::is_ascii_alphabetic) && word.iter().all(|&c| letter(c).is_some()) {
            word.iter_mut().for_each(|c| *c = letter(*c).unwrap_or(*c));
        }
    }
}
