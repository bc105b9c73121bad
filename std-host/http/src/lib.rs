//! The HTTP client that audit forwarding and the scanner's downloads share.
//!
//! `proxy` decides which proxy a request goes through.

mod proxy;

use std::env;
use std::time::{Duration, SystemTime};

use ureq::config::ConfigBuilder;
use ureq::http::header::RETRY_AFTER;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

pub use self::proxy::BadProxy;

/// Returns the client settings for requests to `uri`. Every HTTP status is a response, not an
/// error.
///
/// Redirects are not followed, because the proxy and the credentials are chosen for one address.
pub fn config_for(uri: &Uri) -> Result<ConfigBuilder<AgentScope>, BadProxy> {
    Ok(Agent::config_builder()
        .proxy(proxy::choose(uri, variable)?)
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("recado/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build()))
}

/// Describes why a request got no response. The text names the proxy, which may be at fault.
pub fn describe(agent: &Agent, error: &ureq::Error) -> String {
    let through = |it: &Proxy| format!("{error}, through the proxy {}:{}", it.host(), it.port());
    agent.config().proxy().map_or_else(|| error.to_string(), through)
}

/// Parses the `Retry-After` header, which is a number of seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

/// Reads an environment variable, and trims it. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}
