//! Shows a text that a person is about to approve, so that no part of it can hide.

use std::fmt::Write;

use crate::printable::controls_terminal;

/// The longest run of spaces, and of blank lines, that is shown as it is.
const SPACES: usize = 40;
const BLANK_LINES: usize = 2;

/// Escapes every character that controls a terminal or draws nothing, and replaces padding, which
/// could push the rest out of sight, by its size. Nothing else is left out.
pub fn reveal(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').collect();
    let is_blank = |line: &str| line.chars().all(is_space);
    let mut shown = Vec::new();
    for run in lines.chunk_by(|one, next| is_blank(one) && is_blank(next)) {
        match run.len() {
            ..=BLANK_LINES => shown.extend(run.iter().map(|line| reveal_line(line))),
            count => shown.push(format!("⟨{count} blank lines⟩")),
        }
    }
    shown.join("\n")
}

fn reveal_line(line: &str) -> String {
    let characters: Vec<_> = line.chars().collect();
    let mut shown = String::new();
    for run in characters.chunk_by(|&one, &next| is_space(one) && is_space(next)) {
        let width: usize = run.iter().map(|&c| if c == '\t' { 4 } else { 1 }).sum();
        match *run {
            [c] if is_hidden(c) => shown.extend(c.escape_default()),
            _ if width > SPACES => drop(write!(shown, " ⟨{} spaces⟩ ", run.len())),
            _ => shown.extend(run),
        }
    }
    shown
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t')
}

/// Whether a character controls a terminal, draws nothing, or passes for a space. A shell treats none
/// of these as a space.
fn is_hidden(c: char) -> bool {
    // The ranges are Unicode's default-ignorable code points, and the blank Braille pattern.
    let is_invisible = matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fff8}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}');
    !is_space(c) && (controls_terminal(c) || c.is_whitespace() || is_invisible)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_code_is_left_alone() {
        let code = "def naïve():\n\n\n\tif 日本語:\n        return \"\\n\"\n";
        assert_eq!(reveal(code), code);
    }

    #[test]
    fn a_command_cannot_overwrite_or_reorder_itself() {
        assert_eq!(reveal("rm -rf ~ #\r\x1b[2Kls"), r"rm -rf ~ #\r\u{1b}[2Kls");
        assert_eq!(reveal("ls \u{202e}~ fr- mr"), r"ls \u{202e}~ fr- mr");
    }

    #[test]
    fn what_draws_nothing_is_escaped() {
        assert_eq!(reveal("ls\u{a0}# \u{200b}\u{e0041}"), r"ls\u{a0}# \u{200b}\u{e0041}");
    }

    #[test]
    fn padding_is_replaced_by_its_size() {
        assert_eq!(reveal(&format!("ls{}; rm x", " ".repeat(900))), "ls ⟨900 spaces⟩ ; rm x");
        assert_eq!(
            reveal(&format!("ls\n{}rm x", " \t\n".repeat(70))),
            "ls\n⟨70 blank lines⟩\nrm x"
        );
    }
}
