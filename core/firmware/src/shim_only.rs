//! Firmware that is only a shim: core's link and wire over a UART, with no broker. Its size is what a
//! device pays for talking to a Recado host. It sends one message, and exits with the outcome.
#![no_std]
#![no_main]

mod shim;

use core::hint::black_box;

use cortex_m_rt::entry;
use recado_core::wire::Role;
use recado_core::{Call, Files};
use semihosting::process;

use crate::shim::{Error, Port, Shim};

/// The registers of an STM32F405's first UART and of its random number generator. A real board also has
/// to set up its clocks and pins.
const STATUS: *mut u32 = 0x4001_1000 as _;
const DATA: *mut u32 = 0x4001_1004 as _;
const CONTROL: *mut u32 = 0x4001_100c as _;
const RANDOM: *mut u32 = 0x5006_0808 as _;

const HAS_BYTE: u32 = 1 << 5;
const HAS_ROOM: u32 = 1 << 7;
/// Turns on the UART, its transmitter and its receiver.
const ENABLED: u32 = 1 << 13 | 1 << 3 | 1 << 2;

fn load(register: *mut u32) -> u32 {
    // SAFETY: it is one of the registers above, which nothing else uses.
    unsafe { register.read_volatile() }
}

fn store(register: *mut u32, value: u32) {
    // SAFETY: as in `load`.
    unsafe { register.write_volatile(value) }
}

/// A serial line whose other end is connected to a guest's socket.
struct Uart;

impl Port for Uart {
    fn dial(&mut self) -> Result<(), Error> {
        store(CONTROL, ENABLED);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for &byte in bytes {
            while load(STATUS) & HAS_ROOM == 0 {}
            store(DATA, byte.into());
        }
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        for byte in bytes {
            while load(STATUS) & HAS_BYTE == 0 {}
            *byte = load(DATA) as u8;
        }
        Ok(())
    }
}

#[entry]
fn main() -> ! {
    let id = u64::from(load(RANDOM)) << 32 | u64::from(load(RANDOM));
    let mut shim = Shim::<_, 512>::new(Uart, Role::Command { terminal: false }, id);
    let (to, text, files) = ("api", "The oven is hot.", Files::new());
    // Hidden from the optimiser, so that the image can encode every call and not only this one.
    let call =
        black_box(Call::SendMessage { to, text, files, notify_when_idle: false, urgent: false });
    let mut is_accepted = false;
    let outcome = shim.call(call, |answer| is_accepted = !black_box(answer).refused);
    process::exit(i32::from(outcome.is_err() || !is_accepted))
}
