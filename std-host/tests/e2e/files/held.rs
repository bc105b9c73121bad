//! Files of held messages, and of messages that are withdrawn.

use std::fs::Permissions;
use std::os::unix::fs::symlink;

use super::*;

const HOLD: &str = "[messages]\ninbound = \"hold\"\n";

#[test]
fn held_files_are_copied_when_sent_and_arrive_when_approved_even_after_a_crash() {
    let team = Team::new();
    let (lab, [web, _, remote]) = start_agents(&team, HOLD);
    write(lab.path("lab/out/report"), "as sent");
    let id = remote.call("send_message", with_files(&web, &["out"]))["message_id"].take();
    let id = id.as_str().unwrap();
    assert_eq!(stored_files(&team.home), [team.home.spool().join(id)]);

    lab.power_off();
    write(lab.path("lab/out/report"), "rewritten");
    team.kill_host();
    write(team.home.spool().join(".half-written"), "");
    team.recado(&["approve", id]);

    assert_eq!(read(received_paths(&web.receive())[0].join("report")), "as sent");
    until("the spool to empty", || {
        stored_files(&team.home) == [inbox_folder(&team.home, &web, id)]
    });
}

#[test]
fn damaged_spooled_files_are_not_delivered() {
    let team = Team::with(HOLD);
    let [web, api] = team.start_all(["web", "api"]);
    write(team.path("web/data"), [7; 1000]);
    let sent = web.call("send_message", with_files(&api, &["data"]));
    let spooled = team.home.spool().join(sent.text("message_id"));
    let mut bytes = fs::read(&spooled).unwrap();
    bytes[500] = 8;
    write(spooled, bytes);

    team.recado(&["approve", sent.text("message_id")]);
    assert!(web.receive().text("text").contains("damaged"));
    await_no_stored_files(&[&team.home]);
    assert!(api.inbox().is_empty());
}

#[test]
fn denied_files_are_removed_from_the_spool() {
    let team = Team::with(HOLD);
    let [web, api] = team.start_all(["web", "api"]);
    write(team.path("web/a"), "a");
    write(team.path("web/b"), "b");
    let denied = web.call("send_message", with_files(&api, &["a"]));
    let later = web.call("send_message", with_files(&api, &["b"]));

    team.recado(&["deny", denied.text("message_id")]);
    until("one to be left", || stored_files(&team.home).len() == 1);
    team.recado(&["deny", later.text("message_id")]);
    await_no_stored_files(&[&team.home]);
    assert!(api.inbox().is_empty());
}

#[test]
fn a_hidden_path_outside_the_senders_folder_is_held() {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);
    for path in ["home/.cfg/key", "home/dotfiles/token", "home/plain", "web/.notes", "web/d/.keep"]
    {
        write(team.path(path), "x");
    }
    symlink("dotfiles", team.path("home/.cloud")).unwrap();
    symlink(team.path("home/.cfg/key"), team.path("web/innocent")).unwrap();
    symlink(team.path("home/.cloud/token"), team.path("web/roundabout")).unwrap();

    for path in ["~/.cfg/key", "../home/.cfg", "innocent", "~/.cloud/token", "roundabout", "~"] {
        assert_has!(web.call("send_message", with_files(&api, &[path])), {"status": "held"});
    }
    assert!(api.inbox().is_empty());
    for path in [".notes", "d", "~/plain", "~/.cfg/../../web/.notes"] {
        assert_has!(web.call("send_message", with_files(&api, &[path])), {"status": "queued"});
    }
}

#[test]
fn a_withdrawn_requests_files_are_removed_once_their_machine_reconnects() {
    let team = Team::new();
    let (lab, [web, _, remote]) = start_agents(&team, "");
    write(team.path("web/locked/file"), "x");
    fs::set_permissions(team.path("web/locked"), Permissions::from_mode(0o555)).unwrap();
    let request = json!({"to": remote.id, "text": "?", "files": ["locked"], "timeout_seconds": 0});
    let sent = web.call("request", request);
    assert_eq!(stored_files(&lab.home).len(), 1);

    lab.kill_guest();
    lab.await_state("off");
    web.call("cancel", json!({"delegation_id": sent["request_id"]}));
    team.kill_host();
    lab.power_on();
    await_no_stored_files(&[&lab.home]);
    let pending_deletes =
        || team.store().query_row("SELECT count(*) FROM litter", [], |row| row.get(0));
    until("the host to hear of it", || pending_deletes() == Ok(0));
}
