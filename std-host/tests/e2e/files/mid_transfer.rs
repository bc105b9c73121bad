//! Changes and failures in the middle of a transfer.

use recado_core::transfer::Piece;

use super::fake_machine::{connect_machines, drain, file, send_pieces};
use super::*;

/// More bytes than fit in all the buffers between two guests.
const LARGE: u64 = 16 << 20;

#[test]
fn a_file_that_changes_is_not_sent() {
    let team = Team::new();
    let (mut fake, _) = connect_machines(&team);
    let (web, path) = (team.start("web"), team.path("web/log"));

    for size in [LARGE + 1, LARGE / 2, LARGE] {
        sparse(&path, LARGE);
        let sending = web.begin("send_message", fake.message_with_file("log"));
        let copy = fake.stall();
        sparse(&path, size);
        assert!(!drain(copy));
        let refusal = sending.result().json;
        assert_eq!(refusal["error"], "unavailable");
        assert!(refusal.text("message").contains("log changed during the copy"), "{refusal}");
    }
}

#[test]
fn a_slow_transfer_delays_only_its_senders_later_messages() {
    let team = Team::new();
    let (mut fake, _) = connect_machines(&team);
    let [web, api] = team.start_all(["web", "api"]);
    let mut copy = fake.offer_as(&api, &[file(b"it", 0)]);
    let (files, notify_when_idle) = (Default::default(), false);
    let later = recado_core::Call::SendMessage {
        to: "api",
        text: "Later.",
        files,
        notify_when_idle,
        urgent: false,
    };
    let later = fake.guest.call_frame(recado_core::wire::Caller::Session(fake.session), later);
    fake.guest.send(&later);

    write(team.path("web/small"), "x");
    web.call("send_message", json!({"to": "api", "text": "Past.", "files": "small"}));
    assert_eq!(api.inbox_texts(), ["Past."]);

    send_pieces(&mut copy, [file(b"it", 0), Piece::Checksum(0), Piece::End]);
    team.await_unread(&api, 2);
    assert_eq!(api.inbox_texts(), ["Here.", "Later."]);
}

#[test]
fn a_killed_receiving_guest_cleans_up_when_it_restarts() {
    let team = Team::new();
    let (mut fake, lab) = connect_machines(&team);
    let api = lab.start("api");
    let mut copy = fake.offer_as(&api, &[file(b"it", LARGE)]);
    send_pieces(&mut copy, [file(b"it", LARGE), Piece::Bytes(100_000)]);
    until("some to be staged", || stored_files(&lab.home).iter().any(|it| it.join("it").exists()));

    lab.kill_guest();
    let refusal = fake.result();
    assert!(refusal.text("message").contains("the guest of lab was lost"), "{refusal}");
    write(lab.home.inbox().join("forgotten.partial/file"), "");
    lab.power_on();
    await_no_stored_files(&[&lab.home]);
    assert!(api.inbox().is_empty());
}

#[test]
fn a_killed_sending_guest_fails_the_call_and_the_message_is_not_sent_later() {
    let team = Team::new();
    let (mut fake, lab) = connect_machines(&team);
    let api = lab.start("api");
    sparse(lab.path("api/big"), LARGE);
    let sending = api.begin("send_message", fake.message_with_file("big"));
    let copy = fake.stall();

    lab.kill_guest();
    assert!(!drain(copy));
    until("the failure", || !team.rows(&["timeline", "--decision", "refused"]).is_empty());
    lab.power_on();
    let refusal = sending.result().json;
    assert!(refusal.text("message").contains("the guest of lab was lost"), "{refusal}");
    assert_eq!(team.session(&fake.session.to_string())["unread"], 0);
}

#[test]
fn a_killed_host_restarts_the_transfer() {
    let team = Team::new();
    let (mut fake, lab) = connect_machines(&team);
    let api = lab.start("api");
    let mut copy = fake.offer_as(&api, &[file(b"it", 0)]);
    send_pieces(&mut copy, [file(b"it", 0)]);
    until("staging to begin", || !stored_files(&lab.home).is_empty());

    team.kill_host();
    fake.guest = fake.machine.fake_guest();
    send_pieces(&mut fake.next_job(), [file(b"it", 0), Piece::Checksum(0), Piece::End]);
    let message = api.receive();
    assert_eq!(read(&received_paths(&message)[0]), "");
    assert_eq!(stored_files(&lab.home), [inbox_folder(&lab.home, &api, message.text("id"))]);
}

#[test]
fn archiving_the_recipient_stops_the_transfer() {
    let team = Team::new();
    let (mut fake, lab) = connect_machines(&team);
    let api = lab.start("api");
    let mut copy = fake.offer_as(&api, &[file(b"it", LARGE)]);
    send_pieces(&mut copy, [file(b"it", LARGE), Piece::Bytes(100_000)]);
    assert_eq!(stored_files(&lab.home).len(), 1);

    team.recado(&["archive", &api.id]);
    assert_has!(fake.result(), {"error": "archived"});
    assert_eq!(copy.read().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    await_no_stored_files(&[&lab.home]);
}

#[test]
fn a_terminal_shows_progress() {
    let team = Team::new();
    let (mut fake, _) = connect_machines(&team);
    sparse(team.path("home/big"), LARGE);
    let send = format!("recado send {} Here --file big; echo status $?; read _", fake.session);
    team.user_tmux(&["new-session", "-d", &send]);
    let screen = || team.user_tmux(&["capture-pane", "-p"]);

    let mut copy = fake.stall();
    until("the gauge", || {
        assert!(matches!(copy.read().unwrap().0, Piece::Bytes(_)));
        // The host reports progress only periodically, so the transfer has to take a while.
        poll_for(std::time::Duration::from_millis(100), || {
            screen().contains("of 16.0 MiB").then_some(())
        })
        .is_some()
    });
    assert!(drain(copy));
    until("the outcome", || screen().contains("status 0"));
    assert!(screen().starts_with("Message "), "{}", screen());
}
