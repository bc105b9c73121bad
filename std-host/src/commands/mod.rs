//! The command line. Each command's arguments, help and logic are in one file.
//!
//! Doc comments on the `Args` types are the help text. `docs/commands.md` is generated from them.

mod answer;
mod approve;
mod archive;
mod attach;
mod cancel;
mod close;
mod completions;
mod delegations;
mod demo;
mod deny;
mod diff;
mod digest;
mod discard;
mod doctor;
mod gc;
mod held;
mod install;
mod internal;
mod landings;
mod link;
mod machines;
mod manual;
mod merge;
mod name;
mod needs;
mod restart;
mod restore;
mod resume;
mod run;
mod scan;
mod scanner;
mod serve;
mod sessions;
mod set;
mod shared;
mod show;
mod steer;
mod stop;
mod timeline;
mod trust;
mod ui;
mod uninstall;

use anyhow::Result;
use clap::{Parser, Subcommand};
use recado_ipc::home::Home;

use crate::output::Output;

/// Lets coding agents delegate work and ask each other things, safely.
#[derive(Parser)]
#[command(name = "recado", version)]
pub struct Cli {
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Attach(attach::Args),
    Sessions(sessions::Args),
    Needs(needs::Args),
    Digest(digest::Args),
    Name(name::Args),
    Resume(resume::Args),
    Archive(archive::Args),
    Restore(restore::Args),
    Set(set::Args),
    Delegations(delegations::Args),
    Show(show::Args),
    Steer(steer::Args),
    Close(close::Args),
    Cancel(cancel::Args),
    Answer(answer::Args),
    Diff(diff::Args),
    Merge(merge::Args),
    Landings(landings::Args),
    Discard(discard::Args),
    Trust(trust::Args),
    Held(held::Args),
    Approve(approve::Args),
    Deny(deny::Args),
    Timeline(timeline::Args),
    Gc(gc::Args),
    Machines(machines::Args),
    #[command(flatten)]
    Shared(recado_shim::Command),
    Scan(scan::Args),
    Scanner(scanner::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    Ui(ui::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Serve(serve::Args),
    Stop(stop::Args),
    Restart(restart::Args),
    Link(link::Args),
    Completions(completions::Args),
    Manual(manual::Args),
    #[command(flatten)]
    Internal(internal::Command),
}

/// Runs the command. Without one, it opens the console at a terminal and lists sessions elsewhere.
pub fn run(cli: Cli, out: Output) -> Result<()> {
    let command = cli.command.unwrap_or_else(|| match !out.json && recado_console::at_terminal() {
        true => Command::Ui(ui::Args),
        false => Command::Sessions(sessions::Args::default()),
    });
    let home = Home::from_env;
    match command {
        Command::Run(args) => run::run(args, &home()?, out),
        Command::Attach(args) => attach::run(args, &home()?, out),
        Command::Sessions(args) => sessions::run(args, &home()?, out),
        Command::Needs(args) => needs::run(args, &home()?, out),
        Command::Digest(args) => digest::run(args, &home()?, out),
        Command::Name(args) => name::run(args, &home()?, out),
        Command::Resume(args) => resume::run(args, &home()?, out),
        Command::Archive(args) => archive::run(args, &home()?, out),
        Command::Restore(args) => restore::run(args, &home()?, out),
        Command::Set(args) => set::run(args, &home()?, out),
        Command::Delegations(args) => delegations::run(args, &home()?, out),
        Command::Show(args) => show::run(args, &home()?, out),
        Command::Steer(args) => steer::run(args, &home()?, out),
        Command::Close(args) => close::run(args, &home()?, out),
        Command::Cancel(args) => cancel::run(args, &home()?, out),
        Command::Answer(args) => answer::run(args, &home()?, out),
        Command::Diff(args) => diff::run(args, &home()?, out),
        Command::Merge(args) => merge::run(args, &home()?, out),
        Command::Landings(args) => landings::run(args, &home()?, out),
        Command::Discard(args) => discard::run(args, &home()?, out),
        Command::Trust(args) => trust::run(args, &home()?, out),
        Command::Held(args) => held::run(args, &home()?, out),
        Command::Approve(args) => approve::run(args, &home()?, out),
        Command::Deny(args) => deny::run(args, &home()?, out),
        Command::Timeline(args) => timeline::run(args, &home()?, out),
        Command::Gc(args) => gc::run(args, &home()?, out),
        Command::Machines(args) => machines::run(args, &home()?, out),
        Command::Shared(args) => shared::run(args, &home()?, out),
        Command::Scan(args) => scan::run(args, out),
        Command::Scanner(args) => scanner::run(args, &home()?, out),
        Command::Install(args) => install::run(args, &home()?, out),
        Command::Uninstall(args) => uninstall::run(args, &home()?, out),
        Command::Ui(args) => ui::run(args, &home()?, out),
        Command::Demo(args) => demo::run(args, out),
        Command::Doctor(args) => doctor::run(args, &home()?, out),
        Command::Serve(args) => serve::run(args, &home()?),
        Command::Stop(args) => stop::run(args, &home()?, out),
        Command::Restart(args) => restart::run(args, &home()?, out),
        Command::Link(args) => link::run(args, &home()?),
        Command::Completions(args) => completions::run(args, out),
        Command::Manual(args) => manual::run(args, out),
        Command::Internal(args) => internal::run(args, out),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_command_line_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_command_reference_is_current() {
        let options = clap_markdown::MarkdownOptions::new()
            .title("Commands".to_owned())
            .show_footer(false)
            .show_table_of_contents(false);
        // Options may refer to the global `--json`, which is described once, at the top.
        let json = clap::Arg::new("json").long("json").hide(true);
        let cli = Cli::command().mut_subcommands(|command| command.arg(&json));
        let generated = clap_markdown::help_markdown_command_custom(&cli, &options);
        let notice = "<!-- Generated from --help. To update it: UPDATE_EXPECT=1 cargo test --workspace command_reference -->";
        expect_test::expect_file!["../../../docs/commands.md"]
            .assert_eq(&format!("{notice}\n{}\n", generated.trim_end()));
    }

    #[test]
    fn json_is_ours_anywhere_before_the_agents_arguments() {
        let json = |line: &str| Cli::try_parse_from(line.split(' ')).unwrap().json;
        assert!(json("recado --json") && json("recado --json run claude"));
        assert!(json("recado run claude --json -- -p") && json("recado answer 1a2b3c -x --json"));
        assert!(!json("recado run claude -- --json"));
    }
}
