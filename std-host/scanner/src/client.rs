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
const SILENCE: Duration = Duration::from_secs(60);
const REDIRECTS: u32 = 10;
/// The statuses of a server that is busy or briefly down, and how often it is then asked again.
const TRANSIENT: [u16; 5] = [429, 500, 502, 503, 504];
const RETRIES: u32 = 4;
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(4) };
/// The longest `Retry-After` that is waited for.
const LONGEST_ASKED: Duration = Duration::from_secs(60);

/// The last response had a status that is no success.
#[derive(Debug, thiserror::Error)]
#[error("{origin} answered {status}")]
pub struct Unsuccessful {
    pub status: StatusCode,
    /// Who answered, which after a redirect may not be who was asked.
    origin: String,
}

/// Sends each credential to the origin that it was given for, and to no other.
pub struct Client {
    /// Values of `Authorization`. For one origin, the first counts.
    credentials: Vec<(Origin, String)>,
    progress: Progress,
}

impl Client {
    pub fn new(progress: Progress) -> Self {
        Self { credentials: Vec::new(), progress }
    }

    /// Uses this token for the origin of `url`.
    pub fn authorise(&mut self, url: &Url, token: &str) {
        self.credentials.push((url.origin(), format!("Bearer {token}")));
    }

    /// A successful response, and the address that gave it, which is the base of its links.
    pub fn get(&mut self, mut url: Url) -> Result<(Url, Response<Body>)> {
        for _ in 0..=REDIRECTS {
            self.take_password(&mut url);
            let response = self.get_with_retries(&url)?;
            let status = response.status();
            match response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
                Some(location) => {
                    let location = String::from_utf8_lossy(location.as_bytes());
                    url = url.join(&location).context("a redirect has no valid address")?;
                }
                None if status.is_success() => return Ok((url, response)),
                None => bail!(Unsuccessful { status, origin: url.origin().ascii_serialization() }),
            }
        }
        bail!("it redirects more than {REDIRECTS} times")
    }

    /// Moves a user name and password out of `url`, and keeps them for its origin.
    fn take_password(&mut self, url: &mut Url) {
        if url.username().is_empty() && url.password().is_none() {
            return;
        }
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
        self.credentials.push((url.origin(), format!("Basic {basic}")));
        // These fail only for an address that cannot have either.
        let _ = (url.set_username(""), url.set_password(None));
    }

    fn get_with_retries(&self, url: &Url) -> Result<Response<Body>> {
        for retry in 0..RETRIES {
            let response = self.get_once(url)?;
            if !TRANSIENT.contains(&response.status().as_u16()) {
                return Ok(response);
            }
            let answer =
                format!("{} answered {}", url.origin().ascii_serialization(), response.status());
            let asked = recado_http::retry_after(response.headers()).unwrap_or_default();
            ensure!(asked <= LONGEST_ASKED, "{answer}, and asks to wait {} s", asked.as_secs());
            let pause = RETRY.jittered_delay(retry).max(asked);
            self.progress.say(&format!("{answer}; trying again in {:.1} s", pause.as_secs_f32()));
            thread::sleep(pause);
        }
        self.get_once(url)
    }

    fn get_once(&self, url: &Url) -> Result<Response<Body>> {
        let uri: Uri = url.as_str().parse().context("that is not an HTTP address")?;
        let config = recado_http::config_for(&uri)?.timeout_connect(Some(SILENCE));
        let agent = config.timeout_per_read(Some(SILENCE)).build().new_agent();
        let mut request = agent.get(uri);
        if let Some((_, value)) = self.credentials.iter().find(|it| it.0 == url.origin()) {
            request = request.header(AUTHORIZATION, value);
        }
        request.call().map_err(|error| anyhow!(recado_http::describe(&agent, &error)))
    }
}
