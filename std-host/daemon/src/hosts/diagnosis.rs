//! Explains why a far host cannot be reached, and what to do about it.

use std::io::{self, ErrorKind};

use recado_config::{Host, span_to_text};
use recado_core::limits::SILENCE;
use recado_core::wire;
use recado_text::excerpt::bounded;
use recado_text::printable_line;

use super::ssh::ExitReport;

/// How many bytes of the other side's output are quoted.
const QUOTE_BYTES: usize = 300;
/// A shell's exit status for a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// How an attempt at a link ended.
#[derive(Debug)]
pub enum LinkFailure {
    /// No answer came to the hello.
    Unanswered(io::Error),
    /// The far host speaks only this version.
    WrongVersion(u16),
    /// The far host rejected the link, with this message.
    Rejected(String),
    /// The link was up, and then failed.
    Dropped(io::Error),
}

/// What is wrong.
pub struct Problem {
    /// Recado's own explanation.
    pub cause: String,
    /// Output from SSH or from the other host, which has to be screened.
    pub quote: Option<String>,
}

/// Explains how an attempt ended.
pub fn diagnose(host: &Host, failure: &LinkFailure, report: &ExitReport) -> Problem {
    let last_line = report.stderr.lines().rfind(|line| !line.trim().is_empty());
    let (cause, quote) = match failure {
        LinkFailure::Unanswered(error) => (unanswered(host, error, report), last_line),
        LinkFailure::WrongVersion(theirs) => (
            format!(
                "another protocol version: it speaks {theirs}, and this host {}; \
                 install the same release of Recado on both, and run `recado restart` on each",
                wire::VERSION
            ),
            None,
        ),
        LinkFailure::Rejected(cause) => ("it rejected the link".to_owned(), Some(cause.as_str())),
        LinkFailure::Dropped(error) if error.kind() == ErrorKind::TimedOut => {
            (format!("the link is dead: nothing came for {}", span_to_text(SILENCE)), None)
        }
        LinkFailure::Dropped(error) if error.kind() == ErrorKind::InvalidData => {
            ("it broke the protocol; see host.log there".to_owned(), None)
        }
        LinkFailure::Dropped(_) => ("the link was cut".to_owned(), last_line),
    };
    let quote = quote.map(|it| printable_line(bounded(it.trim(), QUOTE_BYTES)).into_owned());
    Problem { cause, quote }
}

/// Guesses why no hello came back, from the error, the exit status and the standard error.
fn unanswered(host: &Host, error: &io::Error, report: &ExitReport) -> String {
    let mentions = |phrase: &str| report.stderr.contains(phrase);
    let by_hand = match &host.ssh {
        Some(destination) => format!("`ssh {destination}`"),
        None => "its command".to_owned(),
    };
    if error.kind() == ErrorKind::InvalidData {
        "something other than Recado wrote to the link; \
         keep login scripts there from printing when there is no terminal"
            .to_owned()
    } else if mentions("REMOTE HOST IDENTIFICATION HAS CHANGED") {
        format!(
            "unknown host key: it is not the one in known_hosts, so this may be another machine; \
             run {by_hand} to see both"
        )
    } else if mentions("Host key verification failed") {
        format!("unknown host key; run {by_hand} once, check the fingerprint and accept it")
    } else if mentions("Permission denied (") || mentions("Too many authentication failures") {
        format!(
            "refused key; {by_hand} has to log in without a prompt, so authorise your key there, \
             or add it to ssh-agent and run `recado restart`"
        )
    } else if report.status.and_then(|status| status.code()) == Some(NOT_FOUND)
        || mentions("recado: command not found")
        || mentions("recado: not found")
    {
        "missing `recado`: install it there in ~/.cargo/bin, in ~/.local/bin or on the PATH that \
         a command gets, or give its whole path in `command`"
            .to_owned()
    } else if mentions("unrecognized subcommand 'link'") {
        "another protocol version: the `recado` there has no `link`; upgrade it".to_owned()
    } else if error.kind() == ErrorKind::TimedOut {
        format!("it does not answer; try {by_hand}")
    } else {
        let status = report.status.map(|status| format!(" ({status})")).unwrap_or_default();
        format!("it cannot be reached{status}")
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    fn problem(kind: ErrorKind, code: i32, stderr: &str) -> Problem {
        let host = Host { ssh: Some("me@build".to_owned()), command: Vec::new() };
        let report =
            ExitReport { status: Some(ExitStatus::from_raw(code << 8)), stderr: stderr.into() };
        diagnose(&host, &LinkFailure::Unanswered(kind.into()), &report)
    }

    #[test]
    fn the_output_of_ssh_becomes_a_cause() {
        let cases = [
            (255, "me@build: Permission denied (publickey,password).\r\n", "refused key"),
            (255, "Host key verification failed.\r\n", "unknown host key; run `ssh me@build`"),
            (255, "@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @", "unknown host key: it"),
            (127, "zsh:1: command not found: recado\n", "missing `recado`"),
            (126, "bash: /usr/bin/recado: Permission denied\n", "it cannot be reached"),
            (2, "error: unrecognized subcommand 'link'\n", "another protocol version"),
        ];
        for (code, stderr, cause) in cases {
            let found = problem(ErrorKind::UnexpectedEof, code, stderr).cause;
            assert!(found.starts_with(cause), "{stderr}: {found}");
        }
        assert!(problem(ErrorKind::InvalidData, 0, "").cause.contains("login scripts"));
    }

    #[test]
    fn only_the_last_line_is_quoted_and_it_cannot_control_a_terminal() {
        let quote = problem(ErrorKind::UnexpectedEof, 1, "Welcome\n\x1b[2Jbye\r\n\n").quote;
        assert_eq!(quote.unwrap(), "\\u{1b}[2Jbye");
    }
}
