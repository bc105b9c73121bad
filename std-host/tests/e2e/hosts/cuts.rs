//! A link or a host that dies halfway loses nothing and doubles nothing.

use std::thread;

use super::*;

/// Runs a story three times: the link is cut, the near host is killed, or the far one.
macro_rules! for_each_mishap {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            #[test]
            fn link() {
                super::$story(|_, _| {});
            }

            #[test]
            fn near_host() {
                super::$story(|near, _| near.kill_host());
            }

            #[test]
            fn far_host() {
                super::$story(|_, far| far.kill_host());
            }
        }
    )*};
}

for_each_mishap!(halfway_through_a_text_or_a_file, a_stream_arrives_whole_and_in_order);

/// What dies along with the link.
type Mishap = fn(near: &Team, far: &Team);

impl Pair {
    fn suffer(&self, mishap: Mishap) {
        mishap(&self.near, &self.far);
        self.wire.cut();
        self.wire.mend();
    }

    /// Makes a call, of which `bytes` cross before the mishap.
    #[track_caller]
    fn interrupt(&self, bytes: usize, mishap: Mishap, by: &Agent, tool: &str, arguments: Value) {
        self.wire.stall_after(bytes);
        let call = by.begin(tool, arguments);
        self.wire.await_stall();
        self.suffer(mishap);
        call.finish();
    }
}

fn halfway_through_a_text_or_a_file(mishap: Mishap) {
    const FILE: usize = 4 << 20;
    let pair = Pair::new();
    let Pair { web, builder, near, far, .. } = &pair;

    let text = "A harmless log line.\n".repeat(1_000);
    pair.interrupt(text.len() / 2, mishap, web, "request", request(BUILDER, &text));
    let asked = builder.receive();
    assert!(asked["text"] == text);

    let binary = noise(far.path("builder/app"), FILE);
    pair.interrupt(
        FILE / 2,
        mishap,
        builder,
        "deliver",
        json!({"summary": "Built.", "files": "app"}),
    );
    let [delivery] = from_peers(web);
    assert!(landed(near, &delivery) == binary);

    let source = noise(near.path("web/source"), FILE);
    let steer =
        json!({"delegation_id": delivery["delegation_id"], "text": "Again.", "files": "source"});
    pair.interrupt(FILE / 2, mishap, web, "steer", steer);
    let [steer] = from_peers(builder);
    assert!(landed(far, &steer) == source);

    // A double would have come before these.
    web.send(BUILDER, "Last.");
    assert_has!(from_peers::<1>(builder), [{"text": "Last."}]);
    builder.send("@web@laptop", "Last.");
    assert_has!(from_peers::<1>(web), [{"text": "Last."}]);
    for team in [near, far] {
        until("no more than the one parcel to be left", || {
            let parcels = entries(team.home.inbox()).into_iter().map(|own| entries(own).len());
            entries(team.home.spool()).is_empty() && parcels.eq([1])
        });
        assert_eq!(team.rows(&["delegations"]).len(), 1);
    }
}

fn a_stream_arrives_whole_and_in_order(mishap: Mishap) {
    // Fewer than may be on their way at once, so that none is refused however long the link is down.
    const COUNT: usize = 24;
    let pair = Pair::with(NO_BRAKES, NO_BRAKES);
    let Pair { web, builder, near, far, .. } = &pair;

    thread::scope(|scope| {
        scope.spawn(|| (0..COUNT).map(|n| web.send(BUILDER, &n.to_string())).collect::<Vec<_>>());
        let mut is_due = true;
        builder.receive_numbers(COUNT, |_| {
            if std::mem::take(&mut is_due) {
                pair.suffer(mishap);
            }
        });
    });
    for team in [near, far] {
        let relayed = || team.rows(&["timeline", "--kind", "message", "--decision", "relayed"]);
        until("a row for each", || relayed().len() >= COUNT);
        assert_eq!(relayed().len(), COUNT);
    }
}

#[test]
fn while_the_link_is_down_messages_queue_at_both_ends_and_their_senders_are_told() {
    let Pair { web, builder, wire, near, far } = &Pair::new();
    let asking =
        web.begin("request", json!({"to": BUILDER, "text": "Build.", "timeout_seconds": 120}));
    builder.receive();
    await_working([near, far]);
    wire.cut();
    near.await_no_link("build");
    far.await_no_link(NEAR);

    let source = noise(near.path("web/source"), 4_000);
    let sent =
        web.call("send_message", json!({"to": BUILDER, "text": "First.", "files": "source"}));
    assert_has!(sent, {"status": "queued", "link": "down"});
    fs::remove_file(near.path("web/source")).unwrap();
    web.send(BUILDER, "Second.");
    assert_has!(builder.call("deliver", json!({"summary": "Built."})), {"link": "down"});
    near.kill_host();
    far.kill_host();

    wire.mend();
    assert_has!(asking.finish(), {"replied": true, "reply": "Built."});
    let inbox = from_peers::<2>(builder);
    assert_has!(inbox, [{"text": "First."}, {"text": "Second."}]);
    assert!(landed(far, &inbox[0]) == source);
}

#[test]
fn what_is_refused_after_it_queued_is_reported() {
    let Pair { web, wire, near, far, .. } = &Pair::new();
    wire.cut();
    near.await_no_link("build");
    let id = web.send(BUILDER, "For later.");
    far.recado(&["archive", "builder"]);

    wire.mend();
    let note = web.receive();
    assert!(note["kind"] == "note" && note.text("text").contains(&id), "{note}");
}

/// Ends a host with its agents, and deletes its store.
fn wipe(team: &Team) {
    team.recado(&["stop", "--all"]);
    let is_store = |path: &&PathBuf| path.to_string_lossy().contains("recado.db");
    entries(team.home.path().into())
        .iter()
        .filter(is_store)
        .for_each(|it| fs::remove_file(it).unwrap());
}

#[test]
fn a_far_host_that_has_lost_its_store_fails_what_was_open() {
    let Pair { web, builder, near, far, .. } = &Pair::new();
    let id = web.call("request", request(BUILDER, "Build."))["request_id"].take();
    builder.receive();
    await_working([near, far]);
    wipe(far);

    let successor = far.start("builder");
    assert_has!(web.receive(), {"kind": "note", "delegation_id": id});
    near.await_status(id.as_str().unwrap(), "failed");
    near.await_link("build");
    near.await_mirrored(&["builder"]);
    web.send(BUILDER, "To the new one.");
    assert_has!(successor.receive(), {"text": "To the new one."});
}

#[test]
fn a_near_host_that_has_lost_its_store_is_not_taken_to_repeat_itself() {
    let Pair { web, builder, near, .. } = &Pair::new();
    web.send(BUILDER, "Before.");
    builder.receive();
    wipe(near);

    let successor = near.start("web");
    near.await_link("build");
    successor.send(BUILDER, "After.");
    let received = builder.receive();
    assert_has!(received, {"text": "After."});
    builder.send(received.text("from"), "Welcome back.");
    assert_has!(successor.receive(), {"text": "Welcome back."});
}
