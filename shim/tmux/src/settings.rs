//! The settings of Recado's own server: Recado's, then the operator's, then those that Recado
//! cannot work without.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result};
use recado_ipc::home::{self, Home};
use recado_sys::fs::read_regular;

use crate::client::{client, run, source};

const DEFAULTS: &str = include_str!("tmux.conf");
/// An agent runs with nobody attached. The server outlives its last agent, so that an exit can be
/// distinguished from a lost server.
const REQUIRED: &str =
    "set -s exit-empty off\nset -s exit-unattached off\nset -g destroy-unattached off\n";
/// The option in which a server keeps the hash of the settings that it has.
pub const HASH_OPTION: &str = "@settings";
const LOCAL_FILE: &str = "tmux.local.conf";
const LOCAL_BYTES: usize = 1 << 20;

/// Writes the file that a new server starts with, and returns its path.
///
/// That file leaves the operator's settings out. tmux would show a mistake in them in the first
/// agent's pane, where it would keep notices away.
pub fn write(home: &Home) -> Result<PathBuf> {
    let path = home.path().join("tmux.conf");
    let text = format!("{DEFAULTS}{REQUIRED}set -g {HASH_OPTION} {}\n", hash(""));
    home::replace_file_unsynced(&path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Applies the settings to a running server, unless they have the hash `applied`. A mistake in the
/// operator's file is shown in the status line, and stops no agent.
pub async fn update(home: &Home, applied: &str) -> Result<()> {
    let local = read_regular(&home.path().join(LOCAL_FILE), LOCAL_BYTES).map(|bytes| {
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n"
    });
    let wanted = hash(local.as_deref().map_or("unreadable", str::trim));
    if wanted == applied {
        return Ok(());
    }
    let tmux = || client(&home.tmux_socket());
    source(tmux(), DEFAULTS, &[]).await?;
    let mistake = match local {
        Ok(text) => source(tmux(), &text, &[]).await.err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    };
    let mistake = mistake.map_or_else(String::new, |cause| {
        let cause = cause.trim_start_matches("tmux: ").replacen("-:", "line ", 1);
        tracing::warn!("{LOCAL_FILE}: {cause}");
        format!("{LOCAL_FILE}: {}", cause.replace(['#', ';', '\n'], " "))
    });
    source(tmux(), REQUIRED, &[]).await?;
    let options: [&[&str]; 2] =
        [&["set-option", "-g", "@mistake", &mistake], &["set-option", "-g", HASH_OPTION, &wanted]];
    run(tmux(), &options).await.map(drop)
}

fn hash(local: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (DEFAULTS, local).hash(&mut hasher);
    hasher.finish().to_string()
}
