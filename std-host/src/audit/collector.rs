//! One request to the collector, and what its answer means.

use std::io::Read;
use std::time::{Duration, SystemTime};

use prost::Message;
use recado_shim::printable_line;
use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};

use super::Rejection;
use super::otlp::{ExportLogsServiceResponse, Status};
use crate::settings::Audit;

/// How long one request may take in all.
const PATIENCE: Duration = Duration::from_secs(20);
/// The most of an answer that is read, and that is quoted.
const ANSWER_BYTES: u64 = 1 << 20;
const QUOTED_CHARS: usize = 200;

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The request is done with, and must not be repeated.
    Taken(Option<Rejection>),
    /// Something in it is too large or not valid, so another request may do better.
    Unfit(StatusCode, String),
    /// Nothing was taken, through no fault of these rows. It may say how long to wait.
    Failed(String, Option<Duration>),
}

pub struct Collector {
    agent: Agent,
    pub settings: Audit,
}

impl Collector {
    pub fn new(settings: Audit) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // The headers and the rows are for the address in the settings alone.
            .max_redirects(0)
            .timeout_global(Some(PATIENCE))
            .user_agent(concat!("recado/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        Self { agent: config.build().new_agent(), settings }
    }

    pub fn post(&self, body: &[u8]) -> Answer {
        match self.exchange(body) {
            Ok(response) => self.interpret(&response),
            Err(error) => {
                let error = self.quote(&error.to_string());
                Answer::Failed(format!("the collector does not answer ({error})"), None)
            }
        }
    }

    fn exchange(&self, body: &[u8]) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = self.agent.post(&self.settings.endpoint);
        for (name, value) in &self.settings.headers {
            request = request.header(name, value);
        }
        let (head, body) = request.content_type("application/x-protobuf").send(body)?.into_parts();
        let mut bytes = Vec::new();
        body.into_reader().take(ANSWER_BYTES).read_to_end(&mut bytes)?;
        Ok(Response::from_parts(head, bytes))
    }

    fn interpret(&self, response: &Response<Vec<u8>>) -> Answer {
        let header = |name| response.headers().get(name).and_then(|it| it.to_str().ok());
        let (status, body) = (response.status(), response.body().as_slice());
        let is_page = header(CONTENT_TYPE).is_some_and(|it| it.starts_with("text/html"));
        if status.is_success() {
            // Some collectors answer in JSON or plain text, but none in HTML.
            return match ExportLogsServiceResponse::decode(body) {
                Ok(answer) => Answer::Taken(self.rejection(answer)),
                Err(_) if is_page => {
                    Answer::Failed("a web page answers there; check `otlp_endpoint`".into(), None)
                }
                Err(_) => Answer::Taken(None),
            };
        }
        let words = match Status::decode(body) {
            Ok(status) => status.message,
            Err(_) if is_page => String::new(),
            Err(_) => String::from_utf8_lossy(body).into_owned(),
        };
        let mut cause = format!("the collector answers {status}");
        if !words.trim().is_empty() {
            cause += &format!(" ({})", self.quote(&words));
        }
        match status.as_u16() {
            400 | 413 | 422 => Answer::Unfit(status, cause),
            401 | 403 => Answer::Failed(cause + "; check `headers`", None),
            300..400 | 404 | 405 | 415 => Answer::Failed(cause + "; check `otlp_endpoint`", None),
            _ => Answer::Failed(cause, header(RETRY_AFTER).and_then(retry_after)),
        }
    }

    fn rejection(&self, answer: ExportLogsServiceResponse) -> Option<Rejection> {
        let partial = answer.partial_success?;
        let cause = self.quote(&partial.error_message);
        let count = u64::try_from(partial.rejected_log_records).unwrap_or(0);
        if count == 0 && !cause.is_empty() {
            tracing::warn!("audit: the collector warns: {cause}");
        }
        (count > 0).then_some(Rejection { count, cause })
    }

    /// Another program's words, which may repeat a secret that it was sent.
    fn quote(&self, words: &str) -> String {
        let hidden = self
            .settings
            .secrets()
            .iter()
            .fold(words.to_owned(), |words, secret| words.replace(secret, "…"));
        printable_line(&hidden.trim().chars().take(QUOTED_CHARS).collect::<String>()).into_owned()
    }
}

/// Reads a number of seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, (name, value): (&str, &str), body: &[u8]) -> Answer {
        let settings = Audit {
            endpoint: "http://localhost/v1/logs?key=in-the-query".parse().unwrap(),
            headers: vec![("authorization".parse().unwrap(), "Bearer s3cret".parse().unwrap())],
            include_text: false,
        };
        let response = Response::builder().status(status).header(name, value).body(body.to_vec());
        Collector::new(settings).interpret(&response.unwrap())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |value: &str| match answer(429, ("retry-after", value), b"") {
            Answer::Failed(_, wait) => wait.map(|wait| wait.as_secs().div_ceil(3600)),
            other => panic!("{other:?}"),
        };
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(9000));
        assert_eq!([wait("7200"), wait(&date), wait("soon")], [Some(2), Some(3), None]);
    }

    #[test]
    fn a_web_page_or_a_redirect_has_taken_nothing() {
        let page = answer(200, ("content-type", "text/html"), b"<html>Sign in</html>");
        assert!(matches!(page, Answer::Failed(..)));
        assert!(matches!(answer(302, ("location", "/login"), b""), Answer::Failed(..)));
        assert_eq!(answer(200, ("content-type", "application/json"), b"{}"), Answer::Taken(None));
    }

    #[test]
    fn its_words_are_quoted_without_secrets_or_escapes() {
        let message = "bad token s3cret, in-the-query\x1b[2J".into();
        let cause = r"the collector answers 401 Unauthorized (bad token …, …\u{1b}[2J)";
        assert_eq!(
            answer(401, ("server", "any"), &Status { message }.encode_to_vec()),
            Answer::Failed(format!("{cause}; check `headers`"), None),
        );
    }
}
