//! The headers in OpenTelemetry's standard variables. Their values are credentials, so they stay in
//! the exporter's memory, and no message quotes them.

use percent_encoding::percent_decode_str;
use recado_config::Audit;
use ureq::http::{HeaderName, HeaderValue, Uri};

/// In each pair, the variable for logs replaces the one for all signals.
const HEADERS: [&str; 2] = ["OTEL_EXPORTER_OTLP_LOGS_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"];
const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];

/// Adds the headers that the settings do not set themselves. The error says why none was added.
pub fn add_from_environment(
    settings: &mut Audit,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(), String> {
    let first =
        |names: [&'static str; 2]| names.into_iter().find_map(|it| Some((it, variable(it)?)));
    let Some((name, list)) = first(HEADERS) else { return Ok(()) };
    // A shell often has these variables for other programs, whose key is for another collector.
    if let Some((other, address)) = first(ENDPOINTS)
        && !is_same_collector(&address, &settings.endpoint)
    {
        return Err(format!(
            "{name} is not sent, because {other} names another collector; \
             give this one's key in `headers`"
        ));
    }
    let mut headers = parse(&list).ok_or_else(|| {
        format!(
            "{name} is not sent, because it is not a list like name=value,name=value; \
             correct it, and run `recado restart`"
        )
    })?;
    headers.retain(|(name, _)| {
        !Audit::sets_header(name) && settings.headers.iter().all(|(given, _)| given != name)
    });
    settings.headers.extend(headers);
    Ok(())
}

/// Compares the scheme and the host. The port is ignored, because one collector takes gRPC and HTTP
/// on different ones.
fn is_same_collector(address: &str, endpoint: &Uri) -> bool {
    let place = |uri: &Uri| (uri.scheme().cloned(), uri.host().map(str::to_lowercase));
    address.parse().is_ok_and(|uri| place(&uri) == place(endpoint))
}

/// Reads pairs that commas separate, with percent-encoded values.
fn parse(list: &str) -> Option<Vec<(HeaderName, HeaderValue)>> {
    let pair = |entry: &str| {
        let (name, value) = entry.split_once('=')?;
        let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
        let mut value: HeaderValue = value.parse().ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse().ok()?, value))
    };
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The headers that are sent, for variables whose names follow `OTEL_EXPORTER_OTLP_`.
    fn sent(variables: &[(&str, &str)]) -> Result<String, String> {
        let mut settings = Audit {
            endpoint: "https://otel.example.org:4318/v1/logs".parse().unwrap(),
            headers: vec![("tenant".parse().unwrap(), "own".parse().unwrap())],
            include_text: false,
        };
        add_from_environment(&mut settings, |name| {
            let found = variables.iter().find(|it| name == format!("OTEL_EXPORTER_OTLP_{}", it.0));
            found.map(|it| it.1.to_owned())
        })?;
        let lines =
            settings.headers.iter().map(|(name, it)| format!("{name}: {}", it.to_str().unwrap()));
        Ok(lines.collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn the_settings_come_first_and_then_the_variable_for_logs() {
        let all = ("HEADERS", "Tenant=other, key = Basic%20a%2Cb== ,content-type=text/plain,");
        assert_eq!(sent(&[all]).unwrap(), "tenant: own; key: Basic a,b==");
        assert_eq!(sent(&[all, ("LOGS_HEADERS", "logs=1")]).unwrap(), "tenant: own; logs: 1");
    }

    #[test]
    fn a_key_for_another_collector_is_not_sent() {
        let with = |address| sent(&[("HEADERS", "key=s3cret"), ("ENDPOINT", address)]);
        assert_eq!(with("https://OTEL.example.org:4317").unwrap(), "tenant: own; key: s3cret");
        for address in ["https://other.example.org:4318", "http://otel.example.org:4318"] {
            assert!(with(address).unwrap_err().contains("names another collector"), "{address}");
        }
    }

    #[test]
    fn a_list_that_cannot_be_read_is_not_quoted() {
        for list in ["Authorization: s3cret", "key=s3cret%0D%0AX: y", "Key: s3cret=="] {
            let cause = sent(&[("HEADERS", list)]).unwrap_err();
            assert!(cause.contains("name=value") && !cause.contains("s3cret"), "{cause}");
        }
    }
}
