//! The golden bytes of every frame. Machine images outlive hosts, so a row here never changes: a
//! new variant gets a new row, and a new field gets a second one.

use std::collections::BTreeSet;
use std::fmt::Debug;

use recado_core::transfer::{
    self, Destination, Fault, IoCause, Piece, Size, Sources, Ticket, TransferJob,
};
use recado_core::wire::*;
use recado_core::{
    Access, Activity, Call, CallId, Checkout, Class, Context, Delegation, Halt, MessageId,
    NoWorktree, Notice, Obstacle, OpenPrompt, Presence, ResolvedFolder, SessionId, Span, Time,
    Verdict,
};
use serde::{Deserialize, Serialize};

use crate::bytes;

pub const SESSION: SessionId = SessionId(9);
const CALL: CallId = CallId { link: 300, number: 7 };
const NOTICE: Notice = Notice { number: 2, through: MessageId(5), urgent: true };
const PROGRESS: TransferProgress = TransferProgress { done: 1, total: 300 };
const TICKET: Ticket = Ticket([0xfe; 16]);
const REQUEST: Request =
    Request { number: 7, again: true, waited: Span::millis(300), call: Call::Status };

/// Checks each row in both directions, and that no variant of `T` lacks a row.
#[track_caller]
pub fn golden<T>(rows: &[(T, &str)])
where
    T: Encodable + Decodable<'static> + PartialEq + Debug,
{
    for (value, notation) in rows {
        let body = bytes(notation);
        let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
        assert_eq!(encode(value, &mut [0; 256]), Ok(&frame[..]), "{value:?}");
        assert_eq!(size(value), Ok(frame.len()));
        assert_eq!(decode::<T>(body).as_ref(), Ok(value));
        for cut in 0..body.len() {
            assert_eq!(decode::<T>(&body[..cut]), Err(Error::Malformed), "{value:?} cut at {cut}");
        }
        assert_eq!(decode::<T>(bytes(&format!("{notation} 00"))), Err(Error::Malformed));
    }
    // A variant is an array that begins with its number.
    let covered: BTreeSet<_> = rows.iter().map(|(_, notation)| bytes(notation)[1]).collect();
    let known = (0..24).filter(|&number| {
        let alone = minicbor::decode::<T>(vec![0x82, number, 0x80].leak());
        !alone.is_err_and(|error| error.is_unknown_variant())
    });
    assert_eq!(covered, known.collect(), "a variant has no row");
}

#[track_caller]
fn stored<T: Serialize + Deserialize<'static> + PartialEq + Debug>(rows: &[(T, &str)]) {
    for (value, notation) in rows {
        assert_eq!(postcard::to_slice(value, &mut [0; 64]).as_deref(), Ok(bytes(notation)));
        assert_eq!(postcard::from_bytes(bytes(notation)).as_ref(), Ok(value));
    }
    let covered: BTreeSet<_> = rows.iter().map(|(_, notation)| bytes(notation)[0]).collect();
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
        (Hello { version: 2, role: Role::Shim, link: 300 }, "82 00 83 02 82 00 80 19 01 2c"),
        (Call(REQUEST), "82 01 81 84 07 f5 19 01 2c 82 10 80"),
        (Abandon(7), "82 02 81 07"),
        (
            Hook {
                version: 2,
                event: "idle",
                class: Some(Class::Bypass),
                payload: "{}",
                whole: false,
            },
            "82 03 84 02 'idle' 81 01 '{}'",
        ),
        (
            Hook { version: 2, event: "e", class: None, payload: "{}", whole: true },
            "82 03 85 02 'e' f6 '{}' f5",
        ),
    ]);
    golden(&[(Role::Shim, "82 00 80"), (Role::Command { terminal: true }, "82 01 81 f5")]);
}

#[test]
fn guest_to_shim() {
    use GuestToShim::*;
    golden(&[
        (Welcome { version: 2 }, "82 00 81 02"),
        (Rejected { code: "limit", message: "why" }, "82 01 82 'limit' 'why'"),
        (Answer(7, answer()), "82 02 82 07 84 '{}' f4 82 05 06 81 82 '/p' 't'"),
        (HookDone("out"), "82 03 81 'out'"),
        (GuestToShim::TransferProgress(7, PROGRESS), "82 04 82 07 82 01 19 01 2c"),
        (NoHost, "82 05 80"),
        (HookWaits, "82 06 80"),
    ]);
}

#[test]
fn guest_to_host() {
    use GuestToHost::*;
    let caller = Caller::Session(SESSION);
    golden(&[
        (Hello { version: 2, release: "0.1", inbox: "/i" }, "82 00 83 02 '0.1' '/i'"),
        (Synced, "82 01 80"),
        (Report(SESSION, recado_core::wire::Report::TurnEnded), "82 02 82 09 82 04 80"),
        (
            Join {
                token: 3,
                agent: "codex",
                folder: "/f",
                conversation: Some("c"),
                access: Some(Access::Bypass),
            },
            "82 03 85 03 'codex' '/f' 'c' 81 02",
        ),
        (
            Call { caller, link: 3, orphaned: false, request: REQUEST },
            "82 04 84 82 00 81 09 03 f4 84 07 f5 19 01 2c 82 10 80",
        ),
        (Abandon(Caller::Script, CALL), "82 05 82 82 01 80 82 19 01 2c 07"),
        (Closed(Caller::Operator, u64::MAX), "82 06 82 82 02 80 1b ff ff ff ff ff ff ff ff"),
        (Pong, "82 07 80"),
        (Files(TICKET), "82 08 81 50 fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe"),
        (Discarded(MessageId(5)), "82 09 81 05"),
        (GuestToHost::Response(3, "[]"), "82 0a 82 03 '[]'"),
        (Background(SESSION), "82 0c 81 09"),
    ]);
    golden(&[
        (caller, "82 00 81 09"),
        (Caller::Script, "82 01 80"),
        (Caller::Operator, "82 02 80"),
    ]);
}

#[test]
fn reports() {
    use Report::*;
    let presence = Presence {
        activity: Activity::Dialog,
        obstacle: Some(Obstacle::Shell),
        class: Some(Class::Prompts),
        shim: true,
        access: Some(Access::ReadOnly),
        outdated: true,
        halt: Some(Halt::UsageLimit),
        resets: Some(Time(300)),
    };
    golden(&[
        (
            Placed {
                folder: "/f",
                branch: Some("b"),
                left_behind: true,
                setup_skipped: true,
                warning: None,
            },
            "82 00 84 '/f' 'b' f5 f5",
        ),
        (
            Alive { launch: 4, presence },
            "82 01 82 04 88 81 03 81 02 81 00 f5 81 00 f5 81 02 19 01 2c",
        ),
        (
            Placed {
                folder: "/f",
                branch: None,
                left_behind: false,
                setup_skipped: false,
                warning: Some("w"),
            },
            "82 00 85 '/f' f6 f4 f4 'w'",
        ),
        (Conversation("c"), "82 02 81 'c'"),
        (Mode("auto"), "82 03 81 'auto'"),
        (TurnEnded, "82 04 80"),
        (Noticed(NOTICE), "82 05 81 83 02 05 f5"),
        (Prompted, "82 08 80"),
        (Model(Some("m"), Some("e")), "82 09 82 'm' 'e'"),
        (Repository("/r"), "82 0a 81 '/r'"),
        (
            PromptOpened(OpenPrompt {
                token: 3,
                waited: Span::millis(300),
                answerable: true,
                tool: "t",
                detail: "d",
            }),
            "82 0b 81 85 03 19 01 2c f5 't' 'd'",
        ),
        (PromptClosed(3), "82 0c 81 03"),
        (
            LastTurn { token: 3, ago: Span::millis(300), seen: true, words: "w" },
            "82 0d 84 03 19 01 2c f5 'w'",
        ),
        (Usage(300, Some("m")), "82 0e 82 19 01 2c 'm'"),
        (Ended { launch: 4, ending: Ending::Lost }, "82 06 82 04 82 01 80"),
        (Project([ProjectFile::Absent; 4]), "82 07 81 84 82 00 80 82 00 80 82 00 80 82 00 80"),
    ]);
    golden(&[
        (Ending::Exited("how"), "82 00 81 'how'"),
        (Ending::Lost, "82 01 80"),
        (Ending::NoCredentials("which"), "82 03 81 'which'"),
        (Ending::NotStarted("why"), "82 02 81 'why'"),
    ]);
    golden(&[
        (ProjectFile::Absent, "82 00 80"),
        (ProjectFile::Present(b"\xff\0"), "82 01 81 42 ff 00"),
        (ProjectFile::Unreadable("why"), "82 02 81 'why'"),
    ]);
}

#[test]
fn presence() {
    use Activity::*;
    use Obstacle::*;
    golden(&[(Starting, "81 00"), (Idle, "81 01"), (Busy, "81 02"), (Dialog, "81 03")]);
    golden(&[
        (Draft, "81 00"),
        (CopyMode, "81 01"),
        (Shell, "81 02"),
        (Unrecognised, "81 03"),
        (NoRoute, "81 04"),
        (Failed, "81 05"),
        (Stopped, "81 06"),
        (Changed, "81 07"),
    ]);
    golden(&[(Access::ReadOnly, "81 00"), (Access::Prompts, "81 01"), (Access::Bypass, "81 02")]);
    golden(&[(Class::Prompts, "81 00"), (Class::Bypass, "81 01")]);
}

#[test]
fn host_to_guest() {
    use HostToGuest::*;
    golden(&[
        (Welcome { version: 2 }, "82 00 81 02"),
        (Rejected("why"), "82 01 81 'why'"),
        (Settings("{}"), "82 02 81 '{}'"),
        (Order(SESSION, recado_core::wire::Order::End), "82 03 82 09 82 02 80"),
        (Joined(3, Ok(SESSION)), "82 04 82 03 82 00 09"),
        (Joined(3, Err("why")), "82 04 82 03 82 01 'why'"),
        (
            Answer(Caller::Script, CALL, answer()),
            "82 05 83 82 01 80 82 19 01 2c 07 84 '{}' f4 82 05 06 81 82 '/p' 't'",
        ),
        (Ping, "82 06 80"),
        (Files(TICKET), "82 07 81 50 fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe fe"),
        (
            TransferProgress(Caller::Script, CALL, PROGRESS),
            "82 08 83 82 01 80 82 19 01 2c 07 82 01 19 01 2c",
        ),
        (HostToGuest::Request(3, "{}"), "82 09 82 03 '{}'"),
        (Needs("web"), "82 0a 81 'web'"),
    ]);
}

#[test]
fn orders() {
    golden(&[
        (
            Order::Launch { number: 4, notice: Some(NOTICE), plan: "{}" },
            "82 00 83 04 83 02 05 f5 '{}'",
        ),
        (Order::Notice(None), "82 01 80"),
        (Order::End, "82 02 80"),
        (Order::Forget, "82 03 80"),
        (Order::Suspend, "82 06 80"),
        (Order::Become(SESSION), "82 04 81 09"),
        (Order::Discard(MessageId(5)), "82 05 81 05"),
    ]);
}

#[test]
fn transfers() {
    let sources =
        || Sources { folder: Some("/f"), paths: [("p", "n")].into(), sender: Some(SESSION) };
    let size = Size { entries: 2, bytes: 300 };
    let destination = Destination { message: MessageId(5), size, recipient: SESSION };
    golden(&[
        (TransferJob::List(sources()), "82 00 83 '/f' 81 82 'p' 'n' 09"),
        (TransferJob::Send(sources()), "82 01 83 '/f' 81 82 'p' 'n' 09"),
        (TransferJob::SendPack(5), "82 04 05"),
        (TransferJob::ReceivePack(5, 300), "83 05 05 19 01 2c"),
        (TransferJob::Receive(destination), "82 02 83 05 82 02 19 01 2c 09"),
        (
            TransferJob::Copy(sources(), destination),
            "83 03 83 '/f' 81 82 'p' 'n' 09 83 05 82 02 19 01 2c 09",
        ),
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
        access: Some(Access::ReadOnly),
        context: Context {
            access: Some(Access::Prompts),
            restricted: true,
            folder: Some(ResolvedFolder { path: "/d", repository: Some("/r"), own: true }),
            no_worktree: None,
        },
        ..Delegation::default()
    };
    let checkout = Some(Checkout { branch: Some("b"), head: "h", dirty: true });
    golden(&[
        (ListPeers { query: Some("q"), missing: None }, "82 00 81 'q'"),
        (
            SendMessage { to, text, files: files(), notify_when_idle: true, urgent: false },
            "82 01 85 'to' 'text' 81 'f' f5 f4",
        ),
        (Request { to, text, files: files(), timeout }, "82 02 84 'to' 'text' 81 'f' 19 c3 50"),
        (
            Delegate(delegation),
            "82 03 81 8c 't' 'b' 'c' 82 's' 'z' 'a' f4 'm' 'd' 81 'f' 'n' 81 00 83 81 01 f5 83 '/d' '/r' f5",
        ),
        (
            Delegate(Delegation {
                base: Some("b"),
                uncommitted: true,
                context: Context { no_worktree: Some(NoWorktree::NoCommit), ..Context::default() },
                ..Delegation::default()
            }),
            "82 03 81 8e '' '' f6 80 f6 f6 f6 f6 80 f6 f6 84 f6 f4 f6 81 02 'b' f5",
        ),
        (
            Delegate(Delegation {
                model: Some("m"),
                effort: Some("e"),
                after: ["x"].into(),
                ..Delegation::default()
            }),
            "82 03 81 91 '' '' f6 80 f6 f6 f6 f6 80 f6 f6 82 f6 f4 f6 f4 'm' 'e' 81 'x'",
        ),
        (ListPeers { query: None, missing: Some("a") }, "82 00 82 f6 'a'"),
        (ReadInbox { exchange, history: true }, "82 04 82 'x' f5"),
        (Wait { exchange: None, timeout }, "82 05 82 f6 19 c3 50"),
        (ListDelegations, "82 06 80"),
        (Ask { question: "q", exchange, timeout }, "82 07 83 'q' 'x' 19 c3 50"),
        (Report { text, exchange }, "82 08 82 'text' 'x'"),
        (
            Deliver { summary: "s", files: files(), exchange, checkout, commit: None },
            "82 09 84 's' 81 'f' 'x' 83 'b' 'h' f5",
        ),
        (Answer { ask: "a", text }, "82 0a 82 'a' 'text'"),
        (Steer { exchange: "x", text, files: files() }, "82 0b 83 'x' 'text' 81 'f'"),
        (
            Close { exchange: "x", verdict: Verdict::Accepted, note: Some("n") },
            "82 0c 83 'x' 81 00 'n'",
        ),
        (Cancel { exchange: "x", reason: Some("r") }, "82 0d 82 'x' 'r'"),
        (Read([MessageId(5)].into()), "82 0e 81 81 05"),
        (Unread([MessageId(5)].into()), "82 0f 81 81 05"),
        (Status, "82 10 80"),
        (
            Deliver { summary: "s", files: files(), exchange, checkout: None, commit: Some("c") },
            "82 09 85 's' 81 'f' 'x' f6 'c'",
        ),
        (Review { exchange, paths: ["p"].into() }, "82 11 82 'x' 81 'p'"),
        (
            Merge { exchange, into: Some("i"), squash: true, message: Some("m") },
            "82 12 84 'x' 'i' f5 'm'",
        ),
    ]);
    golden(&[(Verdict::Accepted, "81 00"), (Verdict::Rejected, "81 01")]);
}

/// A transfer's pieces are also stored on disk, so their postcard encoding must stay stable.
#[test]
fn pieces() {
    use Piece::*;
    stored(&[
        (Hidden, "00"),
        (Folder { name: b"d", mode: 0o755 }, "01 01 64 ed 03"),
        (Up, "02"),
        (Link { name: b"l", target: b"../t" }, "03 01 6c 04 2e 2e 2f 74"),
        (File { name: b"\xff", mode: 0o644, size: 300 }, "04 01 ff a4 03 ac 02"),
        (Bytes(300), "05 ac 02"),
        (Checksum(7), "06 07"),
        (Copied(300), "07 ac 02"),
        (Secret(transfer::Secret::Name), "0c 00"),
        (Secret(transfer::Secret::Denied), "0c 01"),
        (Secret(transfer::Secret::Recado), "0c 02"),
        (Secret(transfer::Secret::Contents("k")), "0c 03 01 6b"),
        (LeftOut { name: b"s" }, "0d 01 73"),
        (Scanning, "0e"),
        (Excerpt(b"t"), "0f 01 74"),
        (End, "08"),
        (Ready, "09"),
        (Received, "0a"),
        (Failed(Fault::Missing, b"p"), "0b 00 01 70"),
    ]);
    stored(&[
        (Fault::Missing, "00"),
        (Fault::Relative, "01"),
        (Fault::Special, "02"),
        (Fault::Changed, "03"),
        (Fault::TooDeep, "04"),
        (Fault::Unreadable(IoCause::Denied), "05 01"),
        (Fault::NoSpace, "06"),
        (Fault::Damaged, "07"),
        (Fault::Unwritable(IoCause::TooLarge), "08 06"),
    ]);
}
