//! The bytes of every frame. Machine images outlive hosts, so a row here never changes: a new
//! variant gets a new row, at the end of its table.

use std::collections::BTreeSet;
use std::fmt::Debug;

use recado_core::hosts::{self, Fate, HostToHost, Neglect, Purpose};
use recado_core::limits::{FILES, FRAME_BYTES};
use recado_core::parcel::{Chore, Fault, Landing, Piece, Size, Sources, Ticket};
use recado_core::wire::*;
use recado_core::{
    Activity, Call, CallId, Checkout, Class, Code, Delegation, MessageId, Notice, Obstacle,
    Presence, SessionId, Span, State, Verdict,
};
use serde::{Deserialize, Serialize};

const SESSION: SessionId = SessionId(9);
const CALL: CallId = CallId { link: 300, number: 7 };
const NOTICE: Notice = Notice { number: 2, through: MessageId(5) };
const HEADWAY: Headway = Headway { done: 1, total: 300 };
const TICKET: Ticket = Ticket([0xfe; 16]);
const TICKET_BYTES: &str = "fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe";
const REQUEST: Request =
    Request { number: 7, again: true, waited: Span::millis(300), call: Call::Status };

/// Reads hex bytes and `'text'`, which stands for the text's length and its bytes.
fn bytes(spelling: &str) -> &'static [u8] {
    let spelled = spelling.split_whitespace().flat_map(|word| match word.strip_prefix('\'') {
        Some(text) => {
            let text = text.trim_end_matches('\'');
            [&[text.len() as u8], text.as_bytes()].concat()
        }
        None => vec![u8::from_str_radix(word, 16).unwrap()],
    });
    spelled.collect::<Vec<_>>().leak()
}

/// Checks each row in both directions, and that no variant of `T` lacks a row.
#[track_caller]
fn golden<T>(rows: &[(T, &str)])
where
    T: Serialize + Deserialize<'static> + PartialEq + Debug,
{
    for (value, spelling) in rows {
        let body = bytes(spelling);
        let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
        assert_eq!(encode(value, &mut [0; 256]), Ok(&frame[..]), "{value:?}");
        assert_eq!(size(value), Ok(frame.len()));
        assert_eq!(decode::<T>(body).as_ref(), Ok(value));
        for cut in 0..body.len() {
            assert_eq!(decode::<T>(&body[..cut]), Err(Error::Malformed), "{value:?} cut at {cut}");
        }
        assert_eq!(decode::<T>(bytes(&format!("{spelling} 00"))), Err(Error::Malformed));
    }
    let covered: BTreeSet<_> = rows.iter().map(|(_, spelling)| bytes(spelling)[0]).collect();
    let known = (0..0x80).filter(|&tag| {
        let alone = postcard::from_bytes::<T>(vec![tag].leak());
        matches!(alone, Ok(_) | Err(postcard::Error::DeserializeUnexpectedEnd))
    });
    assert_eq!(covered, known.collect(), "a variant has no row");
}

fn answer() -> Answer<'static> {
    let overflow = [Overflow { path: "/p", text: "t" }].into();
    Answer { json: "{}", refused: false, unread: [MessageId(5), MessageId(6)].into(), overflow }
}

#[test]
fn shim_to_guest() {
    use ShimToGuest::*;
    golden(&[
        (Hello { version: 1, role: Role::Shim, link: 300 }, "00 01 00 ac 02"),
        (Call(REQUEST), "01 07 01 ac 02 10"),
        (Abandon(7), "02 07"),
        (
            Hook { version: 1, event: "idle", class: Some(Class::Bypass), payload: "{}" },
            "03 01 'idle' 01 01 '{}'",
        ),
    ]);
    golden(&[(Role::Shim, "00"), (Role::Command { terminal: true }, "01 01")]);
}

#[test]
fn guest_to_shim() {
    use GuestToShim::*;
    golden(&[
        (Welcome { version: 1, folder: Some("/é") }, "00 01 01 03 2f c3 a9"),
        (Rejected { code: "limit", message: "why" }, "01 'limit' 'why'"),
        (Answer(7, answer()), "02 07 '{}' 00 02 05 06 01 '/p' 't'"),
        (HookDone("out"), "03 'out'"),
        (Headway(7, HEADWAY), "04 07 01 ac 02"),
    ]);
}

#[test]
fn guest_to_host() {
    use GuestToHost::*;
    let caller = Caller::Session(SESSION);
    golden(&[
        (Hello { version: 1, release: "0.1", inbox: "/i" }, "00 01 '0.1' '/i'"),
        (RollCalled, "01"),
        (Report(SESSION, recado_core::wire::Report::TurnEnded), "02 09 04"),
        (
            Join { token: 3, agent: "codex", folder: "/f", conversation: Some("c") },
            "03 03 'codex' '/f' 01 'c'",
        ),
        (
            Call { caller, link: 3, orphaned: false, request: REQUEST },
            "04 00 09 03 00 07 01 ac 02 10",
        ),
        (Abandon(Caller::Script, CALL), "05 01 ac 02 07"),
        (Closed(Caller::Operator, u64::MAX), "06 02 ff ff ff ff ff ff ff ff ff 01"),
        (Pong, "07"),
        (Files(TICKET), &format!("08 {TICKET_BYTES}")),
        (Discarded(MessageId(5)), "09 05"),
        (Swept(3, "[]"), "0a 03 '[]'"),
        (Glanced(3, Ok("$")), "0b 03 00 '$'"),
        (Glanced(3, Err("gone")), "0b 03 01 'gone'"),
    ]);
    golden(&[(caller, "00 09"), (Caller::Script, "01"), (Caller::Operator, "02")]);
}

#[test]
fn reports() {
    use Report::*;
    let presence = Presence {
        activity: Activity::Dialog,
        obstacle: Some(Obstacle::Shell),
        class: Some(Class::Prompts),
        shim: true,
    };
    golden(&[
        (Placed { folder: "/f", branch: Some("b"), left_behind: true }, "00 '/f' 01 'b' 01"),
        (Alive { launch: 4, presence }, "01 04 03 01 02 01 00 01"),
        (Conversation("c"), "02 'c'"),
        (Mode("auto"), "03 'auto'"),
        (TurnEnded, "04"),
        (Noticed(NOTICE), "05 02 05"),
        (Ended { launch: 4, ending: Ending::Lost }, "06 04 01"),
        (Project(ProjectFile::Absent), "07 00"),
    ]);
    golden(&[
        (Ending::Exited("how"), "00 'how'"),
        (Ending::Lost, "01"),
        (Ending::NotStarted("why"), "02 'why'"),
    ]);
    golden(&[
        (ProjectFile::Absent, "00"),
        (ProjectFile::Present(b"\xff\0"), "01 02 ff 00"),
        (ProjectFile::Unreadable("why"), "02 'why'"),
    ]);
}

#[test]
fn presence() {
    use Activity::*;
    use Obstacle::*;
    golden(&[(Starting, "00"), (Idle, "01"), (Busy, "02"), (Dialog, "03")]);
    golden(&[
        (Draft, "00"),
        (CopyMode, "01"),
        (Shell, "02"),
        (Unrecognised, "03"),
        (NoRoute, "04"),
        (Failed, "05"),
    ]);
    golden(&[(Class::Prompts, "00"), (Class::Bypass, "01")]);
}

#[test]
fn host_to_guest() {
    use HostToGuest::*;
    golden(&[
        (Welcome { version: 1 }, "00 01"),
        (Rejected("why"), "01 'why'"),
        (Settings("{}"), "02 '{}'"),
        (Order(SESSION, recado_core::wire::Order::End), "03 09 02"),
        (Joined(3, Ok(SESSION)), "04 03 00 09"),
        (Joined(3, Err("why")), "04 03 01 'why'"),
        (Answer(Caller::Script, CALL, answer()), "05 01 ac 02 07 '{}' 00 02 05 06 01 '/p' 't'"),
        (Ping, "06"),
        (Files(TICKET), &format!("07 {TICKET_BYTES}")),
        (Headway(Caller::Script, CALL, HEADWAY), "08 01 ac 02 07 01 ac 02"),
        (Sweep(3, "{}"), "09 03 '{}'"),
        (Needs("web"), "0a 'web'"),
        (Glance(3, SESSION), "0b 03 09"),
    ]);
}

#[test]
fn orders() {
    golden(&[
        (Order::Launch { number: 4, notice: Some(NOTICE), plan: "{}" }, "00 04 01 02 05 '{}'"),
        (Order::Notice(None), "01 00"),
        (Order::End, "02"),
        (Order::Forget, "03"),
        (Order::Become(SESSION), "04 09"),
        (Order::Discard(MessageId(5)), "05 05"),
    ]);
}

#[test]
fn parcels() {
    use Piece::*;
    let sources = || Sources { folder: Some("/f"), paths: [("p", "n")].into() };
    let landing = Landing { message: MessageId(5), size: Size { entries: 2, bytes: 300 } };
    golden(&[
        (Chore::List(sources()), "00 01 '/f' 01 'p' 'n'"),
        (Chore::Send(sources()), "01 01 '/f' 01 'p' 'n'"),
        (Chore::Land(landing), "02 05 02 ac 02"),
        (Chore::Copy(sources(), landing), "03 01 '/f' 01 'p' 'n' 05 02 ac 02"),
    ]);
    golden(&[
        (Hidden, "00"),
        (Folder { name: b"d", mode: 0o755 }, "01 'd' ed 03"),
        (Up, "02"),
        (Link { name: b"l", target: b"../t" }, "03 'l' '../t'"),
        (File { name: b"\xff", mode: 0o644, size: 300 }, "04 01 ff a4 03 ac 02"),
        (Bytes(300), "05 ac 02"),
        (Checksum(7), "06 07"),
        (Copied(300), "07 ac 02"),
        (End, "08"),
        (Ready, "09"),
        (Landed, "0a"),
        (Failed(Fault::Missing, b"p"), "0b 00 'p'"),
    ]);
    golden(&[
        (Fault::Missing, "00"),
        (Fault::Relative, "01"),
        (Fault::Special, "02"),
        (Fault::Changed, "03"),
        (Fault::TooDeep, "04"),
        (Fault::Unreadable(13), "05 1a"),
        (Fault::NoSpace, "06"),
        (Fault::Damaged, "07"),
        (Fault::Unwritable(30), "08 3c"),
    ]);
}

#[test]
fn calls() {
    use Call::*;
    let (to, text, exchange, timeout) = ("to", "text", Some("x"), Span::seconds(50));
    let files = || ["f"].into();
    let delegation = Delegation {
        title: "t",
        brief: "b",
        contract: Some("c"),
        scope: ["s", "z"].into(),
        agent: Some("a"),
        worktree: Some(false),
        machine: Some("m"),
        folder: Some("d"),
        files: files(),
        nickname: Some("n"),
    };
    let checkout = Some(Checkout { branch: Some("b"), head: "h", dirty: true });
    golden(&[
        (ListPeers { query: Some("q") }, "00 01 'q'"),
        (
            SendMessage { to, text, files: files(), notify_when_idle: true },
            "01 'to' 'text' 01 'f' 01",
        ),
        (Request { to, text, files: files(), timeout }, "02 'to' 'text' 01 'f' d0 86 03"),
        (
            Delegate(delegation),
            "03 't' 'b' 01 'c' 02 's' 'z' 01 'a' 01 00 01 'm' 01 'd' 01 'f' 01 'n'",
        ),
        (ReadInbox { exchange, history: true }, "04 01 'x' 01"),
        (Wait { exchange: None, timeout }, "05 00 d0 86 03"),
        (ListDelegations, "06"),
        (Ask { question: "q", exchange, timeout }, "07 'q' 01 'x' d0 86 03"),
        (Report { text, exchange }, "08 'text' 01 'x'"),
        (
            Deliver { summary: "s", files: files(), exchange, checkout },
            "09 's' 01 'f' 01 'x' 01 01 'b' 'h' 01",
        ),
        (Answer { ask: "a", text }, "0a 'a' 'text'"),
        (Steer { exchange: "x", text, files: files() }, "0b 'x' 'text' 01 'f'"),
        (Close { exchange: "x", verdict: Verdict::Accepted, note: Some("n") }, "0c 'x' 00 01 'n'"),
        (Cancel { exchange: "x", reason: Some("r") }, "0d 'x' 01 'r'"),
        (Read([MessageId(5)].into()), "0e 01 05"),
        (Unread([MessageId(5)].into()), "0f 01 05"),
        (Status, "10"),
    ]);
    golden(&[(Verdict::Accepted, "00"), (Verdict::Rejected, "01")]);
}

#[test]
fn between_hosts() {
    use HostToHost::*;
    golden(&[
        (Hello { version: 1, release: "r", name: "n", instance: 300 }, "00 01 'r' 'n' ac 02"),
        (Welcome { version: 1, release: "r" }, "01 01 'r'"),
        (Rejected("why"), "02 'why'"),
        (Ping, "03"),
        (Tidings(hosts::Tidings::RollCalled, "{}"), "04 02 '{}'"),
        (Exchanges("[]"), "05 '[]'"),
    ]);
}

#[test]
fn between_brokers() {
    use hosts::Tidings::*;
    let (message, name) = (MessageId(5), "n".parse().unwrap());
    let (nickname, class, state) = ("k".parse().ok(), Class::Bypass, State::Busy);
    let card = hosts::Card { id: SESSION, name, nickname, class, state };
    let (mark, from) = (hosts::Mark { from: Some(SESSION), message }, Some(card.clone()));
    let (to, purpose, files) = (SessionId(8), Purpose::Request, ["f"].into());
    golden(&[
        (Listed(card), "00 09 'n' 01 'k' 01 02"),
        (Unlisted(SESSION), "01 09"),
        (RollCalled, "02"),
        (
            Message(hosts::Crossing { message, from, to, purpose, text: "t", files }),
            "03 05 01 09 'n' 01 'k' 01 02 08 01 't' 01 'f'",
        ),
        (AfterMessage(mark), "04 01 09 05"),
        (Fate(message, hosts::Fate::Held), "05 05 03"),
        (AfterExchange(mark), "06 01 09 05"),
        (Outcome(message, hosts::Outcome::Failed), "07 05 03"),
        (AfterQuestion(message), "08 05"),
        (Answered(mark), "09 01 09 05"),
    ]);
    assert_eq!(decode::<hosts::Card>(bytes("09 'a@b' 00 00 00")), Err(Error::Malformed));
}

#[test]
fn what_crosses_and_what_becomes_of_it() {
    let id = MessageId(5);
    golden(&[
        (Purpose::Message(true), "00 01"),
        (Purpose::Request, "01"),
        (Purpose::Ask(id), "02 05"),
        (Purpose::Report(id), "03 05"),
        (Purpose::Deliver(id), "04 05"),
        (Purpose::Answer(id), "05 05"),
        (Purpose::Steer(id), "06 05"),
        (Purpose::Close(id, Verdict::Rejected), "07 05 01"),
        (Purpose::Cancel(id), "08 05"),
    ]);
    golden(&[
        (Fate::Unknown, "00"),
        (Fate::Refused(Code::NotFound), "01 01"),
        (Fate::Braked(Span::millis(300)), "02 ac 02"),
        (Fate::Held, "03"),
        (Fate::Denied, "04"),
        (Fate::Expired, "05"),
        (Fate::Unread, "06"),
        (Fate::Neglected(Neglect::Busy), "07 02"),
        (Fate::Read(true), "08 01"),
        (Fate::Withdrawn, "09"),
        (Fate::Idle(true), "0a 01"),
    ]);
    golden(&[
        (Neglect::Untold, "00"),
        (Neglect::Ignored, "01"),
        (Neglect::Busy, "02"),
        (Neglect::Starting, "03"),
        (Neglect::Dialog, "04"),
        (Neglect::Obstacle(Obstacle::CopyMode), "05 01"),
        (Neglect::Unreachable, "06"),
        (Neglect::ResumedInVain, "07"),
    ]);
    use hosts::Outcome::*;
    golden(&[(Unknown, "00"), (Stalled, "01"), (Cancelled, "02"), (Failed, "03")]);

    // These two travel as their place in the list.
    let states = "starting idle busy dialog waiting unreachable ended archived";
    assert!(State::ALL.iter().map(|it| it.as_str()).eq(states.split(' ')));
    let codes = "no_identity not_found ambiguous invalid out_of_reach archived wrong_state limit \
        too_large withheld refused disabled duplicate rate_limited inbox_full no_space unavailable \
        outcome_unknown";
    assert!(Code::ALL.iter().map(|it| it.as_str()).eq(codes.split(' ')));
}

#[test]
fn a_frame_is_never_longer_than_the_limit() {
    let mut buffer = vec![0; 2 * FRAME_BYTES];
    // A tag and three bytes of length come before the text.
    let text = "x".repeat(FRAME_BYTES - 3);
    let (longest, over) = (HostToGuest::Settings(&text[1..]), HostToGuest::Settings(&text));
    assert_eq!(size(&longest), Ok(PREFIX_BYTES + FRAME_BYTES));
    let prefix = *encode(&longest, &mut buffer).unwrap().first_chunk().unwrap();
    assert_eq!(body_length(prefix), Ok(FRAME_BYTES));

    assert_eq!(size(&over), Err(Error::TooLarge));
    assert_eq!(encode(&over, &mut buffer), Err(Error::TooLarge));
    assert_eq!(body_length((FRAME_BYTES as u32 + 1).to_le_bytes()), Err(Error::TooLarge));
    for short in 0..=PREFIX_BYTES {
        assert_eq!(encode(&HostToGuest::Ping, &mut buffer[..short]), Err(Error::TooLarge));
    }
}

#[test]
fn overlong_lists_and_broken_text_are_malformed() {
    let steer = |files| bytes(&format!("0b 'x' 't' {files:02x} {}", "'f' ".repeat(files)));
    assert!(decode::<Call>(steer(FILES)).is_ok());
    assert_eq!(decode::<Call>(steer(FILES + 1)), Err(Error::Malformed));
    assert_eq!(decode::<GuestToShim>(bytes("03 01 ff")), Err(Error::Malformed));
}

#[test]
fn both_sides_keep_to_the_lower_version() {
    assert_eq!(agree(VERSION + 1), Some(VERSION));
    assert_eq!(agree(OLDEST_VERSION), Some(OLDEST_VERSION));
    assert_eq!(agree(OLDEST_VERSION - 1), None);
}
