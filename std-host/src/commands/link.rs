//! `recado link`. It copies bytes between its standard streams and the host, without reading them.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use recado_core::Name;
use recado_ipc::frames;
use recado_ipc::home::Home;
use recado_supervisor::require_operator;

/// Serve a host that mirrors this one; that host runs this command over SSH
#[derive(clap::Args)]
pub struct Args {
    /// Use this name for the other host, whatever it calls itself; for a command in authorized_keys
    #[arg(long = "as", value_name = "NAME")]
    pinned: Option<Name>,
}

/// How long the host's last bytes may take to be written out.
const GRACE: Duration = Duration::from_secs(2);

/// Runs until either end hangs up.
pub fn run(Args { pinned }: Args, home: &Home) -> Result<()> {
    require_operator(home, process::id())?;
    ensure!(
        !io::stdin().is_terminal(),
        "another host runs this over SSH, without a terminal; \
         add [hosts.NAME] with ssh = \"USER@HOST\" to the settings of that one"
    );
    recado_supervisor::start_for_shim(home)?;
    let mut host = UnixStream::connect(home.link_socket()).with_context(|| {
        let stopped = home.stop_marker().exists();
        let state = if stopped { "was stopped" } else { "accepts no links" };
        format!("the host there {state}; run `recado restart` on it")
    })?;
    host.write_all(&frames::encode(&pinned.as_ref().map(Name::as_str))?)?;

    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (to_host, from_host) = (host.try_clone()?, host.try_clone()?);
    let (writing, written) = mpsc::channel::<()>();
    thread::spawn(move || {
        let _ = copy(input, &to_host);
        to_host.shutdown(Shutdown::Write)
    });
    thread::spawn(move || {
        let _writing = writing;
        let _ = copy(&from_host, output);
        from_host.shutdown(Shutdown::Both)
    });
    // Do not join the threads: either may be blocked for ever on a dead connection.
    recado_sys::socket::wait_for_hangup(&host)?;
    let _ = written.recv_timeout(GRACE);
    Ok(())
}

/// Copies until the end. `io::copy` would use `splice`, which locks a pipe while it waits.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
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
