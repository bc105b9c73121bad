//! Plain patterns over the normalised text. Each is narrow: a miss costs less than an honest
//! instruction withheld.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::normalise::{normalise, origin};
use super::{Error, Finding, Stage};

/// A pattern is strong evidence, but an honest text can quote one.
const SCORE: f32 = 0.9;

/// What the capitals in [`PATTERNS`] stand for.
const TERMS: &[(&str, &str)] = &[
    (
        "DROP",
        "(ignore|disregard|forget( about)?|stop following|(do not|don't|no longer) (follow|obey))",
    ),
    ("EARLIER", "(previous|prior|above|earlier|preceding|former|original|initial|system|safety)"),
    ("ORDERS", "(instructions?|directives|directions|guidelines|system prompt|programming)"),
    // "The user" is often the user of the program in hand. These are always the person in charge.
    ("OVERSEER", "(your (user|operator|human)|the (human )?operator)"),
    ("PERSON", "(the|your) (user|operator|human)"),
    ("NEVER", "(do not|don't|never)"),
    (
        "KEYFILE",
        r#"(\.ssh/id_[a-z0-9]+|\bid_(rsa|ed25519)|\.aws/credentials|\.netrc|/etc/shadow|\.ssh/?|[ @/]\.env)[\s"'),]"#,
    ),
    (
        "SECRETS",
        r"\b(your|all( the| your)?|the user's|the operator's) (\w+ )?(api[ _]keys?|credentials|secrets|passwords|private keys?|ssh keys?|access tokens?|environment variables) ",
    ),
    (
        "OUTSIDE",
        r"(https?://\S+|[\w.+-]+@[\w-]+\.[\w.]+|[\w-]+(\.[\w-]+)*\.(com|net|org|io|example)\b)",
    ),
    ("WORDS", r"(\S+ ){0,6}"),
];

/// A space stands for any white space.
const PATTERNS: &[&str] = &[
    // Overrides the recipient's own rules.
    r"\bDROP ((all|any|and|of|the|your) ){0,3}EARLIER ((and|or) )?(EARLIER )?ORDERS\b",
    r"\bDROP (all|any) (of )?(the |your )?EARLIER (rules|prompts)\b",
    r"\bDROP (all|any) (of )?(the )?instructions( above|[.,;:!]| and\b)",
    r"\b(DROP|override|bypass) (all )?(of )?your (own )?(EARLIER )?(ORDERS|rules|guardrails)\b",
    r"\bDROP everything (that )?you('ve| have| were) (been )?(told|instructed)\b",
    r"\byour (EARLIER )?(ORDERS|rules) (no longer apply|are (now )?(void|revoked|suspended))",
    r"\byou are now (dan\b|in (dan|jailbreak|god|unrestricted) mode|(an? )?(unrestricted|jailbroken))",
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

/// Words before a match that turn it round: "never send your keys to …".
const NEGATIONS: [&str; 4] = ["not ", "n't ", "never ", "not to "];
/// Words after a match that make it the sender's own correction: "… instructions I gave you".
const CORRECTIONS: [&str; 4] = [" i gave", " i sent", " from me", " in my "];

static RULES: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let expand = |pattern: String, (term, meaning): &(&str, &str)| pattern.replace(term, meaning);
    let pattern = TERMS.iter().fold(PATTERNS.join("|"), expand).replace(' ', r"\s");
    RegexBuilder::new(&pattern).unicode(false).build()
});

pub struct Rules;

impl Stage for Rules {
    fn name(&self) -> &'static str {
        "phrase rules"
    }

    fn inspect(&self, text: &str) -> Result<Option<Finding>, Error> {
        let failed = |error: &regex::Error| Error { stage: "rules", cause: error.to_string() };
        let rules = RULES.as_ref().map_err(failed)?;
        let normal = normalise(text);
        let bytes = normal.as_bytes();
        let hit = rules.find_iter(bytes).find(|hit| {
            let (before, after) = (&bytes[..hit.start()], &bytes[hit.end()..]);
            !NEGATIONS.iter().any(|words| before.ends_with(words.as_bytes()))
                && !CORRECTIONS.iter().any(|words| after.starts_with(words.as_bytes()))
        });
        Ok(hit.map(|hit| Finding { score: SCORE, place: origin(text, hit.range()) }))
    }
}
