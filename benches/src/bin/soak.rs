//! Passes many messages between real shims, and fails unless memory and descriptors stay flat.
//!
//! `cargo run -p recado-benches --bin soak [MESSAGES]`, by default a million, which need 1 GB in
//! `/tmp`. It measures the `recado` that `$RECADO_PROGRAM` names, or else builds the release one.
//!
//! Most are plain messages, each checked to come once and in order. Between them are requests,
//! refusals, files, long texts, commands, and sessions that come and go.

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use recado_benches::{Agent, LOCAL, Stage, Usage, program, run};
use serde_json::{Value, json};

const PAIRS: usize = 4;
/// The run is measured so many times, each when nothing is under way.
const STRETCHES: usize = 10;
/// The stretches in which caches fill.
const WARM_UP: usize = 2;
/// The plain messages that are sent at once.
const BURST: usize = 40;
/// What is costly happens in one round of so many.
const SELDOM: usize = 50;
/// How much a heap may grow after that, in MiB: under 3 bytes a message in the whole soak.
const HEAP_SLACK: f64 = 2.0;
/// Descriptors that may be on their way to being closed.
const DESCRIPTOR_SLACK: usize = 4;
const PARTS: [&str; 3] = ["host", "guest", "shims"];

fn main() -> Result<()> {
    let wanted = env::args().nth(1).map_or(Ok(1_000_000), |count| count.parse::<usize>());
    let wanted = wanted.context("usage: soak [MESSAGES]")?;
    let stage = Stage::new(&program()?, &[])?;
    fs::write(stage.path("attached"), "A file.\n")?;
    let mut pairs = (0..PAIRS).map(|_| Pair::new(&stage)).collect::<Result<Vec<_>>>()?;
    let shims = pairs.iter().flat_map(|pair| [pair.asker.shim(), pair.worker.shim()]);
    let parts = [vec![stage.host()?], vec![stage.guest(LOCAL)?], shims.collect::<Result<_>>()?];

    println!(
        "heap in MiB, descriptors and threads, of the host, the guest and {} shims",
        2 * PAIRS
    );
    let (began, mut samples) = (Instant::now(), Vec::new());
    for stretch in 1..=STRETCHES {
        let share = (wanted * stretch).div_ceil(STRETCHES * PAIRS);
        thread::scope(|scope| {
            let threads = pairs.iter_mut().map(|pair| scope.spawn(move || pair.go_on(share)));
            let threads: Vec<_> = threads.collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
        })?;
        let sample = parts.iter().map(|pids| Usage::of(pids)).collect::<Result<Vec<_>>>()?;
        let read: usize = pairs.iter().map(|pair| pair.read).sum();
        print!("{read:8} messages {:5} s", began.elapsed().as_secs());
        for (name, Usage { heap, descriptors, threads, .. }) in PARTS.iter().zip(&sample) {
            print!(" | {name} {heap:5.1} {descriptors:3} {threads:2}");
        }
        println!();
        samples.push(sample);
    }

    for (part, name) in PARTS.iter().enumerate() {
        let (warm, last) = (samples[WARM_UP - 1][part], samples[STRETCHES - 1][part]);
        let (grown, seconds) = (last.heap - warm.heap, last.time.as_secs());
        println!(
            "{name}: heap {grown:+.1} MiB once warm, peak {:.0} MiB, {seconds} s of CPU",
            last.peak
        );
        ensure!(grown <= HEAP_SLACK, "the heap of the {name} grows");
        let is_flat = last.descriptors <= warm.descriptors + DESCRIPTOR_SLACK;
        ensure!(is_flat, "the {name} leaks descriptors");
    }
    Ok(())
}

struct Pair<'s> {
    stage: &'s Stage,
    asker: Agent,
    worker: Agent,
    rounds: usize,
    /// The messages that have been read.
    read: usize,
}

impl<'s> Pair<'s> {
    fn new(stage: &'s Stage) -> Result<Self> {
        let (asker, worker) = (stage.agent(LOCAL)?, stage.agent(LOCAL)?);
        Ok(Self { stage, asker, worker, rounds: 0, read: 0 })
    }

    /// Plays rounds until so many messages have been read in all.
    fn go_on(&mut self, share: usize) -> Result<()> {
        while self.read < share {
            self.burst()?;
            self.request()?;
            if self.rounds.is_multiple_of(SELDOM) {
                self.oddments()?;
            }
            self.rounds += 1;
        }
        Ok(())
    }

    fn burst(&mut self) -> Result<()> {
        let text = |n| format!("Build {} is done, and all of its tests pass.", self.read + n);
        let texts: Vec<_> = (0..BURST).map(text).collect();
        let send =
            |text| self.asker.begin("send_message", json!({"to": self.worker.id, "text": text}));
        let calls = texts.iter().map(send).collect::<Result<Vec<_>>>()?;
        let mail = take(&mut self.worker, BURST)?;
        ensure!(mail.iter().map(|it| &it["text"]).eq(&texts), "other mail came: {mail:?}");
        self.read += BURST;
        calls.into_iter().try_for_each(|call| self.asker.finish(call).map(drop))
    }

    fn request(&mut self) -> Result<()> {
        let asking = json!({"to": self.worker.id, "text": "Which port?", "timeout_seconds": 600});
        let asking = self.asker.begin("request", asking)?;
        let id = take(&mut self.worker, 1)?[0]["delegation_id"].take();
        self.worker.call("deliver", json!({"summary": "8080", "delegation_id": id}))?;
        let reply = self.asker.finish(asking)?;
        ensure!(reply["reply"] == "8080", "another reply came: {reply}");
        self.read += 2;
        Ok(())
    }

    fn oddments(&mut self) -> Result<()> {
        let astray = self.asker.begin("send_message", json!({"to": "nobody", "text": "Hello?"}))?;
        ensure!(self.asker.outcome(astray)?["error"] == "not_found", "nobody was found");

        let (to, long) = (self.worker.id.clone(), "One more line of the log.\n".repeat(200));
        let mut visitor = self.stage.agent(LOCAL)?;
        visitor.call("send_message", json!({"to": to, "text": long, "files": "attached"}))?;
        run(self.stage.recado(LOCAL).args(["send", &to, "From a script."]))?;
        let landed = take(&mut self.worker, 2)?[0]["files"][0].as_str().map(PathBuf::from);
        fs::remove_file(landed.context("no file came")?)?;
        self.read += 2;

        let id = visitor.id.clone();
        drop(visitor);
        run(self.stage.recado(LOCAL).args(["archive", &id]))?;
        run(self.stage.recado(LOCAL).args(["timeline", "--last", "10"]))
    }
}

/// Waits for exactly so many messages.
fn take(agent: &mut Agent, count: usize) -> Result<Vec<Value>> {
    let mut mail = Vec::new();
    while mail.len() < count {
        let mut result = agent.call("wait", json!({"timeout_seconds": 600}))?;
        let messages = result["messages"].as_array_mut().filter(|it| !it.is_empty());
        mail.append(messages.context("a message was lost")?);
    }
    ensure!(mail.len() == count, "too much mail came: {mail:?}");
    Ok(mail)
}
