//! Describes the secrets in a message, and what was left out of its folders. A secret's value is
//! never quoted.

use recado_core::transfer::Secret;
use recado_text::excerpt::bounded;
use recado_text::{printable_line, secrets};
use recado_transfer::LeftOut;

/// The most bytes shown of one path, and of the whole list of a message's secrets.
const PATH_BYTES: usize = 120;
const LIST_BYTES: usize = 240;

/// The advice that goes with `left_out` in a result.
pub const LEFT_OUT_ADVICE: &str = "What left_out names is a secret, or a link out of its folder, and \
    was not sent. To send one, attach it by name; a secret then waits for the operator.";

/// The advice that goes with the part of `left_out` that a delivery's commit lacks.
pub const NOT_COMMITTED_ADVICE: &str = "Recado commits no secrets, caches, other repositories or files that need a \
    git filter that it does not run, so left_out names files that are only in your worktree. If one belongs to the work, \
    take the secret out, or commit a filtered file yourself, and deliver again.";

/// Lists the kinds of secret in a message's texts, and which of its `paths` are secrets.
pub fn secrets(kinds: &[&str], files: &[(usize, Secret<'_>)], paths: &[String]) -> Option<String> {
    let in_files = files.iter().filter_map(|&(index, secret)| {
        let path = printable_line(&secrets::mask(paths.get(index)?)).to_string();
        let mark = if path.len() > PATH_BYTES { "…" } else { "" };
        let path = format!("{}{mark}", bounded(&path, PATH_BYTES));
        Some(match secret {
            Secret::Name => format!("credentials in {path}"),
            Secret::Denied => format!("{path}, which the sender's settings forbid it to read"),
            Secret::Recado => format!("{path}, which is in Recado's own folder"),
            Secret::Contents(kind) => format!("{kind} in {path}"),
        })
    });
    let mut all: Vec<_> =
        in_files.chain(kinds.iter().map(|it| format!("{it} in the text"))).collect();
    let count = all.len();
    while all.len() > 1 && all.join("; ").len() > LIST_BYTES {
        all.pop();
    }
    if all.len() < count {
        all.push(format!("and {} more", count - all.len()));
    }
    (count > 0).then(|| all.join("; "))
}

/// A sentence to append to a note about a message, with its leading space. It is empty if nothing
/// was left out.
pub fn left_out(LeftOut { paths, more }: &LeftOut) -> String {
    if paths.is_empty() {
        return String::new();
    }
    let more = if *more > 0 { format!(" and {more} more") } else { String::new() };
    format!(" Left out, as secrets or as links out of their folder: {paths:?}{more}.")
}
