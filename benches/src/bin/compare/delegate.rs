//! The time from `delegate` until the new agent's process runs, beside the commands that a person would
//! type for it.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};
use recado_benches::{Agent, LOCAL, Sandbox, run};
use serde_json::json;

use crate::Programs;
use crate::table::{Samples, milliseconds, ratio};

const FILES: usize = 1000;
const ROUNDS: usize = 21;

/// The agent says that it has started by opening a named pipe.
const AGENT: &str = r#"echo >"$HOME/started"; exec cat"#;
const BY_HAND: &str = r#"git worktree add -q -b "$1" "../$1" && tmux -S "$HOME/own.sock" new-window -d -c "$HOME/$1" sh -c "$2""#;

pub fn measure(programs: &Programs) -> Result<()> {
    let settings = format!("[agents.starter]\ncommand = ['sh', '-c', '{AGENT}']\n");
    let sandbox = Sandbox::with_settings(&programs.recado, &[], &settings)?;
    let (repository, pipe) = (sandbox.repository("project", FILES)?, sandbox.path("started"));
    run(sandbox.command(LOCAL, "mkfifo").arg(&pipe))?;
    let mut lead = Agent::connect(sandbox.shim(LOCAL).current_dir(&repository))?;
    run(sandbox.own_tmux().args(["new-session", "-d", "cat"]))?;

    let [mut recado, mut by_hand] = <[Samples; 2]>::default();
    let rounds = (0..ROUNDS).try_for_each(|round| {
        // Neither should pay for writing the other's files to the disk.
        run(&mut sandbox.command(LOCAL, "sync"))?;
        let (mut shell, began) = (sandbox.command(LOCAL, "sh"), Instant::now());
        shell.args(["-c", BY_HAND, "sh", &format!("job-{round}"), AGENT]);
        run(shell.current_dir(&repository))?;
        fs::read(&pipe)?;
        by_hand.add(milliseconds(began, Instant::now()));

        run(&mut sandbox.command(LOCAL, "sync"))?;
        let job = json!({"title": "Job", "brief": format!("Job {round}."), "tool": "starter"});
        let began = Instant::now();
        let job = lead.call("delegate", job)?;
        job["branch"].as_str().with_context(|| format!("there is no worktree: {job}"))?;
        fs::read(&pipe)?;
        recado.add(milliseconds(began, Instant::now()));
        lead.call("cancel", json!({"delegation_id": job["delegation_id"]})).map(drop)
    });
    run(sandbox.own_tmux().arg("kill-server")).and(rounds)?;
    let other = ("`git worktree add` and a tmux window,", by_hand.median());
    ratio("`delegate` to the agent's process started, 1,000 files", recado.median(), other);
    Ok(())
}
