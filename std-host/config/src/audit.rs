//! The `[audit]` table. A header's value is a secret, so no mistake quotes one.

use std::cmp::Reverse;

use serde::Deserialize;
use toml::Value;
use ureq::http::{HeaderName, HeaderValue, Uri};

use super::document::{Document, Mistake};
use super::values::Switch;

const LOGS_PATH: &str = "/v1/logs";
/// Headers that describe the body, which is not the operator's to describe.
const OWN_HEADERS: [&str; 4] =
    ["content-type", "content-length", "content-encoding", "transfer-encoding"];

/// Where the timeline is forwarded.
#[derive(Clone, Debug, PartialEq)]
pub struct Audit {
    /// The whole address that logs are posted to.
    pub endpoint: Uri,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub include_text: bool,
}

impl Audit {
    /// Whether Recado sets this header itself.
    pub fn sets_header(name: &HeaderName) -> bool {
        OWN_HEADERS.contains(&name.as_str())
    }

    /// The address without its query, which may hold a key.
    pub fn shown_endpoint(&self) -> String {
        self.endpoint.to_string().split('?').next().unwrap_or_default().to_owned()
    }

    /// What is never shown, longest first: each word of a header's value, and the query's values.
    pub fn secrets(&self) -> Vec<&str> {
        let values = self.headers.iter().filter_map(|(_, it)| str::from_utf8(it.as_bytes()).ok());
        let query = self.endpoint.query().into_iter().flat_map(|query| query.split('&'));
        let query = query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let mut secrets: Vec<_> = values.chain(query).flat_map(str::split_whitespace).collect();
        // Hiding the likes of `1` would hide nothing, and garble what is around it.
        secrets.retain(|secret| secret.len() > 3);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [audit] table")]
pub struct Table {
    otlp_endpoint: Option<Value>,
    otlp_logs_endpoint: Option<Value>,
    headers: Option<Value>,
    include_text: Option<Switch>,
}

/// Nothing if there is no endpoint, or it is empty.
pub fn resolve(table: Table, document: &Document) -> Result<Option<Audit>, Mistake> {
    let headers = match table.headers {
        None => Vec::new(),
        Some(Value::Table(headers)) => {
            let read = |(name, value): (&String, &Value)| {
                // A name that is none may be a whole header, secret and all.
                let Ok(parsed) = name.trim().parse() else {
                    let cause = "a header's name has only letters, digits and dashes";
                    return Err(document.mistake(&["audit", "headers"], cause));
                };
                header(parsed, value)
                    .map_err(|it| document.mistake(&["audit", "headers", name], it))
            };
            headers.iter().map(read).collect::<Result<_, _>>()?
        }
        Some(_) => {
            let cause = r#"write a table, like { Authorization = "Bearer KEY" }"#;
            return Err(document.mistake(&["audit", "headers"], cause));
        }
    };
    let is_given = |it: &Value| it.as_str().is_none_or(|text| !text.trim().is_empty());
    // As in OpenTelemetry's own settings, the address for logs comes first, and is used as it is.
    let (key, address, complete): (_, _, fn(&str) -> String) =
        match (table.otlp_logs_endpoint.filter(is_given), table.otlp_endpoint.filter(is_given)) {
            (Some(whole), _) => ("otlp_logs_endpoint", whole, str::to_owned),
            (None, Some(base)) => ("otlp_endpoint", base, logs_path),
            (None, None) => return Ok(None),
        };
    let endpoint = endpoint(address.as_str().unwrap_or_default().trim(), complete)
        .map_err(|cause| document.mistake(&["audit", key], cause))?;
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
        _ => return Err("a header's value is a text in quotes"),
    };
    let value = text.parse().ok().filter(|_| text.is_ascii());
    let mut value: HeaderValue = value.ok_or("a header's value is one line of plain ASCII")?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// The path for logs under a collector's base path.
fn logs_path(base: &str) -> String {
    base.trim_end_matches('/').trim_end_matches(LOGS_PATH).to_owned() + LOGS_PATH
}

/// Checks an address, and has `complete` give its path.
fn endpoint(address: &str, complete: fn(&str) -> String) -> Result<Uri, &'static str> {
    let unreadable = r#"write the collector's HTTP address, like "https://otel.example.org:4318""#;
    let uri: Uri = address.parse().map_err(|_| unreadable)?;
    let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority())
    else {
        return Err(unreadable);
    };
    if authority.as_str().contains('@') {
        return Err("take the password out, and give it as an Authorization header in `headers`");
    }
    let has_bad_port = authority.port_u16().is_none() && authority.as_str() != authority.host();
    if authority.host().is_empty() || has_bad_port {
        return Err(unreadable);
    }
    let path = complete(uri.path());
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{scheme}://{authority}{path}{query}").parse().map_err(|_| unreadable)
}

#[cfg(test)]
mod tests {
    use crate::user::parse;

    #[test]
    fn an_endpoint_is_a_base_or_the_whole_address() {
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
    fn the_endpoint_for_logs_is_used_as_it_is() {
        for whole in ["https://example.org/ingest/logs/?key=k", "http://localhost:4318/"] {
            let text =
                format!("[audit]\notlp_endpoint = 'http://base'\notlp_logs_endpoint = '{whole}'");
            assert_eq!(parse(text.as_bytes()).unwrap().audit.unwrap().endpoint, whole);
        }
    }

    #[test]
    fn a_mistake_has_its_line_and_no_secret() {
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
            let mistake = parse(format!("[audit]\n{line}\n").as_bytes()).unwrap_err().to_string();
            assert!(mistake.starts_with("line 2: ") && !mistake.contains("s3cret"), "{mistake}");
        }
    }
}
