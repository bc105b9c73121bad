//! A terminal in a private tmux server, in which a shell starts the console.

use std::thread;

use unicode_width::UnicodeWidthStr;

use crate::{Sandbox, eventually, until};

/// The prompt of the shell that starts the console.
pub const SHELL_PROMPT: &str = "shell>";

/// A terminal that runs a shell or the console. A failing test prints its screen.
pub struct Console<'a> {
    /// The sandbox that the terminal is in.
    pub sandbox: &'a Sandbox,
    pane: String,
}

impl<'a> Console<'a> {
    /// Runs `recado` at 80x24, and goes to its first page.
    #[track_caller]
    pub fn open(sandbox: &'a Sandbox) -> Self {
        Self::open_sized(sandbox, 80, 24)
    }

    /// Like [`open`](Self::open), at another size.
    #[track_caller]
    pub fn open_sized(sandbox: &'a Sandbox, width: u16, height: u16) -> Self {
        let console = Self::shell(sandbox, width, height);
        console.enter("recado");
        let is_loaded = |screen: &String| screen.contains("? keys") && screen.contains("┛");
        if eventually("the console", || Some(console.screen()).filter(is_loaded))
            .contains(" Digest ━")
        {
            console.press(&["1"]);
        }
        console.await_text("1 Sessions");
        console
    }

    /// Opens a terminal that runs only a shell.
    #[track_caller]
    pub fn shell(sandbox: &'a Sandbox, width: u16, height: u16) -> Self {
        let (width, height, prompt) =
            (width.to_string(), height.to_string(), format!("PS1={SHELL_PROMPT} "));
        let new = ["-f", "/dev/null", "new-session", "-dPF#{pane_id}", "-x", &width, "-y", &height];
        let pane = sandbox.user_tmux(&[&new[..], &["env", &prompt, "sh", "-i"]].concat());
        let console = Self { sandbox, pane };
        console.await_text(SHELL_PROMPT);
        console
    }

    /// Runs a tmux command on this terminal.
    #[track_caller]
    pub fn tmux(&self, command: &str, arguments: &[&str]) -> String {
        self.sandbox.user_tmux(&[&["-u", command, "-t", &self.pane], arguments].concat())
    }

    /// Presses keys, given by their tmux names.
    #[track_caller]
    pub fn press(&self, keys: &[&str]) {
        for &key in keys {
            match key {
                // A bare ESC byte could merge with the next key, so this sends the unambiguous CSI
                // u encoding.
                "Escape" => self.type_text("\x1b[27u"),
                key => drop(self.tmux("send-keys", &[key])),
            }
        }
    }

    /// Types text.
    #[track_caller]
    pub fn type_text(&self, text: &str) {
        let bytes: Vec<_> = text.bytes().map(|byte| format!("{byte:x}")).collect();
        let bytes = bytes.iter().map(String::as_str);
        self.tmux("send-keys", &["-H"].into_iter().chain(bytes).collect::<Vec<_>>());
    }

    /// Types a line.
    #[track_caller]
    pub fn enter(&self, line: &str) {
        self.type_text(&format!("{line}\r"));
    }

    /// Pastes text, with bracketed paste if the program has enabled it.
    #[track_caller]
    pub fn paste(&self, text: &str) {
        self.sandbox.user_tmux(&["set-buffer", "--", text]);
        self.tmux("paste-buffer", &["-d", "-p"]);
    }

    /// Waits for `text` to appear, and clicks on its first occurrence.
    #[track_caller]
    pub fn click(&self, text: &str) {
        let (column, row) = self.find(text);
        self.type_text(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1));
    }

    /// Waits for `text` to appear, and returns the zero-based column and row of its first
    /// occurrence.
    #[track_caller]
    pub fn find(&self, text: &str) -> (usize, usize) {
        let screen = self.await_text(text);
        let mut places = screen
            .lines()
            .enumerate()
            .filter_map(|(row, line)| Some((line[..line.find(text)?].width(), row)));
        places.next().unwrap()
    }

    /// Selects the session with this nickname, from the main page.
    #[track_caller]
    pub fn select(&self, name: &str) {
        let (wanted, title) = (format!(" @{name} "), format!("╭ @{name} "));
        let (column, row) = eventually(&format!("@{name} in the sidebar"), || {
            let screen = self.screen();
            let rows = screen.lines().enumerate();
            let mut sidebar = rows.skip_while(|(_, line)| !line.contains(" Sessions ·"));
            sidebar.next();
            sidebar.find_map(|(row, line)| {
                line.split(['│', '┃']).nth(1)?.contains(&wanted).then_some((3, row))
            })
        });
        self.type_text(&format!("\x1b[<0;{};{}M", column + 1, row + 1));
        self.await_text(&title);
    }

    /// Returns the text on the screen.
    #[track_caller]
    pub fn screen(&self) -> String {
        self.tmux("capture-pane", &["-p"])
    }

    /// Returns the screen with its ANSI style escapes.
    #[track_caller]
    pub fn styled_screen(&self) -> String {
        self.tmux("capture-pane", &["-p", "-e"])
    }

    /// Expands a tmux format for this terminal.
    #[track_caller]
    pub fn expand(&self, format: &str) -> String {
        self.tmux("display-message", &["-p", format])
    }

    /// Waits until the screen shows `text`, and returns that screen.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        self.await_all(&[text])
    }

    /// Waits until one screen shows all of `texts`. A screen that shows only some may be a
    /// half-drawn frame.
    #[track_caller]
    pub fn await_all(&self, texts: &[&str]) -> String {
        eventually(&format!("{texts:?} on the screen"), || {
            Some(self.screen()).filter(|screen| texts.iter().all(|text| screen.contains(text)))
        })
    }

    /// Waits until the screen no longer shows `text`.
    #[track_caller]
    pub fn await_gone(&self, text: &str) {
        until(&format!("{text:?} to leave the screen"), || !self.screen().contains(text));
    }
}

impl Drop for Console<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let mut tmux = self.sandbox.command("tmux");
            tmux.arg("-S").arg(self.sandbox.path("own.sock"));
            let shown = tmux.args(["-u", "capture-pane", "-p", "-t", &self.pane]).output();
            let shown = shown.map(|output| output.stdout).unwrap_or_default();
            eprintln!("── the console\n{}", String::from_utf8_lossy(&shown));
        }
    }
}
