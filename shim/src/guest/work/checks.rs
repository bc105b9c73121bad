//! Runs a project's checks in a new checkout of the commit that would land.
//!
//! Each attempt gets a checkout of its own, so nothing that an earlier one left can make it pass. Its
//! processes are recognised by a variable, so they are ended even after the guest was killed.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use recado_core::ObjectId;
use recado_git::{Branch, Git, Repository};
use recado_ipc::home::{self, HOME_VARIABLE, Home};
use recado_ipc::requests::Checks;
use recado_profile::shell_line;
use recado_sys::fs::DiskSpace;
use recado_sys::process::{Process, Signal, kill_process_group, user_pids, variable_of};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

use super::denied_to;
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::worktree::command_in;
use crate::guest::state::checks::CheckRun;

/// The variable that holds an attempt's name.
const CHECK_VARIABLE: &str = "RECADO_CHECK";

/// The output at which a command is taken to print without end.
const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// How long the rest of a command's output may take to arrive after it has exited.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// With less free space than this, a failed check is put down to the disk and not to its author.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// How many times the processes of an attempt are looked for. One may start another as it is killed.
const KILL_ROUNDS: usize = 20;

/// The checkout of one attempt.
pub struct ScratchCheckout<'a> {
    guest: &'a Guest,
    run: &'a CheckRun,
    branch: &'a Branch,
    git: &'a Git,
    /// The attempt's folder, which has the checkout under the project's own name.
    folder: PathBuf,
}

/// Kills a process group when it is dropped, also if its command was cancelled.
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.0.into_iter().for_each(kill_process_group);
    }
}

impl<'a> ScratchCheckout<'a> {
    pub fn new(
        guest: &'a Guest,
        run: &'a CheckRun,
        branch: &'a Branch,
        git: &'a Git,
    ) -> Result<Self> {
        let folder = guest.home.checks().join(&run.name);
        home::make_folder(&folder)?;
        Ok(Self { guest, run, branch, git, folder: folder.canonicalize()? })
    }

    fn root(&self) -> PathBuf {
        self.folder.join(self.branch.project.file_name().unwrap_or("checkout".as_ref()))
    }

    /// Checks `commit` out and runs the checks. Returns how one failed, if one did.
    pub async fn check(&self, commit: ObjectId, checks: &Checks) -> Result<Option<String>> {
        let added = self.git.add_detached(&self.root().to_string_lossy(), commit).await;
        let checkout = added.context("cannot check the merge out")?;
        let populated =
            checkout.populate(&self.branch.project, &denied_to(self.guest, self.branch)).await?;
        populated.warnings.iter().for_each(|it| self.run.print(format!("{it}\n").as_bytes()));

        let deadline = Instant::now().checked_add(checks.timeout);
        let setup = Some((&checks.setup, true)).filter(|_| !checks.setup.is_empty());
        for (words, is_setup) in
            setup.into_iter().chain(checks.commands.iter().map(|it| (it, false)))
        {
            let line = shell_line(words);
            self.run.print(format!("$ {line}\n").as_bytes());
            let outcome = match deadline {
                Some(deadline) => timeout_at(deadline, self.run_command(words)).await,
                None => Ok(self.run_command(words).await),
            };
            let how = match outcome {
                Ok(Ok(None)) => continue,
                Ok(Ok(Some(how))) => how,
                Err(_) => format!(
                    "was stopped after {} s, which is `check_timeout`",
                    checks.timeout.as_secs()
                ),
                Ok(Err(error)) if is_setup && error.kind() == ErrorKind::NotFound => {
                    self.run.print(b"This is skipped, because its program is missing.\n");
                    continue;
                }
                // A script in the repository is the author's to keep working.
                Ok(Err(error)) if words[0].contains('/') && !words[0].starts_with('/') => {
                    format!("cannot be run: {error}")
                }
                Ok(Err(error)) => {
                    bail!("`{line}` cannot be run: {error}; install it, or correct `checks`")
                }
            };
            let is_full = DiskSpace::of(&self.folder)
                .is_ok_and(|it| it.total_bytes > 0 && it.free_bytes < MIN_FREE_BYTES);
            ensure!(
                !is_full,
                "`{line}` {how}, and the disk is full; make room, for example with `recado gc`"
            );
            return Ok(Some(format!("`{line}` {how}")));
        }
        Ok(None)
    }

    /// Runs one command to its end. Returns how it failed, if it did.
    async fn run_command(&self, words: &[String]) -> io::Result<Option<String>> {
        let (program, arguments) = words.split_first().ok_or(ErrorKind::InvalidInput)?;
        let (reader, writer) = io::pipe()?;
        let mut child = {
            let mut command =
                command_in(&self.root(), program, arguments, &self.guest.home, self.branch);
            // git's variables lead to no program or library in the asker's checkout.
            command.envs(
                self.git.variables().iter().filter(|(name, _)| name != HOME_VARIABLE).cloned(),
            );
            command.env(CHECK_VARIABLE, &self.run.name).process_group(0);
            command.stdout(writer.try_clone()?).stderr(writer).spawn()?
        };
        let group = ProcessGroup(child.id());
        let mut reader = Receiver::from_owned_fd(reader.into())?;
        let (mut buffer, mut printed) = (vec![0; 64 << 10], 0);
        let mut copy_output = async || {
            while let length @ 1.. = reader.read(&mut buffer).await? {
                self.run.print(&buffer[..length]);
                printed += length;
                if printed > MAX_OUTPUT_BYTES {
                    return Ok(false);
                }
            }
            io::Result::Ok(true)
        };
        // A child of the command may keep the pipe open after the command has exited.
        let status = tokio::select! {
            status = child.wait() => status?,
            has_ended = copy_output() => match has_ended? {
                true => child.wait().await?,
                false => return Ok(Some(format!("was stopped after it had printed {} MiB", MAX_OUTPUT_BYTES >> 20))),
            },
        };
        drop(group);
        let _ = timeout(DRAIN_TIMEOUT, copy_output()).await;
        Ok((!status.success()).then(|| format!("failed ({status})")))
    }

    /// Ends whatever the checks have left running, and removes the checkout.
    pub async fn remove(self) {
        remove_attempt(&self.guest.home, self.folder).await;
    }
}

/// Removes what a killed guest has left of its checks.
pub async fn remove_abandoned(guest: &Guest) {
    let folders = fs::read_dir(guest.home.checks()).into_iter().flatten().flatten();
    for folder in folders.filter(|it| !guest.checks.is_running(&it.file_name().to_string_lossy())) {
        remove_attempt(&guest.home, folder.path().canonicalize().unwrap_or(folder.path())).await;
    }
}

async fn remove_attempt(home: &Home, folder: PathBuf) {
    let home = home.clone();
    let remove = move || {
        kill_processes(&folder);
        let roots = fs::read_dir(&folder).into_iter().flatten().flatten();
        // git's entry goes first, so that a crash here leaves a folder that is found again.
        for checkout in roots.filter_map(|it| Repository::at(&home, &it.path())) {
            checkout.unregister(&home);
        }
        recado_transfer::remove(&folder);
    };
    let _ = spawn_blocking(remove).await;
}

/// Kills the processes of the attempt with this folder, including those that left its process group.
fn kill_processes(folder: &Path) {
    let name = folder.file_name().unwrap_or_default();
    // A check may itself have started this guest.
    if env::var_os(CHECK_VARIABLE).is_some_and(|own| own == name) {
        return;
    }
    for _ in 0..KILL_ROUNDS {
        let is_theirs = |it: &Process| {
            variable_of(it.pid, CHECK_VARIABLE).is_some_and(|it| it == name) && it.is_running()
        };
        let found: Vec<_> = user_pids().filter_map(Process::of).filter(is_theirs).collect();
        if found.is_empty() {
            return;
        }
        found.into_iter().for_each(|process| process.signal(Signal::KILL));
    }
}
