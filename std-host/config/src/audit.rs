//! The `[audit]` table. Header values are secrets, so no error quotes one.

use std::cmp::Reverse;

use http::{HeaderName, HeaderValue, Uri};
use serde::Deserialize;
use toml::Value;

use super::document::{ConfigError, Document};
use super::values::Boolean;

const LOGS_PATH: &str = "/v1/logs";
/// Headers that describe the request body. The exporter sets these, so the operator may not.
const RESERVED_HEADERS: [&str; 4] =
    ["content-type", "content-length", "content-encoding", "transfer-encoding"];

/// The OpenTelemetry collector to which the timeline is forwarded.
#[derive(Clone, Debug, PartialEq)]
pub struct Audit {
    /// The full URL that logs are posted to.
    pub endpoint: Uri,
    /// Extra request headers. Their values are marked as sensitive.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Whether the text of messages is forwarded too.
    pub include_text: bool,
}

impl Audit {
    /// Whether Recado sets this header itself.
    pub fn sets_header(name: &HeaderName) -> bool {
        RESERVED_HEADERS.contains(&name.as_str())
    }

    /// Returns the endpoint without its query, which may hold an API key.
    pub fn shown_endpoint(&self) -> String {
        self.endpoint.to_string().split('?').next().unwrap_or_default().to_owned()
    }

    /// Returns the strings to redact, longest first: each word of a header value or a query value.
    pub fn secrets(&self) -> Vec<&str> {
        let values = self.headers.iter().filter_map(|(_, it)| str::from_utf8(it.as_bytes()).ok());
        let query = self.endpoint.query().into_iter().flat_map(|query| query.split('&'));
        let query = query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let mut secrets: Vec<_> = values.chain(query).flat_map(str::split_whitespace).collect();
        // Redacting a short value such as `1` would protect nothing, and garble the text around it.
        secrets.retain(|secret| secret.len() > 3);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }
}

/// An [`Audit`] as it is written in the file.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [audit] table")]
pub struct Table {
    otlp_endpoint: Option<Value>,
    otlp_logs_endpoint: Option<Value>,
    headers: Option<Value>,
    include_text: Option<Boolean>,
}

/// Validates the table. Returns `None` if no endpoint is set, or it is empty.
pub fn resolve(table: Table, document: &Document) -> Result<Option<Audit>, ConfigError> {
    let headers = match table.headers {
        None => Vec::new(),
        Some(Value::Table(headers)) => {
            let read = |(name, value): (&String, &Value)| {
                // An invalid name may be a whole header with its secret, so the error omits it.
                let Ok(parsed) = name.trim().parse() else {
                    let cause = "a header's name has only letters, digits and dashes";
                    return Err(document.error(&["audit", "headers"], cause));
                };
                header(parsed, value).map_err(|it| document.error(&["audit", "headers", name], it))
            };
            headers.iter().map(read).collect::<Result<_, _>>()?
        }
        Some(_) => {
            let cause = r#"write a table, like { Authorization = "Bearer KEY" }"#;
            return Err(document.error(&["audit", "headers"], cause));
        }
    };
    let is_given = |it: &Value| it.as_str().is_none_or(|text| !text.trim().is_empty());
    // As in OpenTelemetry's own settings, the logs endpoint wins and is used unchanged.
    let (key, address, map_path): (_, _, fn(&str) -> String) =
        match (table.otlp_logs_endpoint.filter(is_given), table.otlp_endpoint.filter(is_given)) {
            (Some(whole), _) => ("otlp_logs_endpoint", whole, str::to_owned),
            (None, Some(base)) => ("otlp_endpoint", base, logs_path),
            (None, None) => return Ok(None),
        };
    let endpoint = endpoint(address.as_str().unwrap_or_default().trim(), map_path)
        .map_err(|cause| document.error(&["audit", key], cause))?;
    Ok(Some(Audit { endpoint, headers, include_text: table.include_text.is_some_and(|it| it.0) }))
}

fn header(name: HeaderName, value: &Value) -> Result<(HeaderName, HeaderValue), &'static str> {
    match name.as_str() {
        "otlp_endpoint" | "otlp_logs_endpoint" | "include_text" => {
            return Err("move this key up, under [audit]");
        }
        _ if Audit::sets_header(&name) => return Err("Recado sets this header; remove it"),
        _ => {}
    }
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Integer(number) => number.to_string(),
        _ => return Err("a header's value must be a quoted string"),
    };
    let value = text.parse().ok().filter(|_| text.is_ascii());
    let mut value: HeaderValue = value.ok_or("a header's value is one line of plain ASCII")?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// Appends the logs path to a collector's base path, unless it already ends with it.
fn logs_path(base: &str) -> String {
    base.trim_end_matches('/').trim_end_matches(LOGS_PATH).to_owned() + LOGS_PATH
}

/// Validates a collector's URL, and replaces its path with the result of `map_path`.
fn endpoint(address: &str, map_path: fn(&str) -> String) -> Result<Uri, &'static str> {
    let invalid = r#"write the collector's HTTP address, like "https://otel.example.org:4318""#;
    let uri: Uri = address.parse().map_err(|_| invalid)?;
    let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority())
    else {
        return Err(invalid);
    };
    if authority.as_str().contains('@') {
        return Err("take the password out, and give it as an Authorization header in `headers`");
    }
    // `Uri` accepts a port that is out of range or not a number, and reports it as absent.
    let has_bad_port = authority.port_u16().is_none() && authority.as_str() != authority.host();
    if authority.host().is_empty() || has_bad_port {
        return Err(invalid);
    }
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let base = Uri::builder().scheme(scheme).authority(authority.clone());
    base.path_and_query(map_path(uri.path()) + &query).build().map_err(|_| invalid)
}

#[cfg(test)]
mod tests {
    use crate::user::parse;

    #[test]
    fn the_logs_path_is_appended_to_a_base_endpoint_once() {
        for (given, whole) in [
            ("http://localhost:4318", "http://localhost:4318/v1/logs"),
            (" HTTP://[::1]:4318/ ", "http://[::1]:4318/v1/logs"),
            ("https://example.org/otlp/v1/logs/", "https://example.org/otlp/v1/logs"),
            ("https://example.org/otlp?key=k", "https://example.org/otlp/v1/logs?key=k"),
        ] {
            let settings = parse(format!("audit.otlp_endpoint = '{given}'").as_bytes()).unwrap();
            let audit = settings.audit.unwrap();
            assert_eq!((audit.endpoint.to_string().as_str(), audit.include_text), (whole, false));
            assert!(!audit.shown_endpoint().contains("key"));
        }
        assert_eq!(parse(b"[audit]\notlp_endpoint = ''").unwrap().audit, None);
    }

    #[test]
    fn the_logs_endpoint_is_used_unchanged() {
        for whole in ["https://example.org/ingest/logs/?key=k", "http://localhost:4318/"] {
            let text =
                format!("[audit]\notlp_endpoint = 'http://base'\notlp_logs_endpoint = '{whole}'");
            assert_eq!(parse(text.as_bytes()).unwrap().audit.unwrap().endpoint, whole);
        }
    }

    #[test]
    fn an_error_gives_its_line_and_quotes_no_secret() {
        for line in [
            "otlp_endpoint = 'localhost:4318'",
            "otlp_endpoint = 'grpc://localhost:4317'",
            "otlp_endpoint = 'http://localhost:99999'",
            "otlp_endpoint = 'https://me:s3cret@example.org'",
            "otlp_logs_endpoint = 'https://me:s3cret@example.org/logs'",
            "headers = 'Authorization=s3cret'",
            "headers = ['Authorization: s3cret']",
            "headers = { 'Authorization: s3cret' = '' }",
            "headers = { Authorization = ['s3cret'] }",
            "headers = { Authorization = \"s3cret\\nX: y\" }",
            "headers = { Authorization = s3cret }",
            "headers = { Content-Type = 's3cret' }",
            "header = { Authorization = 's3cret' }",
        ] {
            let error = parse(format!("[audit]\n{line}\n").as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("line 2: ") && !error.contains("s3cret"), "{error}");
        }
    }
}
