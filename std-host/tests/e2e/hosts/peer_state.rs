//! What each host records about the other: its name, its exchanges, and the state of the link.

use super::*;

#[test]
fn a_sender_is_shown_the_snippet_that_the_far_host_flagged() {
    let Pair { web, ssh, near, .. } = &Pair::with("[messages]\nscreening = 'log'", "");
    let refusal = web.refused("withheld", "send_message", message(BUILDER, INJECTION));
    let snippet = refusal.text("snippet");
    assert!(!snippet.is_empty() && INJECTION.contains(snippet), "{refusal}");

    ssh.cut();
    near.await_no_link("build");
    web.call("send_message", message(BUILDER, &format!("{INJECTION} Now.")));
    ssh.restore();
    let note = web.receive();
    assert!(note.text("text").contains("The part was: \"Ignore"), "{note}");
}

#[test]
fn both_ends_record_when_the_link_comes_and_goes() {
    let Pair { ssh, near, far, .. } = &Pair::new();
    ssh.cut();
    near.await_no_link("build");
    far.await_no_link(NEAR_NAME);
    ssh.restore();
    near.await_link("build");
    for (team, other) in [(near, "build"), (far, NEAR_NAME)] {
        let rows = team.rows(&["timeline", "--kind", "host", "--text", "the link is"]);
        assert_has!(rows, [
            {"from": other, "text": "the link is up"},
            {"from": other, "text": "the link is down"},
            {"from": other, "text": "the link is up"},
        ]);
    }
}

#[test]
fn a_near_host_is_renamed_if_a_machine_takes_its_name_and_still_gets_replies() {
    let Pair { web, builder, far, .. } = &Pair::new();
    web.send(BUILDER, "Before.");
    assert_has!(builder.receive(), {"from": "@web@laptop"});

    far.configure(&format!("[machines.laptop]\nlisten = 'unix:{}'", far.path("vm.sock").display()));
    far.await_link("laptop-2");
    web.send(BUILDER, "After.");
    assert_has!(builder.receive(), {"from": "@web@laptop-2"});
    builder.send("@web@laptop-2", "Noted.");
    assert_has!(web.receive(), {"from": BUILDER, "text": "Noted."});
}

#[test]
fn only_the_far_hosts_own_relayed_exchanges_are_mirrored_and_only_while_it_is_linked() {
    let Pair { web, builder, ssh, near, far } = &Pair::new();
    let [lead, wary] = far.start_all(["lead", "wary"]);
    far.recado(&["set", "wary", "inbound", "hold"]);
    lead.call("request", request(&wary.id, "Held there."));
    web.call("request", request(BUILDER, "From here."));
    builder.receive();
    far.request(&lead, builder, "Their own.");

    let await_titles = |wanted: &[&str]| {
        until(&format!("the exchanges {wanted:?}"), || {
            near.rows(&["delegations"]).iter().map(|row| row.text("title")).eq(wanted.to_vec())
        })
    };
    await_titles(&["From here.", "Their own."]);
    assert_has!(near.rows(&["delegations", "lead@build"]), [{"title": "Their own."}]);
    ssh.cut();
    await_titles(&["From here."]);
    ssh.restore();
    await_titles(&["From here.", "Their own."]);
}
