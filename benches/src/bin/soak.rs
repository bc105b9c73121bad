//! A soak test: passes many messages between real shims, and fails if memory or descriptors leak.
//!
//! Run it with `cargo run -p recado-benches --bin soak [MESSAGES]`. The default of a million needs
//! 1 GB in `/tmp`. It measures the `recado` that `$RECADO_PROGRAM` names, or else makes a release
//! build.
//!
//! Most of the traffic is plain messages, each checked to arrive once and in order. The rest is
//! requests, refusals, files, long texts, commands and short-lived sessions.

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use recado_benches::{Agent, LOCAL, Sandbox, Usage, program, run};
use serde_json::{Value, json};

const PAIRS: usize = 4;
/// The run has this many phases. Usage is sampled after each, when nothing is in flight.
const PHASES: usize = 10;
/// The number of phases allowed for caches to fill.
const WARM_UP_PHASES: usize = 2;
/// The number of plain messages that are sent at once.
const BURST: usize = 40;
/// The expensive operations run once in this many rounds.
const RARE_EVERY: usize = 50;
/// How many MiB a heap may grow after the warm-up. That is under 3 bytes per message in a full run.
const HEAP_SLACK: f64 = 2.0;
/// An allowance for descriptors that are about to be closed.
const DESCRIPTOR_SLACK: usize = 4;
const PARTS: [&str; 3] = ["host", "guest", "shims"];

fn main() -> Result<()> {
    let wanted = env::args().nth(1).map_or(Ok(1_000_000), |count| count.parse::<usize>());
    let wanted = wanted.context("usage: soak [MESSAGES]")?;
    let sandbox = Sandbox::new(&program()?, &[])?;
    fs::write(sandbox.path("attached"), "A file.\n")?;
    let mut pairs = (0..PAIRS).map(|_| Pair::new(&sandbox)).collect::<Result<Vec<_>>>()?;
    let shims = pairs.iter().flat_map(|pair| [pair.asker.shim_pid(), pair.worker.shim_pid()]);
    let parts =
        [vec![sandbox.host_pid()?], vec![sandbox.guest_pid(LOCAL)?], shims.collect::<Result<_>>()?];

    println!(
        "heap in MiB, descriptors and threads, of the host, the guest and {} shims",
        2 * PAIRS
    );
    let (began, mut samples) = (Instant::now(), Vec::new());
    for phase in 1..=PHASES {
        let share = (wanted * phase).div_ceil(PHASES * PAIRS);
        thread::scope(|scope| {
            let threads = pairs.iter_mut().map(|pair| scope.spawn(move || pair.run_until(share)));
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
        let (warm, last) = (samples[WARM_UP_PHASES - 1][part], samples[PHASES - 1][part]);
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
    sandbox: &'s Sandbox,
    asker: Agent,
    worker: Agent,
    rounds: usize,
    /// The number of messages read so far.
    read: usize,
}

impl<'s> Pair<'s> {
    fn new(sandbox: &'s Sandbox) -> Result<Self> {
        let (asker, worker) = (sandbox.agent(LOCAL)?, sandbox.agent(LOCAL)?);
        Ok(Self { sandbox, asker, worker, rounds: 0, read: 0 })
    }

    /// Runs rounds until `share` messages have been read in total.
    fn run_until(&mut self, share: usize) -> Result<()> {
        while self.read < share {
            self.burst()?;
            self.request()?;
            if self.rounds.is_multiple_of(RARE_EVERY) {
                self.rare_operations()?;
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

    fn rare_operations(&mut self) -> Result<()> {
        let misaddressed =
            self.asker.begin("send_message", json!({"to": "nobody", "text": "Hello?"}))?;
        ensure!(
            self.asker.result_or_refusal(misaddressed)?["error"] == "not_found",
            "nobody was found"
        );

        let (to, long) = (self.worker.id.clone(), "One more line of the log.\n".repeat(200));
        let mut visitor = self.sandbox.agent(LOCAL)?;
        visitor.call("send_message", json!({"to": to, "text": long, "files": "attached"}))?;
        run(self.sandbox.recado(LOCAL).args(["send", &to, "From a script."]))?;
        let received = take(&mut self.worker, 2)?[0]["files"][0].as_str().map(PathBuf::from);
        fs::remove_file(received.context("no file came")?)?;
        self.read += 2;

        let id = visitor.id.clone();
        drop(visitor);
        run(self.sandbox.recado(LOCAL).args(["archive", &id]))?;
        run(self.sandbox.recado(LOCAL).args(["timeline", "--last", "10"]))
    }
}

/// Waits for exactly `count` messages.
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
