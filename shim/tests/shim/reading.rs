//! A message is read once its result was written to the agent, and the call was not cancelled.

use std::fs;
use std::io::BufRead;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;

use recado_core::Call;
use recado_core::wire::{Answer, Overflow, ShimToGuest};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::fixture::{FakeAgent, Fixture, Link, batch};

fn mail<'a>(json: &'a str, ids: &[u64]) -> Answer<'a> {
    Answer { json, unread: batch(ids), ..Answer::default() }
}

/// Leaves the shim in the middle of writing a result with message 1, and returns the call's id.
fn stall(agent: &mut FakeAgent, link: &Link) -> u64 {
    let id = agent.call("read_inbox", json!({}));
    // Once escaped, this is several times the size of a socket's buffer.
    link.serve_with(mail(&"\u{1}".repeat(500_000), &[1]));
    assert!(!agent.output.fill_buf().unwrap().is_empty());
    id
}

#[test]
fn the_confirmation_comes_before_the_agents_next_call() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.call("read_inbox", json!({}));
    for id in 0..300 {
        assert!(matches!(link.serve_with(mail("{}", &[id, 999])), Call::ReadInbox { .. }));
        agent.result();
        agent.call("read_inbox", json!({}));
        assert_eq!(link.serve("{}"), Call::Read(batch(&[id, 999])));
    }
}

#[test]
fn nothing_is_confirmed_until_the_last_byte_is_written() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    stall(&mut agent, &link);
    agent.call("list_delegations", json!({}));
    assert_eq!(link.request().call, Call::ListDelegations);
    agent.result();
    assert_eq!(link.request().call, Call::Read(batch(&[1])));
}

#[test]
fn a_call_that_is_cancelled_while_its_result_is_written_reads_nothing() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let id = stall(&mut agent, &link);
    agent.cancel(id);
    assert_eq!(link.serve("{}"), Call::Unread(batch(&[1])));
    agent.result();
    agent.call("list_delegations", json!({}));
    assert_eq!(link.request().call, Call::ListDelegations);
}

#[test]
fn a_cancellation_just_after_the_result_retracts_the_confirmation_once() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let id = agent.call("wait", json!({}));
    link.serve_with(mail("{}", &[1]));
    assert_eq!(link.serve("{}"), Call::Read(batch(&[1])));
    agent.cancel(id);
    agent.cancel(id);
    agent.call("list_delegations", json!({}));
    assert_eq!(link.serve("{}"), Call::Unread(batch(&[1])));
    assert_eq!(link.serve("{}"), Call::ListDelegations);
}

#[test]
fn a_cancelled_wait_is_abandoned_and_gets_no_result() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    for _ in 0..200 {
        let id = agent.call("wait", json!({}));
        let number = link.request().number;
        agent.cancel(id);
        assert_eq!(link.next(), Some(ShimToGuest::Abandon(number)));
    }
    let id = agent.call("list_delegations", json!({}));
    assert_eq!(link.serve("{}"), Call::ListDelegations);
    assert_eq!(agent.response()["id"], id);
}

#[test]
fn a_failed_write_leaves_the_messages_unread_and_ends_the_shim() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.output.get_ref().shutdown(Shutdown::Both).unwrap();
    agent.call("wait", json!({}));
    link.serve_with(mail("{}", &[1]));
    assert_eq!(link.request().call, Call::Unread(batch(&[1])));
    assert!(agent.shim.exit().success());
}

#[test]
fn a_signal_in_the_middle_of_a_result_leaves_its_messages_unread() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    stall(&mut agent, &link);
    kill_process(Pid::from_child(&agent.shim.0), Signal::TERM).unwrap();
    assert_eq!(link.request().call, Call::Unread(batch(&[1])));
    assert!(agent.shim.exit().success());
}

#[test]
fn the_last_result_is_confirmed_before_the_exit() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.call("read_inbox", json!({}));
    agent.close_input();
    link.serve_with(mail("{}", &[1]));
    assert_eq!(link.request().call, Call::Read(batch(&[1])));
    assert_eq!(agent.result(), "{}");
    assert!(agent.shim.exit().success());
}

#[test]
fn a_truncated_text_is_in_its_private_file_before_the_result_arrives() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let file = fixture.path("inbox/abc/text.txt");
    let whole = Overflow { path: file.to_str().unwrap(), text: "the whole of it\r\n" };
    // The second round writes the same file again, as `history` does.
    for _ in 0..2 {
        agent.call("read_inbox", json!({}));
        link.serve_with(Answer { overflow: [whole].into(), ..mail("{}", &[]) });
        agent.result();
        assert_eq!(fs::read_to_string(&file).unwrap(), whole.text);
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(fixture.path("inbox/abc")).unwrap().count(), 1);
    }
}

#[test]
fn a_truncated_text_that_cannot_be_written_stays_unread() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    fs::write(fixture.path("inbox"), "not a folder").unwrap();
    let file = fixture.path("inbox/abc/text.txt");
    let whole = Overflow { path: file.to_str().unwrap(), text: "long" };
    agent.call("read_inbox", json!({}));
    link.serve_with(Answer { overflow: [whole].into(), ..mail("{}", &[1]) });
    let (code, message) = agent.refusal();
    assert!(code == "unavailable" && message.contains(whole.path), "{message}");
    assert_eq!(link.request().call, Call::Unread(batch(&[1])));
}
