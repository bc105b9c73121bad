//! Times a landing beside the git commands that a person would type for it, and the search for coming
//! conflicts among eight delegates, in a repository of 20,000 files.
//!
//! Run it with `cargo run -p recado-benches --bin landing`. It measures the `recado` that
//! `$RECADO_PROGRAM` names, or else builds one. With the argument `conflicts` it skips the landings.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use recado_benches::{LOCAL, Sandbox, Usage, percentile, program, run, source_file};
use recado_scripted_agent::{ScriptedAgent, profile};
use serde_json::{Value, json};

const FILES: usize = 20_000;
const ROUNDS: usize = 7;
const DELEGATES: usize = 8;

/// How long nothing changes while processor time is counted.
const IDLE: Duration = Duration::from_secs(10);

/// What a person types to land the branch `bare` and tidy up, with no checks and with them.
const PLAIN: &str = "git merge -q --no-edit bare";
const CHECKED: &str =
    "git worktree add -q --detach ../scratch main; git -C ../scratch merge -q --no-edit bare
    git merge -q --ff-only $(git -C ../scratch rev-parse HEAD); git worktree remove ../scratch";
const TIDY: &str = "git worktree remove ../bare; git branch -q -d bare";

struct Bench {
    sandbox: Sandbox,
    repository: PathBuf,
    lead: ScriptedAgent,
    /// How many files have been edited. No file is edited twice, unless that is the point.
    edits: usize,
}

fn main() -> Result<()> {
    let mut bench = Bench::new(&program()?)?;
    if env::args().any(|it| it == "conflicts") {
        return bench.look_for_conflicts();
    }
    println!("landing 10 changed files into a branch that has moved; medians of {ROUNDS}");
    println!("                                          git   recado  ratio");
    for (name, commands) in [("no checks", PLAIN), ("checks = true", CHECKED)] {
        let rounds = (0..ROUNDS).map(|_| Ok([bench.land_by_hand(commands)?, bench.land()?]));
        let rounds: Vec<_> = rounds.collect::<Result<_>>()?;
        for (part, until) in ["the target has moved", "all is tidied up"].into_iter().enumerate() {
            let [git, recado] = [0, 1]
                .map(|by| percentile(&Vec::from_iter(rounds.iter().map(|it| it[by][part])), 50));
            println!("{name:13}, {until:21} {git:6.3} s {recado:6.3} s  {:5.2}", recado / git);
        }
        fs::write(bench.repository.join(".recado.toml"), "checks = [['true']]")?;
        run(bench.sandbox.recado(LOCAL).args(["trust", "--yes"]).arg(&bench.repository))?;
    }
    bench.look_for_conflicts()
}

fn call(agent: &ScriptedAgent, tool: &str, arguments: Value) -> Result<Value> {
    let result = agent.begin(tool, arguments)?.result()?;
    ensure!(!result.refused, "{tool} was refused: {}", result.text);
    Ok(result.json)
}

fn next_agent(sandbox: &Sandbox) -> Result<ScriptedAgent> {
    for _ in 0..6000 {
        match ScriptedAgent::claim(&sandbox.path("agents"))? {
            Some(agent) => return Ok(agent),
            None => thread::sleep(Duration::from_millis(10)),
        }
    }
    anyhow::bail!("no agent has started")
}

/// Replaces one line of a file.
fn edit(checkout: &Path, number: usize, line: usize, text: &str) -> Result<()> {
    let path = checkout.join(source_file(number));
    let old = fs::read_to_string(&path)?;
    let lines = old.lines().enumerate().map(|(at, old)| if at == line { text } else { old });
    Ok(fs::write(path, lines.collect::<Vec<_>>().join("\n") + "\n")?)
}

impl Bench {
    fn new(recado: &Path) -> Result<Self> {
        let sandbox = Sandbox::new(recado, &[])?;
        let (repository, sockets) = (sandbox.repository("project", FILES)?, sandbox.path("agents"));
        fs::create_dir(&sockets)?;
        let settings = sandbox.path(LOCAL).join("config.toml");
        fs::write(
            &settings,
            fs::read_to_string(&settings)? + &profile("scripted", recado, &sockets, "prompts"),
        )?;
        run(sandbox.recado(LOCAL).args(["run", "scripted", "--detach", "--dir"]).arg(&repository))?;
        Ok(Self { lead: next_agent(&sandbox)?, sandbox, repository, edits: DELEGATES })
    }

    fn shell(&self, lines: &str) -> Result<()> {
        run(self.sandbox.command(LOCAL, "sh").args(["-ec", lines]).current_dir(&self.repository))
    }

    fn edit_files(&mut self, checkout: &Path, count: usize) -> Result<()> {
        self.edits += count;
        (self.edits - count..self.edits).try_for_each(|number| edit(checkout, number, 0, "edited"))
    }

    /// Starts a delegate that edits ten files. Returns its delegation's id, itself and its worktree.
    fn delegate(&mut self) -> Result<(String, ScriptedAgent, PathBuf)> {
        let job =
            call(&self.lead, "delegate", json!({"title": "Job", "brief": self.edits.to_string()}))?;
        let worker = next_agent(&self.sandbox)?;
        call(&worker, "read_inbox", json!({}))?;
        let folder = worker.info()?.folder;
        self.edit_files(&folder, 10)?;
        Ok((job["delegation_id"].as_str().context("no id")?.into(), worker, folder))
    }

    /// Commits to `main`, and runs a command that lands. Returns the seconds until `main` has moved,
    /// and until the command has ended.
    fn time_landing(&mut self, command: &str) -> Result<[f64; 2]> {
        self.edit_files(&self.repository.clone(), 1)?;
        // git reads again every file that is as new as the index, until it has rewritten that.
        self.shell("git commit -qam Mine; sync; sleep 1; git status -s")?;
        let tip = || fs::read(self.repository.join(".git/refs/heads/main")).ok();
        let (before, began) = (tip(), Instant::now());
        let mut shell = self.sandbox.command(LOCAL, "sh");
        let mut child = shell.args(["-ec", command]).current_dir(&self.repository).spawn()?;
        while tip() == before && child.try_wait()?.is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        let moved = began.elapsed();
        ensure!(child.wait()?.success() && tip() != before, "`{command}` landed nothing");
        Ok([moved, began.elapsed()].map(|it| it.as_secs_f64()))
    }

    fn land_by_hand(&mut self, commands: &str) -> Result<[f64; 2]> {
        self.shell("git worktree add -q -b bare ../bare; sleep 1")?;
        self.edit_files(&self.sandbox.path("bare"), 10)?;
        self.shell("git -C ../bare commit -qam Theirs")?;
        self.time_landing(&format!("{commands}; {TIDY}"))
    }

    fn land(&mut self) -> Result<[f64; 2]> {
        let (id, worker, folder) = self.delegate()?;
        self.shell("sleep 1")?;
        call(&worker, "deliver", json!({"summary": "Done."}))?;
        call(&self.lead, "read_inbox", json!({}))?;
        let recado = self.sandbox.recado(LOCAL);
        let times =
            self.time_landing(&format!("'{}' merge {id}", recado.get_program().display()))?;
        ensure!(!folder.exists(), "the worktree was kept");
        Ok(times)
    }

    /// Every delegate edits a line of its own in one file, so all 28 pairs have to be merged. In each
    /// round two of them also conflict, and the time is from a report until they are warned.
    fn look_for_conflicts(&mut self) -> Result<()> {
        let workers: Vec<_> = (0..DELEGATES).map(|_| self.delegate()).collect::<Result<_>>()?;
        // An agent takes at least this long to start and make its first edit.
        thread::sleep(Duration::from_secs(2));
        println!(
            "\nfrom a report to the warning, among {DELEGATES} delegates with uncommitted edits"
        );
        for (round, pair) in workers.chunks(2).enumerate() {
            let is_shared = round >= 2;
            for (number, (.., folder)) in workers.iter().enumerate().filter(|_| is_shared) {
                edit(folder, 0, 5 * number, &format!("round {round}"))?;
            }
            pair.iter().try_for_each(|(id, _, folder)| edit(folder, 1 + round, 0, id))?;
            let began = Instant::now();
            call(&pair[0].1, "report", json!({"text": "Under way."}))?;
            let mail = call(&pair[1].1, "wait", json!({}))?;
            ensure!(mail.to_string().contains(&source_file(1 + round)), "no warning: {mail}");
            let pairs =
                if is_shared { "all 28 pairs share a file" } else { "one pair shares a file" };
            println!("  {pairs}: {:.2} s", began.elapsed().as_secs_f64());
        }
        let guest = self.sandbox.guest_pid(LOCAL)?;
        // These are the faults of the children that the guest has waited for, so any git changes them.
        let children = || {
            Some(
                fs::read_to_string(format!("/proc/{guest}/stat"))
                    .ok()?
                    .split(' ')
                    .nth(10)?
                    .to_owned(),
            )
        };
        thread::sleep(Duration::from_secs(2));
        let (before, ran_before) = (Usage::time_of(guest)?, children());
        thread::sleep(IDLE);
        let (used, ran) =
            ((Usage::time_of(guest)? - before).as_secs_f64(), children() != ran_before);
        println!(
            "in {} s with no change, the guest used {used:.2} s, and ran a program: {ran}",
            IDLE.as_secs()
        );
        Ok(())
    }
}
