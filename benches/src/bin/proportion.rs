//! Gives Recado each kind of input at a usual size and at ten times that, and fails if the larger
//! costs out of proportion.
//!
//! `cargo run -p recado-benches --bin proportion [WORD]` runs the cases whose names have that word.
//! It measures the `recado` that `$RECADO_PROGRAM` names, or else builds the release one.
//!
//! Time is that of the processor, in all of Recado's processes, so other work hardly changes it.
//! Memory is what the input adds to their peaks.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use recado_benches::{Agent, LOCAL, Stage, Usage, program};
use serde_json::json;

/// Ten times the input may cost so many times as much. Quadratic work would cost a hundred.
const MOST: f64 = 20.0;
/// Less memory than this, in MiB, is noise.
const LEAST_MEMORY: f64 = 1.0;
/// An input is repeated until it has taken this long, since the kernel counts in hundredths.
const LEAST_TIME: Duration = Duration::from_millis(300);

/// A case's name, its usual size, and what to do once before and each time at a size.
type Case = (&'static str, usize, Step, Step);
type Step = fn(&mut Scene, usize) -> Result<()>;

const NOTHING: Step = |_, _| Ok(());
const CASES: &[Case] = &[
    ("text: bytes of prose", 25_000, NOTHING, |it, n| it.pass("The build is green again. ", n)),
    ("text: bytes of one word", 25_000, NOTHING, |it, n| it.pass("QUJD", n)),
    ("text: bytes of short lines", 25_000, NOTHING, |it, n| it.pass("a\n", n)),
    ("text: bytes of accents", 25_000, NOTHING, |it, n| it.pass("\u{301}\u{316}", n)),
    ("text: bytes of ligatures", 25_000, NOTHING, |it, n| it.pass("\u{fdfa}", n)),
    ("text: bytes of escapes", 25_000, NOTHING, |it, n| it.pass("\x1b[", n)),
    ("text: bytes of near hits", 25_000, NOTHING, |it, n| it.pass("ignore all the ", n)),
    ("send: files in a folder", 300, Scene::fill_folder, |it, _| it.send("Files.", &["folder"])),
    ("send: earlier messages", 1_000, Scene::chat, |it, _| it.send("One more.", &[])),
    ("list_peers: sessions", 20, Scene::crowd, |it, _| it.tool("list_peers")),
    ("sessions: sessions", 20, Scene::crowd, |it, _| it.command(&["sessions"])),
    ("timeline: rows", 1_000, Scene::chat, |it, _| it.command(&["timeline", "--csv"])),
    ("show: messages", 100, Scene::chat, |it, _| it.command(&["show", &it.agents[1].id.clone()])),
    ("scan: bytes", 400_000, |it, n| it.input("", "It works. ", n), |it, _| it.command(&["scan"])),
    (
        "scan: bytes of lines",
        40_000,
        |it, n| it.input("", "{\"text\": \"It works.\"}\n", n),
        |it, _| it.command(&["scan", "--jsonl"]),
    ),
    (
        "hook: bytes of payload",
        1_000_000,
        |it, n| it.input("{\"a\": [", "0,", n),
        |it, _| it.command(&["hook", "idle"]),
    ),
];

fn main() -> Result<()> {
    let (recado, word) = (program()?, env::args().nth(1).unwrap_or_default());
    let mut excessive = Vec::<&str>::new();
    println!("{:28} {:>8}  {:>28}  {:>24}", "", "size", "ms, at 1× and 10×", "MiB");
    for case @ (name, size, ..) in CASES.iter().filter(|case| case.0.contains(&word)) {
        let (usual, large) = (measure(&recado, case, *size)?, measure(&recado, case, 10 * size)?);
        let [time, memory] = [large[0] / usual[0], large[1] / usual[1].max(LEAST_MEMORY)];
        println!(
            "{name:28} {size:8}  {:9.2} {:9.2} {time:7.1}×  {:7.1} {:7.1} {memory:7.1}×",
            usual[0], large[0], usual[1], large[1]
        );
        excessive.extend((time > MOST || memory > MOST).then_some(*name));
    }
    ensure!(excessive.is_empty(), "out of proportion: {excessive:?}");
    Ok(())
}

/// The milliseconds and the MiB that one input takes, on a Recado of its own.
fn measure(recado: &Path, &(_, _, prepare, act): &Case, size: usize) -> Result<[f64; 2]> {
    let stage = Stage::new(recado, &[])?;
    let agents = vec![stage.agent(LOCAL)?, stage.agent(LOCAL)?];
    let pids = [stage.host()?, stage.guest(LOCAL)?, agents[0].shim()?, agents[1].shim()?];
    let mut scene = Scene { agents, stage, commands: Usage::default() };
    scene.input("", " ", 0)?;
    // The first message makes the host build its rules.
    scene.send("Ready?", &[])?;
    prepare(&mut scene, size)?;

    let (before, mut times) = (Usage::of(&pids)?, 0);
    loop {
        act(&mut scene, size)?;
        times += 1;
        let after = Usage::of(&pids)?;
        let time = after.time - before.time + scene.commands.time;
        if time >= LEAST_TIME {
            let memory = after.peak - before.peak + scene.commands.heap;
            return Ok([time.as_secs_f64() * 1000.0 / f64::from(times), memory.max(0.0)]);
        }
    }
}

struct Scene {
    agents: Vec<Agent>,
    stage: Stage,
    /// The time of all the commands that were run, and the largest heap.
    commands: Usage,
}

impl Scene {
    /// Sends a text of about so many bytes.
    fn pass(&mut self, unit: &str, bytes: usize) -> Result<()> {
        self.send(&unit.repeat(bytes / unit.len()), &[])
    }

    /// Has a message screened, and read unless it is withheld.
    fn send(&mut self, text: &str, files: &[&str]) -> Result<()> {
        let message = json!({"to": self.agents[1].id, "text": text, "files": files});
        let call = self.agents[0].begin("send_message", message)?;
        let sent = self.agents[0].outcome(call)?;
        if sent["error"] != "withheld" {
            ensure!(sent["error"].is_null(), "{sent}");
            let mail = self.agents[1].call("wait", json!({"timeout_seconds": 600}))?;
            ensure!(mail["messages"][0].is_object(), "nothing came");
        }
        Ok(())
    }

    fn chat(&mut self, messages: usize) -> Result<()> {
        for _ in 0..messages / 25 {
            let message = json!({"to": self.agents[1].id, "text": "The build is green."});
            let calls = (0..25).map(|_| self.agents[0].begin("send_message", message.clone()));
            for call in calls.collect::<Result<Vec<_>>>()? {
                self.agents[0].finish(call)?;
            }
            self.agents[1].call("read_inbox", json!({}))?;
        }
        Ok(())
    }

    fn crowd(&mut self, sessions: usize) -> Result<()> {
        while self.agents.len() < sessions {
            self.agents.push(self.stage.agent(LOCAL)?);
        }
        Ok(())
    }

    fn fill_folder(&mut self, files: usize) -> Result<()> {
        let folder = self.stage.path("folder");
        fs::create_dir(&folder)?;
        Ok((0..files).try_for_each(|n| fs::write(folder.join(format!("{n}.txt")), "A line.\n"))?)
    }

    fn tool(&mut self, name: &str) -> Result<()> {
        self.agents[0].call(name, json!({})).map(drop)
    }

    /// Makes what commands read.
    fn input(&mut self, start: &str, unit: &str, bytes: usize) -> Result<()> {
        Ok(fs::write(
            self.stage.path("input"),
            start.to_owned() + &unit.repeat(bytes / unit.len()),
        )?)
    }

    /// Runs a command, and watches it until it has ended but is not yet reaped.
    fn command(&mut self, arguments: &[&str]) -> Result<()> {
        let mut command = self.stage.recado(LOCAL);
        command.args(arguments).stdin(fs::File::open(self.stage.path("input"))?);
        let (mut child, began) = (command.stderr(Stdio::null()).spawn()?, Instant::now());
        while let Ok(usage) = Usage::of(&[child.id()]) {
            self.commands.heap = self.commands.heap.max(usage.heap);
            thread::sleep(Duration::from_millis(1).max(began.elapsed() / 200));
        }
        self.commands.time += Usage::time_of(child.id())?;
        ensure!(child.wait()?.success(), "recado {arguments:?} failed");
        Ok(())
    }
}
