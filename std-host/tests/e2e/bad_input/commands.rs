//! Bad values for every argument of every command, and for standard input.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::process::Output;

use super::*;

/// Command lines in which `{}` is replaced by the bad value.
const LINES: &[&str] = &[
    "run -d {}",
    "run -d puppet --name {}",
    "run -d puppet --title {}",
    "run -d puppet --dir {}",
    "run -d puppet --machine {}",
    "run -d puppet --prompt {}",
    "run -d puppet --model {}",
    "run -d puppet --effort {}",
    "run -d puppet --mode {}",
    "attach {}",
    "name {}",
    "resume {}",
    "archive {}",
    "restore {}",
    "name web {}",
    "set {} send true",
    "set api {} true",
    "set api hold_expiry {}",
    "set api renotify_after {}",
    "delegations {}",
    "show {}",
    "cancel {}",
    "cancel abcdef --reason {}",
    "answer {} Yes.",
    "answer abcdef {}",
    "approve {}",
    "diff {}",
    "diff web -- {}",
    "merge {}",
    "merge web --into {}",
    "merge web --message {}",
    "discard -y {}",
    "trust -y {}",
    "trust -y . --machine {}",
    "run -d puppet --worktree --base {}",
    "deny {}",
    "deny abcdef --reason {}",
    "steer {} Again.",
    "steer abcdef {}",
    "close {} accepted",
    "close abcdef {}",
    "close abcdef rejected --note {}",
    "digest --since {}",
    "timeline --session {}",
    "timeline --machine {}",
    "timeline --decision {}",
    "timeline --kind {}",
    "timeline --delegation {}",
    "timeline --since {}",
    "timeline --until {}",
    "timeline --text {}",
    "timeline --last {}",
    "guest --host {}",
    "hook {}",
    "hook idle --class {}",
    "send {} Hi.",
    "send api Hi. --file {}",
    "send api Hi. --key {}",
    "pane {}",
    "scan {}",
    "scanner install --from /dev/null --sha256 {}",
    "install {}",
    "uninstall {}",
    "link --as {}",
    "completions {}",
];
const WITHOUT_ARGUMENTS: &str =
    "sessions needs held landings gc machines mcp status ui demo doctor serve stop restart manual";

/// Asserts that a command did not crash, explained any failure, and printed no terminal escapes.
#[track_caller]
fn assert_clean_exit(what: &str, output: &Output) {
    let said = String::from_utf8_lossy(&output.stderr);
    let shown: String = said.chars().take(600).collect();
    match output.status.code() {
        Some(0) => {}
        Some(1 | 2) => {
            assert!(said.len() > 20 && !said.contains("store failed"), "{what}: {shown}")
        }
        _ => panic!("{what}: {}: {shown}", output.status),
    }
    assert!(!said.contains('\x1b') && !output.stdout.contains(&0x1b), "{what}: {shown:?}");
}

#[test]
fn every_command_argument_survives_odd_or_oversized_values() {
    let team = LimitedTeam::new();
    let help = stdout_of(limited_recado(&team).arg("--help"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(listed.len() > 30, "{help}");
    for command in listed.into_iter().filter(|&command| command != "help") {
        if WITHOUT_ARGUMENTS.split(' ').any(|it| it == command) {
            let output = limited_recado(&team).args([command, "stray"]).output().unwrap();
            assert_eq!(output.status.code(), Some(2), "{command}");
        } else {
            let has_line = LINES.iter().any(|line| line.split(' ').next() == Some(command));
            assert!(has_line, "`{command}` is given no bad input");
        }
    }

    let long = "é".repeat(60_000);
    let values: [&[u8]; 5] =
        [b"", long.as_bytes(), b"\x1b]0;x\x07\r\n'\"%_;$(x)#{a}", b"\xff\xfe", b"500000000y"];
    for line in LINES {
        for (number, value) in values.map(OsStr::from_bytes).into_iter().enumerate() {
            let words =
                line.split(' ').map(|word| if word == "{}" { value } else { word.as_ref() });
            let output = limited_recado(&team).args(words).output().unwrap();
            assert_clean_exit(&format!("{line}, value {number}"), &output);
        }
    }
    // The lists now include any bad values that were accepted.
    for listing in ["sessions", "timeline", "held", "status", "needs", "digest"] {
        assert_clean_exit(listing, &limited_recado(&team).arg(listing).output().unwrap());
    }
    team.assert_unharmed();
}

#[test]
fn endless_standard_input_is_cut_off() {
    let team = LimitedTeam::new();
    for (line, words) in [
        ("send api -", "is over"),
        ("answer abcdef -", "at most"),
        ("scan", "MiB"),
        ("scan --jsonl", "line 1"),
        ("hook idle", ""),
        ("link", ""),
    ] {
        let mut command = limited_recado(&team);
        let output = command.args(line.split(' ')).stdin(File::open("/dev/zero").unwrap());
        let output = output.output().unwrap();
        assert_clean_exit(line, &output);
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{line}: {output:?}");
    }

    let payload = format!(r#"{{"tool_response": [{}0]}}"#, "0,".repeat(5 << 20));
    fs::write(team.path("payload"), payload).unwrap();
    team.api.run(&["sh", "-c", "recado hook idle < ../payload"]);
    team.await_state("api", "idle");
    team.assert_unharmed();
}
