//! The baseline: the least work that a durable broker can do for a message, which is one commit and
//! two round trips on a socket.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use recado_benches::Agent;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::table::milliseconds;
use crate::traffic::{Messenger, text};

/// After this many commits, SQLite has restarted the WAL, so the file no longer grows.
const WARM_UP_COMMITS: usize = 1100;

pub struct Baseline {
    db: Connection,
    /// Connected to an echo thread.
    socket: UnixStream,
    _folder: TempDir,
}

impl Baseline {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        let db = Connection::open(folder.path().join("baseline.db"))?;
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        db.execute("CREATE TABLE messages (text TEXT)", [])?;
        let (socket, echo_end) = UnixStream::pair()?;
        thread::spawn(move || echo(echo_end));
        let baseline = Self { db, socket, _folder: folder };
        (0..WARM_UP_COMMITS).try_for_each(|number| baseline.commit(&text(number)))?;
        Ok(baseline)
    }

    /// Times one message in milliseconds, after the same pause that Recado gets.
    pub fn pass(&mut self, number: usize) -> Result<f64> {
        let text = text(number);
        thread::sleep(Agent::SETTLE_TIME);
        let began = Instant::now();
        self.round_trip(&text)?;
        self.commit(&text)?;
        self.round_trip(&text)?;
        Ok(milliseconds(began, Instant::now()))
    }

    fn commit(&self, text: &str) -> Result<()> {
        Ok(self.db.prepare_cached("INSERT INTO messages VALUES (?)")?.execute([text]).map(drop)?)
    }

    fn round_trip(&mut self, text: &str) -> io::Result<()> {
        self.socket.write_all(text.as_bytes())?;
        self.socket.read_exact(&mut vec![0; text.len()])
    }
}

fn echo(mut socket: UnixStream) -> io::Result<()> {
    let mut buffer = [0; 1024];
    while let length @ 1.. = socket.read(&mut buffer)? {
        socket.write_all(&buffer[..length])?;
    }
    Ok(())
}
