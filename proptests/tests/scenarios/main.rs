//! The rules, with one scenario for each, by topic.

mod arguments;
mod attention;
mod brakes;
mod calls;
mod capacity;
mod contacts;
mod delivery_status;
mod endings;
mod exchanges;
mod files;
mod groups;
mod halts;
mod holds;
mod hosts;
mod landings;
mod late_approval;
mod limits;
mod machines;
mod mail;
mod nicknames;
mod notices;
mod outages;
mod prompts;
mod proxies;
mod races;
mod repeats;
mod sessions;
mod settings;
mod transit;
mod urgency;
mod waiting;
mod withheld;

use recado_core::{SessionId, Span};
use recado_proptests::{TestHost, VM};

const NOTHING: [&str; 0] = [];
/// The shortest time that core can represent.
const INSTANT: Span = Span::millis(1);
/// The default `renotify_after`.
const RENOTIFY: Span = Span::minutes(3);

/// A host with two idle sessions, `ann` and `bob`.
fn pair() -> (TestHost, SessionId, SessionId) {
    let mut host = TestHost::default();
    let (ann, bob) = (host.run("ann"), host.run("bob"));
    (host, ann, bob)
}

/// Like [`pair`], but `bob` is on the machine `vm`.
fn pair_on_two_machines() -> (TestHost, SessionId, SessionId) {
    let mut host = TestHost::default();
    host.connect(VM);
    let (ann, bob) = (host.run("ann"), host.run_in(VM, "/src/api", Some("bob")));
    (host, ann, bob)
}

/// An instant less than `span`.
fn almost(span: Span) -> Span {
    Span::millis(span.as_millis() - 1)
}
