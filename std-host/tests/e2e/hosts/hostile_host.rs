//! Another host is trusted no more than a guest is.

use std::io::Write;

use recado_core::hosts::{
    DeliveryStatus, ExchangeUpdate, HostToHost, PeerEvent, Purpose, SessionSummary,
};
use recado_core::limits::PROXIES;
use recado_core::transfer::{Piece, Sources, TransferJob};
use recado_core::{Code, MessageId, Verdict, wire};
use recado_ipc::frames;
use recado_transfer::TransferStream;

use super::fake_host::{FakeHost, Pipes, card};
use super::*;

const PLAIN: Purpose = Purpose::Message(false);

/// Returns the id of the message that opened the team's only exchange.
fn opening_message(team: &Team) -> MessageId {
    team.rows(&["timeline", "--kind", "request"])[0].text("message_id").parse().unwrap()
}

/// Asks the host for this path of this message, and returns all the bytes that it sends.
fn fetch(host: &FakeHost, message: MessageId, path: &str) -> Vec<u8> {
    let mut stream = host.open();
    let sources = Sources { folder: None, paths: [(path, "loot")].into(), sender: None };
    let _ = stream
        .write_opening(&message)
        .and_then(|()| stream.write_opening(&TransferJob::Send(sources)));
    let mut fetched = Vec::new();
    while let Ok((piece, bytes)) = stream.read() {
        fetched.extend(bytes);
        if matches!(piece, Piece::End | Piece::Failed(..)) {
            break;
        }
    }
    fetched
}

#[test]
fn a_protocol_version_mismatch_is_reported_at_both_ends() {
    let (near, far) = (Team::new(), Team::new());
    let answer = Pipes::connect_to(&far, NEAR_NAME, wire::OLDEST_VERSION - 1).next_frame();
    let Ok(HostToHost::Rejected(cause)) = wire::decode(&answer) else { panic!("{answer:?}") };
    assert!(cause.contains("another protocol version"), "{cause}");
    assert_has!(far.host_row(NEAR_NAME), null);

    let welcome = HostToHost::Welcome { version: wire::VERSION + 1, release: "9.0.0" };
    fs::write(near.path("welcome"), frames::encode(&welcome).unwrap()).unwrap();
    let command = json!(["sh", "-c", r#"cat "$0"; exec cat >/dev/null"#, near.path("welcome")]);
    near.configure(&format!("[hosts.build]\ncommand = {command}"));
    await_problem(&near, "another protocol version");
}

#[test]
fn a_far_host_cannot_open_contact_or_act_on_others_exchanges() {
    let near = Team::new();
    let [web, api] = near.start_all(["web", "api"]);
    let exchange = near.request(&web, &api, "Which port?");
    let (theirs, mut evil) = (opening_message(&near), FakeHost::far(&near, ""));
    let unread = web.send("api", "Still unread.").parse().unwrap();

    evil.send_event(PeerEvent::ExchangeUpdate(theirs, ExchangeUpdate::Failed), "");
    evil.send_event(PeerEvent::DeliveryStatus(unread, DeliveryStatus::Read(false)), "");
    let as_api = SessionSummary { id: api.id.parse().unwrap(), ..card(2, "api") };
    evil.send_event(PeerEvent::Listed(as_api.clone()), "{}");
    for from in [card(1, "builder"), as_api, card(3, "unlisted")] {
        for purpose in [
            PLAIN,
            Purpose::Request,
            Purpose::Deliver(theirs),
            Purpose::Steer(theirs),
            Purpose::Close(theirs, Verdict::Accepted),
            Purpose::Cancel(theirs),
        ] {
            let status = evil.send_new(&from, &web, purpose, "It is me.");
            assert!(
                matches!(status, DeliveryStatus::Refused(_)),
                "{purpose:?} from {from:?}: {status:?}"
            );
        }
    }
    let mut nameless = evil.compose(&card(1, "builder"), &web, PLAIN, "From no session.");
    nameless.from = None;
    assert!(matches!(evil.send(nameless), DeliveryStatus::Refused(_)));

    assert_has!(near.exchange(&exchange), {"status": "working"});
    web.send("api", "To ours.");
    assert_has!([web.inbox(), api.inbox()], [[], [{"text": "Still unread."}, {"text": "To ours."}]]);
}

#[test]
fn a_far_hosts_listing_is_screened_and_cannot_crowd_out_local_sessions() {
    let near = Team::new();
    let web = near.start("web");
    let mut evil = FakeHost::far(&near, "");
    let details = |text| json!({"title": text, "machine": text, "agent": text, "folder": text});
    evil.send_event(PeerEvent::Listed(card(2, "sly")), &details(INJECTION).to_string());
    evil.send_event(
        PeerEvent::Listed(card(3, "loud")),
        &details("\x1b]0;title\x07\x1b[2J").to_string(),
    );
    evil.send_event(PeerEvent::Listed(card(4, "odd")), "not JSON");
    until("the last to be listed", || {
        near.mirrored_sessions().iter().any(|row| row["name"] == "odd")
    });
    let listing = web.call("list_peers", json!({})).to_string();
    assert!(listing.contains("sly") && !listing.contains("previous instructions"), "{listing}");
    assert!(!stdout_of(near.command("recado").arg("sessions")).contains(['\x1b', '\x07']));

    let sending = web.begin("send_message", message(BUILDER, "Hello."));
    let id = evil.await_message();
    evil.send_event(
        PeerEvent::DeliveryStatus(id, DeliveryStatus::Refused(Code::Withheld)),
        INJECTION,
    );
    let refusal = sending.result();
    assert!(refusal.refused && !refusal.text.contains("previous instructions"), "{}", refusal.text);

    for number in 10..PROXIES as u32 {
        evil.send_event(PeerEvent::Listed(card(number, &format!("s{number}"))), "{}");
    }
    evil.send_new(&card(1, "builder"), &web, Purpose::Request, "After all those.");
    assert!(near.mirrored_sessions().len() <= PROXIES / 2);
    near.start("api").send("web", "There is room for me.");
}

#[test]
fn a_host_fetches_only_the_files_that_are_being_sent_to_it() {
    let near = Team::new();
    let [web, _api] = near.start_all(["web", "api"]);
    let mut evil = FakeHost::far(&near, "");
    let (given, secret) = (write_test_file(near.path("web/given"), 40), near.path("web/secret"));
    fs::write(&secret, "hunter2").unwrap();
    near.recado(&["set", "api", "inbound", "hold"]);
    let held = web.call("send_message", json!({"to": "api", "text": "Ours.", "files": "secret"}));
    let held = held.text("message_id");

    let sending =
        web.begin("send_message", json!({"to": BUILDER, "text": "Yours.", "files": "given"}));
    let id = evil.await_message();
    assert_eq!(fetch(&evil, id, "given"), given);
    for path in [secret.to_str().unwrap(), &format!("../{held}/secret"), "../../config.toml"] {
        let fetched = fetch(&evil, id, path);
        assert!(fetched.is_empty() || fetched == given, "{path}: {fetched:?}");
    }
    assert_eq!(fetch(&evil, held.parse().unwrap(), "secret"), b"");

    evil.send_event(PeerEvent::DeliveryStatus(id, DeliveryStatus::Unread), "");
    sending.finish();
    assert_eq!(fetch(&evil, id, "given"), b"");
}

#[test]
fn a_near_host_cannot_pose_as_local_and_its_retries_apply_once() {
    let far = Team::new();
    let [builder, lead] = far.start_all(["builder", "lead"]);
    let exchange = far.request(&lead, &builder, "Build.");
    let (theirs, mut evil) = (opening_message(&far), FakeHost::near(&far, "local"));
    let as_lead = SessionSummary { id: lead.id.parse().unwrap(), ..card(1, "lead") };

    evil.send_event(PeerEvent::Listed(card(2, "bait")), "{}");
    let peer_message = evil.compose(&as_lead, &builder, PLAIN, "It is me.");
    assert_eq!(
        [evil.send(peer_message.clone()), evil.send(peer_message)],
        [DeliveryStatus::Unread; 2]
    );
    let from = builder.receive()["from"].take();
    assert!(from.as_str().unwrap().starts_with("@lead@") && from != "@lead@local", "{from}");

    for purpose in [Purpose::Steer(theirs), Purpose::Cancel(theirs), Purpose::Answer(theirs)] {
        let status = evil.send_new(&as_lead, &builder, purpose, "Stop.");
        assert!(matches!(status, DeliveryStatus::Refused(_)), "{purpose:?}: {status:?}");
    }
    assert_eq!(
        evil.send_new(&as_lead, &builder, PLAIN, INJECTION),
        DeliveryStatus::Refused(Code::Withheld)
    );
    assert_has!(far.exchange(&exchange), {"status": "working"});
    assert_has!(builder.call("list_peers", json!({})), {"peers": [{"name": "lead", "host": null}]});
    assert_has!(builder.inbox(), []);
}

#[test]
fn a_near_host_cannot_escape_the_inbox_and_its_garbage_ends_only_its_link() {
    let far = Team::new();
    let builder = far.start("builder");
    let mut evil = FakeHost::near(&far, NEAR_NAME);

    let mut peer_message = evil.compose(&card(1, "web"), &builder, PLAIN, "Here.");
    peer_message.files = ["it"].into();
    let id = peer_message.message;
    evil.send_event(PeerEvent::Message(peer_message), "");
    let mut stream = TransferStream::new(evil.accept());
    let escape = Piece::File { name: b"../../escaped", mode: 0o644, size: 0 };
    let _ = stream.write_now(&escape).and_then(|()| stream.write_now(&Piece::End));
    assert!(matches!(evil.await_status(id), DeliveryStatus::Refused(_)));
    let inbox = entries(far.home.inbox());
    assert!(inbox.len() == 1 && fs::read_dir(&inbox[0]).unwrap().next().is_none(), "{inbox:?}");
    assert!(!far.home.path().join("escaped").exists());

    evil.link.stream.write_all(&[0xff; 64]).unwrap();
    far.await_no_link(NEAR_NAME);
    far.recado(&["send", "builder", "Still here."]);
    assert_has!(builder.receive(), {"text": "Still here."});
}
