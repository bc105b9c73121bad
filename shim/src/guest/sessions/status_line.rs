//! Shows the sessions that need the operator in the status line of Recado's tmux server.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use recado_core::Name;
use recado_tmux as tmux;
use tokio::sync::Mutex;
use tokio::task::spawn_local;

/// The number of names shown. The rest are counted.
const SHOWN: usize = 4;

pub struct StatusLine {
    socket: PathBuf,
    wanted: RefCell<String>,
    /// Held while tmux is updated, so that an older line cannot overtake a newer one.
    update_lock: Mutex<()>,
    /// Whether a task is waiting to update tmux. It will send the latest line, so one is enough.
    queued: Cell<bool>,
}

impl StatusLine {
    pub fn new(socket: PathBuf) -> Rc<Self> {
        Rc::new(Self {
            socket,
            wanted: RefCell::default(),
            update_lock: Mutex::default(),
            queued: Cell::new(false),
        })
    }

    /// Replaces the line with these space-separated names.
    pub fn show(self: &Rc<Self>, names: &str) {
        self.wanted.replace(line(names));
        self.update_tmux();
    }

    /// Shows the line again, since the tmux server may be a new one.
    pub fn restore(self: &Rc<Self>) {
        if !self.wanted.borrow().is_empty() {
            self.update_tmux();
        }
    }

    fn update_tmux(self: &Rc<Self>) {
        if !self.socket.exists() || self.queued.replace(true) {
            return;
        }
        let this = self.clone();
        spawn_local(async move {
            let _guard = this.update_lock.lock().await;
            this.queued.set(false);
            let line = this.wanted.borrow().clone();
            if let Err(error) = tmux::set_status_names(&this.socket, &line).await {
                tracing::debug!("the status line was not set: {error:#}");
            }
        });
    }
}

/// Formats the line. A valid name contains nothing that tmux would interpret, and anything else is
/// only counted.
fn line(names: &str) -> String {
    let names = names.split_whitespace();
    let safe = names.clone().filter(|name| name.parse::<Name>().is_ok());
    let mut words: Vec<_> = safe.take(SHOWN).map(|name| format!("@{name}")).collect();
    match names.count() - words.len() {
        0 => {}
        more => words.push(format!("+{more}")),
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::line;

    #[test]
    fn only_names_are_shown_and_the_rest_is_counted() {
        assert_eq!(line(""), "");
        assert_eq!(line("a b c d e f"), "@a @b @c @d +2");
        assert_eq!(line("#(reboot) #[bg=red] %H x; web"), "@web +4");
    }
}
