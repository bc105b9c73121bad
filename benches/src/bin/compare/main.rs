//! Measures Recado against hcom and a baseline, and prints the table of `docs/performance.md`.
//!
//! `benches/run [PART]...` builds and runs it. Load on the machine affects every time, so the
//! compared systems take turns, and only the ratios within one run are meaningful.
//!
//! | module | job |
//! |---|---|
//! | `traffic` | timed and checked messages, between agents of Recado or of hcom |
//! | `hcom` | drives hcom, a similar tool |
//! | `baseline` | the least work that a durable broker can do |
//! | `latency` | the time for one message, and how it changes with sessions and history |
//! | `history` | a store with a million messages |
//! | `consoles` | the same time while many consoles are open |
//! | `delegate` | the time to start a delegate in a new worktree |
//! | `notice` | the time to wake an idle agent in a pane |
//! | `footprint` | start-up times, and the cost of an idle Recado |
//! | `table` | statistics and the printed rows |

mod baseline;
mod consoles;
mod delegate;
mod footprint;
mod hcom;
mod history;
mod latency;
mod notice;
mod table;
mod traffic;

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use recado_benches::{LOCAL, Relay, Sandbox};

use self::hcom::Hcom;
use self::table::{Samples, row};

/// The paths of the programs to measure.
pub struct Programs {
    recado: PathBuf,
    shim: PathBuf,
    hcom: PathBuf,
}

type Part = (&'static str, fn(&Programs) -> Result<()>);

const PARTS: [Part; 9] = [
    ("latency", latency::compare),
    ("throughput", throughput),
    ("consoles", consoles::measure),
    ("delegate", delegate::measure),
    ("notice", notice::measure),
    ("start", footprint::starts),
    ("idle", footprint::idle),
    ("growth", latency::growth),
    ("core", core_step),
];

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [recado, shim, hcom, chosen @ ..] = &arguments[..] else { bail!("run benches/run") };
    let find = |path: &str| fs::canonicalize(path).with_context(|| format!("there is no {path}"));
    let programs = Programs { recado: find(recado)?, shim: find(shim)?, hcom: find(hcom)? };
    let names = PARTS.map(|(name, _)| name);
    ensure!(chosen.iter().all(|it| names.contains(&&**it)), "the parts are {}", names.join(", "));

    table::header();
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            measure(&programs).with_context(|| format!("cannot measure `{name}`"))?;
        }
    }
    Ok(())
}

fn throughput(programs: &Programs) -> Result<()> {
    const AGENTS: usize = 16;
    let (sandbox, hcom) = (Sandbox::new(&programs.recado, &[])?, Hcom::new(&programs.hcom)?);
    let mut ours = (0..AGENTS).map(|_| sandbox.agent(LOCAL)).collect::<Result<Vec<_>>>()?;
    let mut theirs = (0..AGENTS).map(|n| hcom.agent(n)).collect::<Result<Vec<_>>>()?;
    traffic::ring(&mut ours, 100)?;

    let (mut recado, mut peer) = <(Samples, Samples)>::default();
    for _ in 0..5 {
        recado.add(traffic::ring(&mut ours, 500)?);
        peer.add(traffic::ring(&mut theirs, 12)?);
    }
    let (recado, peer) = (recado.median(), peer.median());
    let comparison = format!("{:.1} × hcom's {peer:.0}", recado / peer);
    let measure = format!("messages a second, {AGENTS} agents");
    row(&measure, format!("{recado:.0}"), comparison);
    Ok(())
}

fn core_step(_: &Programs) -> Result<()> {
    const MESSAGES: u32 = 100_000;
    let [few, many] = [10, 1000].map(|sessions| {
        Relay::with(sessions, |relay| {
            let mut rounds = Samples::default();
            for _ in 0..5 {
                let began = Instant::now();
                (0..MESSAGES).for_each(|_| relay.pass());
                rounds.add((began.elapsed() / (MESSAGES * Relay::STEPS)).as_nanos() as f64);
            }
            rounds.median()
        })
    });
    let comparison = format!("{:.2} × that with 10, {few:.0} ns", many / few);
    row("a core step, 1,000 sessions", format!("{many:.0} ns"), comparison);
    Ok(())
}
