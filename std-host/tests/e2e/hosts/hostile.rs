//! Another host's frames are worth no more than a guest's.

use std::io::Write;

use recado_core::hosts::{Card, Fate, HostToHost, Outcome, Purpose, Tidings};
use recado_core::limits::STAND_INS;
use recado_core::parcel::{Chore, Piece, Sources};
use recado_core::{Code, MessageId, Verdict, wire};
use recado_shim::files::Conduit;
use recado_shim::frames;

use super::impostor::{Impostor, Line, card};
use super::*;

const PLAIN: Purpose = Purpose::Message(false);

/// The id of the message that opened the one exchange.
fn opening(team: &Team) -> MessageId {
    team.rows(&["timeline", "--kind", "request"])[0].text("message_id").parse().unwrap()
}

/// All that a host gives when it is asked for this path of this message's.
fn fetch(impostor: &Impostor, message: MessageId, path: &str) -> Vec<u8> {
    let mut stream = impostor.open();
    let sources = Sources { folder: None, paths: [(path, "loot")].into(), sender: None };
    let _ = stream.open_with(&message).and_then(|()| stream.open_with(&Chore::Send(sources)));
    let mut loot = Vec::new();
    while let Ok((piece, bytes)) = stream.take() {
        loot.extend(bytes);
        if matches!(piece, Piece::End | Piece::Failed(..)) {
            break;
        }
    }
    loot
}

#[test]
fn another_protocol_version_is_reported_in_those_words() {
    let (near, far) = (Team::new(), Team::new());
    let answer = Line::to(&far, NEAR, wire::OLDEST_VERSION - 1).take();
    let Ok(HostToHost::Rejected(cause)) = wire::decode(&answer) else { panic!("{answer:?}") };
    assert!(cause.contains("another protocol version"), "{cause}");
    assert_has!(far.host(NEAR), null);

    let welcome = HostToHost::Welcome { version: wire::VERSION + 1, release: "9.0.0" };
    fs::write(near.path("welcome"), frames::encode(&welcome).unwrap()).unwrap();
    let command = json!(["sh", "-c", r#"cat "$0"; exec cat >/dev/null"#, near.path("welcome")]);
    near.configure(&format!("[hosts.build]\ncommand = {command}"));
    await_problem(&near, "another protocol version");
}

#[test]
fn a_far_host_opens_no_contact_and_has_no_say_in_others_exchanges() {
    let near = Team::new();
    let [web, api] = near.start_all(["web", "api"]);
    let exchange = near.request(&web, &api, "Which port?");
    let (theirs, mut evil) = (opening(&near), Impostor::far(&near, ""));
    let unread = web.send("api", "Still unread.").parse().unwrap();

    evil.tell(Tidings::Outcome(theirs, Outcome::Failed), "");
    evil.tell(Tidings::Fate(unread, Fate::Read(false)), "");
    let as_api = Card { id: api.id.parse().unwrap(), ..card(2, "api") };
    evil.tell(Tidings::Listed(as_api.clone()), "{}");
    for from in [card(1, "builder"), as_api, card(3, "unlisted")] {
        for purpose in [
            PLAIN,
            Purpose::Request,
            Purpose::Deliver(theirs),
            Purpose::Steer(theirs),
            Purpose::Close(theirs, Verdict::Accepted),
            Purpose::Cancel(theirs),
        ] {
            let fate = evil.attempt(&from, &web, purpose, "It is me.");
            assert!(matches!(fate, Fate::Refused(_)), "{purpose:?} from {from:?}: {fate:?}");
        }
    }
    let mut nameless = evil.write(&card(1, "builder"), &web, PLAIN, "From no session.");
    nameless.from = None;
    assert!(matches!(evil.send(nameless), Fate::Refused(_)));

    assert_has!(near.exchange(&exchange), {"status": "working"});
    web.send("api", "To ours.");
    assert_has!([web.inbox(), api.inbox()], [[], [{"text": "Still unread."}, {"text": "To ours."}]]);
}

#[test]
fn what_a_far_host_says_of_itself_is_screened_and_takes_no_room_of_ours() {
    let near = Team::new();
    let web = near.start("web");
    let mut evil = Impostor::far(&near, "");
    let details = |text| json!({"title": text, "machine": text, "agent": text, "folder": text});
    evil.tell(Tidings::Listed(card(2, "sly")), &details(INJECTION).to_string());
    evil.tell(Tidings::Listed(card(3, "loud")), &details("\x1b]0;title\x07\x1b[2J").to_string());
    evil.tell(Tidings::Listed(card(4, "odd")), "not JSON");
    until("the last to be listed", || near.mirrored().iter().any(|row| row["name"] == "odd"));
    let listing = web.call("list_peers", json!({})).to_string();
    assert!(listing.contains("sly") && !listing.contains("previous instructions"), "{listing}");
    assert!(!stdout_of(near.command("recado").arg("sessions")).contains(['\x1b', '\x07']));

    let sending = web.begin("send_message", message(BUILDER, "Hello."));
    let id = evil.message();
    evil.tell(Tidings::Fate(id, Fate::Refused(Code::Withheld)), INJECTION);
    let refusal = sending.outcome();
    assert!(refusal.refused && !refusal.text.contains("previous instructions"), "{}", refusal.text);

    for number in 10..STAND_INS as u32 {
        evil.tell(Tidings::Listed(card(number, &format!("s{number}"))), "{}");
    }
    evil.attempt(&card(1, "builder"), &web, Purpose::Request, "After all those.");
    assert!(near.mirrored().len() <= STAND_INS / 2);
    near.start("api").send("web", "There is room for me.");
}

#[test]
fn a_host_fetches_only_the_files_that_are_being_sent_to_it() {
    let near = Team::new();
    let [web, _api] = near.start_all(["web", "api"]);
    let mut evil = Impostor::far(&near, "");
    let (given, secret) = (noise(near.path("web/given"), 40), near.path("web/secret"));
    fs::write(&secret, "hunter2").unwrap();
    near.recado(&["set", "api", "inbound", "hold"]);
    let held = web.call("send_message", json!({"to": "api", "text": "Ours.", "files": "secret"}));
    let held = held.text("message_id");

    let sending =
        web.begin("send_message", json!({"to": BUILDER, "text": "Yours.", "files": "given"}));
    let id = evil.message();
    assert_eq!(fetch(&evil, id, "given"), given);
    for path in [secret.to_str().unwrap(), &format!("../{held}/secret"), "../../config.toml"] {
        let loot = fetch(&evil, id, path);
        assert!(loot.is_empty() || loot == given, "{path}: {loot:?}");
    }
    assert_eq!(fetch(&evil, held.parse().unwrap(), "secret"), b"");

    evil.tell(Tidings::Fate(id, Fate::Unread), "");
    sending.finish();
    assert_eq!(fetch(&evil, id, "given"), b"");
}

#[test]
fn a_near_host_is_always_named_and_its_repeats_are_applied_once() {
    let far = Team::new();
    let [builder, lead] = far.start_all(["builder", "lead"]);
    let exchange = far.request(&lead, &builder, "Build.");
    let (theirs, mut evil) = (opening(&far), Impostor::near(&far, "local"));
    let as_lead = Card { id: lead.id.parse().unwrap(), ..card(1, "lead") };

    evil.tell(Tidings::Listed(card(2, "bait")), "{}");
    let crossing = evil.write(&as_lead, &builder, PLAIN, "It is me.");
    assert_eq!([evil.send(crossing.clone()), evil.send(crossing)], [Fate::Unread; 2]);
    let from = builder.receive()["from"].take();
    assert!(from.as_str().unwrap().starts_with("@lead@") && from != "@lead@local", "{from}");

    for purpose in [Purpose::Steer(theirs), Purpose::Cancel(theirs), Purpose::Answer(theirs)] {
        let fate = evil.attempt(&as_lead, &builder, purpose, "Stop.");
        assert!(matches!(fate, Fate::Refused(_)), "{purpose:?}: {fate:?}");
    }
    assert_eq!(evil.attempt(&as_lead, &builder, PLAIN, INJECTION), Fate::Refused(Code::Withheld));
    assert_has!(far.exchange(&exchange), {"status": "working"});
    assert_has!(builder.call("list_peers", json!({})), {"peers": [{"name": "lead", "host": null}]});
    assert_has!(builder.inbox(), []);
}

#[test]
fn a_near_host_writes_nothing_outside_the_inbox_and_its_rubbish_ends_only_its_link() {
    let far = Team::new();
    let builder = far.start("builder");
    let mut evil = Impostor::near(&far, NEAR);

    let mut crossing = evil.write(&card(1, "web"), &builder, PLAIN, "Here.");
    crossing.files = ["it"].into();
    let id = crossing.message;
    evil.tell(Tidings::Message(crossing), "");
    let mut stream = Conduit::new(evil.accept());
    let escape = Piece::File { name: b"../../escaped", mode: 0o644, size: 0 };
    let _ = stream.say(&escape).and_then(|()| stream.say(&Piece::End));
    assert!(matches!(evil.fate(id), Fate::Refused(_)));
    let inbox = entries(far.home.inbox());
    assert!(inbox.len() == 1 && fs::read_dir(&inbox[0]).unwrap().next().is_none(), "{inbox:?}");
    assert!(!far.home.path().join("escaped").exists());

    evil.link.stream.write_all(&[0xff; 64]).unwrap();
    far.await_no_link(NEAR);
    far.recado(&["send", "builder", "Still here."]);
    assert_has!(builder.receive(), {"text": "Still here."});
}
