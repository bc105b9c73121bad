//! The calling side of a link, polled by hand with no executor.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use recado_core::link::{self, Full, Outgoing};

type Link = link::Link<NoopRawMutex, &'static str, &'static str, 3>;

fn now<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Checks that `future` waits, is woken by `event`, and then finishes.
#[track_caller]
fn woken_by<T>(future: impl Future<Output = T>, event: impl FnOnce()) -> T {
    #[derive(Default)]
    struct Woken(AtomicBool);
    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (woken, mut future) = (Arc::new(Woken::default()), pin!(future));
    let waker = Waker::from(woken.clone());
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    event();
    assert!(woken.0.load(Ordering::Relaxed), "it was not woken");
    let Poll::Ready(output) = now(future) else { panic!("it still waits") };
    output
}

fn written(link: &Link) -> Vec<Outgoing<&'static str>> {
    std::iter::from_fn(|| link.poll_outgoing()).collect()
}

fn first(number: u32, request: &'static str) -> Outgoing<&'static str> {
    Outgoing::Call { number, again: false, request }
}

fn again(number: u32, request: &'static str) -> Outgoing<&'static str> {
    Outgoing::Call { number, again: true, request }
}

#[test]
fn answers_find_their_calls_in_any_order() {
    let link = Link::new();
    let (mut a, mut b) = (link.call("a").unwrap(), link.call("b").unwrap());
    assert_eq!(written(&link), [first(0, "a"), first(1, "b")]);
    link.answered(9, "nobody's");
    assert_eq!(woken_by(b.answer(), || link.answered(1, "B")), "B");
    assert_eq!(now(a.answer()), Poll::Pending);
    link.answered(0, "A");
    link.answered(0, "a second answer");
    assert_eq!(now(a.answer()), Poll::Ready("A"));
    drop((a, b));
    assert_eq!(written(&link), []);
}

#[test]
fn calls_leave_in_the_order_they_were_made_whichever_slots_they_have() {
    let link = Link::new();
    let (a, _b) = (link.call("a").unwrap(), link.call("b").unwrap());
    drop(a);
    let _c = link.call("c").unwrap();
    assert_eq!(written(&link), [first(1, "b"), first(2, "c")]);
}

#[test]
fn the_writer_is_woken_by_a_call_a_reconnect_and_an_abandonment() {
    let link = Link::new();
    let mut a = None;
    assert_eq!(woken_by(link.outgoing(), || a = link.call("a").ok()), first(0, "a"));
    assert_eq!(woken_by(link.outgoing(), || link.connected()), again(0, "a"));
    assert_eq!(woken_by(link.outgoing(), || drop(a)), Outgoing::Abandon(0));
}

#[test]
fn a_reconnect_repeats_what_is_unanswered_under_its_number() {
    let link = Link::new();
    let (sent, mut answered) = (link.call("sent").unwrap(), link.call("answered").unwrap());
    written(&link);
    link.answered(1, "answer");
    let new = link.call("new").unwrap();
    assert!(sent.was_sent() && !new.was_sent());
    link.connected();
    assert_eq!(written(&link), [again(0, "sent"), first(2, "new")]);
    assert_eq!(now(answered.answer()), Poll::Ready("answer"));
}

#[test]
fn an_abandoned_call_is_never_repeated() {
    let link = Link::new();
    drop(link.call("never left"));
    assert_eq!(written(&link), []);

    let left = link.call("left").unwrap();
    written(&link);
    drop(left);
    link.connected();
    assert_eq!(written(&link), []);
    assert!(now(link.drained()).is_ready());
}

#[test]
fn an_answer_that_was_not_taken_does_not_reach_the_slots_next_call() {
    let link = Link::new();
    let old = link.call("old").unwrap();
    written(&link);
    link.answered(0, "for the old one");
    drop(old);
    assert_eq!(written(&link), [Outgoing::Abandon(0)]);
    let mut new = link.call("new").unwrap();
    link.answered(0, "for the old one");
    assert_eq!(now(new.answer()), Poll::Pending);
}

#[test]
fn a_posted_call_is_repeated_until_it_is_answered() {
    let link = Link::new();
    link.post("read").unwrap();
    assert_eq!(written(&link), [first(0, "read")]);
    link.connected();
    assert_eq!(written(&link), [again(0, "read")]);
    woken_by(link.drained(), || link.answered(0, ""));
    link.connected();
    assert_eq!(written(&link), []);
}

#[test]
fn a_full_link_refuses_calls_but_has_room_to_confirm() {
    let link = Link::new();
    let [mut a, _b, _c] = ["a", "b", "c"].map(|request| link.call(request).unwrap());
    assert_eq!(link.call("d").err(), Some(Full));
    assert_eq!(link.post("d"), Err(Full));
    written(&link);
    link.answered(0, "mail");
    assert!(now(a.answer()).is_ready());
    a.confirm("read");
    assert_eq!(written(&link), [first(3, "read")]);
    link.answered(3, "");
    assert!(link.call("d").is_ok());
}
