//! Which sessions are marked when they finish a turn unwatched.

use recado_core::wire::{Caller, Report};
use recado_core::{Attention, Input, SessionId};
use recado_proptests::{LOCAL, TestHost, tool};

use crate::pair;

fn is_marked_by_a_turn(host: &mut TestHost, id: SessionId) -> bool {
    host.apply(Input::FinishedUnwatched(id));
    host.session(id).attention == Attention::Unseen
}

#[test]
fn only_a_session_that_the_operator_has_prompted_or_written_to_is_marked() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, tool::send("bob", "from a peer"));
    assert!(!is_marked_by_a_turn(&mut host, ann) && !is_marked_by_a_turn(&mut host, bob));
    host.report(ann, Report::Prompted);
    host.call_as(LOCAL, Caller::Operator, tool::send("bob", "from the operator"));
    assert!(is_marked_by_a_turn(&mut host, ann) && is_marked_by_a_turn(&mut host, bob));
    host.report(ann, Report::Prompted);
    assert_eq!(host.session(ann).attention, Attention::Prompted);
}

#[test]
fn a_lead_is_marked_for_each_later_turn_and_a_delegate_only_for_the_one_it_was_asked_for() {
    let (mut host, ann, _) = pair();
    let (_, delegate) = host.open_and_read(ann, tool::delegate("work"));
    let again = [ann, delegate].map(|id| {
        host.report(id, Report::Prompted);
        assert!(is_marked_by_a_turn(&mut host, id));
        host.apply(Input::Seen(id));
        is_marked_by_a_turn(&mut host, id)
    });
    assert_eq!(again, [true, false]);
}
