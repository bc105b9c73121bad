//! One message at a time: as it is, among many sessions, and after a long history.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use recado_benches::{Agent, LOCAL, Stage};
use serde_json::json;

use crate::floor::Floor;
use crate::hcom::Hcom;
use crate::table::{Samples, milliseconds, ratio, row};
use crate::traffic::{self, pass};
use crate::{Programs, history};

/// The turns that each gets, and Recado's messages in one.
const ROUNDS: usize = 20;
const MESSAGES: usize = 100;
/// hcom's take twenty times as long.
const HCOM_MESSAGES: usize = 20;
const STARTS: usize = 21;
/// The most that growth may cost. "Unchanged" allows for noise.
const WITH_SESSIONS: f64 = 1.5;
const UNCHANGED: f64 = 1.1;

/// Two sessions that talk, among others that are blocked in `wait`.
struct Scene {
    pair: [Agent; 2],
    others: Vec<Agent>,
    stage: Stage,
}

impl Scene {
    fn new(programs: &Programs, sessions: usize) -> Result<Self> {
        let stage = Stage::new(&programs.recado, &[])?;
        let pair = [stage.agent(LOCAL)?, stage.agent(LOCAL)?];
        let mut scene = Self { pair, others: Vec::new(), stage };
        for _ in 2..sessions {
            let mut other = Agent::greet(&mut scene.stage.shim(LOCAL))?;
            // An answer shows that it has a session.
            other.call("read_inbox", json!({}))?;
            other.begin("wait", json!({"timeout_seconds": 600}))?;
            scene.others.push(other);
        }
        scene.warm().map(|()| scene)
    }

    /// Until the store's log has been rewound, each commit makes it longer.
    fn warm(&mut self) -> Result<()> {
        traffic::ring(&mut self.pair, 200).map(drop)
    }

    /// The milliseconds from starting the host until it has answered a command.
    fn restart(&mut self) -> Result<f64> {
        self.stage.stop()?;
        let (socket, began) = (self.stage.path(LOCAL).join("host.sock"), Instant::now());
        self.stage.serve()?;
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

pub fn beside_others(programs: &Programs) -> Result<()> {
    let (hcom, mut floor) = (Hcom::new(&programs.hcom)?, Floor::new()?);
    let (mut scene, mut theirs) = (Scene::new(programs, 10)?, [hcom.agent(0)?, hcom.agent(1)?]);
    let [mut recado, mut least, mut peer] = <[Samples; 3]>::default();
    for round in 0..ROUNDS {
        take_turn(&mut recado, round, MESSAGES, |it| pass(&mut scene.pair, it))?;
        take_turn(&mut least, round, MESSAGES, |it| floor.pass(it))?;
        take_turn(&mut peer, round, HCOM_MESSAGES, |it| pass(&mut theirs, it))?;
    }
    let median = "send to received, 300 bytes, p50";
    ratio(median, recado.median(), ("hcom's", peer.median()), 0.1);
    ratio("the same", recado.median(), ("the floor's", least.median()), 3.0);
    let [recado, least, peer] = [recado, least, peer].map(|it| it.percentile(99));
    ratio("the same, p99", recado, ("hcom's", peer), 0.1);
    let beside = format!("{:.2} × the floor's {least:.2} ms", recado / least);
    row("the same", format!("{recado:.2} ms"), beside, "", true);
    Ok(())
}

pub fn growth(programs: &Programs) -> Result<()> {
    let (mut usual, mut aged) = (Scene::new(programs, 10)?, Scene::new(programs, 10)?);
    aged.stage.stop()?;
    history::lengthen(&aged.stage.path(LOCAL).join("recado.db"), 1_000_000)?;
    aged.stage.serve()?;
    aged.stage.await_machine(LOCAL)?;
    let [mut short, mut long] = <[Samples; 2]>::default();
    for _ in 0..STARTS {
        short.add(usual.restart()?);
        long.add(aged.restart()?);
    }
    usual.warm()?;
    aged.warm()?;

    let mut scenes = [usual, Scene::new(programs, 1000)?, aged];
    let mut times = <[Samples; 3]>::default();
    for round in 0..ROUNDS {
        for (scene, times) in scenes.iter_mut().zip(&mut times) {
            take_turn(times, round, MESSAGES, |it| pass(&mut scene.pair, it))?;
        }
    }
    let [usual, crowded, aged] = times.map(|it| it.median());
    ratio("p50 among 1,000 sessions", crowded, ("that among 10,", usual), WITH_SESSIONS);
    let new = "a new store's";
    ratio("p50 after a million messages", aged, (new, usual), UNCHANGED);
    ratio("the host's start after as many", long.median(), (new, short.median()), UNCHANGED);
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
