//! The time from sending a message until its notice is typed at an idle agent.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use recado_benches::{LOCAL, Sandbox, run};
use recado_core::Notice;

use crate::Programs;
use crate::table::{Samples, milliseconds, row};
use crate::traffic::{Messenger, text};

const NOTICES: usize = 21;
/// The pause between the end of a turn and the next message.
const PAUSE: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(30);

/// A shell script that acts as an agent. It reports when it is idle and each line typed at it, and
/// reads its inbox after each line.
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
    let mut sandbox = Sandbox::new(&programs.recado, &[])?;
    let (script, pipe) = (sandbox.path("agent.sh"), sandbox.path("agent.pipe"));
    fs::write(&script, AGENT)?;
    run(Command::new("mkfifo").arg(&pipe))?;
    sandbox.stop()?;
    let mut settings =
        File::options().append(true).open(sandbox.path(LOCAL).join("config.toml"))?;
    let recado = &programs.recado;
    writeln!(settings, "[agents.reader]\ncommand = [\"sh\", {script:?}, {recado:?}, {pipe:?}]")?;
    sandbox.start_host()?;
    sandbox.await_machine(LOCAL)?;

    let (line_sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(File::open(pipe)?).lines();
        lines.try_for_each(|line| anyhow::Ok(line_sender.send((Instant::now(), line?))?))
    });
    let expect_line = |expected: &str| {
        let (time, line) = lines.recv_timeout(TIMEOUT).context("the agent has gone silent")?;
        ensure!(line.starts_with(expected), "the agent said {line:?}, and not {expected:?}");
        Ok(time)
    };
    run(sandbox.recado(LOCAL).args(["run", "reader", "--name", "reader", "--detach"]))?;

    let (mut sender, mut times) = (sandbox.agent(LOCAL)?, Samples::default());
    for number in 0..NOTICES {
        expect_line("idle")?;
        thread::sleep(PAUSE);
        let began = Instant::now();
        let send = sender.send("reader", &text(number))?;
        sender.finish_send(send)?;
        times.add(milliseconds(began, expect_line(Notice::TEXT)?));
    }
    let (median, worst) = (times.median(), times.percentile(100));
    let measure = "message to notice submitted at an idle prompt";
    let comparison = format!("slowest of {NOTICES}: {worst:.0} ms");
    row(measure, format!("{median:.0} ms"), comparison);
    Ok(())
}
