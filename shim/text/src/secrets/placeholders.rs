//! Tells real secrets from the placeholders in documentation.
//!
//! A miss leaks a key, while a false alarm only asks the operator. So a random token in a provider's
//! format matches each test here at most about once in a million times. A variable's name is weaker
//! evidence, so the test for its value is looser.

/// Words that mark a value as made up, in any letter case.
const MARKERS: [&str; 9] = [
    "example",
    "placeholder",
    "redacted",
    "changeme",
    "yourtoken",
    "yourkey",
    "yourapi",
    "yoursecret",
    "xxxxxx",
];

/// Parts of the samples that jwt.io, Stripe and Azure's emulator publish. AWS's samples contain
/// `EXAMPLE`.
const SAMPLES: [&str; 3] = ["eyJzdWIiOiIxMjM0NTY3ODkw", "4eC39HqLyjWD", "Eby8vdM02xNOcqFl"];

/// Words that example passwords are made of, as in `my_password`.
const PASSWORD_WORDS: [&str; 26] = [
    "password", "passwd", "pass", "pwd", "pw", "p", "secret", "token", "key", "pat", "api",
    "access", "personal", "my", "your", "the", "some", "db", "user", "here", "test", "dummy",
    "bar", "x", "oauth", "basic",
];

/// Parts of the made-up values that variables are given in documentation and tests.
const STOCK_PARTS: [&str; 13] = [
    "test", "fake", "dummy", "sample", "your", "change", "secret", "passw", "token", "12345",
    "abc123", "abcdef", "***",
];

/// Whether a value that has the form of a token is only a placeholder.
pub fn is_token(value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value);
    has_marker(&value)
        || SAMPLES.iter().any(|sample| value.contains(sample))
        || is_filler(value.trim_end_matches('=').as_bytes())
        || is_words(&value)
}

/// Whether the password in a URL is only a placeholder.
pub fn is_password(user: &[u8], password: &[u8]) -> bool {
    // A default such as `postgres:postgres` protects nothing.
    if user == password {
        return true;
    }
    let password = String::from_utf8_lossy(password).to_ascii_lowercase();
    let is_variable = password.starts_with(['$', '<', '[', '{', '('])
        || ["${", "{{", "%(", "%s", "%v"].iter().any(|mark| password.contains(mark))
        || password.starts_with('%') && password.ends_with('%');
    is_variable
        || password.chars().all(|c| "x*.".contains(c))
        || has_marker(&password)
        || is_made_of_password_words(&password)
}

/// Whether a variable's value is only a placeholder, or refers to a secret that is kept elsewhere.
pub fn is_assigned_value(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    let lower = text.to_ascii_lowercase();
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_mixed = digits > 0 && value.iter().any(u8::is_ascii_alphabetic);
    let is_path = text.starts_with(['/', '~', '.'])
        || text.contains("..")
        || text.contains("://")
        || is_words(&text.replace('/', "."));
    // An expression or a file's name, such as `config.s3Key`.
    let is_dotted_name = text.contains('.') && digits <= 2;
    // A blockchain's token is named by its public address.
    let is_address = text.starts_with("0x") && text.len() == 42;
    !is_mixed
        || is_path
        || is_dotted_name
        || is_address
        || STOCK_PARTS.iter().any(|part| lower.contains(part))
        || is_token(value)
        || is_password(b"", value)
}

/// Whether a value ends in a run of one repeated character.
pub fn is_filler(value: &[u8]) -> bool {
    const RUN: usize = 12;
    value.last_chunk::<RUN>().is_some_and(|end| end.iter().all(|byte| *byte == end[0]))
}

fn has_marker(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    MARKERS.iter().any(|marker| value.contains(marker))
}

/// Whether a value is a phrase, as in `sk-ant-api03-put-your-own-key-here`.
fn is_words(value: &str) -> bool {
    const LONGEST_WORD: usize = 14;
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_one_case = letters.bytes().all(|it| it.is_ascii_lowercase())
            || letters.bytes().all(|it| it.is_ascii_uppercase());
        word.len() <= LONGEST_WORD && is_one_case
    };
    let mut words = value.split(['-', '_', '.']);
    words.clone().count() >= 3 && words.all(is_word)
}

fn is_made_of_password_words(password: &str) -> bool {
    let mut rest = password;
    while !rest.is_empty() {
        let words = PASSWORD_WORDS.iter().filter_map(|word| rest.strip_prefix(word));
        let Some(shorter) = words.min_by_key(|rest| rest.len()) else { return false };
        rest = shorter.trim_start_matches(['-', '_']);
    }
    true
}
