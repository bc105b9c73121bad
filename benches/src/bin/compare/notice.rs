//! Waking an idle agent in a pane, by typing.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use recado_benches::{LOCAL, Stage, run};
use recado_core::Notice;

use crate::Programs;
use crate::table::{Samples, milliseconds, row};
use crate::traffic::{Party, text};

const NOTICES: usize = 21;
/// From the end of a turn until the message.
const REST: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(30);

/// An agent that says when it is idle and what is typed at it, and reads its inbox after each line.
const AGENT: &str = r#"
exec 3>"$2"
call='{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_inbox"}}'
while "$1" hook idle && echo idle >&3 && read -r line; do
    echo "$line" >&3
    "$1" hook busy
    echo "$call" | "$1" mcp >/dev/null
done
"#;

pub fn measure(programs: &Programs) -> Result<()> {
    let mut stage = Stage::new(&programs.recado, &[])?;
    let (script, pipe) = (stage.path("agent.sh"), stage.path("agent.pipe"));
    fs::write(&script, AGENT)?;
    run(Command::new("mkfifo").arg(&pipe))?;
    stage.stop()?;
    let mut settings = File::options().append(true).open(stage.path(LOCAL).join("config.toml"))?;
    let recado = &programs.recado;
    writeln!(settings, "[agents.reader]\ncommand = [\"sh\", {script:?}, {recado:?}, {pipe:?}]")?;
    stage.serve()?;
    stage.await_machine(LOCAL)?;

    let (tell, lines) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(File::open(pipe)?).lines();
        lines.try_for_each(|line| anyhow::Ok(tell.send((Instant::now(), line?))?))
    });
    let hear = |expected: &str| {
        let (time, line) = lines.recv_timeout(PATIENCE).context("the agent has gone silent")?;
        ensure!(line.starts_with(expected), "the agent said {line:?}, and not {expected:?}");
        Ok(time)
    };
    run(stage.recado(LOCAL).args(["run", "reader", "--name", "reader", "--detach"]))?;

    let (mut sender, mut times) = (stage.agent(LOCAL)?, Samples::default());
    for number in 0..NOTICES {
        hear("idle")?;
        thread::sleep(REST);
        let began = Instant::now();
        let send = sender.send("reader", &text(number))?;
        sender.sent(send)?;
        times.add(milliseconds(began, hear(Notice::TEXT)?));
    }
    let (median, worst) = (times.median(), times.percentile(100));
    let measure = "message to notice submitted at an idle prompt";
    let beside = format!("slowest of {NOTICES}: {worst:.0} ms");
    row(measure, format!("{median:.0} ms"), beside, "300 ms", median <= 300.0);
    Ok(())
}
