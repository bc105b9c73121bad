//! The firmware's self-test: eight sessions use the broker, each through a shim.

use core::cell::RefCell;

use heapless::{String, format};
use recado_core::wire::Role;
use recado_core::{Call, Files, SessionId, Span, Verdict};

use crate::hub::{Connection, FRAME, Hub, SESSIONS};
use crate::shim::Shim;

const NAMES: [&str; SESSIONS] = ["ann", "bob", "cat", "dan", "eve", "fay", "gus", "hal"];
const READ: Call = Call::ReadInbox { exchange: None, history: false };
const DONE: &str = "{}";
const NOTHING: &str = r#"{"messages":[]}"#;

struct SelfTest<'h, 'a> {
    hub: &'h RefCell<Hub<'a>>,
    sessions: [SessionId; SESSIONS],
    shims: u64,
}

pub fn play(hub: &RefCell<Hub<'_>>) {
    let sessions = NAMES.map(|name| hub.borrow_mut().join(name).expect("room for a session"));
    assert!(hub.borrow_mut().join("ivy").is_none(), "a full table refuses");

    let mut self_test = SelfTest { hub, sessions, shims: 0 };
    self_test.a_message_whose_answer_is_lost_arrives_once();
    self_test.a_request_is_delivered_and_closed();
    self_test.the_sender_of_a_message_that_is_not_read_is_told();
    self_test.a_full_table_refuses_and_loses_nothing();
    assert!(hub.borrow().broker.check_invariants().is_ok());
}

impl SelfTest<'_, '_> {
    #[inline(never)]
    fn a_message_whose_answer_is_lost_arrives_once(&mut self) {
        for (from, name) in NAMES.into_iter().enumerate() {
            self.hub.borrow_mut().lose_next_answer = true;
            assert!(self.send(from, (from + 1) % SESSIONS, name, DONE));
        }
        assert!(self.hub.borrow().store.notices == SESSIONS);
        for (from, name) in NAMES.into_iter().enumerate() {
            self.reads((from + 1) % SESSIONS, "message", name);
        }
    }

    #[inline(never)]
    fn a_request_is_delivered_and_closed(&mut self) {
        let (files, timeout) = (Files::new, Span::ZERO);
        assert!(self.call_gives(0, DONE, &|| {
            Call::Request { to: "bob", text: "Which \"port\"?", files: files(), timeout }
        }));
        self.reads(1, "request", r"Which \u0022port\u0022?");
        assert!(self.call_gives(1, DONE, &|| {
            Call::Deliver {
                summary: "8080",
                files: files(),
                exchange: None,
                checkout: None,
                commit: None,
            }
        }));
        self.reads(0, "deliver", "8080");

        let id = self.hub.borrow().broker.exchanges().next().expect("an exchange").id;
        let exchange = &format!(12; "{id}").unwrap_or_default();
        let verdict = Verdict::Accepted;
        assert!(self.call_gives(0, DONE, &|| Call::Close { exchange, verdict, note: None }));
        self.reads(1, "close", "");
    }

    #[inline(never)]
    fn the_sender_of_a_message_that_is_not_read_is_told(&mut self) {
        assert!(self.send(2, 3, "Are you there?", DONE));
        self.hub.borrow_mut().pass(Span::minutes(10));
        self.reads(2, "note", "your message is not getting read");
        self.reads(3, "message", "Are you there?");
    }

    #[inline(never)]
    fn a_full_table_refuses_and_loses_nothing(&mut self) {
        let texts = || (1..=26).filter_map(|length| "abcdefghijklmnopqrstuvwxyz".get(..length));
        let accepted = texts().take_while(|text| self.send(4, 5, text, DONE)).count();
        assert!(accepted == 11 && self.send(4, 5, "One more.", r#"{"error":"limit"}"#));
        for text in texts().take(accepted) {
            assert!(self.finds(5, "message", text));
        }
        assert!(self.call_gives(5, NOTHING, &|| READ));
    }

    fn send(&mut self, from: usize, to: usize, text: &str, result: &str) -> bool {
        let to = NAMES[to];
        self.call_gives(from, result, &|| Call::SendMessage {
            to,
            text,
            files: Files::new(),
            notify_when_idle: false,
            urgent: false,
        })
    }

    /// Asserts that a session has this message, and no other.
    #[track_caller]
    fn reads(&mut self, session: usize, kind: &str, text: &str) {
        assert!(self.finds(session, kind, text) && self.call_gives(session, NOTHING, &|| READ));
    }

    fn finds(&mut self, session: usize, kind: &str, text: &str) -> bool {
        let result: String<96> =
            format!(r#"{{"messages":[{{"kind":"{kind}","text":"{text}"}}]}}"#).unwrap_or_default();
        self.call_gives(session, &result, &|| READ)
    }

    /// Whether a call has this result. A `Call` is large, so a closure builds it here, which saves
    /// stack.
    #[inline(never)]
    fn call_gives<'c>(
        &mut self,
        session: usize,
        result: &str,
        call: &dyn Fn() -> Call<'c>,
    ) -> bool {
        self.shims += 1;
        let connection = Connection::new(self.hub, self.sessions[session]);
        let mut shim = Shim::<_, FRAME>::new(connection, Role::Shim, self.shims);
        let mut same = false;
        shim.call(call(), |answer| same = answer.json == result).is_ok() && same
    }
}
