//! The line that shows a person how far `send --file` has come.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use recado_core::limits::{NOTICE_PATIENCE, RECONNECT};
use recado_core::wire::Headway;
use tokio::sync::watch;
use tokio::time::timeout;

/// Goes back to the start of the line, and clears it.
const CLEAR: &str = "\r\x1b[K";

/// Shows a copy's progress on a terminal, until this is dropped. It returns only when there has
/// been none for longer than the host waits for a machine to start, or for a disk.
pub async fn follow(mut headway: watch::Receiver<Headway>) {
    let patience = Duration::from(NOTICE_PATIENCE) + Duration::from(RECONNECT);
    let mut gauge = Gauge { shown: false };
    while let Ok(Ok(())) = timeout(patience, headway.changed()).await {
        gauge.show(*headway.borrow_and_update());
    }
}

struct Gauge {
    shown: bool,
}

impl Gauge {
    fn show(&mut self, Headway { done, total }: Headway) {
        if total > 0 && io::stderr().is_terminal() {
            let percent = done.saturating_mul(100) / total;
            let line = format!("{CLEAR}Copying: {percent}%, {} of {}", amount(done), amount(total));
            self.shown |= io::stderr().write_all(line.as_bytes()).is_ok();
        }
    }
}

impl Drop for Gauge {
    fn drop(&mut self) {
        if self.shown {
            let _ = io::stderr().write_all(CLEAR.as_bytes());
        }
    }
}

fn amount(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(unit, _)| bytes >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
