//! A program with no std and no allocator that uses core. Building it is the test: if anything
//! under core needs `alloc` there is no allocator for it, and `std` brings a second panic handler.
#![no_std]
#![no_main]

mod broker;

use core::ffi::c_int;
use core::hint::black_box;
use core::panic::PanicInfo;
use core::pin::pin;
use core::task::{Context, Poll, Waker};

use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use recado_core::link::{Link, Outgoing};
use recado_core::wire::{self, Request, ShimToGuest};
use recado_core::{Call, Span};

// The C library only starts the program, and lends it `memcpy`.
#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    abort()
}

/// The precompiled `core` refers to std's unwinder, though nothing here unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() -> ! {
    abort()
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    c_int::from([call_over_a_link(), broker::relay_a_message()] != [Some(true); 2])
}

/// Takes one call through the link and the wire, and tells whether it arrived as it left.
fn call_over_a_link() -> Option<bool> {
    let call = Call::Report { text: "no heap", exchange: None };
    let link = Link::<NoopRawMutex, Call, bool, 2>::new();
    let mut pending = link.call(call.clone()).ok()?;

    let Outgoing::Call { number, again, request } = link.poll_outgoing()? else { return None };
    let frame = ShimToGuest::Call(Request { number, again, waited: Span::ZERO, call: request });
    let mut buffer = [0; 64];
    let bytes = black_box(wire::encode(&frame, &mut buffer).ok()?);
    let ShimToGuest::Call(arrived) = wire::decode(&bytes[wire::PREFIX_BYTES..]).ok()? else {
        return None;
    };
    link.answered(arrived.number, arrived.call == call);

    match pin!(pending.answer()).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(same) => Some(same),
        Poll::Pending => None,
    }
}
