//! Fetching a file over HTTP.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

/// How long a server may be silent. A download as a whole may take as long as it needs.
const SILENCE: Duration = Duration::from_secs(60);

/// Whether a download shows on standard error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Shown,
    Hidden,
}

/// Asks for `url`. A status from 400 up is an error.
pub fn get(url: &str, token: Option<&str>) -> Result<Response<Body>, ureq::Error> {
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("recado/", env!("CARGO_PKG_VERSION")))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
        .build();
    let mut request = config.new_agent().get(url);
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    request.call()
}

/// Writes a response's body to a new file, and makes that durable.
pub fn save(response: Response<Body>, path: &Path, name: &str, progress: Progress) -> Result<()> {
    let body = response.into_body();
    let bar = bar(name, body.content_length(), progress);
    let saved = write(bar.wrap_read(body.into_reader()), path);
    bar.finish_and_clear();
    saved.with_context(|| format!("the download of {name} stopped after {} bytes", bar.position()))
}

/// Writes all that `source` gives to a new file, and makes that durable.
pub fn write(mut source: impl Read, path: &Path) -> io::Result<()> {
    let mut file = File::create(path)?;
    io::copy(&mut source, &mut file)?;
    file.sync_all()
}

/// An address without the password that it may have in it.
pub fn shown(url: &str) -> String {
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
        let _ =
            io::Write::write_all(&mut io::stderr(), format!("Fetching {name}{size}\n").as_bytes());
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
    use super::shown;

    #[test]
    fn a_password_is_not_shown() {
        assert_eq!(shown("https://me:p@ss@example.org/a@b"), "https://example.org/a@b");
        assert_eq!(shown("http://example.org/a@b"), "http://example.org/a@b");
    }
}
