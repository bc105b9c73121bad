//! Which secrets a message holds, and what was left out of its folders. No value is ever quoted.

use recado_core::parcel::Secret;
use recado_shim::excerpt::bounded;
use recado_shim::{printable_line, secrets};

use crate::files::LeftOut;

/// Bytes of a path, and of all that is said of a message's secrets.
const PATH_BYTES: usize = 120;
const LIST_BYTES: usize = 240;

/// What a result says after `left_out`.
pub const LEFT_OUT_ADVICE: &str = "What left_out names is a secret, or a link out of its folder, and \
    was not sent. To send one, attach it by name; a secret then waits for the operator.";

/// The kinds of secret in a message's texts, and those among its `paths`, as a list.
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

/// A sentence to follow a note about a message, with a space before it; or nothing.
pub fn left_out(LeftOut { paths, more }: &LeftOut) -> String {
    if paths.is_empty() {
        return String::new();
    }
    let more = if *more > 0 { format!(" and {more} more") } else { String::new() };
    format!(" Left out, as secrets or as links out of their folder: {paths:?}{more}.")
}
