//! Start-up times, and the memory and processor time of an idle Recado.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use recado_benches::{Agent, LOCAL, Sandbox, Usage};
use serde_json::json;

use crate::Programs;
use crate::hcom::{Hcom, HcomAgent};
use crate::table::{Samples, milliseconds, ratio, row};
use crate::traffic::{self, Messenger, text};

const STARTS: usize = 101;
const IDLE_SESSIONS: usize = 100;
const IDLE: Duration = Duration::from_secs(10);
/// The machine for the shims and hooks under test. They are children of this process, so Recado
/// takes this process for an agent. On the local machine, an agent is not allowed to stop the host.
const MACHINE: &str = "lab";

#[derive(Default)]
struct Costs {
    ready: Samples,
    resident: Samples,
    private: Samples,
    hook: Samples,
}

pub fn starts(programs: &Programs) -> Result<()> {
    let (sandbox, hcom) = (Sandbox::new(&programs.recado, &[MACHINE])?, Hcom::new(&programs.hcom)?);
    let (mut pair, mut peer) = ([hcom.agent(0)?, hcom.agent(1)?], Samples::default());
    let mut ours = [("recado-shim", &programs.shim), ("recado", &programs.recado)]
        .map(|(name, program)| (name, program, Costs::default()));
    for number in 0..STARTS {
        peer.add(start_hcom(&mut pair, number)?);
        for (_, program, costs) in &mut ours {
            start(&sandbox, program, costs)?;
        }
    }
    for (name, _, Costs { ready, resident, private, hook }) in ours {
        let (peer, resident) = (("hcom's start,", peer.median()), resident.median());
        let (figure, private) = (format!("{resident:.1} MiB"), private.median());
        let comparison = format!("{private:.1} MiB of it not shared");
        row(&format!("`{name} mcp`, resident"), figure, comparison);
        ratio(&format!("`{name} mcp`, ready"), ready.median(), peer);
        ratio(&format!("`{name} hook`"), hook.median(), peer);
    }

    let mut agent = sandbox.agent(LOCAL)?;
    let (bytes, characters) =
        (agent.tools()?.to_string().len(), agent.instructions.chars().count());
    row("the tool list", format!("{bytes} bytes"), "");
    row("the instructions", format!("{characters} characters"), "");
    Ok(())
}

/// Samples the time from starting a shim until it has listed its tools, its memory after one call,
/// and the time of a hook.
fn start(sandbox: &Sandbox, program: &Path, costs: &mut Costs) -> Result<()> {
    let began = Instant::now();
    let mut shim = Agent::connect(sandbox.command(MACHINE, program).arg("mcp"))?;
    shim.tools()?;
    costs.ready.add(milliseconds(began, Instant::now()));
    shim.call("list_peers", json!({}))?;
    let usage = Usage::of(&[shim.pid()])?;
    costs.resident.add(usage.resident);
    costs.private.add(usage.heap);

    for state in ["busy", "idle"] {
        let mut hook = sandbox.command(MACHINE, program);
        let began = Instant::now();
        ensure!(
            hook.args(["hook", state]).stderr(Stdio::null()).status()?.success(),
            "a hook failed"
        );
        costs.hook.add(milliseconds(began, Instant::now()));
        // A hook exits with success even if it reaches no guest, so check its effect.
        let you = shim.call("list_peers", json!({}))?["you"].take();
        ensure!(you["state"] == state, "`hook {state}` left the session as {you}");
    }
    Ok(())
}

/// Times from starting `hcom listen` until it has printed a message that was waiting.
fn start_hcom([from, to]: &mut [HcomAgent<'_>; 2], number: usize) -> Result<f64> {
    let send = from.send(&to.address(), &text(number))?;
    from.finish_send(send)?;
    let began = Instant::now();
    let listen = to.listen()?;
    let (arrived_at, texts) = to.finish_listen(listen)?;
    ensure!(texts == [text(number)], "message {number} arrived as {texts:?}");
    Ok(milliseconds(began, arrived_at))
}

pub fn idle(programs: &Programs) -> Result<()> {
    let sandbox = Sandbox::new(&programs.recado, &[])?;
    let mut agents =
        (0..IDLE_SESSIONS).map(|_| sandbox.agent(LOCAL)).collect::<Result<Vec<_>>>()?;
    traffic::ring(&mut agents, 1)?;
    thread::sleep(Duration::from_secs(1));

    let pids = [sandbox.host_pid()?, sandbox.guest_pid(LOCAL)?];
    let before = cpu_time(&pids)?;
    thread::sleep(IDLE);
    let share = 100.0 * cpu_time(&pids)?.saturating_sub(before).div_duration_f64(IDLE);
    let Usage { resident, heap, .. } = Usage::of(&pids)?;
    let measure = format!("idle host and guest, {IDLE_SESSIONS} sessions");
    let comparison = format!("{heap:.1} MiB of it not shared");
    row(&measure, format!("{resident:.1} MiB"), comparison);
    row("the same, share of a core", format!("{share:.3}%"), "");
    Ok(())
}

/// Sums the processor time of these processes' threads in nanoseconds. [`Usage`] has a resolution
/// of only 10 ms.
fn cpu_time(pids: &[u32]) -> Result<Duration> {
    let mut sum = Duration::ZERO;
    for pid in pids {
        for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
            let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
            sum += Duration::from_nanos(counts.split(' ').next().context("no counts")?.parse()?);
        }
    }
    Ok(sum)
}
