//! Core on a Cortex-M4, with no operating system and no allocator. `scripts/firmware` builds this
//! and runs it in an emulator; docs/embedded.md has its size.
//!
//! | module | its part |
//! |---|---|
//! | `shim` | the calling side, on core's link and wire: the example to copy |
//! | `hub` | a broker for eight sessions, behind the same wire |
//! | `store` | that broker's world |
//! | `self_test` | sessions that use the broker, with every result checked |
#![no_std]
#![no_main]

mod hub;
mod self_test;
mod shim;
mod store;

use core::cell::RefCell;

use cortex_m_rt::{ExceptionFrame, STACK_PAINT_VALUE, entry, exception};
use semihosting::{println, process};

use crate::hub::{Hub, Tables};
use crate::store::Messages;

#[entry]
fn main() -> ! {
    static mut TABLES: Tables = Tables::new();
    static mut MESSAGES: Messages = Messages::new();

    self_test::play(&RefCell::new(Hub::open(TABLES, MESSAGES).expect("the broker opens")));

    let (tables, store, stack) = (size_of::<Tables>(), size_of::<Messages>(), deepest_stack());
    println!("tables {tables}\nstore {store}\nstack {stack}");
    process::exit(0)
}

/// The stack's high-water mark, in bytes. The start-up code filled the stack with a known pattern.
fn deepest_stack() -> usize {
    unsafe extern "C" {
        static _stack_end: u32;
        static _stack_start: u32;
    }
    let (bottom, top) = (&raw const _stack_end, &raw const _stack_start);
    let mut word = bottom;
    // SAFETY: the linker puts RAM between the two symbols, and the loop stops at the latest at this
    // function's own frame, which has overwritten the pattern.
    while unsafe { word.read_volatile() } == STACK_PAINT_VALUE {
        word = word.wrapping_add(1);
    }
    assert!(word != bottom, "the stack has outgrown the RAM");
    top.addr() - word.addr()
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    panic!("hard fault")
}
