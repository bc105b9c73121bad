//! The state of a worker's repository, for its delivery.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use recado_core::Checkout;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::timeout;

/// After this the delivery goes without a checkout.
const PATIENCE: Duration = Duration::from_secs(5);
/// Enough for the headers and a first change, which is all that matters.
const STATUS_BYTES: u64 = 16 * 1024;

/// The beginning of `git status` in `folder`. Outside a repository it is empty.
pub async fn git_status(folder: &Path) -> Option<String> {
    let mut git = Command::new("git")
        .args(["--no-optional-locks", "status", "--porcelain=v2", "--branch"])
        .args(["--no-ahead-behind", "--untracked-files=normal"])
        .current_dir(folder)
        // These would name the repository of whoever started the agent.
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .ok()?;
    let mut status = Vec::new();
    let mut output = git.stdout.take()?.take(STATUS_BYTES);
    timeout(PATIENCE, output.read_to_end(&mut status)).await.ok()?.ok()?;
    // This also reaps it.
    let _ = git.kill().await;
    Some(String::from_utf8_lossy(&status).into_owned())
}

/// Reads a [`git_status`]. A repository without a commit has no checkout.
pub fn parse(status: &str) -> Option<Checkout<'_>> {
    let header = |name| status.lines().find_map(|line| line.strip_prefix(name));
    Some(Checkout {
        head: header("# branch.oid ").filter(|&head| head != "(initial)")?,
        branch: header("# branch.head ").filter(|&branch| branch != "(detached)"),
        dirty: status.lines().any(|line| !line.starts_with('#')),
    })
}
