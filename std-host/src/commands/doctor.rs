//! `recado doctor`

use std::process;

use anyhow::{Result, ensure};
use recado_ipc::home::Home;
use recado_supervisor::require_operator;
use recado_text::printable_line;

use crate::doctor::{self, Finding, Level};
use crate::output::Output;

/// Say what is wrong and how to fix it; starts nothing
#[derive(clap::Args)]
pub struct Args;

pub fn run(Args: Args, home: &Home, out: Output) -> Result<()> {
    recado_scanner::forbid_telemetry()?;
    require_operator(home, process::id())?;
    recado_supervisor::check_not_remote(home)?;
    let findings = doctor::run_checks(home);
    if out.json {
        out.value(&findings)?;
    } else {
        out.text(&findings.iter().map(describe).collect::<String>())?;
    }
    let wrong = findings.iter().filter(|it| it.level == Level::Wrong).count();
    ensure!(wrong == 0, "{wrong} {} wrong", if wrong == 1 { "thing is" } else { "things are" });
    Ok(())
}

fn describe(Finding { check, level, finding, fix }: &Finding) -> String {
    let level = match level {
        Level::Ok => "ok",
        Level::Advice => "advice",
        Level::Wrong => "WRONG",
    };
    let fix = fix.as_ref().map(|fix| format!("{:19}fix: {}\n", "", printable_line(fix)));
    format!("{level:8}{check:11}{}\n{}", printable_line(finding), fix.unwrap_or_default())
}
