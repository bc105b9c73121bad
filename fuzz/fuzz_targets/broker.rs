//! Any sequence of inputs to a broker, with guests and a peer host that send anything at all.
//!
//! The test host checks every effect and every step, as in `proptests/`. In addition, no link may
//! speak for another's sessions, and in the end every call must have its answer.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::Span;
use recado_core::limits::{MAX_TIMEOUT, SEND_TIMEOUT};
use recado_core::wire::Caller;
use recado_fuzz::{ByteSource, Player, new_host};

fuzz_target!(|bytes: &[u8]| {
    let source = &mut ByteSource::new(bytes);
    let (mut host, mut player) = (new_host(source), Player::default());
    while !source.is_exhausted() {
        player.play(&mut host, source);
    }
    host.pass(Span::millis(MAX_TIMEOUT.as_millis() + SEND_TIMEOUT.as_millis()));
    for handle in &host.waiting {
        // Scripts and the operator get no notes, so they wait for as long as sending takes.
        let sending = host.broker().envelopes().any(|it| {
            it.from.session().is_none() && it.origin == handle.machine && it.state.is_pending()
        });
        let is_session = matches!(handle.caller, Caller::Session(_));
        assert!(sending && !is_session, "{handle:?} is never answered");
    }
});
