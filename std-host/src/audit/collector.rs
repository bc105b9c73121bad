//! One request to the collector, and what its answer means.

use std::io::Read;
use std::time::Duration;

use prost::Message;
use recado_shim::printable_line;
use ureq::Agent;
use ureq::http::header::CONTENT_TYPE;
use ureq::http::{Response, StatusCode};

use super::otlp::{ExportLogsServiceResponse, Status};
use super::{Rejection, headers};
use crate::http::{self, BadProxy};
use crate::settings::Audit;

/// How long one request may take in all.
const PATIENCE: Duration = Duration::from_secs(20);
/// The most of an answer that is read, and that is quoted.
const ANSWER_BYTES: u64 = 1 << 20;
const QUOTED_CHARS: usize = 200;
const CHECK_HEADERS: &str = "check `headers`, or the host's OTEL_EXPORTER_OTLP_HEADERS";
const CHECK_ADDRESS: &str =
    "check the address: `otlp_endpoint` gets /v1/logs added, and `otlp_logs_endpoint` does not";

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
    agent: Result<Agent, BadProxy>,
    /// With the headers from the environment.
    pub settings: Audit,
    /// Why the environment's headers are left out, if they are.
    unused_headers: Option<String>,
}

impl Collector {
    pub fn new(mut settings: Audit) -> Self {
        let unused_headers = headers::add_from_environment(&mut settings, http::variable).err();
        unused_headers.iter().for_each(|cause| tracing::warn!("audit: {cause}"));
        let config = http::config_for(&settings.endpoint);
        let agent = config.map(|it| it.timeout_global(Some(PATIENCE)).build().new_agent());
        Self { agent, settings, unused_headers }
    }

    pub fn post(&self, body: &[u8]) -> Answer {
        let agent = match &self.agent {
            Ok(agent) => agent,
            Err(error) => {
                return Answer::Failed(format!("{error}, and run `recado restart`"), None);
            }
        };
        match self.exchange(agent, body) {
            Ok(response) => self.interpret(&response),
            Err(error) => {
                let error = self.quote(&http::describe(agent, &error));
                Answer::Failed(format!("the collector does not answer ({error})"), None)
            }
        }
    }

    fn exchange(&self, agent: &Agent, body: &[u8]) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = agent.post(&self.settings.endpoint);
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
                    Answer::Failed(format!("a web page answers there; {CHECK_ADDRESS}"), None)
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
            401 | 403 => {
                let advice = self.unused_headers.as_deref().unwrap_or(CHECK_HEADERS);
                Answer::Failed(format!("{cause}; {advice}"), None)
            }
            300..400 | 404 | 405 | 415 => Answer::Failed(format!("{cause}; {CHECK_ADDRESS}"), None),
            _ => Answer::Failed(cause, http::retry_after(response.headers())),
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

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn answer(status: u16, (name, value): (&str, &str), body: &[u8]) -> Answer {
        let settings = Audit {
            endpoint: "http://localhost/v1/logs?key=in-the-query".parse().unwrap(),
            headers: vec![("authorization".parse().unwrap(), "Bearer s3cret".parse().unwrap())],
            include_text: false,
        };
        let response = Response::builder().status(status).header(name, value).body(body.to_vec());
        let agent = Ok(Agent::new_with_defaults());
        Collector { agent, settings, unused_headers: None }.interpret(&response.unwrap())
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
            Answer::Failed(format!("{cause}; {CHECK_HEADERS}"), None),
        );
    }
}
