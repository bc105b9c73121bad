//! The environment that an agent starts with, and the form in which it is saved for the next start.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use recado_ipc::home::SESSION_VARIABLE;
use recado_profile::{Profiles, Variables, utf8_variables};
use recado_text::secrets;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::worktree::SOURCE_VARIABLE;

/// The variables that describe a tmux pane. An agent gets them only from its own pane.
pub const PANE_VARIABLES: &[&str] =
    &["TMUX", "TMUX_PANE", "TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// Variables that describe one terminal, shell or git command, and would be wrong in any other.
const LOCAL_VARIABLES: &[&str] = &[
    SESSION_VARIABLE,
    SOURCE_VARIABLE,
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PWD",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// A variable is a credential if any part of its name ends in one of these words.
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
/// Credential words that must be a whole part of the name, because `PASS` also ends `BYPASS`.
const WHOLE_CREDENTIAL_WORDS: &[&str] = &["PASS", "PAT", "PW"];
/// The name prefixes of keys that are new in each terminal or login, so no later shell has the same
/// value. They are kept in memory like credentials, but a resume does not require them.
const LOGIN_KEY_PREFIXES: &[&str] = &[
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
/// Variables that name a socket or file of one login, which a reboot removes.
const LOGIN_PATHS: &[&str] = &["SSH_AUTH_SOCK", "XAUTHORITY"];

/// The part of the guest's own environment that a new program inherits.
pub fn own(agents: &Profiles) -> Variables {
    inheritable(utf8_variables(env::vars_os()), agents)
}

/// Converts variables to the form that [`Git`](recado_git::Git) takes.
pub fn as_os(variables: &Variables) -> Vec<(OsString, OsString)> {
    variables.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// Removes the variables that a new program must not inherit. They may come from inside an agent's
/// session.
pub fn inheritable(mut variables: Variables, agents: &Profiles) -> Variables {
    variables.retain(|name, _| {
        let is_owned = agents.values().any(|profile| profile.owns_variable(name));
        !(is_owned || PANE_VARIABLES.contains(&&**name) || LOCAL_VARIABLES.contains(&&**name))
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
    // The path of a key file or a socket is not a secret, and neither is a boolean.
    let is_harmless = matches!(value, "" | "0" | "1" | "true" | "false")
        || value.starts_with('/') && Path::new(value).exists();
    let by_name =
        name.split(|c: char| !c.is_ascii_alphabetic()).any(is_word) || is_login_key(&name);
    by_name && !is_harmless || secrets::find(value).is_some()
}

fn is_login_key(name: &str) -> bool {
    LOGIN_KEY_PREFIXES.iter().any(|start| name.starts_with(start))
}

/// A session's environment, in a form that is safe to write to disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// The variables that are not credentials.
    pub plain: Variables,
    /// For each credential, 16 bits of a salted hash of its value. That is enough to notice a
    /// different value, and too little to recover the original.
    credentials: BTreeMap<String, u16>,
    salt: u64,
}

impl Environment {
    /// Splits `variables` into the part that may be saved, and the credentials.
    pub fn split(variables: Variables) -> (Self, Variables) {
        let (secret, plain): (Variables, _) =
            variables.into_iter().partition(|(name, value)| is_credential(name, value));
        let salt = RandomState::new().hash_one(0);
        let credentials =
            secret.iter().map(|(name, value)| (name.clone(), fingerprint(salt, value)));
        (Self { plain, credentials: credentials.collect(), salt }, secret)
    }

    /// Finds the credentials in `sources` whose values match the saved fingerprints.
    pub fn credentials_in(&self, sources: &[&Variables]) -> Variables {
        let found = self.credentials.iter().filter_map(|(name, &wanted)| {
            let mut values = sources.iter().filter_map(|source| source.get(name));
            Some((name.clone(), values.find(|it| fingerprint(self.salt, it) == wanted)?.clone()))
        });
        found.collect()
    }

    /// The names of the required credentials that are not in `found`.
    pub fn missing<'a>(&'a self, found: &'a Variables) -> impl Iterator<Item = &'a String> {
        self.credentials.keys().filter(|name| !found.contains_key(*name) && !is_login_key(name))
    }

    /// Replaces the paths of login sockets that no longer exist with those from `shell`.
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
    fn credentials_are_recognised_by_name_or_by_value() {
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
    fn a_credential_is_restored_only_with_the_same_value() {
        let variables = |pairs: &[(&str, &str)]| -> Variables {
            pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
        };
        let had = variables(&[("A_KEY", "first"), ("STARSHIP_SESSION_KEY", "77"), ("LANG", "C")]);
        let (mut kept, credentials) = Environment::split(had);
        assert_eq!(kept.plain, variables(&[("LANG", "C")]));
        assert_eq!(kept.credentials_in(&[&credentials]), credentials);

        // Fix the salt. With a random one, the two values would collide in one run out of 65,536.
        (kept.salt, kept.credentials) =
            (0, kept.credentials.into_keys().map(|it| (it, fingerprint(0, "first"))).collect());
        let (other, same) = (variables(&[("A_KEY", "second")]), variables(&[("A_KEY", "first")]));
        assert_eq!(kept.missing(&kept.credentials_in(&[&other])).collect::<Vec<_>>(), ["A_KEY"]);
        assert_eq!(kept.credentials_in(&[&other, &same]), same);
        assert_eq!(kept.missing(&same).count(), 0);
    }
}
