//! The patterns of secrets.
//!
//! One pass of a [`RegexSet`] clears most texts. A rule is compiled and run separately only if it
//! matches.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::placeholders;

/// The most bytes of a secret that are needed to recognise it.
pub const LOOKAHEAD_BYTES: usize = 16 * 1024;

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The name of the rule that found it, such as `GitHub token`.
    pub kind: &'static str,
    /// The secret's byte range in the text.
    pub range: Range<usize>,
}

pub struct Rule {
    /// The name that is shown to people.
    pub kind: &'static str,
    form: Form,
    pattern: &'static str,
}

#[derive(Clone, Copy)]
enum Form {
    /// The whole pattern is the secret, and must start a word.
    Token,
    /// The pattern's only group is the secret, which is recognised by the text around it.
    Labelled,
    /// The pattern's groups are a user name and a password.
    Password,
    /// The pattern's group is everything after the first line of a key.
    KeyBlock,
    /// The pattern's group is the value of a variable that is named like a credential.
    Assignment,
}

/// What is being searched, which decides the rules that apply.
#[derive(Clone, Copy)]
pub enum Source {
    /// A message's text, to which every rule applies.
    Message,
    /// A file of text, a small binary file or a core dump. Assignments do not count here, because
    /// projects are full of made-up ones, and a file with a secret is left out of a commit.
    File,
    /// A large binary file. Programs and databases store strings with no separator, so a label or a
    /// URL can run into an unrelated string. Only secrets with a format of their own count here.
    Binary,
}

/// What may precede a token: anything but a letter or digit, unless that ends a JSON, URL or
/// terminal escape.
const WORD_START: &str = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|[0-9\[]m)";

const fn token(kind: &'static str, pattern: &'static str) -> Rule {
    Rule { kind, form: Form::Token, pattern }
}

const fn labelled(kind: &'static str, pattern: &'static str) -> Rule {
    Rule { kind, form: Form::Labelled, pattern }
}

/// The rules, whose character classes are ASCII. If two match at the same place, the earlier one
/// names the secret.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    // Models
    token("Anthropic key", r"sk-ant-[\w-]{24,}"),
    token("OpenAI key", r"sk-(?:proj|svcacct|admin|None)-[\w-]{32,}"),
    token("OpenRouter key", r"sk-or-v1-[0-9a-f]{48,}"),
    token("OpenAI key", r"sk-[[:alnum:]]{32,}"),
    token("Hugging Face token", r"(?:hf|api_org)_[[:alnum:]]{34,40}\b"),
    token("Groq key", r"gsk_[[:alnum:]]{48,}"),
    token("xAI key", r"xai-[[:alnum:]]{60,}"),
    token("Perplexity key", r"pplx-[[:alnum:]]{40,}"),
    token("Replicate token", r"r8_[[:alnum:]]{37,40}\b"),
    // Code and packages
    token("GitHub token", r"gh[pousr]_[[:alnum:]]{30,}|github_pat_\w{50,}"),
    token("GitLab token", r"gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|agent|imt)-[\w-]{20,}(?:\.[\w-]+)*"),
    token("Atlassian token", r"AT[AC]TT3[\w=-]{60,}"),
    token("npm token", r"npm_[[:alnum:]]{36,}"),
    labelled("npm token", r#":_(?:authToken|auth|password) ?= ?"?([\w+/=.-]{16,})"#),
    token("PyPI token", r"pypi-AgE[\w-]{50,}"),
    token("RubyGems key", r"rubygems_[0-9a-f]{48}"),
    token("Docker token", r"dckr_(?:pat|oat)_[\w-]{24,}"),
    labelled("Docker login", r#""auth": ?"([[:alnum:]+/]{20,}=*)""#),
    // Clouds
    token("AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    labelled("AWS secret key", r#"(?i:secret[_ -]?access[_ -]?key|aws_secret_key)[\\"' \t]*[:= ][\\"' \t]*([[:alnum:]+/]{40,})"#),
    labelled("AWS session token", r#"(?i:aws_session_token|"SessionToken)[\\"' \t]*[:= ][\\"' \t]*([[:alnum:]+/]{100,}=*)"#),
    token("Google API key", r"AIza[\w-]{35,}"),
    token("Google OAuth secret", r"GOCSPX-[\w-]{24,}|ya29\.[\w.-]{50,}|1//0[\w-]{60,}"),
    labelled("Azure key", r"(?:Account|SharedAccess)Key=([[:alnum:]+/]{40,}=*)"),
    token("Azure client secret", r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}"),
    labelled("Azure signature", r"[?&;]sig=([[:alnum:]%+/]{42,}(?:%3[Dd]|=))"),
    token("DigitalOcean token", r"do[opr]_v1_[0-9a-f]{64}"),
    token("Heroku key", r"HRKU-[\w-]{36,}"),
    token("Fly.io token", r"fm[12][ar]?_[[:alnum:]+/]{100,}=*"),
    token("Netlify token", r"nfp_[[:alnum:]]{36,}"),
    token("Supabase key", r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{24,}"),
    token("Databricks token", r"dapi[0-9a-f]{32}\b"),
    token("Vault token", r"hv[sb]\.[\w-]{24,}"),
    token("Terraform token", r"[[:alnum:]]{14}\.atlasv1\.[\w=-]{60,}"),
    token("Pulumi token", r"pul-[0-9a-f]{40}"),
    token("Doppler token", r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]+\.)?[[:alnum:]]{40,}"),
    token("Tailscale key", r"tskey-[a-z]+-[[:alnum:]]+-[[:alnum:]]{20,}"),
    // Services
    token("Slack token", r"xox[abeprs]-\d[[:alnum:]-]{20,}|xapp-\d-[[:alnum:]-]{30,}"),
    labelled("Slack webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/([[:alnum:]/]{40,})"),
    labelled("Discord webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,})"),
    labelled("Telegram bot token", r"\d{8}:(AA[\w-]{33})"),
    token("Stripe key", r"[sr]k_(?:live|test)_[[:alnum:]]{20,}|whsec_[[:alnum:]+/]{32,}"),
    token("Shopify token", r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32}"),
    token("Square token", r"sq0(?:atp|csp)-[\w-]{22,}"),
    token("SendGrid key", r"SG\.[\w-]{20,24}\.[\w-]{39,}"),
    token("Mailchimp key", r"[0-9a-f]{32}-us\d\d?\b"),
    token("Twilio key", r"SK[0-9a-f]{32}\b"),
    labelled("Twilio key", r#"(?i:twilio_?auth_?token)["' \t]*[:=]["' \t]*([0-9a-f]{32})"#),
    token("Linear key", r"lin_(?:api|oauth)_[[:alnum:]]{40,}"),
    token("Notion token", r"ntn_[[:alnum:]]{40,}"),
    token("Postman key", r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    token("Sentry token", r"sntry[su]_[\w+/=]{60,}"),
    token("Grafana token", r"glsa_\w{40,}|glc_[[:alnum:]+/]{40,}=*"),
    token("1Password token", r"ops_eyJ[\w+/=-]{100,}"),
    // Generic formats
    token("JSON web token", r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}"),
    labelled("authorization header", r#"(?i:authorization)[\\"']*: ?[\\"']*(?i:bearer|basic|token) ([\w+/.~-]{24,}=*)"#),
    Rule { kind: "private key", form: Form::KeyBlock, pattern: r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----((?:-{0,4}[^-])*)" },
    labelled("private key", r"Private-Lines: \d+\s+((?:[[:alnum:]+/=]{4,}\r?\n)+)"),
    labelled("private key", r#"client-key-data"?: "?([[:alnum:]+/]{100,}=*)"#),
    token("private key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    Rule { kind: "password in a URL", form: Form::Password, pattern: r#"[[:alnum:]]://([[:graph:]&&[^/?#:"'`\\]]*):([[:graph:]&&[^/?#"'`\\]]+)@[\w\[]"# },
    // A Sentry URL has a public key of exactly 32 digits in this position.
    labelled("token in a URL", r"https?://([\w-]{20,31}|[\w-]{33,})(?::[\w-]*)?@\w"),
    labelled("token in a URL", r"[?&](?:(?:access|private|auth)_token|api_?key|client_secret)=([\w.~-]{20,})"),
    // This is last, so that a provider's rule names a value in its format. A value has none of the
    // shell's operators or brackets, so masking it hides no command.
    Rule { kind: "credential in a variable", form: Form::Assignment, pattern: r#"(?m)^[ \t]*(?:export )?[A-Z0-9_]*(?:PASSWORD|PASSWD|SECRET|SECRET_KEY|TOKEN|API_KEY)=["']?([\w!#$%*+./:=?@^~-]{12,})["']?[ \t\r]*$"# },
];

static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
    let set = RegexSetBuilder::new(RULES.iter().map(Rule::source)).unicode(false).build();
    set.expect("the rules are fixed, and their tests compile them")
});

static EACH: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// Finds every secret in a text, in order of position. Each begins and ends with an ASCII
/// character.
pub fn search(text: &[u8], source: Source) -> Vec<Found> {
    let mut found = Vec::new();
    // This is about twice as fast as asking which rules match.
    if !ALL.is_match(text) {
        return found;
    }
    for index in ALL.matches(text) {
        let rule = &RULES[index];
        if !rule.form.applies_to(source) {
            continue;
        }
        let regex = EACH[index].get_or_init(|| {
            let regex = RegexBuilder::new(&rule.source()).unicode(false).build();
            regex.expect("it was compiled as a part of the set")
        });
        let ranges = regex.captures_iter(text).filter_map(|groups| {
            let (first, last) = (groups.get(1)?, groups.get(groups.len() - 1)?);
            rule.form.secret(text, first.as_bytes(), last.range())
        });
        found.extend(ranges.map(|range| Found { kind: rule.kind, range }));
    }
    found.sort_by_key(|it| it.range.start);
    found
}

impl Rule {
    fn source(&self) -> String {
        match self.form {
            Form::Token => format!("{WORD_START}({})", self.pattern),
            _ => self.pattern.to_owned(),
        }
    }
}

impl Form {
    fn applies_to(self, source: Source) -> bool {
        match source {
            Source::Message => true,
            Source::File => !matches!(self, Self::Assignment),
            Source::Binary => matches!(self, Self::Token | Self::KeyBlock),
        }
    }

    /// The range of the secret in a match, or `None` if it is a placeholder.
    fn secret(self, text: &[u8], first_group: &[u8], last: Range<usize>) -> Option<Range<usize>> {
        let value = &text[last.clone()];
        match self {
            Self::Token | Self::Labelled => (!placeholders::is_token(value)).then_some(last),
            Self::Password => (!placeholders::is_password(first_group, value)).then_some(last),
            Self::Assignment => (!placeholders::is_assigned_value(value)).then_some(last),
            Self::KeyBlock => {
                let next = text[last.end..].iter().skip_while(|byte| **byte == b'-');
                let key = key_material(value, next.take(3).eq(b"END"))?;
                Some(last.start + key.start..last.start + key.end)
            }
        }
    }
}

/// The range of the base64 text after the first line of a key. Source code that only mentions that
/// line has none.
fn key_material(body: &[u8], is_whole: bool) -> Option<Range<usize>> {
    /// The shortest run that counts as a line of base64.
    const LINE_BYTES: usize = 40;
    const HEADER_BYTES: usize = 300;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let runs = body.split(|byte| !is_base64(byte)).scan(0, |start, run| {
        let range = *start..*start + run.len();
        *start = range.end + 1;
        Some(range)
    });
    let mut lines =
        runs.filter(|run| run.len() >= LINE_BYTES && !placeholders::is_filler(&body[run.clone()]));
    let first = lines.next().filter(|line| line.start <= HEADER_BYTES)?;
    let end = if is_whole {
        body.iter().rposition(is_base64)? + 1
    } else {
        // A truncated key ends with the partial line after its last full one.
        let end = lines.last().map_or(first.end, |line| line.end);
        let is_line_end = |byte: &u8| b"\r\n".contains(byte);
        let gap = body[end..].iter().take_while(|byte| is_line_end(byte)).count();
        let next = body[end + gap..].split(is_line_end).next().unwrap_or_default();
        if !next.is_empty() && next.iter().all(is_base64) { end + gap + next.len() } else { end }
    };
    Some(first.start..end)
}
