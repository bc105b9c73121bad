//! One request to the collector, and what its response means.

use std::io::Read;
use std::time::Duration;

use prost::Message;
use recado_config::Audit;
use recado_http::BadProxy;
use recado_text::printable_line;
use ureq::Agent;
use ureq::http::header::CONTENT_TYPE;
use ureq::http::{Response, StatusCode};

use super::otlp::{ExportLogsServiceResponse, Status};
use super::{Rejection, headers};

/// How long one request may take in total.
const TIMEOUT: Duration = Duration::from_secs(20);
/// How much of a response is read, and how much is quoted.
const RESPONSE_BYTES: u64 = 1 << 20;
const QUOTED_CHARS: usize = 200;
const CHECK_HEADERS: &str = "check `headers`, or the host's OTEL_EXPORTER_OTLP_HEADERS";
const CHECK_ADDRESS: &str =
    "check the address: `otlp_endpoint` gets /v1/logs added, and `otlp_logs_endpoint` does not";

#[derive(Debug, PartialEq)]
pub enum ExportResult {
    /// The collector accepted the request, which must not be repeated.
    Accepted(Option<Rejection>),
    /// Something in the request is too large or invalid, so a different request may succeed.
    Invalid(StatusCode, String),
    /// Nothing was accepted, through no fault of these rows. The collector may say how long to
    /// wait.
    Failed(String, Option<Duration>),
}

pub struct Collector {
    agent: Result<Agent, BadProxy>,
    /// The settings, with the headers from the environment added.
    pub settings: Audit,
    /// Why the environment's headers are left out, if they are.
    unused_headers: Option<String>,
}

impl Collector {
    pub fn new(mut settings: Audit) -> Self {
        let unused_headers =
            headers::add_from_environment(&mut settings, recado_http::variable).err();
        unused_headers.iter().for_each(|cause| tracing::warn!("audit: {cause}"));
        let config = recado_http::config_for(&settings.endpoint);
        let agent = config.map(|it| it.timeout_global(Some(TIMEOUT)).build().new_agent());
        Self { agent, settings, unused_headers }
    }

    pub fn post(&self, body: &[u8]) -> ExportResult {
        let agent = match &self.agent {
            Ok(agent) => agent,
            Err(error) => {
                return ExportResult::Failed(format!("{error}, and run `recado restart`"), None);
            }
        };
        match self.send_request(agent, body) {
            Ok(response) => self.interpret(&response),
            Err(error) => {
                let error = self.quote(&recado_http::describe(agent, &error));
                ExportResult::Failed(format!("the collector does not answer ({error})"), None)
            }
        }
    }

    fn send_request(&self, agent: &Agent, body: &[u8]) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = agent.post(&self.settings.endpoint);
        for (name, value) in &self.settings.headers {
            request = request.header(name, value);
        }
        let (head, body) = request.content_type("application/x-protobuf").send(body)?.into_parts();
        let mut bytes = Vec::new();
        body.into_reader().take(RESPONSE_BYTES).read_to_end(&mut bytes)?;
        Ok(Response::from_parts(head, bytes))
    }

    fn interpret(&self, response: &Response<Vec<u8>>) -> ExportResult {
        let header = |name| response.headers().get(name).and_then(|it| it.to_str().ok());
        let (status, body) = (response.status(), response.body().as_slice());
        let is_html = header(CONTENT_TYPE).is_some_and(|it| it.starts_with("text/html"));
        if status.is_success() {
            // Some collectors respond in JSON or plain text, but none in HTML.
            return match ExportLogsServiceResponse::decode(body) {
                Ok(answer) => ExportResult::Accepted(self.rejection(answer)),
                Err(_) if is_html => {
                    ExportResult::Failed(format!("a web page answers there; {CHECK_ADDRESS}"), None)
                }
                Err(_) => ExportResult::Accepted(None),
            };
        }
        let text = match Status::decode(body) {
            Ok(status) => status.message,
            Err(_) if is_html => String::new(),
            Err(_) => String::from_utf8_lossy(body).into_owned(),
        };
        let mut cause = format!("the collector answers {status}");
        if !text.trim().is_empty() {
            cause += &format!(" ({})", self.quote(&text));
        }
        match status.as_u16() {
            400 | 413 | 422 => ExportResult::Invalid(status, cause),
            401 | 403 => {
                let advice = self.unused_headers.as_deref().unwrap_or(CHECK_HEADERS);
                ExportResult::Failed(format!("{cause}; {advice}"), None)
            }
            300..400 | 404 | 405 | 415 => {
                ExportResult::Failed(format!("{cause}; {CHECK_ADDRESS}"), None)
            }
            _ => ExportResult::Failed(cause, recado_http::retry_after(response.headers())),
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

    /// Prepares another program's text for quoting. It may repeat a secret that it was sent.
    fn quote(&self, text: &str) -> String {
        let hidden = self
            .settings
            .secrets()
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        printable_line(&hidden.trim().chars().take(QUOTED_CHARS).collect::<String>()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn answer(status: u16, (name, value): (&str, &str), body: &[u8]) -> ExportResult {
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
            ExportResult::Failed(_, wait) => wait.map(|wait| wait.as_secs().div_ceil(3600)),
            other => panic!("{other:?}"),
        };
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(9000));
        assert_eq!([wait("7200"), wait(&date), wait("soon")], [Some(2), Some(3), None]);
    }

    #[test]
    fn a_web_page_or_a_redirect_has_taken_nothing() {
        let page = answer(200, ("content-type", "text/html"), b"<html>Sign in</html>");
        assert!(matches!(page, ExportResult::Failed(..)));
        assert!(matches!(answer(302, ("location", "/login"), b""), ExportResult::Failed(..)));
        assert_eq!(
            answer(200, ("content-type", "application/json"), b"{}"),
            ExportResult::Accepted(None)
        );
    }

    #[test]
    fn its_response_is_quoted_without_secrets_or_escapes() {
        let message = "bad token s3cret, in-the-query\x1b[2J".into();
        let cause = r"the collector answers 401 Unauthorized (bad token …, …\u{1b}[2J)";
        assert_eq!(
            answer(401, ("server", "any"), &Status { message }.encode_to_vec()),
            ExportResult::Failed(format!("{cause}; {CHECK_HEADERS}"), None),
        );
    }
}
