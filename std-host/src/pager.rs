//! Shows a long text through the pager that the person's own git uses.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::styling::Style;
use recado_sys::signal::termination_flag;
use recado_text::printable;

use crate::output::{Output, uses_colour};

/// Shows lines, each in its style. Their own control characters are escaped. Away from a terminal
/// there is no pager and no style.
pub fn page<'a>(lines: impl Iterator<Item = (Style, &'a str)>, out: Output) -> Result<()> {
    let has_colour = uses_colour();
    let styled = |(style, line)| {
        let style = if has_colour { style } else { Style::new() };
        format!("{style}{}{style:#}\n", printable(line))
    };
    let text: String = lines.map(styled).collect();
    if !io::stdout().is_terminal() {
        return out.text(&text);
    }
    let pager = recado_git::pager().unwrap_or("cat".into());
    let mut command = Command::new("sh");
    // As with git, `less` shows colours and exits if the text fits on the screen.
    command.args(["-c", &pager]).env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    // Ctrl-C is for the pager, which would otherwise be left behind with the terminal.
    let _interrupted = termination_flag()?;
    let mut child = command.stdin(Stdio::piped()).spawn().context("cannot run your pager")?;
    // The person may quit before the end.
    let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    let is_missing = child.wait()?.code() == Some(127);
    ensure!(!is_missing, "there is no pager called `{pager}`; install it, or set PAGER=cat");
    Ok(())
}
