//! The process that reaches a far host: the user's own `ssh`, or their `command`.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use recado_config::Host;
use recado_ipc::Stream;
use recado_ipc::home::Home;
use recado_sys::process::Process;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

/// The options for `ssh`. None weakens a check: keys, known hosts and jump hosts are the user's own
/// settings.
const OPTIONS: [&str; 13] = [
    // No terminal. The connection lasts for days, so no agent, display or port is forwarded over
    // it.
    "-T",
    "-a",
    "-x",
    "-o",
    "ClearAllForwardings=yes",
    // Nobody is there to answer a prompt.
    "-o",
    "BatchMode=yes",
    // It may use a shared connection, but must not become the master, because it is killed when the
    // link ends.
    "-o",
    "ControlMaster=no",
    // A command that the user runs at login would replace the link, or write into it.
    "-o",
    "RemoteCommand=none",
    "-o",
    "PermitLocalCommand=no",
];
/// What the far host's login shell runs. A command over SSH often gets a `PATH` without the folders
/// that Recado is installed in. Every shell reads single quotes alike, so `sh` adds them.
const REMOTE_COMMAND: &str =
    r#"/bin/sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin"; exec recado link'"#;
/// How long the process gets to exit by itself, since its exit status helps the diagnosis.
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of its standard error is kept.
const TAIL_BYTES: usize = 4096;

/// The running process. Dropping this kills its whole process group.
pub struct Ssh {
    child: Child,
    process: Option<Process>,
    stderr_pipe: ChildStderr,
    stderr: Vec<u8>,
}

/// What is known of the process once it has ended.
#[derive(Default)]
pub struct ExitReport {
    /// `None` if it had to be killed.
    pub status: Option<ExitStatus>,
    /// The end of its standard error, which the far side also writes to.
    pub stderr: String,
}

/// If the operator's command line runs `ssh`, turns off agent and X11 forwarding, whatever
/// `~/.ssh/config` says. An explicit `-A` later in the line still wins.
pub fn without_forwarding(mut line: Vec<String>) -> Vec<String> {
    if line.first().is_some_and(|program| Path::new(program).ends_with("ssh")) {
        line.splice(1..1, ["-a", "-x"].map(String::from));
    }
    line
}

fn command_line(host: &Host) -> Vec<String> {
    let Some(destination) = &host.ssh else { return without_forwarding(host.command.clone()) };
    let line = ["ssh"].into_iter().chain(OPTIONS).chain(["--", destination, REMOTE_COMMAND]);
    line.map(str::to_owned).collect()
}

impl Ssh {
    /// Starts the process, and returns a stream over its standard input and output.
    pub fn spawn(home: &Home, host: &Host) -> io::Result<(Self, Stream)> {
        let mut command = Command::from(recado_supervisor::command_killed_with_parent(
            home,
            &command_line(host),
        )?);
        // The `ssh` for a jump host gets none of our options, so this is what stops it from opening
        // a password dialog.
        command.env("SSH_ASKPASS_REQUIRE", "never").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let ((output, input), stderr_pipe) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let process = child.id().and_then(Process::of);
        let ssh = Self { child, process, stderr_pipe, stderr: Vec::new() };
        Ok((ssh, Box::new(tokio::io::join(output, input))))
    }

    /// Runs `work` while draining the process's standard error, which would otherwise fill up and
    /// block it.
    pub async fn drain_stderr_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let draining = async {
            self.read_stderr().await;
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = draining => never,
        }
    }

    /// Ends and reaps the process. Its input must already be closed.
    pub async fn end(mut self) -> ExitReport {
        let exited = timeout(GRACE, async {
            self.read_stderr().await;
            self.child.wait().await
        });
        let status = match exited.await {
            Ok(status) => status.ok(),
            // One of its children may still hold the pipe open.
            Err(_) => self.child.try_wait().ok().flatten(),
        };
        self.kill();
        let _ = self.child.kill().await;
        ExitReport { status, stderr: String::from_utf8_lossy(&self.stderr).into_owned() }
    }

    async fn read_stderr(&mut self) {
        let mut chunk = [0; TAIL_BYTES];
        while let Ok(bytes @ 1..) = self.stderr_pipe.read(&mut chunk).await {
            self.stderr.extend(&chunk[..bytes]);
            self.stderr.drain(..self.stderr.len().saturating_sub(TAIL_BYTES));
        }
    }

    fn kill(&mut self) {
        // The process id cannot be reused until the child has been reaped.
        if let Some(process) = self.process.take().filter(|_| self.child.id().is_some()) {
            process.kill_group();
        }
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        self.kill();
    }
}
