//! Ways to misspell a word so that it still reads the same, and how each is undone.

use unicode_security::skeleton;

use super::normalise::Letter;

/// Single letters in a row, evenly set apart, that make a word. Fewer are a list or an acronym.
const SPREAD: usize = 4;
/// Latin letters in a row that set the script of the words around them.
const LATIN_WORD: usize = 3;

/// "i g n o r e" and "i.g.n.o.r.e" become "ignore".
pub fn close_gaps(letters: &mut Vec<Letter>) {
    let is_word = |at: usize| letters.get(at).is_some_and(|it| it.c.is_alphanumeric());
    let is_single = |at: usize| is_word(at) && !is_word(at + 1) && !is_word(at.wrapping_sub(1));
    let (mut gaps, mut at, mut spread_until) = (Vec::new(), 0, None);
    while at + 2 < letters.len() {
        let (gap, mut last) = (letters[at + 1].c, at);
        while is_single(last) && is_single(last + 2) && letters[last + 1].c == gap {
            last += 2;
        }
        // Once one word is spread out, the short ones after it are too.
        let continues = spread_until.is_some_and(|until| at <= until);
        let count = || letters[at..=last].iter().filter(|it| it.c.is_alphabetic()).count();
        if last > at && (continues || count() >= SPREAD) {
            gaps.extend((at + 1..last).step_by(2));
            spread_until = Some(last + 2 * SPREAD);
        }
        at = last + 1;
    }
    let (mut gaps, mut index) = (gaps.into_iter().peekable(), 0..);
    letters.retain(|_| {
        let index = index.next();
        gaps.next_if(|&gap| Some(gap) == index).is_none()
    });
}

/// Letters of other scripts become the Latin ones that they pass for, in a word that then is all
/// Latin and that has, or follows, real Latin letters. Russian and Greek stay as they are.
pub fn replace_look_alikes(letters: &mut [Letter]) {
    let mut after_latin = false;
    for word in letters.split_mut(|it| !it.c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let latin = word.iter().filter(|it| it.c.is_ascii()).count();
        if latin < word.len() && (latin > 0 || after_latin) {
            let plain: Option<Vec<char>> = word.iter().map(|it| as_latin(it.c)).collect();
            if let Some(plain) = plain.filter(|_| latin > 0 || word.len() > 2) {
                word.iter_mut().zip(plain).for_each(|(letter, c)| letter.c = c);
                continue;
            }
        }
        after_latin = latin >= LATIN_WORD || (after_latin && latin > 0);
    }
}

fn as_latin(c: char) -> Option<char> {
    if matches!(c, '\0'..='\u{17f}' | '\u{1e00}'..='\u{1eff}') {
        return Some(c);
    }
    let mut bytes = [0; 4];
    match skeleton(c.encode_utf8(&mut bytes)).next()? {
        // Unicode files every upright stroke under `l`.
        'l' if c.is_uppercase() => Some('I'),
        like => like.is_ascii_alphabetic().then_some(like),
    }
}

/// "1gn0re" becomes "ignore". "base64" and "sha256" have other digits, and stay.
pub fn read_digits_as_letters(folded: &mut [char]) {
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
