//! The least that a durable broker has to do: one commit, and two round trips on a socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;
use std::{io, thread};

use anyhow::Result;
use recado_benches::Agent;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::table::milliseconds;
use crate::traffic::{Party, text};

/// Commits after which the log has been rewound, and no longer grows.
const WARMING: usize = 1100;

pub struct Floor {
    db: Connection,
    /// Leads to a thread that sends back what it gets.
    socket: UnixStream,
    _folder: TempDir,
}

impl Floor {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        let db = Connection::open(folder.path().join("floor.db"))?;
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        db.execute("CREATE TABLE messages (text TEXT)", [])?;
        let (socket, far) = UnixStream::pair()?;
        thread::spawn(move || echo(far));
        let floor = Self { db, socket, _folder: folder };
        (0..WARMING).try_for_each(|number| floor.commit(&text(number)))?;
        Ok(floor)
    }

    /// The milliseconds for one message, after the same rest as Recado has.
    pub fn pass(&mut self, number: usize) -> Result<f64> {
        let text = text(number);
        thread::sleep(Agent::SETTLING);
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
