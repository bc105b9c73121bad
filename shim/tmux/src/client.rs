//! Runs the `tmux` program as a client of a server.

use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

/// How long one tmux command may take.
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn client(socket: &Path) -> Command {
    let mut tmux = Command::new("tmux");
    // Without -u, tmux prints `_` for what is not ASCII unless the locale happens to be UTF-8.
    tmux.arg("-u").arg("-S").arg(socket).stdin(Stdio::null());
    tmux
}

/// Runs commands as one uninterrupted sequence, and returns their output.
pub async fn run(tmux: Command, commands: &[&[&str]]) -> Result<String> {
    run_with(tmux, commands, &[]).await
}

/// Has the server read `script` as a settings file, and then runs `commands`. A script may be of any
/// size, and does not appear in a process list.
pub async fn source(mut tmux: Command, script: &str, commands: &[&[&str]]) -> Result<String> {
    tmux.stdin(Stdio::piped());
    let first: [&[&str]; 2] = [&["start-server"], &["source-file", "-"]];
    run_with(tmux, &[&first, commands].concat(), script.as_bytes()).await
}

/// Like [`run`], but writes `input` to the client if its standard input is a pipe.
async fn run_with(mut tmux: Command, commands: &[&[&str]], input: &[u8]) -> Result<String> {
    tmux.args(commands.join(&";")).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut client =
        tokio::process::Command::from(tmux).kill_on_drop(true).spawn().map_err(cannot_run)?;
    let output = async {
        if let Some(mut pipe) = client.stdin.take() {
            // A write error is ignored, because a client that failed reports the cause itself.
            let _ = pipe.write_all(input).await;
        }
        client.wait_with_output().await
    };
    output_of(&timeout(TIMEOUT, output).await.context("tmux does not answer")??)
}

pub fn output_of(output: &Output) -> Result<String> {
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        // This is all that a tmux 3.3 client says when a 3.6 server disconnects it.
        message @ "server exited unexpectedly" => bail!(
            "tmux: {message}; if it still runs, it is newer than the tmux on the guest's PATH: put \
             the newer one first, and restart the guest"
        ),
        // `source-file` prints its errors as its output.
        "" => bail!("tmux: {}", String::from_utf8_lossy(&output.stdout).trim()),
        message => bail!("tmux: {message}"),
    }
}

pub fn cannot_run(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::NotFound => anyhow!("tmux is not installed; install tmux 3.2 or later"),
        _ => anyhow!("cannot run tmux: {error}"),
    }
}
