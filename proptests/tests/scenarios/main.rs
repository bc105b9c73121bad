//! The rules, one story each, by topic.

mod arguments;
mod brakes;
mod calls;
mod contacts;
mod endings;
mod exchanges;
mod fates;
mod files;
mod halts;
mod holds;
mod hosts;
mod late;
mod limits;
mod machines;
mod mail;
mod mentions;
mod notices;
mod races;
mod repeats;
mod room;
mod sessions;
mod setbacks;
mod settings;
mod transit;
mod urgency;
mod withheld;

use recado_core::{SessionId, Span};
use recado_proptests::{Scene, VM};

const NOTHING: [&str; 0] = [];
/// The shortest time that core can tell.
const INSTANT: Span = Span::millis(1);
/// The default `renotify_after`.
const RENOTIFY: Span = Span::minutes(3);

/// A scene with two idle sessions, `ann` and `bob`.
fn pair() -> (Scene, SessionId, SessionId) {
    let mut scene = Scene::default();
    let (ann, bob) = (scene.run("ann"), scene.run("bob"));
    (scene, ann, bob)
}

/// The same, but `bob` is on the machine `vm`.
fn apart() -> (Scene, SessionId, SessionId) {
    let mut scene = Scene::default();
    scene.connect(VM);
    let (ann, bob) = (scene.run("ann"), scene.run_in(VM, "/src/api", Some("bob")));
    (scene, ann, bob)
}

/// An instant less than `span`.
fn almost(span: Span) -> Span {
    Span::millis(span.as_millis() - 1)
}
