//! What starting, and doing nothing, cost.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use recado_benches::{Agent, LOCAL, Stage, Usage};
use serde_json::json;

use crate::Programs;
use crate::hcom::{Hcom, Member};
use crate::table::{Samples, milliseconds, ratio, row};
use crate::traffic::{self, Party, text};

const STARTS: usize = 101;
const IDLE_SESSIONS: usize = 100;
const IDLE: Duration = Duration::from_secs(10);
/// Its shims and hooks are children of this process, which so becomes an agent. On the host's own
/// machine, it could then no longer stop the host.
const MACHINE: &str = "lab";

#[derive(Default)]
struct Costs {
    ready: Samples,
    resident: Samples,
    private: Samples,
    hook: Samples,
}

pub fn starts(programs: &Programs) -> Result<()> {
    let (stage, hcom) = (Stage::new(&programs.recado, &[MACHINE])?, Hcom::new(&programs.hcom)?);
    let (mut pair, mut peer) = ([hcom.agent(0)?, hcom.agent(1)?], Samples::default());
    let mut ours = [("recado-shim", &programs.shim), ("recado", &programs.recado)]
        .map(|(name, program)| (name, program, Costs::default()));
    for number in 0..STARTS {
        peer.add(start_hcom(&mut pair, number)?);
        for (_, program, costs) in &mut ours {
            start(&stage, program, costs)?;
        }
    }
    for (name, _, Costs { ready, resident, private, hook }) in ours {
        let (peer, resident) = (("hcom's start,", peer.median()), resident.median());
        let (figure, private) = (format!("{resident:.1} MiB"), private.median());
        let beside = format!("{private:.1} MiB of it not shared");
        row(&format!("`{name} mcp`, resident"), figure, beside, "6 MiB", resident <= 6.0);
        ratio(&format!("`{name} mcp`, ready"), ready.median(), peer, 0.5);
        ratio(&format!("`{name} hook`"), hook.median(), peer, 0.5);
    }

    let mut agent = stage.agent(LOCAL)?;
    let (bytes, characters) =
        (agent.tools()?.to_string().len(), agent.instructions.chars().count());
    row("the tool list", format!("{bytes} bytes"), "", "8,000", bytes < 8000);
    row("the instructions", format!("{characters} characters"), "", "2,000", characters < 2000);
    Ok(())
}

/// From starting a shim until it has listed its tools; what it holds after a call; and a hook.
fn start(stage: &Stage, program: &Path, costs: &mut Costs) -> Result<()> {
    let began = Instant::now();
    let mut shim = Agent::greet(stage.command(MACHINE, program).arg("mcp"))?;
    shim.tools()?;
    costs.ready.add(milliseconds(began, Instant::now()));
    shim.call("list_peers", json!({}))?;
    let usage = Usage::of(&[shim.process()])?;
    costs.resident.add(usage.resident);
    costs.private.add(usage.heap);

    for state in ["busy", "idle"] {
        let mut hook = stage.command(MACHINE, program);
        let began = Instant::now();
        ensure!(
            hook.args(["hook", state]).stderr(Stdio::null()).status()?.success(),
            "a hook failed"
        );
        costs.hook.add(milliseconds(began, Instant::now()));
        // A hook that reaches nobody succeeds too.
        let you = shim.call("list_peers", json!({}))?["you"].take();
        ensure!(you["state"] == state, "`hook {state}` left the session as {you}");
    }
    Ok(())
}

/// From starting a listener until it has printed a message that was waiting.
fn start_hcom([from, to]: &mut [Member<'_>; 2], number: usize) -> Result<f64> {
    let send = from.send(&to.address(), &text(number))?;
    from.sent(send)?;
    let began = Instant::now();
    let listen = to.listen()?;
    let (came, texts) = to.heard(listen)?;
    ensure!(texts == [text(number)], "message {number} arrived as {texts:?}");
    Ok(milliseconds(began, came))
}

pub fn idle(programs: &Programs) -> Result<()> {
    let stage = Stage::new(&programs.recado, &[])?;
    let mut agents = (0..IDLE_SESSIONS).map(|_| stage.agent(LOCAL)).collect::<Result<Vec<_>>>()?;
    traffic::ring(&mut agents, 1)?;
    thread::sleep(Duration::from_secs(1));

    let pids = [stage.host()?, stage.guest(LOCAL)?];
    let before = running(&pids)?;
    thread::sleep(IDLE);
    let share = 100.0 * running(&pids)?.saturating_sub(before).div_duration_f64(IDLE);
    let Usage { resident, heap, .. } = Usage::of(&pids)?;
    let measure = format!("idle host and guest, {IDLE_SESSIONS} sessions");
    let beside = format!("{heap:.1} MiB of it not shared");
    row(&measure, format!("{resident:.1} MiB"), beside, "25 MiB", resident <= 25.0);
    row("the same, share of a core", format!("{share:.3}%"), "", "0.1%", share < 0.1);
    Ok(())
}

/// How long the threads of these processes have run. [`Usage`] counts only whole hundredths.
fn running(pids: &[u32]) -> Result<Duration> {
    let mut sum = Duration::ZERO;
    for pid in pids {
        for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
            let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
            sum += Duration::from_nanos(counts.split(' ').next().context("no counts")?.parse()?);
        }
    }
    Ok(sum)
}
