//! `doctor`: its findings, one a line, each fault with its fix.

use std::process;

use anyhow::{Result, ensure};
use recado_shim::home::Home;
use recado_shim::printable_line;

use super::output::Output;
use crate::doctor::{self, Finding, Level};
use crate::{daemon, operator, scanner};

pub fn run(home: &Home, out: Output) -> Result<()> {
    scanner::forbid_telemetry()?;
    operator::guard(home, process::id())?;
    daemon::check_own(home)?;
    let findings = doctor::examine(home);
    if out.json {
        out.value(&findings)?;
    } else {
        out.text(&findings.iter().map(words).collect::<String>())?;
    }
    let wrong = findings.iter().filter(|it| it.level == Level::Wrong).count();
    ensure!(wrong == 0, "{wrong} {} wrong", if wrong == 1 { "thing is" } else { "things are" });
    Ok(())
}

fn words(Finding { check, level, finding, fix }: &Finding) -> String {
    let level = match level {
        Level::Ok => "ok",
        Level::Advice => "advice",
        Level::Wrong => "WRONG",
    };
    let fix = fix.as_ref().map(|fix| format!("{:19}fix: {}\n", "", printable_line(fix)));
    format!("{level:8}{check:11}{}\n{}", printable_line(finding), fix.unwrap_or_default())
}
