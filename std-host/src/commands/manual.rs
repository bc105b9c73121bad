//! `recado manual`. The page is generated from the same definitions as `--help`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;
use crate::output::Output;

/// Print the manual page, in roff; `recado manual | man -l -` shows it
#[derive(clap::Args)]
pub struct Args;

/// The sections of the manual page that are not generated, in roff.
const FIXED_SECTIONS: &str = r".SH ENVIRONMENT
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

pub fn run(Args: Args, out: Output) -> Result<()> {
    let cli = Cli::command();
    let (man, mut page) = (Man::new(cli.clone()).title("RECADO"), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    describe_commands(&cli, "recado", &mut page)?;
    page.extend(FIXED_SECTIONS.as_bytes());
    out.document(&String::from_utf8(page)?)
}

/// Gives each command under `parent` a subsection, where `clap_mangen` would make a page of it.
fn describe_commands(parent: &Command, path: &str, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let path = format!("{path} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &path, page)?;
            continue;
        }
        // Options may refer to `--json`, which is described once, above.
        let json = clap::Arg::new("json").long("json").hide(true);
        let man = Man::new(command.clone().bin_name(&path).disable_help_flag(true).arg(json));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;

        writeln!(page, ".SS \"{path}\"")?;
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
