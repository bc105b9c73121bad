//! Puts the terminal in raw mode, and restores it however the console exits.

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

/// Enables reports of clicks and the wheel only. crossterm's own command also enables motion
/// reports, which would wake the event loop on every move.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// The exit status of a Rust program that panicked.
const PANIC_EXIT_STATUS: i32 = 101;

static ACQUIRED: AtomicBool = AtomicBool::new(false);

/// Whether standard input and output are a terminal that the console can be drawn on.
pub fn at_terminal() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The terminal in raw mode, on its alternate screen. Dropping this restores it.
pub struct Terminal {
    /// Never dropped. After a hang-up, ratatui's destructor would fail to show the cursor, and then
    /// panic while printing that error.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    colourless: bool,
}

impl Terminal {
    /// Acquires the terminal, and installs a panic hook that restores it.
    pub fn open() -> io::Result<Self> {
        // A release build aborts on panic without running destructors, so only a panic hook can
        // restore the terminal.
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let was_acquired = restore();
                report(panic);
                if was_acquired {
                    // If another thread panicked, the event loop must not keep drawing.
                    process::exit(PANIC_EXIT_STATUS);
                }
            }));
        });
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let colourless = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let screen = ManuallyDrop::new(ratatui::Terminal::new(backend)?);
        let mut terminal = Self { screen, colourless };
        terminal.acquire()?;
        Ok(terminal)
    }

    /// Enters raw mode and the alternate screen. The next frame is drawn in full.
    pub(super) fn acquire(&mut self) -> io::Result<()> {
        ACQUIRED.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, Print(MOUSE_ON))?;
        self.invalidate()
    }

    /// Discards the record of what is on the screen, so that the next frame is drawn in full.
    pub(super) fn invalidate(&mut self) -> io::Result<()> {
        // `clear` is avoided because it queries the terminal for the cursor's position.
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Restores the terminal until the next [`acquire`](Self::acquire).
    pub(super) fn release(&mut self) {
        restore();
    }

    /// Suspends the process, as Ctrl-Z does outside raw mode. Returns after `fg`.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        restore();
        recado_sys::process::suspend_own_group()?;
        self.acquire()
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let frame = self.screen.draw(|frame| {
            draw(frame);
            if self.colourless {
                theme::remove_colour(frame.buffer_mut());
            }
        });
        frame.map(drop)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Restores the terminal, and returns whether it had been acquired. Errors are ignored, because a
/// terminal that has hung up has nothing to restore.
fn restore() -> bool {
    let was_acquired = ACQUIRED.swap(false, Ordering::SeqCst);
    if was_acquired {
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
    was_acquired
}
