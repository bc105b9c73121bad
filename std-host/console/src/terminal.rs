//! Taking the terminal, and giving it back however the console ends.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, panic, process};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::style::{Print, ResetColor};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use super::theme;

/// Clicks and the wheel. crossterm's own command asks for every motion too, which would wake us.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// The status of a Rust program that has panicked.
const PANICKED: i32 = 101;

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether there is a terminal that a console can be drawn on.
pub fn at_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The terminal in raw mode, on its alternate screen.
pub struct Terminal {
    /// Never dropped: after a hang-up that would fail to show the cursor, and panic in saying so.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    colourless: bool,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        // A release build aborts, so nothing is dropped: only a hook can do this.
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let was_taken = give_back();
                report(panic);
                if was_taken {
                    // Another thread must not go on drawing.
                    process::exit(PANICKED);
                }
            }));
        });
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let colourless = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let screen = ManuallyDrop::new(ratatui::Terminal::new(backend)?);
        let mut terminal = Self { screen, colourless };
        terminal.take()?;
        Ok(terminal)
    }

    /// Takes the terminal, on which the next frame is drawn whole.
    pub(super) fn take(&mut self) -> io::Result<()> {
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, Print(MOUSE_ON))?;
        self.wipe()
    }

    /// Forgets what is on the screen.
    pub(super) fn wipe(&mut self) -> io::Result<()> {
        // Not `clear`, which asks the terminal where its cursor is.
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Gives the terminal back until the next [`take`](Self::take).
    pub(super) fn lend(&mut self) {
        give_back();
    }

    /// Does what Ctrl-Z does outside raw mode, and returns after `fg`.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        give_back();
        recado_sys::process::suspend_own_group()?;
        self.take()
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let frame = self.screen.draw(|frame| {
            draw(frame);
            if self.colourless {
                theme::bleach(frame.buffer_mut());
            }
        });
        frame.map(drop)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Tells whether it was taken. A terminal that has hung up has nothing to restore.
fn give_back() -> bool {
    let was_taken = TAKEN.swap(false, Ordering::SeqCst);
    if was_taken {
        let _ = execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            ResetColor,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
    was_taken
}
