//! The latency of a single message: against hcom and the baseline, among many sessions, and after a
//! long history.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use recado_benches::{Agent, LOCAL, Sandbox};
use serde_json::json;

use crate::baseline::Baseline;
use crate::hcom::Hcom;
use crate::table::{Samples, milliseconds, ratio};
use crate::traffic::{self, pass};
use crate::{Programs, history};

/// The compared systems take turns for `ROUNDS` rounds. Recado passes `MESSAGES` messages in each.
const ROUNDS: usize = 20;
const MESSAGES: usize = 100;
/// hcom gets fewer messages per round, since each takes twenty times as long.
const HCOM_MESSAGES: usize = 20;
const STARTS: usize = 21;
/// Two sessions that exchange messages, among others that are blocked in `wait`.
struct Fixture {
    pair: [Agent; 2],
    others: Vec<Agent>,
    sandbox: Sandbox,
}

impl Fixture {
    fn new(programs: &Programs, sessions: usize) -> Result<Self> {
        let sandbox = Sandbox::new(&programs.recado, &[])?;
        let pair = [sandbox.agent(LOCAL)?, sandbox.agent(LOCAL)?];
        let mut fixture = Self { pair, others: Vec::new(), sandbox };
        for _ in 2..sessions {
            let mut other = Agent::connect(&mut fixture.sandbox.shim(LOCAL))?;
            // A result proves that the shim has been given a session.
            other.call("read_inbox", json!({}))?;
            other.begin("wait", json!({"timeout_seconds": 600}))?;
            fixture.others.push(other);
        }
        fixture.warm_up().map(|()| fixture)
    }

    /// Passes messages until SQLite has restarted the WAL. Before that, each commit extends the
    /// file.
    fn warm_up(&mut self) -> Result<()> {
        traffic::ring(&mut self.pair, 200).map(drop)
    }

    /// Restarts the host, and returns the milliseconds until it has answered a command.
    fn restart(&mut self) -> Result<f64> {
        self.sandbox.stop()?;
        let (socket, began) = (self.sandbox.path(LOCAL).join("host.sock"), Instant::now());
        self.sandbox.start_host()?;
        let mut stream = loop {
            match UnixStream::connect(&socket) {
                Ok(stream) => break stream,
                Err(error) => ensure!(began.elapsed().as_secs() < 60, "no host: {error}"),
            }
            thread::sleep(Duration::from_micros(100));
        };
        writeln!(stream, "{}", json!({"command": "ping"}))?;
        let mut answer = String::new();
        BufReader::new(stream).read_line(&mut answer)?;
        ensure!(answer.contains("\"pid\""), "the host answered {answer:?}");
        Ok(milliseconds(began, Instant::now()))
    }
}

pub fn compare(programs: &Programs) -> Result<()> {
    let (hcom, mut baseline) = (Hcom::new(&programs.hcom)?, Baseline::new()?);
    let (mut fixture, mut theirs) = (Fixture::new(programs, 10)?, [hcom.agent(0)?, hcom.agent(1)?]);
    let [mut recado, mut base, mut peer] = <[Samples; 3]>::default();
    for round in 0..ROUNDS {
        take_turn(&mut recado, round, MESSAGES, |it| pass(&mut fixture.pair, it))?;
        take_turn(&mut base, round, MESSAGES, |it| baseline.pass(it))?;
        take_turn(&mut peer, round, HCOM_MESSAGES, |it| pass(&mut theirs, it))?;
    }
    let median = "send to received, 300 bytes, p50";
    ratio(median, recado.median(), ("hcom's", peer.median()));
    ratio("the same", recado.median(), ("the baseline's", base.median()));
    let [recado, base, peer] = [recado, base, peer].map(|it| it.percentile(99));
    ratio("the same, p99", recado, ("hcom's", peer));
    ratio("the same", recado, ("the baseline's", base));
    Ok(())
}

pub fn growth(programs: &Programs) -> Result<()> {
    let (mut usual, mut aged) = (Fixture::new(programs, 10)?, Fixture::new(programs, 10)?);
    aged.sandbox.stop()?;
    history::add_messages(&aged.sandbox.path(LOCAL).join("recado.db"), 1_000_000)?;
    aged.sandbox.start_host()?;
    aged.sandbox.await_machine(LOCAL)?;
    let [mut short, mut long] = <[Samples; 2]>::default();
    for _ in 0..STARTS {
        short.add(usual.restart()?);
        long.add(aged.restart()?);
    }
    usual.warm_up()?;
    aged.warm_up()?;

    let mut fixtures = [usual, Fixture::new(programs, 1000)?, aged];
    let mut times = <[Samples; 3]>::default();
    for round in 0..ROUNDS {
        for (fixture, times) in fixtures.iter_mut().zip(&mut times) {
            take_turn(times, round, MESSAGES, |it| pass(&mut fixture.pair, it))?;
        }
    }
    let [usual, crowded, aged] = times.map(|it| it.median());
    ratio("p50 among 1,000 sessions", crowded, ("that among 10,", usual));
    let new = "a new store's";
    ratio("p50 after a million messages", aged, (new, usual));
    ratio("the host's start after as many", long.median(), (new, short.median()));
    Ok(())
}

fn take_turn(
    times: &mut Samples,
    round: usize,
    messages: usize,
    mut pass: impl FnMut(usize) -> Result<f64>,
) -> Result<()> {
    (0..messages).try_for_each(|it| pass(round * messages + it).map(|time| times.add(time)))
}
