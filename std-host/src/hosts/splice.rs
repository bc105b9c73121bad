//! `recado link`: standard input and output, joined to the host. It reads none of what passes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use recado_core::Name;
use recado_shim::frames;
use recado_shim::home::Home;
use rustix::event::{PollFd, PollFlags, poll};

use crate::daemon;
use crate::operator::guard;

/// How long the host's last words may take to get out.
const GRACE: Duration = Duration::from_secs(2);

/// Serves one near host, which is called `pinned` whatever it says, until either end hangs up.
pub fn splice(home: &Home, pinned: Option<&Name>) -> Result<()> {
    guard(home, process::id())?;
    ensure!(
        !rustix::termios::isatty(io::stdin()),
        "another host runs this over SSH, without a terminal; \
         add [hosts.NAME] with ssh = \"USER@HOST\" to the settings of that one"
    );
    daemon::start_for_shim(home)?;
    let mut host = UnixStream::connect(home.link_socket()).with_context(|| {
        let stopped = home.stop_marker().exists();
        let state = if stopped { "was stopped" } else { "takes no links" };
        format!("the host there {state}; run `recado restart` on it")
    })?;
    host.write_all(&frames::encode(&pinned.map(Name::as_str))?)?;

    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (inward, outward) = (host.try_clone()?, host.try_clone()?);
    let (writing, written) = mpsc::channel::<()>();
    thread::spawn(move || {
        let _ = pass(input, &inward);
        inward.shutdown(Shutdown::Write)
    });
    thread::spawn(move || {
        let _writing = writing;
        let _ = pass(&outward, output);
        outward.shutdown(Shutdown::Both)
    });
    // Either thread may be stuck for good on a connection that has died.
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&host, PollFlags::RDHUP)], None))?;
    let _ = written.recv_timeout(GRACE);
    Ok(())
}

/// Not `io::copy`: its `splice` keeps a pipe locked while it waits for a socket.
fn pass(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut chunk = vec![0; 64 * 1024];
    loop {
        match from.read(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(bytes) => to.write_all(&chunk[..bytes])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
