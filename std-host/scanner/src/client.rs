//! GET requests for downloads: credentials, redirects and retries.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use recado_ipc::Backoff;
use ureq::Body;
use ureq::http::header::{AUTHORIZATION, LOCATION};
use ureq::http::{Response, StatusCode, Uri};
use url::{Origin, Url};

use super::download::Progress;

/// How long a server may be silent. A download as a whole may take as long as it needs.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: u32 = 10;
/// The statuses of a server that is busy or briefly down. These are retried.
const TRANSIENT: [u16; 5] = [429, 500, 502, 503, 504];
const MAX_RETRIES: u32 = 4;
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(4) };
/// The longest `Retry-After` that is honoured. A longer one fails the download.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// The final response had a status other than success.
#[derive(Debug, thiserror::Error)]
#[error("{origin} answered {status}")]
pub struct StatusError {
    pub status: StatusCode,
    /// The origin that answered. After a redirect it may differ from the one that was asked.
    origin: String,
}

/// An HTTP client that sends each credential only to the origin that it was given for.
///
/// It follows redirects itself, because ureq would keep the first address's proxy for all of them.
pub struct Client {
    /// `Authorization` headers by origin. The first entry for an origin is used.
    credentials: Vec<(Origin, String)>,
    progress: Progress,
}

impl Client {
    pub fn new(progress: Progress) -> Self {
        Self { credentials: Vec::new(), progress }
    }

    /// Uses a bearer token for the origin of `url`.
    pub fn add_token(&mut self, url: &Url, token: &str) {
        self.credentials.push((url.origin(), format!("Bearer {token}")));
    }

    /// Follows redirects to a successful response. Also returns its URL, which is the base for
    /// relative links.
    pub fn get(&mut self, mut url: Url) -> Result<(Url, Response<Body>)> {
        for _ in 0..=MAX_REDIRECTS {
            self.take_credentials(&mut url);
            let response = self.get_with_retries(&url)?;
            let status = response.status();
            match response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
                Some(location) => {
                    let location = String::from_utf8_lossy(location.as_bytes());
                    url = url.join(&location).context("a redirect has no valid address")?;
                }
                None if status.is_success() => return Ok((url, response)),
                None => bail!(StatusError { status, origin: url.origin().ascii_serialization() }),
            }
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    /// Moves a user name and password out of `url`, and keeps them for its origin.
    fn take_credentials(&mut self, url: &mut Url) {
        if url.username().is_empty() && url.password().is_none() {
            return;
        }
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
        self.credentials.push((url.origin(), format!("Basic {basic}")));
        // These fail only for a URL that cannot have credentials.
        let _ = (url.set_username(""), url.set_password(None));
    }

    fn get_with_retries(&self, url: &Url) -> Result<Response<Body>> {
        for retry in 0..MAX_RETRIES {
            let response = self.get_once(url)?;
            if !TRANSIENT.contains(&response.status().as_u16()) {
                return Ok(response);
            }
            let answer =
                format!("{} answered {}", url.origin().ascii_serialization(), response.status());
            let retry_after = recado_http::retry_after(response.headers()).unwrap_or_default();
            ensure!(
                retry_after <= MAX_RETRY_AFTER,
                "{answer}, and asks to wait {} s",
                retry_after.as_secs()
            );
            let pause = RETRY.jittered_delay(retry).max(retry_after);
            self.progress
                .print_line(&format!("{answer}; trying again in {:.1} s", pause.as_secs_f32()));
            thread::sleep(pause);
        }
        self.get_once(url)
    }

    fn get_once(&self, url: &Url) -> Result<Response<Body>> {
        let uri: Uri = url.as_str().parse().context("that is not an HTTP address")?;
        let config = recado_http::config_for(&uri)?.timeout_connect(Some(IDLE_TIMEOUT));
        let agent = config.timeout_per_read(Some(IDLE_TIMEOUT)).build().new_agent();
        let mut request = agent.get(uri);
        if let Some((_, value)) = self.credentials.iter().find(|it| it.0 == url.origin()) {
            request = request.header(AUTHORIZATION, value);
        }
        request.call().map_err(|error| anyhow!(recado_http::describe(&agent, &error)))
    }
}
