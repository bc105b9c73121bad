//! The manual page and the shells' completions. Both are made from `arguments`, as `--help` is.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use serde_json::json;

use super::arguments::CommandLine;
use super::output::Output;

/// The sections of the manual page that the command line does not know of, in roff.
const CLOSING: &str = r".SH ENVIRONMENT
.TP
.B RECADO_HOME
The Recado folder; by default \fI\(ti/.recado\fR.
.SH FILES
.TP
.I $RECADO_HOME/config.toml
The settings. None is needed, and a change applies without a restart.
.TP
.IR $RECADO_HOME/host.log , \ guest.log
The logs.
.SH EXIT STATUS
0 on success. Otherwise the cause is on standard error.
.SH SEE ALSO
.BR tmux (1),
.BR git\-worktree (1),
and the pages in \fIdocs\fR, which the release archive puts in \fIshare/doc/recado\fR.
";

pub fn completions(shell: Shell, out: Output) -> Result<()> {
    // The generators would offer hidden commands too.
    let whole = CommandLine::command();
    let mut offered = Command::new("recado")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(visible(&whole));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "recado", &mut script);
    print(script, out)
}

pub fn manual(out: Output) -> Result<()> {
    let whole = CommandLine::command();
    let (man, mut page) = (Man::new(whole.clone()).title("RECADO"), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    describe_commands(&whole, "recado", &mut page)?;
    page.extend(CLOSING.as_bytes());
    print(page, out)
}

/// Gives each command under `parent` a subsection, where `clap_mangen` would make a page of it.
fn describe_commands(parent: &Command, typed: &str, page: &mut Vec<u8>) -> io::Result<()> {
    for command in visible(parent) {
        let typed = format!("{typed} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &typed, page)?;
            continue;
        }
        // Options may refer to `--json`, which is described once, above.
        let json = clap::Arg::new("json").long("json").hide(true);
        let man = Man::new(command.clone().bin_name(&typed).disable_help_flag(true).arg(json));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;

        writeln!(page, ".SS \"{typed}\"")?;
        for line in String::from_utf8_lossy(&sections).lines() {
            match line {
                ".SH DESCRIPTION" => writeln!(page, ".PP")?,
                _ if line.starts_with(".SH") => {}
                _ => writeln!(page, "{line}")?,
            }
        }
    }
    Ok(())
}

fn visible(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| !command.is_hide_set())
}

fn print(text: Vec<u8>, out: Output) -> Result<()> {
    let text = String::from_utf8(text)?;
    out.result(&json!({ "text": text }), |_| text.trim_end().to_owned())
}
