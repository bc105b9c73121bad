//! SIGKILL of any Recado process neither loses nor duplicates a message.
//!
//! This module kills at chosen moments, `random_kills` at random ones, and `lost_reply` between a
//! commit and its reply.

mod history;
mod jobs;
mod lost_reply;
mod random_kills;

use std::thread;

use recado_testkit::{JsonExt, NO_BRAKES, Team, assert_has, eventually, kill, signal};
use rustix::process::Signal;
use serde_json::json;

/// Makes two tests of each scenario: one kills the host, and the other the guest.
macro_rules! for_host_and_guest {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn host() {
                super::$scenario(|team| team.host_pid());
            }

            #[test]
            fn guest() {
                super::$scenario(|team| team.guest_pid());
            }
        }
    )*};
}

for_host_and_guest!(
    blocked_calls_still_return,
    a_call_in_flight_is_applied_once,
    a_stream_of_messages_arrives_whole_and_in_order,
    a_delegation_survives_a_kill_at_every_step,
    the_count_of_notices_survives,
);

/// Returns the id of the process to kill.
type Victim = fn(&Team) -> u32;

fn blocked_calls_still_return(victim: Victim) {
    let team = Team::new();
    let [web, api, docs] = team.start_all(["web", "api", "docs"]);
    let requesting =
        team.begin_blocked(&web, "request", json!({"to": "api", "text": "The schema?"}));
    let waiting = team.begin_blocked(&docs, "wait", json!({}));

    kill(victim(&team));
    assert_has!(api.inbox(), [{"kind": "request"}]);
    api.call("deliver", json!({"summary": "Here."}));
    api.send("docs", "Document it.");

    assert_has!(requesting.finish(), {"replied": true, "reply": "Here."});
    assert_has!(waiting.finish(), {"messages": [{"text": "Document it."}]});
    assert_eq!(team.rows(&["delegations"]).len(), 1);
    assert_has!(web.recado(&["status"]), {"session_id": web.id, "name": "web"});
}

fn a_call_in_flight_is_applied_once(victim: Victim) {
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);

    let pid = victim(&team);
    signal(pid, Signal::STOP);
    let sending = web.begin("send_message", json!({"to": "api", "text": "Exactly once."}));
    // The shim reads in order, so its answer to this ping proves that it has read the call.
    web.puppet.request("ping", json!({})).unwrap().response().unwrap();
    kill(pid);

    assert_has!(api.receive(), {"id": sending.finish()["message_id"]});
    assert_has!(api.inbox(), []);
}

fn a_stream_of_messages_arrives_whole_and_in_order(victim: Victim) {
    // Fewer than an inbox holds, so that no send is refused however far the reader lags.
    const COUNT: usize = 48;
    let team = Team::with(NO_BRAKES);
    let [web, api] = team.start_all(["web", "api"]);

    thread::scope(|scope| {
        let send = || (0..COUNT).map(|n| web.send("api", &n.to_string())).collect::<Vec<_>>();
        let sender = scope.spawn(send);
        let mut kills = 0;
        let received = api.receive_numbers(COUNT, |so_far| {
            if kills < 3 && so_far > 12 * kills {
                kill(victim(&team));
                kills += 1;
            }
        });
        assert_eq!(received, sender.join().unwrap());
    });

    assert_eq!(team.rows(&["timeline", "--kind", "message"]).len(), COUNT);
    let verdict: String =
        team.store().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

fn a_delegation_survives_a_kill_at_every_step(victim: Victim) {
    let team = Team::new();
    let repository = team.repository("lead");
    let lead = team.start("lead");

    let delegating = lead.begin("delegate", json!({"title": "Job", "brief": "Do it."}));
    eventually("the exchange", || team.rows(&["delegations"]).pop());
    kill(victim(&team));
    let id = delegating.finish().text("delegation_id").to_owned();
    let worker = team.next_agent();
    assert_has!(worker.receive(), {"kind": "brief"});

    let asking = team.begin_blocked(&worker, "ask", json!({"question": "How?"}));
    kill(victim(&team));
    lead.call("answer", json!({"ask_id": lead.receive()["ask_id"], "text": "Well."}));
    assert_has!(asking.finish(), {"answered": true, "answer": "Well."});

    worker.call("deliver", json!({"summary": "Done."}));
    lead.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
    kill(victim(&team));
    worker.await_exit();

    assert_has!(team.rows(&["show", &id]), [
        {"kind": "brief"}, {"kind": "ask"}, {"kind": "answer"}, {"kind": "deliver"}, {"kind": "close"},
    ]);
    assert_eq!(team.rows(&["sessions", "--all"]).len(), 2);
    assert_eq!(team.git(&repository, &["worktree", "list"]).lines().count(), 2);
}

fn the_count_of_notices_survives(victim: Victim) {
    let team = Team::with("[messages]\nrenotify_after = \"1s\"");
    let [web, deaf] = team.start_all(["web", "deaf"]);
    web.send("deaf", "Hello?");

    for count in 1..=4 {
        deaf.idle();
        deaf.await_notices(count);
        if count == 2 {
            team.await_state("deaf", "busy");
            kill(victim(&team));
            deaf.call("list_peers", json!({}));
        }
    }
    deaf.idle();
    assert_has!(web.receive(), {"kind": "note", "from": "recado"});
    assert_eq!(deaf.typed().len(), 4);
}

#[test]
fn an_exit_while_the_guest_is_dead_is_still_seen() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the job");

    let guest = team.guest_pid();
    signal(guest, Signal::STOP);
    worker.exit(1);
    kill(guest);
    assert_has!(lead.receive(), {"kind": "note", "delegation_id": id});
    assert_has!(team.exchange(&id), {"status": "failed"});
}

#[test]
fn losing_both_host_and_guest_does_not_fail_a_delegation() {
    let team = Team::new();
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the job");

    let [host, guest] = [team.host_pid(), team.guest_pid()];
    kill(guest);
    kill(host);
    worker.call("deliver", json!({"summary": "Done."}));
    assert_has!(lead.receive(), {"kind": "deliver", "delegation_id": id});
}

#[test]
fn a_message_stays_unread_if_the_shim_dies_before_writing_it() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let _waiting = team.begin_blocked(&api, "wait", json!({}));

    let shim = api.info().shim_pid;
    signal(shim, Signal::STOP);
    let id = web.send("api", "Do not lose me.");
    team.await_state("api", "busy");
    kill(shim);
    eventually("needs you", || team.session("api")["needs_you"].as_str().map(drop));

    api.puppet.reconnect().unwrap();
    assert_has!(api.receive(), {"id": id});
    assert_has!(team.session("api"), {"session_id": api.id, "needs_you": null});
}
