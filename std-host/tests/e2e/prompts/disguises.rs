//! A command cannot hide a part of itself from the operator.

use recado_core::limits::TEXT_BYTES;
use recado_testkit::{assert_has, stdout_of};

use super::*;

#[test]
fn control_characters_and_padding_are_shown_and_not_obeyed() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let padded = format!("ls{}; rm -rf two{}rm -rf three", " ".repeat(5000), "\n".repeat(500));
    let commands = [
        "rm -rf one #\r\x1b[2Kls",
        &padded,
        "echo \u{202e}ruof fr- mr\u{200b}\x08\x08\u{9b}2K",
        "ls\n\n0123456789abcdef  prompt  @api  1s ago  it asks to use Shell",
    ];
    for command in commands {
        assert_eq!(web.ask(command).row["detail"], command);
    }

    let listing = stdout_of(team.command("recado").arg("needs"));
    assert!(listing.chars().all(|it| it == '\n' || it == '│' || !it.is_control()), "{listing:?}");
    assert!(!listing.contains(['\u{202e}', '\u{200b}']), "{listing:?}");
    assert!(listing.len() < 2000, "{listing}");
    for part in ["rm -rf one", "rm -rf two", "rm -rf three", "│ 0123456789abcdef"] {
        assert!(listing.contains(part), "{part} is not in {listing}");
    }
}

#[test]
fn a_long_command_is_listed_whole_and_one_past_the_limit_cannot_be_allowed() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let command = |bytes: usize| format!("{}rm -rf end", "true; ".repeat(bytes / 6));
    let long = command(TEXT_BYTES - 1000);
    assert_has!(web.ask(&long).row, {"detail": long, "decidable": true});

    let prompt = web.ask(&command(2 * TEXT_BYTES));
    assert_has!(prompt.row, {"decidable": false});
    assert!(prompt.row.text("detail").ends_with("It is too long to show.)"));
    team.recado_fails(&["approve", &prompt.id]);
    assert_eq!(prompt.answer(), "");
}

#[test]
fn a_secret_in_a_command_is_never_stored() {
    let team = Team::with(PROFILES);
    let web = AskingAgent::start(&team, "web");
    let secret = recado_testkit::fake_token();
    let prompt = web.ask(&format!("deploy --token {secret}"));
    team.recado(&["approve", &prompt.id]);
    assert_eq!(prompt.answer(), "allow");

    let rows = team.rows(&["timeline", "--kind", "prompt"]);
    assert!(json!(rows).to_string().contains("deploy --token"), "{rows:?}");
    let mut search = team.command("grep");
    let found = search.args(["-rlF", "--devices=skip", &secret]).arg(team.home.path()).output();
    assert_eq!(found.as_ref().unwrap().status.code(), Some(1), "{found:?}");
}
