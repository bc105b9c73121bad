//! The progress line of `send --file`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use recado_core::limits::{NOTICE_TIMEOUT, RECONNECT};
use recado_core::wire::TransferProgress;
use tokio::sync::watch;
use tokio::time::timeout;

/// Returns the cursor to the start of the line, and clears the line.
const CLEAR: &str = "\r\x1b[K";

/// Shows a transfer's progress on a terminal until this future is dropped. It returns only after no
/// progress for longer than the host waits for a machine to start or for a disk.
pub async fn follow(mut progress: watch::Receiver<TransferProgress>) {
    let limit = Duration::from(NOTICE_TIMEOUT) + Duration::from(RECONNECT);
    let mut progress_line = ProgressLine { shown: false };
    while let Ok(Ok(())) = timeout(limit, progress.changed()).await {
        progress_line.show(*progress.borrow_and_update());
    }
}

struct ProgressLine {
    shown: bool,
}

impl ProgressLine {
    fn show(&mut self, TransferProgress { done, total }: TransferProgress) {
        if total > 0 && io::stderr().is_terminal() {
            let percent = done.saturating_mul(100) / total;
            let line = format!(
                "{CLEAR}Copying: {percent}%, {} of {}",
                format_bytes(done),
                format_bytes(total)
            );
            self.shown |= io::stderr().write_all(line.as_bytes()).is_ok();
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.shown {
            let _ = io::stderr().write_all(CLEAR.as_bytes());
        }
    }
}

fn format_bytes(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(unit, _)| bytes >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}
