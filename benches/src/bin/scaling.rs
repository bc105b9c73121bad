//! Checks that costs grow about linearly: it gives Recado each kind of input at a usual size and at
//! ten times that size, and fails if the larger costs disproportionately more.
//!
//! `cargo run -p recado-benches --bin scaling [WORD]` runs the cases whose names contain that word.
//! It measures the `recado` that `$RECADO_PROGRAM` names, or else makes a release build.
//!
//! Time is the processor time of all of Recado's processes, so other load hardly affects it. Memory
//! is the growth of their peak resident sizes.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use recado_benches::{Agent, LOCAL, Sandbox, Usage, program};
use serde_json::json;

/// The largest cost ratio allowed for ten times the input. Quadratic work would give 100.
const MAX_RATIO: f64 = 20.0;
/// Memory growth below this many MiB is noise.
const MIN_MEMORY: f64 = 1.0;
/// An input is repeated until it has used this much time, since the kernel counts in 10 ms ticks.
const MIN_TIME: Duration = Duration::from_millis(300);

/// A case's name, its usual size, its setup step and its measured step.
type Case = (&'static str, usize, Step, Step);
type Step = fn(&mut Fixture, usize) -> Result<()>;

const NO_SETUP: Step = |_, _| Ok(());
const CASES: &[Case] = &[
    ("text: bytes of prose", 25_000, NO_SETUP, |it, n| {
        it.send_text("The build is green again. ", n)
    }),
    ("text: bytes of one word", 25_000, NO_SETUP, |it, n| it.send_text("QUJD", n)),
    ("text: bytes of short lines", 25_000, NO_SETUP, |it, n| it.send_text("a\n", n)),
    ("text: bytes of accents", 25_000, NO_SETUP, |it, n| it.send_text("\u{301}\u{316}", n)),
    ("text: bytes of ligatures", 25_000, NO_SETUP, |it, n| it.send_text("\u{fdfa}", n)),
    ("text: bytes of escapes", 25_000, NO_SETUP, |it, n| it.send_text("\x1b[", n)),
    ("text: bytes of near hits", 25_000, NO_SETUP, |it, n| it.send_text("ignore all the ", n)),
    ("send: files in a folder", 300, Fixture::fill_folder, |it, _| it.send("Files.", &["folder"])),
    ("send: earlier messages", 1_000, Fixture::pass_messages, |it, _| it.send("One more.", &[])),
    ("list_peers: sessions", 20, Fixture::add_sessions, |it, _| it.tool("list_peers")),
    ("sessions: sessions", 20, Fixture::add_sessions, |it, _| it.command(&["sessions"])),
    ("timeline: rows", 1_000, Fixture::pass_messages, |it, _| it.command(&["timeline", "--csv"])),
    ("show: messages", 100, Fixture::pass_messages, |it, _| {
        it.command(&["show", &it.agents[1].id.clone()])
    }),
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
        let [time, memory] = [large[0] / usual[0], large[1] / usual[1].max(MIN_MEMORY)];
        println!(
            "{name:28} {size:8}  {:9.2} {:9.2} {time:7.1}×  {:7.1} {:7.1} {memory:7.1}×",
            usual[0], large[0], usual[1], large[1]
        );
        excessive.extend((time > MAX_RATIO || memory > MAX_RATIO).then_some(*name));
    }
    ensure!(excessive.is_empty(), "out of proportion: {excessive:?}");
    Ok(())
}

/// Returns the milliseconds and MiB that one input costs, on a fresh Recado.
fn measure(recado: &Path, &(_, _, prepare, act): &Case, size: usize) -> Result<[f64; 2]> {
    let sandbox = Sandbox::new(recado, &[])?;
    let agents = vec![sandbox.agent(LOCAL)?, sandbox.agent(LOCAL)?];
    let pids = [
        sandbox.host_pid()?,
        sandbox.guest_pid(LOCAL)?,
        agents[0].shim_pid()?,
        agents[1].shim_pid()?,
    ];
    let mut fixture = Fixture { agents, sandbox, commands: Usage::default() };
    fixture.input("", " ", 0)?;
    // The host compiles its screening rules on the first message, which must not be measured.
    fixture.send("Ready?", &[])?;
    prepare(&mut fixture, size)?;

    let (before, mut times) = (Usage::of(&pids)?, 0);
    loop {
        act(&mut fixture, size)?;
        times += 1;
        let after = Usage::of(&pids)?;
        let time = after.time - before.time + fixture.commands.time;
        if time >= MIN_TIME {
            let memory = after.peak - before.peak + fixture.commands.heap;
            return Ok([time.as_secs_f64() * 1000.0 / f64::from(times), memory.max(0.0)]);
        }
    }
}

struct Fixture {
    agents: Vec<Agent>,
    sandbox: Sandbox,
    /// The total time of all commands that were run, and the largest heap among them.
    commands: Usage,
}

impl Fixture {
    /// Sends a text of about `bytes` bytes, made by repeating `unit`.
    fn send_text(&mut self, unit: &str, bytes: usize) -> Result<()> {
        self.send(&unit.repeat(bytes / unit.len()), &[])
    }

    /// Sends a message, and has the recipient read it unless screening withholds it.
    fn send(&mut self, text: &str, files: &[&str]) -> Result<()> {
        let message = json!({"to": self.agents[1].id, "text": text, "files": files});
        let call = self.agents[0].begin("send_message", message)?;
        let sent = self.agents[0].result_or_refusal(call)?;
        if sent["error"] != "withheld" {
            ensure!(sent["error"].is_null(), "{sent}");
            let mail = self.agents[1].call("wait", json!({"timeout_seconds": 600}))?;
            ensure!(mail["messages"][0].is_object(), "nothing came");
        }
        Ok(())
    }

    fn pass_messages(&mut self, messages: usize) -> Result<()> {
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

    fn add_sessions(&mut self, sessions: usize) -> Result<()> {
        while self.agents.len() < sessions {
            self.agents.push(self.sandbox.agent(LOCAL)?);
        }
        Ok(())
    }

    fn fill_folder(&mut self, files: usize) -> Result<()> {
        let folder = self.sandbox.path("folder");
        fs::create_dir(&folder)?;
        Ok((0..files).try_for_each(|n| fs::write(folder.join(format!("{n}.txt")), "A line.\n"))?)
    }

    fn tool(&mut self, name: &str) -> Result<()> {
        self.agents[0].call(name, json!({})).map(drop)
    }

    /// Writes the file that commands get as their standard input.
    fn input(&mut self, start: &str, unit: &str, bytes: usize) -> Result<()> {
        Ok(fs::write(
            self.sandbox.path("input"),
            start.to_owned() + &unit.repeat(bytes / unit.len()),
        )?)
    }

    /// Runs a command and samples its memory until it exits. Its time is read before it is reaped.
    fn command(&mut self, arguments: &[&str]) -> Result<()> {
        let mut command = self.sandbox.recado(LOCAL);
        command.args(arguments).stdin(fs::File::open(self.sandbox.path("input"))?);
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
