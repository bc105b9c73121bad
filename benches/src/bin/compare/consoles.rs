//! What open consoles cost the agents: the latency of a message with twenty of them, and with none.

use std::process::Command;

use anyhow::Result;
use recado_benches::{LOCAL, Sandbox, output, run, until};

use crate::Programs;
use crate::table::{Samples, ratio};
use crate::traffic::{self, pass};

const PANES: usize = 200;
const CONSOLES: usize = 20;
const ROUNDS: usize = 4;
const MESSAGES: usize = 500;

/// The first session's screen keeps changing, and every console previews it. The others are still.
const AGENTS: &str = r#"
[agents.busy]
command = ["sh", "-c", "while sleep 0.1; do echo tick $((n += 1)); done"]
[agents.still]
command = ["cat"]
"#;

pub fn measure(programs: &Programs) -> Result<()> {
    let sandbox = Sandbox::with_settings(&programs.recado, &[], AGENTS)?;
    for number in 0..PANES {
        let (agent, name) = (if number == 0 { "busy" } else { "still" }, format!("pane-{number}"));
        run(sandbox.recado(LOCAL).args(["run", agent, "--detach", "--name", &name]))?;
    }
    let mut pair = [sandbox.agent(LOCAL)?, sandbox.agent(LOCAL)?];
    traffic::ring(&mut pair, 200)?;

    let [mut without, mut with] = <[Samples; 2]>::default();
    for _ in 0..ROUNDS {
        let mut sample = |times: &mut Samples| {
            (0..MESSAGES).try_for_each(|it| pass(&mut pair, it).map(|time| times.add(time)))
        };
        sample(&mut without)?;
        let sampled = open_consoles(&sandbox, programs).and_then(|()| sample(&mut with));
        run(sandbox.own_tmux().arg("kill-server")).and(sampled)?;
        until("tmux to exit", || Ok(run(sandbox.own_tmux().arg("list-sessions")).is_err()))?;
    }
    let measure = format!("p50 with {CONSOLES} consoles open on {PANES} panes");
    ratio(&measure, with.median(), ("that with none,", without.median()));
    ratio("the same, p99", with.percentile(99), ("that with none,", without.percentile(99)));
    Ok(())
}

/// Opens each console in a terminal of 200x50, and waits until it shows the preview.
fn open_consoles(sandbox: &Sandbox, programs: &Programs) -> Result<()> {
    let tmux = |arguments: &[&str]| -> Command {
        let mut tmux = sandbox.own_tmux();
        tmux.args(arguments);
        tmux
    };
    for name in (0..CONSOLES).map(|number| format!("console-{number}")) {
        let open = ["new-session", "-d", "-x", "200", "-y", "50", "-s", &name];
        run(tmux(&open).arg(&programs.recado).arg("ui"))?;
        let screen = || output(&mut tmux(&["capture-pane", "-p", "-t", &format!("={name}:")]));
        until("a console to show the preview", || Ok(screen()?.contains("tick")))?;
    }
    Ok(())
}
