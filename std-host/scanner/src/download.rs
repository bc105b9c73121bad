//! Saves a response to a file, and shows the progress.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use ureq::Body;
use ureq::http::Response;

/// Whether a download's progress is shown on standard error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// A progress bar on a terminal, and otherwise a line for each file.
    Shown,
    /// Nothing is printed.
    Hidden,
}

impl Progress {
    /// Prints a line, if progress is shown.
    pub(super) fn print_line(self, line: &str) {
        if self == Self::Shown {
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}

/// Writes a response's body to a new file, and syncs it to disk.
pub fn save(response: Response<Body>, path: &Path, name: &str, progress: Progress) -> Result<()> {
    let body = response.into_body();
    let bar = bar(name, body.content_length(), progress);
    let saved = write(bar.wrap_read(body.into_reader()), path);
    bar.finish_and_clear();
    saved.with_context(|| format!("the download of {name} stopped after {} bytes", bar.position()))
}

/// Copies `source` to a new file, and syncs it to disk.
pub fn write(mut source: impl Read, path: &Path) -> io::Result<()> {
    let mut file = File::create(path)?;
    io::copy(&mut source, &mut file)?;
    file.sync_all()
}

/// Removes the user name and password from a URL, for display. The text may also be a path or an
/// invalid URL, so it is not parsed.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

fn bar(name: &str, length: Option<u64>, progress: Progress) -> ProgressBar {
    if progress == Progress::Hidden {
        return ProgressBar::hidden();
    }
    if !io::stderr().is_terminal() {
        let size = length.map(|bytes| format!(" ({})", HumanBytes(bytes))).unwrap_or_default();
        progress.print_line(&format!("Fetching {name}{size}"));
        return ProgressBar::hidden();
    }
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{msg} {wide_bar} {bytes}/{total_bytes} {eta}"),
        None => (ProgressBar::no_length(), "{msg} {bytes}"),
    };
    let style = ProgressStyle::with_template(template);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn a_password_is_not_shown() {
        assert_eq!(
            without_credentials("https://me:p@ss@example.org/a@b"),
            "https://example.org/a@b"
        );
        assert_eq!(without_credentials("http://example.org/a@b"), "http://example.org/a@b");
    }
}
