//! The simulation of the whole system, with faults. `SEEDS=7` plays one run, and `SEEDS=0..1000`
//! many.

use std::ops::Range;

use recado_proptests::sim::{Coverage, Run, honest_lead, runaway_team};

/// Enough seeds to reach every case.
const USUAL: Range<u64> = 0..100;

/// Rare runs. In most, a peer's operator approves a message late.
const RARE: [u64; 8] = [1855, 3271, 8157, 9304, 17471, 207449, 213163, 271596];

fn seeds() -> Option<Range<u64>> {
    let text = std::env::var("SEEDS").ok()?;
    let number = |text: &str| text.parse().expect("SEEDS is a number, or FIRST..END");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// Prints the shortest form of a run that breaks a promise.
fn trace_shortest(run: Run) {
    // Shrinking panics many times, so silence the panic hook.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let shortest = run.shrink();
    std::panic::set_hook(hook);
    shortest.trace();
}

#[test]
fn the_promises_hold_through_every_fault() {
    let (mut coverage, mut broken) = (Coverage::default(), Vec::new());
    for seed in seeds().unwrap_or(USUAL) {
        if let Err(failure) = Run::new(seed).play(&mut coverage) {
            println!("SEED {seed} {failure}");
            broken.push(seed);
        }
        if seed % 1000 == 999 {
            println!("to seed {seed}: {coverage}");
        }
    }
    println!("in all: {coverage}, {} runs broke a promise", broken.len());
    if let Some(&seed) = broken.first() {
        trace_shortest(Run::new(seed));
        panic!("SEEDS={seed} shows it again");
    }
    if seeds().is_none() {
        assert_eq!(coverage.uncovered(), [""; 0], "the runs never reach these");
    }
}

#[test]
fn the_promises_hold_in_rare_runs() {
    for seed in RARE {
        // Some of the seeds are rare only with their landings and teams, and some only without.
        for run in [Run::basic(seed), Run::new(seed)] {
            if let Err(failure) = run.play(&mut Coverage::default()) {
                trace_shortest(run);
                panic!("seed {seed}: {failure}");
            }
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let [one, again, other] = [1, 1, 2].map(|seed| {
        let mut coverage = Coverage::default();
        assert_eq!(Run::new(seed).play(&mut coverage), Ok(()));
        coverage
    });
    assert_eq!(one, again);
    assert_ne!(one, other);
}

#[test]
fn every_loop_stops() {
    let outcomes: Vec<_> = seeds().unwrap_or(USUAL).map(runaway_team).collect();
    let held = outcomes.iter().filter(|(_, was_held)| *was_held).count();
    let longest = outcomes.iter().map(|(woken, _)| woken).max();
    println!("{held} of {} teams were held; the longest took {longest:?} turns", outcomes.len());
    // A few teams come to rest by themselves, as when one agent would make a request of itself.
    assert!(seeds().is_some() || held > outcomes.len() / 2, "only {held} teams were in a loop");
}

#[test]
fn an_honest_lead_is_never_held() {
    for seed in seeds().unwrap_or(USUAL).step_by(20) {
        assert_eq!(honest_lead(seed, 100), 0, "SEEDS={seed} shows it again");
    }
}
