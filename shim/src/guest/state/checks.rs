//! The landings whose checks are running, and the end of their output.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use recado_core::LandingId;
use tokio_util::sync::CancellationToken;

/// How much of the checks' output is kept.
const OUTPUT_BYTES: usize = 32 << 10;

/// One attempt at a landing's checks.
pub struct CheckRun {
    /// Names the attempt's folder, and is in the environment of its processes.
    pub name: String,
    pub stop: CancellationToken,
    output: RefCell<VecDeque<u8>>,
}

impl CheckRun {
    /// Adds to the output, dropping its beginning if it gets too long.
    pub fn print(&self, bytes: &[u8]) {
        let mut output = self.output.borrow_mut();
        output.extend(bytes);
        let excess = output.len().saturating_sub(OUTPUT_BYTES);
        output.drain(..excess);
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(self.output.borrow_mut().make_contiguous()).into_owned()
    }
}

/// The latest attempt of each landing that is being checked.
#[derive(Default)]
pub struct CheckRuns(RefCell<HashMap<LandingId, Rc<CheckRun>>>);

impl CheckRuns {
    /// Begins an attempt, and stops any earlier one.
    pub fn begin(&self, landing: LandingId) -> Rc<CheckRun> {
        let name = format!("{landing}-{:08x}", fastrand::u32(..));
        let run =
            Rc::new(CheckRun { name, stop: CancellationToken::new(), output: RefCell::default() });
        if let Some(earlier) = self.0.borrow_mut().insert(landing, run.clone()) {
            earlier.stop.cancel();
        }
        run
    }

    pub fn finish(&self, run: &Rc<CheckRun>) {
        self.0.borrow_mut().retain(|_, it| !Rc::ptr_eq(it, run));
    }

    pub fn get(&self, landing: LandingId) -> Option<Rc<CheckRun>> {
        self.0.borrow().get(&landing).cloned()
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.0.borrow().values().any(|run| run.name == name)
    }

    pub fn stop_all(&self) {
        self.0.borrow().values().for_each(|run| run.stop.cancel());
    }
}
