//! The variables that an agent starts with, and the form in which they are kept for its next start.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::home::SESSION_VARIABLE;
use crate::profile::Profiles;
use crate::secrets;

/// What tmux says about a pane. An agent gets these from its own pane, and from nowhere else.
pub const OF_A_PANE: &[&str] =
    &["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// What describes one terminal, one shell or one git command, and is wrong in any other.
const OF_A_PLACE: &[&str] = &[
    SESSION_VARIABLE,
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PWD",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// The words that make a variable's name that of a credential, at the end of any of its parts.
const CREDENTIAL_WORDS: &[&str] = &[
    "AUTH",
    "AUTHORIZATION",
    "BEARER",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "DSN",
    "HEADERS",
    "JWT",
    "KEY",
    "KEYS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PWD",
    "SECRET",
    "SECRETS",
    "TOKEN",
    "WEBHOOK",
];
/// The same for words that also end other words, as `PASS` ends `BYPASS`.
const WHOLE_CREDENTIAL_WORDS: &[&str] = &["PASS", "PAT", "PW"];
/// The beginnings of the names of keys that are new in each terminal or login, so that no later
/// shell has them. They are kept in memory like credentials, and a resume does without them.
const OF_A_LOGIN: &[&str] = &[
    "ATUIN_",
    "BW_SESSION",
    "GPG_KEY",
    "ITERM",
    "KITTY_",
    "MCFLY_",
    "OP_SESSION",
    "STARSHIP_",
    "VSCODE_",
    "WARP_",
];
/// Variables that name a socket or a file of one login, which a reboot takes away.
const LOGIN_PATHS: &[&str] = &["SSH_AUTH_SOCK", "XAUTHORITY"];

/// Names and values.
pub type Variables = BTreeMap<String, String>;

/// The guest's own variables, as a new program inherits them.
pub fn own(agents: &Profiles) -> Variables {
    inheritable(as_text(env::vars_os()), agents)
}

/// The variables whose name and value are UTF-8.
pub fn as_text(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Variables {
    let text =
        |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    variables.into_iter().filter_map(text).collect()
}

/// The same variables, as git takes them.
pub fn as_os(variables: &Variables) -> Vec<(OsString, OsString)> {
    variables.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// What a new program inherits of these variables, which may come from inside an agent's session.
pub fn inheritable(mut variables: Variables, agents: &Profiles) -> Variables {
    variables.retain(|name, _| {
        let is_owned = agents.values().any(|profile| profile.owns_variable(name));
        !(is_owned || OF_A_PANE.contains(&&**name) || OF_A_PLACE.contains(&&**name))
    });
    variables
}

/// Whether a variable looks like a credential, by its name or by its value.
pub fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_word = |part: &str| {
        WHOLE_CREDENTIAL_WORDS.contains(&part)
            || CREDENTIAL_WORDS.iter().any(|it| part.ends_with(it))
    };
    // The path of a key file or a socket is no secret, and nor is a switch.
    let is_harmless = matches!(value, "" | "0" | "1" | "true" | "false")
        || value.starts_with('/') && Path::new(value).exists();
    let by_name =
        name.split(|c: char| !c.is_ascii_alphabetic()).any(is_word) || is_of_a_login(&name);
    by_name && !is_harmless || secrets::find(value).is_some()
}

fn is_of_a_login(name: &str) -> bool {
    OF_A_LOGIN.iter().any(|start| name.starts_with(start))
}

/// A session's variables, as they may be written to disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// Those that are no credentials.
    pub plain: Variables,
    /// For each credential, 16 bits of a salted hash of its value. That tells another value from
    /// it, and is too little to find the value by.
    credentials: BTreeMap<String, u16>,
    salt: u64,
}

impl Environment {
    /// Parts `variables` into what may be written down, and the credentials.
    pub fn split(variables: Variables) -> (Self, Variables) {
        let (secret, plain): (Variables, _) =
            variables.into_iter().partition(|(name, value)| is_credential(name, value));
        let salt = RandomState::new().hash_one(0);
        let credentials =
            secret.iter().map(|(name, value)| (name.clone(), fingerprint(salt, value)));
        (Self { plain, credentials: credentials.collect(), salt }, secret)
    }

    /// Those of its credentials that are in any of `sources`, with the values that they had.
    pub fn credentials_in(&self, sources: &[&Variables]) -> Variables {
        let found = self.credentials.iter().filter_map(|(name, &wanted)| {
            let mut values = sources.iter().filter_map(|source| source.get(name));
            Some((name.clone(), values.find(|it| fingerprint(self.salt, it) == wanted)?.clone()))
        });
        found.collect()
    }

    /// The names of the credentials that it cannot do without, and that are not in `found`.
    pub fn missing<'a>(&'a self, found: &'a Variables) -> impl Iterator<Item = &'a String> {
        self.credentials.keys().filter(|name| !found.contains_key(*name) && !is_of_a_login(name))
    }

    /// Takes from `shell` the sockets of the present login, where its own are gone.
    pub fn renew_login(&mut self, shell: &Variables) {
        for (name, path) in
            self.plain.iter_mut().filter(|(name, _)| LOGIN_PATHS.contains(&&***name))
        {
            if let Some(new) = shell.get(name).filter(|_| !Path::new(path).exists()) {
                path.clone_from(new);
            }
        }
    }
}

fn fingerprint(salt: u64, value: &str) -> u16 {
    let digest = Sha256::new().chain_update(salt.to_le_bytes()).chain_update(value).finalize();
    u16::from_le_bytes([digest[0], digest[1]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_by_name_or_by_value() {
        let url = ["postgres://app:", "x7Kq9mZp2v", "@db.internal/app"].concat();
        let secret = [
            ("ANTHROPIC_API_KEY", "dummy"),
            ("ANTHROPIC_CUSTOM_HEADERS", "x-key: 12"),
            ("GH_TOKEN", "abc"),
            ("PGPASSWORD", "1234"),
            ("DB_PASS", "hunter2"),
            ("npm_config__authToken", "abc"),
            ("AWS_SECRET_ACCESS_KEY", "/not/a/path"),
            ("DATABASE_URL", &url),
        ];
        secret.iter().for_each(|(name, value)| assert!(is_credential(name, value), "{name}"));
        let plain = [
            ("PATH", "/usr/bin"),
            ("CLAUDE_CONFIG_DIR", "/home/me/.claude-work"),
            ("MAX_THINKING_TOKENS", "8000"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/passwd"),
            ("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1"),
            ("GIT_AUTHOR_NAME", "Me"),
            ("BYPASS", "yes"),
            ("ANTHROPIC_BASE_URL", "https://gateway.example.org"),
        ];
        plain.iter().for_each(|(name, value)| assert!(!is_credential(name, value), "{name}"));
    }

    #[test]
    fn only_the_same_value_stands_for_a_credential() {
        let variables = |pairs: &[(&str, &str)]| -> Variables {
            pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
        };
        let had = variables(&[("A_KEY", "first"), ("STARSHIP_SESSION_KEY", "77"), ("LANG", "C")]);
        let (mut kept, credentials) = Environment::split(had);
        assert_eq!(kept.plain, variables(&[("LANG", "C")]));
        assert_eq!(kept.credentials_in(&[&credentials]), credentials);

        // With a salt of its own, one run in 65,536 would take the two values for the same.
        (kept.salt, kept.credentials) =
            (0, kept.credentials.into_keys().map(|it| (it, fingerprint(0, "first"))).collect());
        let (other, same) = (variables(&[("A_KEY", "second")]), variables(&[("A_KEY", "first")]));
        assert_eq!(kept.missing(&kept.credentials_in(&[&other])).collect::<Vec<_>>(), ["A_KEY"]);
        assert_eq!(kept.credentials_in(&[&other, &same]), same);
        assert_eq!(kept.missing(&same).count(), 0);
    }
}
