//! Chooses a request's proxy from the usual environment variables.
//!
//! ureq's own handling of them ignores the request's scheme, and skips a value that it cannot
//! parse.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;
use ureq::{Proxy, ProxyBuilder, ProxyProtocol};

/// A proxy variable has an invalid value. The error names only the variable, because the value may
/// hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not a proxy's address; write it like http://HOST:PORT or socks5h://HOST:PORT")]
pub struct BadProxy(&'static str);

/// The proxy for `uri`, or `None` for a direct connection.
pub fn choose(
    uri: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, BadProxy> {
    let first =
        |names: [&'static str; 2]| names.into_iter().find_map(|it| Some((it, variable(it)?)));
    let no_proxy = first(["NO_PROXY", "no_proxy"]).map(|(_, list)| list).unwrap_or_default();
    if is_direct(uri, &no_proxy) {
        return Ok(None);
    }
    let for_scheme = match uri.scheme_str() {
        Some("https") => ["HTTPS_PROXY", "https_proxy"],
        _ => ["HTTP_PROXY", "http_proxy"],
    };
    let chosen = first(for_scheme).or_else(|| first(["ALL_PROXY", "all_proxy"]));
    chosen.map(|(name, address)| Proxy::new(&address).map_err(|_| BadProxy(name))).transpose()
}

/// Whether `uri` is in the `no_proxy` list or is a loopback address, which a proxy would take to
/// mean itself.
fn is_direct(uri: &Uri, no_proxy: &str) -> bool {
    let address = uri.host().and_then(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().ok());
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let port = format!(":{port}");
    let entries = no_proxy.split([',', ' ', '\t', '\n']).filter(|entry| !entry.is_empty());
    let entries = entries.chain(["localhost", "127.0.0.0/8", "::1"]);

    let mut names = Proxy::builder(ProxyProtocol::Http);
    for entry in entries {
        let network = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
        match network {
            Ok(network) if address.is_some_and(|it| network.contains(&it)) => return true,
            Ok(_) => {}
            Err(_) => names = with_domain(names, entry.strip_suffix(&port).unwrap_or(entry)),
        }
    }
    names.build().is_ok_and(|names| names.is_no_proxy(uri))
}

/// Adds a domain and its subdomains to ureq's matcher, which also knows wildcards.
fn with_domain(names: ProxyBuilder, entry: &str) -> ProxyBuilder {
    let domain = entry.trim_start_matches('.');
    names.no_proxy(domain).no_proxy(&format!(".{domain}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy that is chosen, or `direct`.
    fn route(uri: &str, variables: &[(&str, &str)]) -> Result<String, BadProxy> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let proxy = choose(&uri.parse().unwrap(), variable)?;
        Ok(proxy.as_ref().map_or("direct", Proxy::host).to_owned())
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let (secure, plain) = (("https_proxy", "secure:1"), ("HTTP_PROXY", "http://plain:1"));
        let all = ("ALL_PROXY", "socks5h://all:1");
        for (uri, variables, proxy) in [
            ("https://example.org", &[secure, plain, all][..], "secure"),
            ("http://example.org", &[secure, plain, all], "plain"),
            ("http://example.org", &[secure, all], "all"),
            ("http://example.org", &[secure], "direct"),
            ("https://example.org", &[plain], "direct"),
        ] {
            assert_eq!(route(uri, variables).unwrap(), proxy, "{uri} with {variables:?}");
        }
    }

    #[test]
    fn this_machine_and_what_no_proxy_lists_are_reached_directly() {
        let list =
            "a.example, .b.example *.c.example,d.example:8080 , 10.0.0.0/8,192.168.*,fd00::1";
        let route = |host: &str, list: &str| {
            route(&format!("http://{host}/"), &[("all_proxy", "proxy:1"), ("no_proxy", list)])
        };
        for host in ["localhost:4318", "otel.LOCALHOST", "127.0.0.2", "[::1]:4318"] {
            assert_eq!(route(host, "").unwrap(), "direct", "{host}");
        }
        let names = ["a.example", "x.A.example", "b.example", "x.c.example", "d.example:8080"];
        for host in names.into_iter().chain(["10.1.2.3", "192.168.0.1", "[fd00:0::1]"]) {
            assert_eq!(route(host, list).unwrap(), "direct", "{host}");
        }
        for host in ["xa.example", "a.example.org", "d.example", "11.0.0.1", "localhost.example"] {
            assert_eq!(route(host, list).unwrap(), "proxy", "{host}");
            assert_eq!(route(host, "x, *").unwrap(), "direct", "{host}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_read_is_not_bypassed() {
        let variables = [("HTTPS_PROXY", "ftp://me:s3cret@proxy"), ("ALL_PROXY", "proxy:1")];
        assert_eq!(route("https://example.org", &variables), Err(BadProxy("HTTPS_PROXY")));
        assert_eq!(route("http://example.org", &variables).unwrap(), "proxy");
    }
}
