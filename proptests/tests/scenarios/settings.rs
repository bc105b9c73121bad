//! Settings, their scopes, and the numbers that no setting changes.

use recado_core::limits::*;
use recado_core::wire::Caller;
use recado_core::{
    Call, Inbound, Input, Party, Policy, Refusal, Reply, Scope, Screening, Setting, Span,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::pair;

#[test]
fn managed_is_over_session_over_user_and_a_project_only_tightens() {
    use Inbound::*;
    for (given, value, scope) in [
        ([None, None, None, None], None, Scope::Default),
        ([None, None, Some(Hold), None], Some(Hold), Scope::User),
        ([None, Some(Accept), Some(Hold), None], Some(Accept), Scope::Session),
        ([Some(Hold), Some(Accept), None, None], Some(Hold), Scope::Managed),
        ([None, None, None, Some(Accept)], None, Scope::Default),
        ([None, None, None, Some(Hold)], Some(Hold), Scope::Project),
        ([None, None, Some(Hold), Some(Hold)], Some(Hold), Scope::User),
        ([None, None, Some(Refuse), Some(Hold)], Some(Refuse), Scope::User),
        ([Some(Accept), None, None, Some(Refuse)], Some(Refuse), Scope::Project),
    ] {
        let (mut host, ann, _) = pair();
        let [managed, session, user, project] =
            given.map(|inbound| Policy { inbound, ..Policy::UNSET });
        (host.config.managed, host.config.user) = (managed, user);
        host.configure();
        host.apply(Input::Set(ann, session));
        host.apply(Input::Project(LOCAL, ann, project));
        assert_eq!(host.broker().scopes(ann).inbound(), Setting { value, scope }, "{given:?}");
    }
}

#[test]
fn a_project_can_switch_sending_and_listing_off_and_not_on() {
    let allowed = |it| Policy { send: Some(it), list: Some(it), ..Policy::UNSET };
    for (user, project) in [(true, false), (false, true)] {
        let (mut host, ann, bob) = pair();
        host.open_and_read(bob, request("ann", "schema?"));
        host.config.user = allowed(user);
        host.configure();
        let elsewhere = host.input(Input::Project(VM, ann, allowed(project)));
        assert_eq!(elsewhere, Err(Refusal::NoIdentity));
        host.apply(Input::Project(LOCAL, ann, allowed(project)));
        for call in [send("bob", "hi"), request("bob", "hi"), delegate("port it")] {
            assert_eq!(host.refused(ann, call), Refusal::Disabled("send"));
        }
        assert_eq!(
            host.refused(ann, Call::ListPeers { query: None, missing: None }),
            Refusal::Disabled("list")
        );

        host.call_ok(ann, deliver("a reply still passes"));
        let sent = host.call_as(LOCAL, Caller::Operator, send("bob", "and so does the person"));
        assert!(matches!(host.reply(sent), Some(Reply::Sent { .. })));
        assert!(host.broker().may_list(Party::Operator));
    }
}

#[test]
fn isolation_from_any_scope_wins() {
    let (mut host, ann, bob) = pair();
    let isolated = |it| Policy { isolate_machines: Some(it), ..Policy::UNSET };
    host.config.managed = isolated(false);
    host.configure();
    host.apply(Input::Set(ann, isolated(true)));
    let of = |id| host.broker().scopes(id).isolate_machines();
    assert_eq!(of(ann), Setting { value: true, scope: Scope::Session });
    assert_eq!(of(bob), Setting { value: false, scope: Scope::Managed });
}

#[test]
fn a_project_file_that_cannot_be_read_loosens_nothing() {
    let strict = Policy {
        inbound: Some(Inbound::Hold),
        isolate_machines: Some(true),
        screening: Some(Screening::Withhold),
        ..Policy::UNSET
    };
    assert_eq!([Policy::UNREADABLE, Policy::UNSET.or_unreadable()], [strict; 2]);
    let last = Policy { inbound: Some(Inbound::Refuse), send: Some(false), ..strict };
    assert_eq!(last.or_unreadable(), last);
}

#[test]
fn the_fixed_limits_are_those_that_users_are_told() {
    assert_eq!((TEXT_BYTES, TITLE_CHARS, RESULT_BYTES), (262_144, 200, 32_000));
    assert_eq!((FILES, FILE_BYTES, SESSIONS, MACHINES), (20, 4_294_967_296, 1024, 64));
    assert_eq!((MESSAGE_BYTES, UNREAD, UNREAD_WITH_RETURNED, HELD), (30_000, 50, 100, 100));
    assert_eq!((FRAME_BYTES, CHUNK_BYTES, SCREEN_BYTES), (1_048_576, 262_144, 131_072));
    assert_eq!(DAY, Span::seconds(86_400));
}
