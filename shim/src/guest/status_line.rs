//! Who needs the operator, in the status line of Recado's tmux server.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use recado_core::Name;
use tokio::sync::Mutex;
use tokio::task::spawn_local;

use super::tmux;

/// The names that fit. The others are counted.
const SHOWN: usize = 4;

pub struct StatusLine {
    socket: PathBuf,
    wanted: RefCell<String>,
    /// Held while tmux is told, so that an older line cannot overtake a newer one.
    telling: Mutex<()>,
    /// Whether a task is waiting to tell tmux. It will send the latest line, so one is enough.
    queued: Cell<bool>,
}

impl StatusLine {
    pub fn new(socket: PathBuf) -> Rc<Self> {
        Rc::new(Self {
            socket,
            wanted: RefCell::default(),
            telling: Mutex::default(),
            queued: Cell::new(false),
        })
    }

    /// Shows these names, which are between spaces, in place of those before.
    pub fn show(self: &Rc<Self>, names: &str) {
        self.wanted.replace(line(names));
        self.tell();
    }

    /// Shows the names again, for the server may be a new one.
    pub fn restore(self: &Rc<Self>) {
        if !self.wanted.borrow().is_empty() {
            self.tell();
        }
    }

    fn tell(self: &Rc<Self>) {
        if !self.socket.exists() || self.queued.replace(true) {
            return;
        }
        let this = self.clone();
        spawn_local(async move {
            let _turn = this.telling.lock().await;
            this.queued.set(false);
            let line = this.wanted.borrow().clone();
            if let Err(error) = tmux::show_needs(&this.socket, &line).await {
                tracing::debug!("the status line was not set: {error:#}");
            }
        });
    }
}

/// A name has nothing that tmux would act on. Anything else is only counted.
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
