//! Times a 4 GiB file transfer between two socket machines while other messages flow, and compares
//! it with `cp`.
//!
//! Run it with `cargo run -p recado-benches --bin files`. It measures the `recado` that
//! `$RECADO_PROGRAM` names, or else makes a release build. It needs 8 GiB free in `/tmp`, and
//! cleans up after itself.
//!
//! Given a folder of text files, it sends that instead, which shows the cost of screening them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use recado_benches::{Agent, Sandbox, Usage, percentile, program, run};
use recado_core::limits::FILE_BYTES;
use serde_json::{Value, json};

const ROUNDS: usize = 3;
/// The pause between two small messages.
const PAUSE: Duration = Duration::from_millis(20);

fn main() -> Result<()> {
    let sandbox = Sandbox::new(&program()?, &["a", "b"])?;
    let (mut sender, mut recipient) = (sandbox.agent("a")?, sandbox.agent("b")?);
    if let Some(folder) = env::args_os().nth(1) {
        return send_folder(&mut sender, &mut recipient, &fs::canonicalize(folder)?);
    }
    let (file, copy) = (sandbox.path("a/big"), sandbox.path("b/copy"));
    fill(&file)?;
    settle(&file)?;

    let quiet = (0..200).map(|_| ping(&mut recipient, &mut sender)).collect::<Result<_>>()?;
    let daemons = [
        ("sending guest", sandbox.guest_pid("a")?),
        ("receiving guest", sandbox.guest_pid("b")?),
        ("host", sandbox.host_pid()?),
    ];
    let before = daemons.map(|(_, pid)| Usage::of(&[pid]));
    let (mut busy, mut ratios) = (Vec::new(), [Vec::new(), Vec::new()]);
    println!("round      cp   cp+sync    recado");
    for round in 1..=ROUNDS {
        let began = settle(&file)?;
        run(Command::new("cp").arg("--reflink=never").args([&file, &copy]))?;
        let cached = began.elapsed().as_secs_f64();
        File::open(&copy)?.sync_all()?;
        let synced = began.elapsed().as_secs_f64();
        fs::remove_file(&copy)?;

        let began = settle(&file)?;
        let received = send(&mut sender, &mut recipient, &file, &mut busy)?;
        let sent = began.elapsed().as_secs_f64();
        run(Command::new("cmp").args([&file, &received]))?;
        fs::remove_file(received)?;

        println!("{round:5} {cached:6.2}s {synced:8.2}s {sent:8.2}s");
        ratios.iter_mut().zip([cached, synced]).for_each(|(all, cp)| all.push(cp / sent));
    }

    let [cached, synced] = ratios.map(|ratios| percentile(&ratios, 50));
    println!("median speed: {cached:.2} of cp, {synced:.2} of cp+sync (Recado syncs)");
    for ((name, pid), before) in daemons.into_iter().zip(before) {
        println!("added memory, {name}: {:.1} MiB", Usage::of(&[pid])?.peak - before?.resident);
    }
    print_pings(quiet, busy);
    Ok(())
}

fn send_folder(sender: &mut Agent, recipient: &mut Agent, folder: &Path) -> Result<()> {
    let quiet = (0..200).map(|_| ping(recipient, sender)).collect::<Result<_>>()?;
    let mut busy = Vec::new();
    for round in 1..=ROUNDS {
        let began = Instant::now();
        send(sender, recipient, folder, &mut busy)?;
        println!("round {round}: {:.2} s", began.elapsed().as_secs_f64());
    }
    print_pings(quiet, busy);
    Ok(())
}

fn print_pings(quiet: Vec<f64>, busy: Vec<f64>) {
    for (when, times) in [("quiet", quiet), ("during the copy", busy)] {
        let [median, p99, worst] = [50, 99, 100].map(|rank| percentile(&times, rank));
        let count = times.len();
        println!(
            "{count} messages, {when}: p50 {median:.1} ms, p99 {p99:.1} ms, max {worst:.1} ms"
        );
    }
}

/// Writes a file with no holes and no two identical blocks.
fn fill(path: &Path) -> Result<()> {
    let mut block = vec![0; 1 << 20];
    File::open("/dev/urandom")?.read_exact(&mut block)?;
    let mut file = File::create(path)?;
    for number in 0..FILE_BYTES >> 20 {
        block[..8].copy_from_slice(&number.to_le_bytes());
        file.write_all(&block)?;
    }
    Ok(())
}

/// Gives each measurement the same starting point: no dirty pages, and the file in the page cache.
fn settle(file: &Path) -> Result<Instant> {
    run(Command::new("sync").arg("--file-system").arg(file))?;
    run(Command::new("cat").arg(file))?;
    Ok(Instant::now())
}

/// Sends the file. Until it arrives, times small messages in the other direction through the same
/// processes.
fn send(
    sender: &mut Agent,
    recipient: &mut Agent,
    file: &Path,
    times: &mut Vec<f64>,
) -> Result<PathBuf> {
    let began = Instant::now();
    let call = sender
        .begin("send_message", json!({"to": recipient.id, "text": "Big.", "files": [file]}))?;
    loop {
        times.push(ping(recipient, sender)?);
        let inbox = recipient.call("read_inbox", json!({}))?;
        if let Some(path) = inbox["messages"][0]["files"][0].as_str() {
            return sender.finish(call).map(|_| path.into());
        }
        ensure!(began.elapsed() < Duration::from_secs(600), "the file did not arrive");
        thread::sleep(PAUSE);
    }
}

/// Returns the milliseconds from sending a small message until it has been read.
fn ping(from: &mut Agent, to: &mut Agent) -> Result<f64> {
    let began = Instant::now();
    from.call("send_message", json!({"to": to.id, "text": "x".repeat(300)}))?;
    let mail = to.call("wait", json!({}))?;
    let is_ping = |message: &Value| message["kind"] == "message";
    ensure!(mail["messages"].as_array().is_some_and(|all| all.iter().any(is_ping)), "{mail}");
    Ok(began.elapsed().as_secs_f64() * 1000.0)
}
