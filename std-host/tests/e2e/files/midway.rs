//! What happens while a copy is under way.

use recado_core::parcel::Piece;

use super::stooge::{drain, file, stage, stream};
use super::*;

/// More than all the buffers between two guests hold.
const LARGE: u64 = 16 << 20;

#[test]
fn a_file_that_changes_is_not_sent() {
    let team = Team::new();
    let (mut stooge, _) = stage(&team);
    let (web, path) = (team.start("web"), team.path("web/log"));

    for size in [LARGE + 1, LARGE / 2, LARGE] {
        sparse(&path, LARGE);
        let sending = web.begin("send_message", stooge.parcel("log"));
        let copy = stooge.stall();
        sparse(&path, size);
        assert!(!drain(copy));
        let refusal = sending.outcome().json;
        assert_eq!(refusal["error"], "unavailable");
        assert!(refusal.text("message").contains("log changed during the copy"), "{refusal}");
    }
}

#[test]
fn a_slow_copy_holds_up_only_its_senders_later_messages() {
    let team = Team::new();
    let (mut stooge, _) = stage(&team);
    let [web, api] = team.start_all(["web", "api"]);
    let mut copy = stooge.offer_as(&api, &[file(b"it", 0)]);
    let (files, notify_when_idle) = (Default::default(), false);
    let later = recado_core::Call::SendMessage {
        to: "api",
        text: "Later.",
        files,
        notify_when_idle,
        urgent: false,
    };
    let later = stooge.link.frame_of(recado_core::wire::Caller::Session(stooge.session), later);
    stooge.link.send(&later);

    write(team.path("web/small"), "x");
    web.call("send_message", json!({"to": "api", "text": "Past.", "files": "small"}));
    assert_eq!(api.inbox_texts(), ["Past."]);

    stream(&mut copy, [file(b"it", 0), Piece::Checksum(0), Piece::End]);
    team.await_unread(&api, 2);
    assert_eq!(api.inbox_texts(), ["Here.", "Later."]);
}

#[test]
fn a_receiving_guest_that_is_killed_clears_up_when_it_is_back() {
    let team = Team::new();
    let (mut stooge, lab) = stage(&team);
    let api = lab.start("api");
    let mut copy = stooge.offer_as(&api, &[file(b"it", LARGE)]);
    stream(&mut copy, [file(b"it", LARGE), Piece::Bytes(100_000)]);
    until("some to be staged", || kept(&lab.home).iter().any(|it| it.join("it").exists()));

    lab.kill_guest();
    let refusal = stooge.result();
    assert!(refusal.text("message").contains("the guest of lab was lost"), "{refusal}");
    write(lab.home.inbox().join("forgotten.partial/file"), "");
    lab.switch_on();
    await_no_leftovers(&[&lab.home]);
    assert!(api.inbox().is_empty());
}

#[test]
fn a_sending_guest_that_is_killed_fails_the_call_and_does_not_send_after_all() {
    let team = Team::new();
    let (mut stooge, lab) = stage(&team);
    let api = lab.start("api");
    sparse(lab.path("api/big"), LARGE);
    let sending = api.begin("send_message", stooge.parcel("big"));
    let copy = stooge.stall();

    lab.kill_guest();
    assert!(!drain(copy));
    until("the failure", || !team.rows(&["timeline", "--decision", "refused"]).is_empty());
    lab.switch_on();
    let refusal = sending.outcome().json;
    assert!(refusal.text("message").contains("the guest of lab was lost"), "{refusal}");
    assert_eq!(team.session(&stooge.session.to_string())["unread"], 0);
}

#[test]
fn a_host_that_is_killed_copies_again() {
    let team = Team::new();
    let (mut stooge, lab) = stage(&team);
    let api = lab.start("api");
    let mut copy = stooge.offer_as(&api, &[file(b"it", 0)]);
    stream(&mut copy, [file(b"it", 0)]);
    until("staging to begin", || !kept(&lab.home).is_empty());

    team.kill_host();
    stooge.link = stooge.machine.play();
    stream(&mut stooge.chore(), [file(b"it", 0), Piece::Checksum(0), Piece::End]);
    let message = api.receive();
    assert_eq!(read(&landed(&message)[0]), "");
    assert_eq!(kept(&lab.home), [landing(&lab.home, &api, message.text("id"))]);
}

#[test]
fn archiving_the_recipient_stops_the_copy() {
    let team = Team::new();
    let (mut stooge, lab) = stage(&team);
    let api = lab.start("api");
    let mut copy = stooge.offer_as(&api, &[file(b"it", LARGE)]);
    stream(&mut copy, [file(b"it", LARGE), Piece::Bytes(100_000)]);
    assert_eq!(kept(&lab.home).len(), 1);

    team.recado(&["archive", &api.id]);
    assert_has!(stooge.result(), {"error": "archived"});
    assert_eq!(copy.take().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    await_no_leftovers(&[&lab.home]);
}

#[test]
fn a_terminal_shows_progress() {
    let team = Team::new();
    let (mut stooge, _) = stage(&team);
    sparse(team.path("home/big"), LARGE);
    let send = format!("recado send {} Here --file big; echo status $?; read _", stooge.session);
    team.own_tmux(&["new-session", "-d", &send]);
    let screen = || team.own_tmux(&["capture-pane", "-p"]);

    let mut copy = stooge.stall();
    until("the gauge", || {
        assert!(matches!(copy.take().unwrap().0, Piece::Bytes(_)));
        // The host tells of progress every so often, so the copy has to take a while.
        within(std::time::Duration::from_millis(100), || {
            screen().contains("of 16.0 MiB").then_some(())
        })
        .is_some()
    });
    assert!(drain(copy));
    until("the outcome", || screen().contains("status 0"));
    assert!(screen().starts_with("Message "), "{}", screen());
}
