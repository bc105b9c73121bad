//! The golden bytes of every frame between two hosts. As in `frames`, a row never changes.

use recado_core::hosts::{self, DeliveryStatus, HostToHost, Purpose, UnreadReason};
use recado_core::wire::{Error, decode};
use recado_core::{Class, Code, Halt, MessageId, Obstacle, SessionId, Span, State, Verdict};

use crate::bytes;
use crate::frames::{SESSION, golden};

#[test]
fn between_hosts() {
    use HostToHost::*;
    golden(&[
        (
            Hello { version: 2, release: "r", name: "n", instance: 300 },
            "82 00 84 02 'r' 'n' 19 01 2c",
        ),
        (Welcome { version: 2, release: "r" }, "82 01 82 02 'r'"),
        (Rejected("why"), "82 02 81 'why'"),
        (Ping, "82 03 80"),
        (Event(hosts::PeerEvent::Synced, "{}"), "82 04 82 82 02 80 '{}'"),
        (Exchanges("[]"), "82 05 81 '[]'"),
    ]);
}

#[test]
fn between_brokers() {
    use hosts::PeerEvent::*;
    let (message, name) = (MessageId(5), "n".parse().unwrap());
    let (nickname, class, state) = ("k".parse().ok(), Class::Bypass, State::Busy);
    let card = hosts::SessionSummary { id: SESSION, name, nickname, class, state };
    let (mark, from) = (hosts::MessageRef { from: Some(SESSION), message }, Some(card.clone()));
    let (to, purpose, files) = (SessionId(8), Purpose::Request, ["f"].into());
    golden(&[
        (Listed(card), "82 00 81 85 09 'n' 'k' 81 01 81 02"),
        (Unlisted(SESSION), "82 01 81 09"),
        (Synced, "82 02 80"),
        (
            Message(hosts::PeerMessage {
                message,
                from,
                to,
                purpose,
                text: "t",
                files,
                hops: 7,
                urgent: true,
            }),
            "82 03 81 88 05 85 09 'n' 'k' 81 01 81 02 08 82 01 80 't' 81 'f' 07 f5",
        ),
        (QueryMessage(mark), "82 04 81 82 09 05"),
        (DeliveryStatus(message, hosts::DeliveryStatus::Held), "82 05 82 05 82 03 80"),
        (QueryExchange(mark), "82 06 81 82 09 05"),
        (ExchangeUpdate(message, hosts::ExchangeUpdate::Failed), "82 07 82 05 81 03"),
        (QueryQuestion(message), "82 08 81 05"),
        (Answered(mark), "82 09 81 82 09 05"),
    ]);
    let named =
        |name| decode::<hosts::SessionSummary>(bytes(&format!("85 09 '{name}' f6 81 00 81 00")));
    assert!(named("ab").is_ok());
    assert_eq!(named("a@b"), Err(Error::Malformed));
}

#[test]
fn peer_messages_and_their_statuses() {
    let id = MessageId(5);
    golden(&[
        (Purpose::Message(true), "82 00 81 f5"),
        (Purpose::Request, "82 01 80"),
        (Purpose::Ask(id), "82 02 81 05"),
        (Purpose::Report(id), "82 03 81 05"),
        (Purpose::Deliver(id), "82 04 81 05"),
        (Purpose::Answer(id), "82 05 81 05"),
        (Purpose::Steer(id), "82 06 81 05"),
        (Purpose::Close(id, Verdict::Rejected), "82 07 82 05 81 01"),
        (Purpose::Cancel(id), "82 08 81 05"),
    ]);
    golden(&[
        (DeliveryStatus::Unknown, "82 00 80"),
        (DeliveryStatus::Refused(Code::NotFound), "82 01 81 81 01"),
        (DeliveryStatus::RateLimited(Span::millis(300)), "82 02 81 19 01 2c"),
        (DeliveryStatus::Held, "82 03 80"),
        (DeliveryStatus::Denied, "82 04 80"),
        (DeliveryStatus::Expired, "82 05 80"),
        (DeliveryStatus::Unread, "82 06 80"),
        (DeliveryStatus::StillUnread(UnreadReason::Busy), "82 07 81 81 02"),
        (DeliveryStatus::Read(true), "82 08 81 f5"),
        (DeliveryStatus::Withdrawn, "82 09 80"),
        (DeliveryStatus::Idle(true), "82 0a 81 f5"),
    ]);
    golden(&[
        (UnreadReason::Unspecified, "81 00"),
        (UnreadReason::Ignored, "81 01"),
        (UnreadReason::Busy, "81 02"),
        (UnreadReason::Starting, "81 03"),
        (UnreadReason::Dialog, "81 04"),
        (UnreadReason::Obstacle(Obstacle::CopyMode), "82 05 81 01"),
        (UnreadReason::Unreachable, "81 06"),
        (UnreadReason::ResumedInVain, "81 07"),
        (UnreadReason::Halted(Halt::RateLimit), "82 08 81 01"),
    ]);
    use hosts::ExchangeUpdate::*;
    golden(&[
        (Unknown, "81 00"),
        (Stalled, "81 01"),
        (Cancelled, "81 02"),
        (Failed, "81 03"),
        (Halted(Some(Halt::Withheld)), "82 04 81 07"),
    ]);

    // These two enums are numbered in the order of their variants.
    let states = "starting idle busy dialog waiting unknown stopped unreachable ended archived";
    assert!(State::ALL.iter().map(|it| it.as_str()).eq(states.split(' ')));
    let codes = "no_identity not_found ambiguous invalid out_of_reach archived wrong_state limit \
        too_large withheld refused disabled duplicate rate_limited inbox_full no_space unavailable \
        outcome_unknown";
    assert!(Code::ALL.iter().map(|it| it.as_str()).eq(codes.split(' ')));
}
