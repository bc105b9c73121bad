//! The signals that ask an interactive program to end, for code that has no async runtime.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

/// Why the program is asked to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// `SIGINT`, as from Ctrl-C.
    Interrupt,
    /// `SIGTERM`, `SIGHUP` or `SIGQUIT`.
    Quit,
}

/// Delivers signals to a callback on a thread of its own, until it is dropped.
pub struct SignalListener(Handle);

impl SignalListener {
    /// Replaces the default action of the four signals by a call of `on_signal`.
    pub fn spawn(on_signal: impl Fn(Termination) + Send + 'static) -> io::Result<Self> {
        let mut signals = Signals::new([SIGTERM, SIGHUP, SIGQUIT, SIGINT])?;
        let listener = Self(signals.handle());
        thread::spawn(move || {
            for signal in signals.forever() {
                on_signal(if signal == SIGINT {
                    Termination::Interrupt
                } else {
                    Termination::Quit
                });
            }
        });
        Ok(listener)
    }
}

impl Drop for SignalListener {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Returns a flag that `SIGINT`, `SIGTERM` and `SIGHUP` set, in place of ending the process.
pub fn termination_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}
