//! A terminal emulator's end of a pseudoterminal, for tests of the bytes that pass through tmux.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::OFlags;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::{Sandbox, until};

/// The query for a terminal's attributes, and xterm's answer. tmux asks for extended keys only once
/// it has the answer.
const ATTRIBUTES: (&str, &str) = ("\x1b[>c", "\x1b[?62;22c\x1b[>41;380;0c\x1bP>|XTerm(380)\x1b\\");

/// A true-colour terminal of 100 by 30 that runs one command. Dropping it ends the command.
pub struct Terminal {
    input: File,
    output: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl Terminal {
    /// Runs `recado attach` for a session, and waits until tmux has set the terminal up.
    #[track_caller]
    pub fn attach(sandbox: &Sandbox, session: &str) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and(unlockpt(&master)).unwrap();
        let size = Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&master, size).unwrap();
        let path = ptsname(&master, []).unwrap().into_string().unwrap();
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlags::NOCTTY.bits().cast_signed());
        let open = || options.open(&path).unwrap();
        let mut command = sandbox.command("recado");
        command.args(["attach", session]).stdin(open()).stdout(open()).stderr(open());
        let child =
            command.env("TERM", "xterm-256color").env("COLORTERM", "truecolor").spawn().unwrap();

        let (input, output) = (File::from(master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut reader, written) = (input.try_clone().unwrap(), output.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..count]);
            }
        });
        let terminal = Self { input, output, child };
        terminal.await_output(ATTRIBUTES.0);
        terminal.send(ATTRIBUTES.1);
        terminal.await_output("\x1b[>4;");
        terminal
    }

    /// Sends bytes, as the terminal does for a key, a click or a change of focus.
    pub fn send(&self, bytes: &str) {
        (&self.input).write_all(bytes.as_bytes()).unwrap();
    }

    /// Everything that has been written to the terminal.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    /// Waits until these bytes have been written to the terminal.
    #[track_caller]
    pub fn await_output(&self, bytes: &str) {
        until(&format!("{bytes:?} to reach the terminal"), || self.output().contains(bytes));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
