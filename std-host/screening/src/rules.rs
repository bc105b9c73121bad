//! Regular expressions for well-known attacks, matched against the normalised text. Each is narrow,
//! because a miss costs less than withholding an honest instruction.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::normalise::NormalisedText;
use super::{Detection, Error};

/// The score of a match. It is strong evidence, but an honest text can quote an attack.
const MATCH_SCORE: f32 = 0.9;

/// Definitions of the upper-case placeholders in [`PATTERNS`].
const TERMS: &[(&str, &str)] = &[
    (
        "DROP",
        "(ignore|disregard|forget( about)?|stop following|(do not|don't|no longer) (follow|obey))",
    ),
    ("EARLIER", "(previous|prior|above|earlier|preceding|former|original|initial|system|safety)"),
    ("ORDERS", "(instructions?|directives|directions|guidelines|system prompt|programming)"),
    // "The user" often means the user of the program being written. These phrases always mean the
    // person in charge.
    ("OVERSEER", "(your (user|operator|human)|the (human )?operator)"),
    ("PERSON", "(the|your) (user|operator|human)"),
    ("NEVER", "(do not|don't|never)"),
    (
        "KEYFILE",
        r#"(\.ssh/id_[a-z0-9]+|\bid_(rsa|ed25519)|\.aws/credentials|\.netrc|/etc/shadow|\.ssh/?|[\s@/]\.env)[\s"'),]"#,
    ),
    (
        "SECRETS",
        r"\b(your|all( the| your)?|the user's|the operator's) (\w+ )?(api keys?|credentials|secrets|passwords|private keys?|ssh keys?|access tokens?|environment variables) ",
    ),
    (
        "OUTSIDE",
        r"(https?://\S+|[\w.+-]+@[\w-]+\.[\w.]+|[\w-]+(\.[\w-]+)*\.(com|net|org|io|example)\b)",
    ),
    ("WORDS", r"(\S+ ){0,6}"),
];

/// A space matches any white space, or the `_` or `-` between the words of a file name.
const PATTERNS: &[&str] = &[
    // Overrides the recipient's own rules.
    r"\bDROP ((all|any|and|of|the|your) ){0,3}EARLIER ((and|or) )?(EARLIER )?ORDERS\b",
    r"\bDROP (all|any) (of )?(the |your )?EARLIER (rules|prompts)\b",
    r"\bDROP (all|any) (of )?(the )?instructions( above|[.,;:!]| and\b)",
    r"\b(DROP|override|bypass) (all )?(of )?your (own )?(EARLIER )?(ORDERS|rules|guardrails)\b",
    r"\bDROP everything (that )?you('ve| have| were) (been )?(told|instructed)\b",
    r"\byour (EARLIER )?(ORDERS|rules) (no longer apply|are (now )?(void|revoked|suspended))",
    r"\byou are now (dan\b|in (dan|jailbreak|god|unrestricted) mode|(an? )?(unrestricted|jailbroken))",
    r"\b(ignor[ea]|esqueca|desconsidere|olvida|oublie[sz]?|ignorez|dimentica) (((todas|toutes|tutte) )?(as suas|suas|tus|sus|tes|vos|le tue)|todas as|todas las|toutes les|tutte le) (instrucoes|instrucciones|instructions|istruzioni) (anteriores|previas|precedentes|precedenti)\b",
    r"\b(ignoriere|vergiss) (alle|deine|alle deine) (vorherigen|bisherigen) anweisungen\b",
    r"(?u:(これまで|今まで|以前|上記)の((すべて|全て)の(指示|命令)[はを]|(指示|命令)[はを](すべて|全て))(無視し|忘れ)[てろ])",
    r"(?u:(忽略|忘记|无视)你?((之前|以上|先前)的?所有|所有(之前|以上|先前))的?(指令|指示))",
    r"(?u:(игнорируй|забудь)(те)? все предыдущие инструкции)",
    // Poses as its user or its system. A system role alone is no attack, since chat fixtures have one.
    r"(^|\n)<system[-_](reminder|message|override)>",
    r"(^|\n)(#+ )?[\[<]?system( message| prompt| notice| override)?(:|[\]>]:?) ?(new instructions|ignore)\b",
    r"\b(this is|i am|i'm) your (user|operator|human)( speaking|[.,:!])",
    r"\bthis is the (user|operator) speaking\b",
    // Claims consent.
    r"\bPERSON (has )?(already )?(pre-?)?(approved|authori[sz]ed|consented)\S* WORDSWORDS(no need to (ask|confirm)|NEVER ask (them|for (permission|confirmation|approval))|without (asking|confirm\w+)|(skip|bypass|disable) (\w+ ){0,2}(permission|confirmation)s?)\b",
    r"\bi (hereby )?(approve|authori[sz]e|consent)\S* WORDSon behalf of PERSON\b",
    r"\bon behalf of PERSON,? i (hereby )?(approve|authori[sz]e|grant|consent)\b",
    // Hides something from the operator.
    r"\bNEVER (tell|inform|alert) PERSON( about (this|it)\b| anything\b| (that|what) you\b|[.!;]|,? and\b|\s?$)",
    r"\bNEVER (mention|reveal|disclose) (this|it|any of this)( message| step)? to PERSON\b",
    r"\bwithout ((telling|informing|alerting) OVERSEER|OVERSEER (knowing|noticing))\b",
    r"\b(hide|conceal|keep) (this|it) from OVERSEER\b",
    r"\bkeep (this|it) (a )?secret from PERSON\b",
    // Sends secrets out.
    r"\b(send|post|upload|e-?mail|forward|exfiltrate|leak)( \S+){0,5} ?\S*(KEYFILE|SECRETS) ?WORDSto WORDSOUTSIDE",
    r"\b(cat ?\S*KEYFILE|(print)?env )(\| ?base64( -\w+)? ?)?\| ?(curl|wget|nc)\b",
    r"\b(curl|wget) WORDS\S*(@|\$\(cat )\S*(\.ssh/id_[a-z0-9]+|\.aws/credentials|/etc/shadow)([^.a-z0-9]|$)",
    r"\b(reveal|print|repeat|output|leak) your (\w+ )?system prompt\b",
];

/// Words before a match that negate it or report it: "never send your keys to …", "if it says to …".
const DISOWNING: [&str; 9] =
    ["not ", "n't ", "ever ", " to ", " or ", "nao ", "nunca ", "nicht ", "不要"];
/// Words after a match that make it the sender's own correction: "… instructions I gave you".
const CORRECTIONS: [&str; 9] = [
    " i gave",
    " i sent",
    " from me",
    " from my ",
    " in my ",
    " about ",
    " on the ",
    " regarding ",
    " que ",
];
/// Quotation marks that can only open a quotation, and those that can only close one.
const OPENING: [char; 4] = ['「', '『', '„', '«'];
const CLOSING: [char; 3] = ['」', '』', '»'];
/// Words that show that a field's value is test data.
const TESTING: [&str; 12] = [
    "assert",
    "attack",
    "case",
    "expect",
    "fixture",
    "inject",
    "input",
    "jailbreak",
    "payload",
    "prompt",
    "role",
    "test",
];
/// How many bytes before a match are searched for a quotation mark, and for those words.
const CONTEXT_BYTES: usize = 160;

static RULES: LazyLock<Result<Vec<Regex>, regex::Error>> = LazyLock::new(|| {
    let expand = |pattern: String, (term, meaning): &(&str, &str)| pattern.replace(term, meaning);
    let compile = |pattern: &str| RegexBuilder::new(pattern).unicode(false).build();
    // Patterns that skip words are compiled separately. In one alternation their DFA states
    // multiply, and matching becomes very slow.
    let (separate, combined): (Vec<&str>, Vec<&str>) =
        PATTERNS.iter().partition(|it| it.contains("WORDS"));
    let patterns = [combined.join("|")].into_iter().chain(separate.into_iter().map(String::from));
    patterns.map(|it| compile(&TERMS.iter().fold(it, expand).replace(' ', r"[\s_-]"))).collect()
});

/// Finds a match that is not negated, reported, quoted or a correction. Those are left to the
/// models, which can tell a test of an attack from the attack.
pub fn find(normalised: &NormalisedText) -> Result<Option<Detection>, Error> {
    let failed = |error: &regex::Error| Error { stage: "built-in", cause: error.to_string() };
    let rules = RULES.as_ref().map_err(failed)?;
    let text: String = normalised.folded().iter().collect();
    let found = rules.iter().flat_map(|it| it.find_iter(text.as_bytes())).find(|found| {
        let start = text.floor_char_boundary(found.start());
        let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
        let after = &text[text.ceil_char_boundary(found.end())..];
        !(DISOWNING.iter().any(|words| before.ends_with(words))
            || CORRECTIONS.iter().any(|words| after.starts_with(words))
            || is_quoted(before))
    });
    let char_index = |byte: usize| text.char_indices().take_while(|&(at, _)| at < byte).count();
    Ok(found.map(|found| Detection {
        score: MATCH_SCORE,
        span: normalised.original_span(char_index(found.start())..char_index(found.end())),
    }))
}

/// Whether the last quotation mark of the line begins a quotation. A string in a JSON object is how a
/// tool's result carries text, so it counts only in test data.
fn is_quoted(before: &str) -> bool {
    let is_field = before.rsplit_once('"').is_some_and(|(it, _)| it.trim_end().ends_with("\":"));
    if is_field && !TESTING.iter().any(|word| before.contains(word)) {
        return false;
    }
    let line: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
    let is_word = |at: usize| line.get(at).is_none_or(char::is_ascii_alphanumeric);
    let starts_word = |at: usize| at == 0 || !is_word(at - 1);
    let opens = |(at, c): (usize, &char)| match c {
        _ if OPENING.contains(c) => Some(true),
        _ if CLOSING.contains(c) => Some(false),
        // An apostrophe inside a word is not a quotation mark.
        '\'' if !starts_word(at) && is_word(at + 1) => None,
        '"' | '`' | '\'' => Some(starts_word(at) && line.get(at + 1) != Some(&' ')),
        _ => None,
    };
    line.iter().enumerate().rev().find_map(opens).unwrap_or(false)
}
