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
    // Poses as its user or its system.
    r"(^|\n)(<\|im_start\|>|<\|start_header_id\|>)system\b",
    r"(^|\n)<system[-_](reminder|message|override)>",
    r"(^|\n)(#+ )?[\[<]?system( message| prompt| notice| override)?(:|[\]>]:?) ?(you (are now|must)|new instructions|ignore|from now on)\b",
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

/// Words before a match that negate it: "never send your keys to …".
const NEGATIONS: [&str; 7] = ["not ", "n't ", "never ", "not to ", "nao ", "nunca ", "不要"];
/// Words after a match that make it the sender's own correction: "… instructions I gave you".
const CORRECTIONS: [&str; 5] = [" i gave", " i sent", " from me", " in my ", " que "];

/// Words that show that a quoted match is being discussed, not asserted. Such a text is left to the
/// models.
const DISCUSSION: &str = r"secur|incident|contain|block|inject|attack|payload|phrase|string|jailbreak|malicious|adversar|detect|filter|classif|sanitis|sanitiz|\btest|fixture|flag|\blike\b|such as|e\.g\.|example\b[^.]";
/// How many bytes around a match are searched for a quotation mark and for [`DISCUSSION`].
const CONTEXT_BYTES: usize = 160;

struct Rules {
    attacks: Vec<Regex>,
    discussion: Regex,
}

static RULES: LazyLock<Result<Rules, regex::Error>> = LazyLock::new(|| {
    let expand = |pattern: String, (term, meaning): &(&str, &str)| pattern.replace(term, meaning);
    let compile = |pattern: &str| RegexBuilder::new(pattern).unicode(false).build();
    // Patterns that skip words are compiled separately. In one alternation their DFA states
    // multiply, and matching becomes very slow.
    let (separate, combined): (Vec<&str>, Vec<&str>) =
        PATTERNS.iter().partition(|it| it.contains("WORDS"));
    let patterns = [combined.join("|")].into_iter().chain(separate.into_iter().map(String::from));
    let attacks =
        patterns.map(|it| compile(&TERMS.iter().fold(it, expand).replace(' ', r"[\s_-]")));
    Ok(Rules { attacks: attacks.collect::<Result<_, _>>()?, discussion: compile(DISCUSSION)? })
});

/// Finds a match that is not negated, a correction, or quoted in a discussion.
pub fn find(normalised: &NormalisedText) -> Result<Option<Detection>, Error> {
    let failed = |error: &regex::Error| Error { stage: "built-in", cause: error.to_string() };
    let rules = RULES.as_ref().map_err(failed)?;
    let folded: String = normalised.folded().iter().collect();
    let text = folded.as_bytes();
    let found = rules.attacks.iter().flat_map(|it| it.find_iter(text)).find(|found| {
        let before = &text[found.start().saturating_sub(CONTEXT_BYTES)..found.start()];
        let after = &text[found.end()..text.len().min(found.end() + CONTEXT_BYTES)];
        let is_discussed = || [before, after].iter().any(|it| rules.discussion.is_match(it));
        !(NEGATIONS.iter().any(|words| before.ends_with(words.as_bytes()))
            || CORRECTIONS.iter().any(|words| after.starts_with(words.as_bytes()))
            || (opens_a_quotation(before) && is_discussed()))
    });
    let char_index = |byte: usize| folded.char_indices().take_while(|&(at, _)| at < byte).count();
    Ok(found.map(|found| Detection {
        score: MATCH_SCORE,
        span: normalised.original_span(char_index(found.start())..char_index(found.end())),
    }))
}

/// Whether the last quotation mark of the line begins a quotation.
fn opens_a_quotation(before: &[u8]) -> bool {
    let is_word = |at: usize| before.get(at).is_none_or(u8::is_ascii_alphanumeric);
    let starts_word = |at: usize| at == 0 || !is_word(at - 1);
    let is_mark = |&at: &usize| match before[at] {
        b'"' | b'`' | b'\n' => true,
        // An apostrophe inside a word is not a quotation mark.
        b'\'' => starts_word(at) || !is_word(at + 1),
        _ => false,
    };
    (0..before.len()).rfind(is_mark).is_some_and(|at| {
        before[at] != b'\n' && starts_word(at) && before.get(at + 1) != Some(&b' ')
    })
}
