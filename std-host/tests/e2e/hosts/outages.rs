//! A link or a host that fails in mid-message neither loses nor duplicates the message.

use std::thread;

use super::*;

/// Makes three tests of each scenario: the link is cut alone, with the near host killed, or with
/// the far host killed.
macro_rules! for_each_fault {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn link() {
                super::$scenario(|_, _| {});
            }

            #[test]
            fn near_host() {
                super::$scenario(|near, _| near.kill_host());
            }

            #[test]
            fn far_host() {
                super::$scenario(|_, far| far.kill_host());
            }
        }
    )*};
}

for_each_fault!(
    a_text_or_file_interrupted_halfway_arrives_once,
    a_stream_arrives_whole_and_in_order
);

/// Kills whatever fails along with the link.
type Fault = fn(near: &Team, far: &Team);

impl Pair {
    fn inject(&self, fault: Fault) {
        fault(&self.near, &self.far);
        self.ssh.cut();
        self.ssh.restore();
    }

    /// Makes a call, and injects the fault after `bytes` have crossed the link.
    #[track_caller]
    fn interrupt(&self, bytes: usize, fault: Fault, by: &Agent, tool: &str, arguments: Value) {
        self.ssh.stall_after(bytes);
        let call = by.begin(tool, arguments);
        self.ssh.await_stall();
        self.inject(fault);
        call.finish();
    }
}

fn a_text_or_file_interrupted_halfway_arrives_once(fault: Fault) {
    const FILE: usize = 4 << 20;
    let pair = Pair::new();
    let Pair { web, builder, near, far, .. } = &pair;

    let text = "A harmless log line.\n".repeat(1_000);
    pair.interrupt(text.len() / 2, fault, web, "request", request(BUILDER, &text));
    let asked = builder.receive();
    assert!(asked["text"] == text);

    let binary = write_test_file(far.path("builder/app"), FILE);
    pair.interrupt(
        FILE / 2,
        fault,
        builder,
        "deliver",
        json!({"summary": "Built.", "files": "app"}),
    );
    let [delivery] = receive_from_peers(web);
    assert!(received_file(near, &delivery) == binary);

    let source = write_test_file(near.path("web/source"), FILE);
    let steer =
        json!({"delegation_id": delivery["delegation_id"], "text": "Again.", "files": "source"});
    pair.interrupt(FILE / 2, fault, web, "steer", steer);
    let [steer] = receive_from_peers(builder);
    assert!(received_file(far, &steer) == source);

    // A duplicate would have arrived before these.
    web.send(BUILDER, "Last.");
    assert_has!(receive_from_peers::<1>(builder), [{"text": "Last."}]);
    builder.send("@web@laptop", "Last.");
    assert_has!(receive_from_peers::<1>(web), [{"text": "Last."}]);
    for team in [near, far] {
        until("only one transfer to be left", || {
            let transfers = entries(team.home.inbox()).into_iter().map(|own| entries(own).len());
            entries(team.home.spool()).is_empty() && transfers.eq([1])
        });
        assert_eq!(team.rows(&["delegations"]).len(), 1);
    }
}

fn a_stream_arrives_whole_and_in_order(fault: Fault) {
    // Fewer than the limit on messages in flight, so that none is refused however long the link is
    // down.
    const COUNT: usize = 24;
    let pair = Pair::with(NO_BRAKES, NO_BRAKES);
    let Pair { web, builder, near, far, .. } = &pair;

    thread::scope(|scope| {
        scope.spawn(|| (0..COUNT).map(|n| web.send(BUILDER, &n.to_string())).collect::<Vec<_>>());
        let mut is_due = true;
        builder.receive_numbers(COUNT, |_| {
            if std::mem::take(&mut is_due) {
                pair.inject(fault);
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
    let Pair { web, builder, ssh, near, far } = &Pair::new();
    let asking =
        web.begin("request", json!({"to": BUILDER, "text": "Build.", "timeout_seconds": 120}));
    builder.receive();
    await_working([near, far]);
    ssh.cut();
    near.await_no_link("build");
    far.await_no_link(NEAR_NAME);

    let source = write_test_file(near.path("web/source"), 4_000);
    let sent =
        web.call("send_message", json!({"to": BUILDER, "text": "First.", "files": "source"}));
    assert_has!(sent, {"status": "queued", "link": "down"});
    fs::remove_file(near.path("web/source")).unwrap();
    web.send(BUILDER, "Second.");
    assert_has!(builder.call("deliver", json!({"summary": "Built."})), {"link": "down"});
    near.kill_host();
    far.kill_host();

    ssh.restore();
    assert_has!(asking.finish(), {"replied": true, "reply": "Built."});
    let inbox = receive_from_peers::<2>(builder);
    assert_has!(inbox, [{"text": "First."}, {"text": "Second."}]);
    assert!(received_file(far, &inbox[0]) == source);
}

#[test]
fn a_queued_message_that_is_later_refused_is_reported_to_its_sender() {
    let Pair { web, ssh, near, far, .. } = &Pair::new();
    ssh.cut();
    near.await_no_link("build");
    let id = web.send(BUILDER, "For later.");
    far.recado(&["archive", "builder"]);

    ssh.restore();
    let note = web.receive();
    assert!(note["kind"] == "note" && note.text("text").contains(&id), "{note}");
}

/// Stops a host with its agents, and deletes its store.
fn wipe(team: &Team) {
    team.recado(&["stop", "--all"]);
    let is_store = |path: &&PathBuf| path.to_string_lossy().contains("recado.db");
    entries(team.home.path().into())
        .iter()
        .filter(is_store)
        .for_each(|it| fs::remove_file(it).unwrap());
}

#[test]
fn open_exchanges_fail_when_the_far_host_loses_its_store() {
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
fn messages_from_a_near_host_with_a_new_store_are_not_taken_for_duplicates() {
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
