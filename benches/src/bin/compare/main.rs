//! Measures Recado beside hcom and the floor, and prints the table of `docs/performance.md`.
//!
//! `benches/run [PART]...` builds and runs it. Load moves every time here, so what is compared
//! takes turns, and only the ratios within one run count.
//!
//! | module | job |
//! |---|---|
//! | `traffic` | messages between agents of either kind, timed and checked |
//! | `hcom`, `floor` | the peer, and the least that any durable broker has to do |
//! | `latency` | one message at a time: as it is, among many sessions, and after a long history |
//! | `history` | a store with a million messages |
//! | `notice` | waking an idle agent in a pane |
//! | `footprint` | what starting, and doing nothing, cost |
//! | `table` | the rows, and the arithmetic behind them |

mod floor;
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
use recado_benches::{LOCAL, Relay, Stage};

use self::hcom::Hcom;
use self::table::{Samples, row};

/// What is measured.
pub struct Programs {
    recado: PathBuf,
    shim: PathBuf,
    hcom: PathBuf,
}

type Part = (&'static str, fn(&Programs) -> Result<()>);

const PARTS: [Part; 7] = [
    ("latency", latency::beside_others),
    ("throughput", throughput),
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

    table::begin();
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            measure(&programs).with_context(|| format!("cannot measure `{name}`"))?;
        }
    }
    Ok(())
}

fn throughput(programs: &Programs) -> Result<()> {
    const AGENTS: usize = 16;
    let (stage, hcom) = (Stage::new(&programs.recado, &[])?, Hcom::new(&programs.hcom)?);
    let mut ours = (0..AGENTS).map(|_| stage.agent(LOCAL)).collect::<Result<Vec<_>>>()?;
    let mut theirs = (0..AGENTS).map(|n| hcom.agent(n)).collect::<Result<Vec<_>>>()?;
    traffic::ring(&mut ours, 100)?;

    let (mut recado, mut peer) = <(Samples, Samples)>::default();
    for _ in 0..5 {
        recado.add(traffic::ring(&mut ours, 500)?);
        peer.add(traffic::ring(&mut theirs, 12)?);
    }
    let (recado, peer) = (recado.median(), peer.median());
    let beside = format!("{:.1} × hcom's {peer:.0}", recado / peer);
    let measure = format!("messages a second, {AGENTS} agents");
    row(&measure, format!("{recado:.0}"), beside, "40 ×", recado >= 40.0 * peer);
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
    let beside = format!("{few:.0} ns with 10");
    row("a core step, 1,000 sessions", format!("{many:.0} ns"), beside, "1 µs", many <= 1000.0);
    Ok(())
}
