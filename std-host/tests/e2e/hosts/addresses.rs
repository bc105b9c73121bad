//! Which session an address means when there are several hosts.

use super::*;

#[test]
fn a_nickname_resolves_to_the_local_session_or_else_the_only_remote_one() {
    let Pair { web, builder, ssh, near, .. } = &Pair::new();
    web.send("builder", "To the only one.");
    assert_has!(builder.receive(), {"text": "To the only one."});

    let second = Team::new();
    let (twin, to_second) = (second.start("builder"), near.fake_ssh("ci", &second));
    near.configure(&(ssh.settings() + &to_second.settings()));
    near.await_mirrored(&["builder", "builder"]);
    near.await_link("ci");
    let refusal =
        web.refused("ambiguous", "send_message", message("@builder", "Which?")).to_string();
    assert!(refusal.contains("builder@build") && refusal.contains("builder@ci"), "{refusal}");
    web.send("builder@ci", "To the second.");
    assert_has!(twin.receive(), {"text": "To the second."});

    let local = near.start("builder");
    web.send("@builder", "To ours.");
    web.send(BUILDER, "To the first.");
    assert_has!(builder.receive(), {"text": "To the first."});
    assert_has!([local.inbox(), twin.inbox()], [[{"text": "To ours."}], []]);
    web.refused("not_found", "send_message", message("@builder@nowhere", "Hello."));
    web.refused("not_found", "send_message", message("@web@build", "Hello."));
}

#[test]
fn the_mirrored_listing_follows_the_far_host_across_an_outage() {
    let Pair { web, builder, ssh, near, far } = &Pair::new();
    let id = near.mirrored_sessions()[0]["session_id"].clone();
    far.start("tester");
    far.recado(&["name", "builder", "maker"]);
    near.await_mirrored(&["maker", "tester"]);
    web.send("@maker@build", "Under the new name.");
    assert_has!(builder.receive(), {"text": "Under the new name."});

    ssh.cut();
    near.await_no_link("build");
    assert_has!(near.mirrored_sessions(), [{"state": "unreachable"}, {"state": "unreachable"}]);
    far.recado(&["archive", "tester"]);
    far.start("packer");
    ssh.restore();
    near.await_mirrored(&["maker", "packer"]);
    assert_has!(near.session("maker"), {"session_id": id});
}

#[test]
fn removing_a_host_removes_its_sessions_and_fails_its_queued_messages() {
    let Pair { web, ssh, near, .. } = &Pair::new();
    ssh.cut();
    near.await_no_link("build");
    let id = web.send(BUILDER, "For later.");

    near.configure("");
    near.await_mirrored(&[]);
    let note = web.receive();
    assert!(note["kind"] == "note" && note.text("text").contains(&id), "{note}");
}

#[test]
fn a_reply_reaches_its_sender_after_the_nickname_was_reassigned() {
    let Pair { web, builder, near, .. } = &Pair::new();
    web.send(BUILDER, "From the first.");
    builder.receive();
    near.recado(&["name", "web", "former"]);

    let successor = near.start("web");
    successor.send(BUILDER, "From the second.");
    builder.send(builder.receive().text("from"), "To the second.");
    assert_has!([web.inbox(), successor.inbox()], [[], [{"text": "To the second."}]]);

    near.recado(&["name", "web", "latter"]);
    near.recado(&["name", "former", "web"]);
    web.send(BUILDER, "From the first again.");
    builder.send(builder.receive().text("from"), "To the first.");
    assert_has!([web.inbox(), successor.inbox()], [[{"text": "To the first."}], []]);
}
