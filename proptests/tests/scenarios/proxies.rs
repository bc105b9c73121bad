//! Proxy sessions: their names, their reach and their slots. The hosts are as in `hosts`.

use crate::hosts::{linked, open_and_read, refusal, summary};
use recado_core::hosts::{DeliveryStatus, ExchangeUpdate, PeerEvent, PeerMessage, Purpose};
use recado_core::limits::DAY;
use recado_core::wire::Caller;
use recado_core::{
    Address, Call, Delegation, Effect, Files, Input, Machine, MachineId, MachineRole, Party,
    Policy, Reach, Refusal, Status,
};
use recado_proptests::{HOST, LOCAL, TestHost, tool};

#[test]
fn the_far_host_can_only_reply() {
    let (mut mirror, ann, bob) = linked();
    let eve = mirror.far.run("eve");
    assert_eq!(mirror.far.refused(bob, tool::send("ann@laptop", "hi")), Refusal::OutOfReach);
    mirror.near.call_ok(ann, tool::send("bob", "hello"));
    mirror.flow();
    let far = &mut mirror.far;
    for caller in [bob.into(), Party::Operator] {
        assert!(far.broker().peers(caller).all(|it| it.remote_id.is_none()));
    }
    assert_eq!(far.refused(bob, tool::send("ann", "hi")), Refusal::UnknownSession);
    assert_eq!(far.refused(bob, tool::request("ann@laptop", "hi")), Refusal::OutOfReach);
    assert_eq!(far.refused(eve, tool::send("ann@laptop", "hi")), Refusal::OutOfReach);
    let operators = far.call_as(LOCAL, Caller::Operator, tool::send("ann@laptop", "hi"));
    assert_eq!(refusal(far, operators), Refusal::OutOfReach);
    far.call_ok(bob, tool::send("ann@laptop", "hi"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["message: hi"]);

    mirror.far.read(bob);
    mirror.flow();
    mirror.far.pass(DAY);
    assert_eq!(mirror.far.broker().proxies().count(), 0);
}

#[test]
fn a_far_host_that_ignores_the_rules_gets_nowhere() {
    let (mut mirror, ann, bob) = linked();
    let (amy, own) = (mirror.near.run("amy"), mirror.far.broker().summary(mirror.far.session(bob)));
    let (local, _) = mirror.near.open(ann, tool::request("amy", "between us"));
    let (near, opening) = (&mut mirror.near, |it: &TestHost| it.exchange(&local).opening);
    let forged = [Purpose::Message(false), Purpose::Request, Purpose::Deliver(opening(near))];
    for (purpose, from) in forged.into_iter().flat_map(|it| [(it, None), (it, Some(own.clone()))]) {
        let (message, files) = (opening(near), Files::new());
        let peer_message = PeerMessage {
            message,
            from,
            to: ann,
            purpose,
            text: "x",
            files,
            hops: 1,
            urgent: false,
        };
        near.apply(Input::FromPeer(HOST, &PeerEvent::Message(peer_message), near.screening));
        let told = near.store.effects.last();
        assert!(matches!(
            told,
            Some(Effect::TellPeer(_, PeerEvent::DeliveryStatus(_, DeliveryStatus::Refused(_))))
        ));
    }
    near.apply(Input::FromPeer(
        HOST,
        &PeerEvent::DeliveryStatus(opening(near), DeliveryStatus::Read(false)),
        None,
    ));
    near.apply(Input::FromPeer(
        HOST,
        &PeerEvent::ExchangeUpdate(opening(near), ExchangeUpdate::Failed),
        None,
    ));
    assert_eq!(near.status(&local), Status::Starting);
    assert_eq!((near.unread(ann).len(), near.unread(amy).len()), (0, 1));
    let listing = PeerEvent::Listed(summary(7, "spy"));
    assert_eq!(mirror.far.input(Input::FromPeer(HOST, &listing, None)), Err(Refusal::OutOfReach));
    assert_eq!(mirror.far.input(Input::FromPeer(LOCAL, &listing, None)), Err(Refusal::NoIdentity));
}

#[test]
fn a_reach_list_takes_other_hosts_away() {
    let (mut mirror, ann, bob) = linked();
    let (here, there) = open_and_read(&mut mirror, ann, bob);
    mirror.near.machines[0].reach = Reach::Only([recado_proptests::VM].into());
    mirror.near.configure();
    mirror.flow();
    assert_eq!([mirror.near.status(&here), mirror.far.status(&there)], [Status::Cancelled; 2]);
    assert_eq!(mirror.near.broker().peers(ann.into()).count(), 0);
    for address in ["bob@build", "nobody@build"] {
        assert_eq!(mirror.near.refused(ann, tool::send(address, "hi")), Refusal::OutOfReach);
    }
    assert_eq!(mirror.near.refused(ann, tool::send("bob", "hi")), Refusal::UnknownSession);
}

#[test]
fn a_nickname_means_the_local_session_or_the_only_remote_one() {
    let (mut mirror, ann, bob) = linked();
    let (first, near, other) = (mirror.proxy(bob), &mut mirror.near, MachineId(1));
    let resolve = |it: &TestHost, text| {
        it.broker().resolve(
            ann.into(),
            Address::new(text),
            &mut recado_proptests::MemoryWorld::default(),
        )
    };
    assert_eq!(resolve(near, " @BOB "), Ok(first));
    let name = "test".parse().unwrap();
    near.machines[1] =
        Machine { id: other, name, role: MachineRole::Far, ..near.machines[2].clone() };
    near.configure();
    near.apply(Input::Connected(other));
    let second =
        near.input(Input::FromPeer(other, &PeerEvent::Listed(summary(7, "Bob")), None)).unwrap();
    assert_eq!(resolve(near, "bob"), Err(Refusal::AmbiguousSession));
    assert_eq!(resolve(near, "@bob@TEST").ok(), second);
    let own = near.run("bob");
    assert_eq!((resolve(near, "bob"), resolve(near, "bob@build")), (Ok(own), Ok(first)));
    assert_eq!(resolve(near, "bob@nowhere"), Err(Refusal::UnknownSession));
}

#[test]
fn a_proxy_cannot_be_managed_from_this_host() {
    let (mut mirror, ann, bob) = linked();
    let id = mirror.proxy(bob);
    let (name, set) = (Input::Name(id, Some("rob")), Input::Set(id, Policy::UNSET));
    for input in [name, set, Input::Resume(id), Input::Archive(id), Input::Restore(id)] {
        assert_eq!(mirror.near.input(input), Err(Refusal::Remote(id)));
    }
    let there = Delegation { title: "t", brief: "b", machine: Some("build"), ..Default::default() };
    assert_eq!(mirror.near.refused(ann, Call::Delegate(there)), Refusal::UnknownMachine);
    let posing = mirror.near.call_as(HOST, Caller::Session(id), tool::send("ann", "hi"));
    assert_eq!(refusal(&mirror.near, posing), Refusal::NoIdentity);
}

#[test]
fn proxies_leave_capacity_for_this_hosts_own_sessions() {
    let (mut mirror, ..) = linked();
    let list =
        |id| mirror.near.input(Input::FromPeer(HOST, &PeerEvent::Listed(summary(id, "")), None));
    assert_eq!((1..48).map(list).filter(Result::is_ok).count(), 11);
    (1..24).for_each(|number| _ = mirror.near.run(&format!("own{number}")));
}

#[test]
fn a_reply_from_a_session_that_is_gone_does_not_list_it_again() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.call_ok(ann, tool::send("bob", "hello"));
    mirror.flow();
    mirror.far.read(bob);
    mirror.flow();
    let own = mirror.far.broker().summary(mirror.far.session(bob));
    let near = &mut mirror.near;
    near.apply(Input::FromPeer(HOST, &PeerEvent::Unlisted(bob), None));
    let (message, purpose, files) = (near.last_message(), Purpose::Message(false), Files::new());
    let reply = PeerMessage {
        message,
        from: Some(own),
        to: ann,
        purpose,
        text: "bye",
        files,
        hops: 1,
        urgent: false,
    };
    near.apply(Input::FromPeer(HOST, &PeerEvent::Message(reply), near.screening));
    assert_eq!(near.read(ann), ["message: bye"]);
    assert_eq!(near.broker().mirrored().count(), 0);
}
