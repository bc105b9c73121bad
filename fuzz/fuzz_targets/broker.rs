//! Any sequence of inputs to a broker, with guests and another host that say anything at all.
//!
//! The scene checks every effect and every step, as in `proptests/`. Besides, no link speaks for
//! another's sessions, and in the end every call has its answer.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::Span;
use recado_core::limits::{MAX_TIMEOUT, SENDING};
use recado_core::wire::Caller;
use recado_fuzz::{Dice, Player, scene};

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::new(bytes);
    let (mut scene, mut player) = (scene(dice), Player::default());
    while !dice.is_spent() {
        player.play(&mut scene, dice);
    }
    scene.pass(Span::millis(MAX_TIMEOUT.as_millis() + SENDING.as_millis()));
    for ticket in &scene.waiting {
        // Scripts and the operator get no notes, so they wait for as long as sending takes.
        let sending = scene.broker().envelopes().any(|it| {
            it.from.session().is_none() && it.origin == ticket.machine && it.standing.is_pending()
        });
        let is_session = matches!(ticket.caller, Caller::Session(_));
        assert!(sending && !is_session, "{ticket:?} is never answered");
    }
});
