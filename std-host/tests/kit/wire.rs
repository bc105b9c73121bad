//! What stands for SSH between two hosts: it runs the real `recado link`, and a test can count,
//! stall and cut what it carries.
//!
//! ```ignore
//! let (near, far) = (Team::new(), Team::new());
//! let wire = near.mirror("build", &far);
//! let builder = far.start("builder");
//! near.await_mirrored(&["builder"]);
//! ```

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

use super::{Fields, Team, stdout_of, until};

/// What the far host calls the near one.
pub const NEAR: &str = "laptop";

/// The host's `command`. It joins its input and output to two pipes, and rings the test.
const DIAL: &str = r#"cd "$0" && mkfifo $$.up $$.down && exec 3<&0 || exit
cat <&3 >$$.up 2>/dev/null &
echo $$ >calls
exec cat $$.down"#;

/// Leads from one `[hosts.NAME]` to one far host.
pub struct Wire {
    name: String,
    folder: PathBuf,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    /// The `recado link` of each call since the last cut.
    links: Vec<Child>,
    calls: usize,
    cuts: usize,
    is_cut: bool,
    carried: usize,
    /// The count of bytes at which it stalls.
    limit: Option<usize>,
}

impl Team {
    /// A wire to `far`. This host dials once it is given the wire's `settings`.
    pub fn wire(&self, name: &str, far: &Team) -> Wire {
        let folder = self.folder(format!("wires/{name}"));
        stdout_of(self.command("mkfifo").arg(folder.join("calls")));
        // With a writer of its own, it does not end between two calls.
        let calls = File::options().read(true).write(true).open(folder.join("calls")).unwrap();
        let log = File::create(self.home.path().join(format!("{name}-link.log"))).unwrap();
        let mut link = far.command("recado");
        link.args(["link", "--as", NEAR]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);

        let wire = Wire { name: name.to_owned(), folder: folder.clone(), shared: Arc::default() };
        let (shared, link) = (wire.shared.clone(), Arc::new(Mutex::new(link)));
        thread::spawn(move || {
            let calls = BufReader::new(calls).lines().map_while(Result::ok);
            for call in calls.take_while(|call| !call.is_empty()) {
                let (shared, link, call) = (shared.clone(), link.clone(), folder.join(call));
                thread::spawn(move || put_through(&shared, &link, &call));
            }
        });
        wire
    }

    /// Mirrors `far` under this name, in place of the settings so far, and waits for the link.
    #[track_caller]
    pub fn mirror(&self, name: &str, far: &Team) -> Wire {
        let wire = self.wire(name, far);
        self.configure(&wire.settings());
        self.await_link(name);
        wire
    }

    /// Another host's row of `recado machines`; null while there is none.
    #[track_caller]
    pub fn host(&self, name: &str) -> Value {
        let rows = self.rows(&["machines"]);
        rows.into_iter().find(|row| row["name"] == name).unwrap_or_default()
    }

    /// Waits until the link to another host is up.
    #[track_caller]
    pub fn await_link(&self, name: &str) {
        until(&format!("a link to {name}"), || self.host(name)["state"] == "connected");
    }

    /// Waits until this host knows that its link to another is down.
    #[track_caller]
    pub fn await_no_link(&self, name: &str) {
        until(&format!("the link to {name} to go"), || self.host(name)["state"] != "connected");
    }

    /// The rows of `recado sessions` that are other hosts'.
    #[track_caller]
    pub fn mirrored(&self) -> Vec<Value> {
        self.rows(&["sessions"]).into_iter().filter(|row| row["host"].is_string()).collect()
    }

    /// Waits until other hosts' sessions of these names are listed, and no others.
    #[track_caller]
    pub fn await_mirrored(&self, names: &[&str]) {
        let mut wanted = names.to_vec();
        wanted.sort_unstable();
        until(&format!("{names:?} to be mirrored"), || {
            let rows = self.mirrored();
            let mut listed: Vec<_> =
                rows.iter().filter_map(|row| row.text("name").split('@').next()).collect();
            listed.sort_unstable();
            listed == wanted
        });
    }
}

impl Wire {
    /// Its `[hosts.NAME]` table.
    pub fn settings(&self) -> String {
        format!("[hosts.{}]\ncommand = {}\n", self.name, json!(["sh", "-c", DIAL, self.folder]))
    }

    /// The bytes that it has carried, both ways together.
    pub fn carried(&self) -> usize {
        self.state().carried
    }

    /// How often it was dialled.
    pub fn calls(&self) -> usize {
        self.state().calls
    }

    /// Carries so many more bytes, and then none, without hanging up.
    pub fn stall_after(&self, bytes: usize) {
        let mut state = self.state();
        state.limit = Some(state.carried + bytes);
    }

    /// Waits until it has carried all that it may.
    #[track_caller]
    pub fn await_stall(&self) {
        until("the wire to stall", || {
            let state = self.state();
            state.limit == Some(state.carried)
        });
    }

    /// Drops what is under way, and hangs up on every call until it is mended.
    pub fn cut(&self) {
        let mut state = self.state();
        (state.is_cut, state.limit) = (true, None);
        state.cuts += 1;
        for mut link in state.links.drain(..) {
            let _ = link.kill().and_then(|()| link.wait());
        }
        self.shared.1.notify_all();
    }

    /// Ends a cut or a stall.
    pub fn mend(&self) {
        let mut state = self.state();
        (state.is_cut, state.limit) = (false, None);
        self.shared.1.notify_all();
    }

    /// Ends a cut, but not a stall.
    pub fn reopen(&self) {
        self.state().is_cut = false;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.cut();
        let _ = fs::write(self.folder.join("calls"), "\n");
    }
}

/// Joins one call to a `recado link` of its own.
fn put_through(shared: &(Mutex<State>, Condvar), link: &Mutex<Command>, call: &Path) {
    let up = File::open(call.with_extension("up"));
    let down = File::options().write(true).open(call.with_extension("down"));
    let (Ok(up), Ok(down)) = (up, down) else { return };

    let mut state = shared.0.lock().unwrap();
    state.calls += 1;
    if state.is_cut {
        return;
    }
    let mut link = link.lock().unwrap().spawn().unwrap();
    let (input, output) = (link.stdin.take().unwrap(), link.stdout.take().unwrap());
    state.links.push(link);
    let cuts = state.cuts;
    drop(state);
    thread::scope(|scope| {
        scope.spawn(|| carry(shared, cuts, up, input));
        carry(shared, cuts, output, down);
    });
}

/// Copies one way, until either end hangs up or there is another cut.
fn carry(shared: &(Mutex<State>, Condvar), cuts: usize, mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            let is_stalled = |it: &mut State| it.cuts == cuts && it.limit == Some(it.carried);
            let mut state = shared.1.wait_while(shared.0.lock().unwrap(), is_stalled).unwrap();
            if state.cuts != cuts {
                return;
            }
            let room = state.limit.map_or(usize::MAX, |limit| limit - state.carried);
            let (now, later) = rest.split_at(room.min(rest.len()));
            state.carried += now.len();
            drop(state);
            if to.write_all(now).is_err() {
                return;
            }
            rest = later;
        }
    }
}
