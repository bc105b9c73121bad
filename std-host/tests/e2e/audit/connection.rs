//! The URL, proxy and headers that the exporter uses.

use recado_testkit::{Proxy, Team, until};

use super::collector::Collector;
use super::{SECRET, assert_complete, await_error, await_forwarded};

/// Linux routes this address to loopback, but the proxy rules treat it as remote.
const REMOTE: &str = "0.0.0.0";

/// Creates a team with these environment variables, this `[audit]` table, and one row to forward.
fn team(variables: &[(&str, &str)], audit: &str) -> Team {
    let mut team = Team::with(&format!("[audit]\n{audit}"));
    variables.iter().for_each(|(name, value)| team.set_env(name, value));
    team.start("web").send("web", "Hello.");
    team
}

/// Forwards to a collector under this host name, and returns the hosts that the proxy was asked
/// for.
#[track_caller]
fn proxied_hosts(host: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let (collector, proxy) = (Collector::start(), Proxy::start());
    let fill = |value: &str| value.replace("PROXY", &proxy.address.to_string());
    let values: Vec<_> = variables.iter().map(|&(name, value)| (name, fill(value))).collect();
    let variables: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let team = team(&variables, &format!("otlp_endpoint = 'http://{host}:{}'", collector.port));
    await_forwarded(&team);
    assert_complete(&team, &collector.records());
    proxy.hosts()
}

#[test]
fn a_collector_on_localhost_bypasses_the_proxy() {
    let variables = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, "http://PROXY"));
    assert_eq!(proxied_hosts("localhost", &variables), [""; 0]);
}

#[test]
fn the_scheme_and_no_proxy_decide_whether_a_proxy_is_used() {
    let proxy = ("http_proxy", "http://PROXY");
    assert_eq!(proxied_hosts(REMOTE, &[("HTTP_PROXY", ""), proxy]), [REMOTE]);
    assert_eq!(proxied_hosts(REMOTE, &[("HTTPS_PROXY", "http://PROXY")]), [""; 0]);
    assert_eq!(
        proxied_hosts(REMOTE, &[proxy, ("no_proxy", &format!("a.test, {REMOTE}"))]),
        [""; 0]
    );
}

#[test]
fn a_socks_proxy_is_used() {
    assert_eq!(proxied_hosts("otel.test", &[("ALL_PROXY", "socks5h://PROXY")]), ["otel.test"]);
}

#[test]
fn rows_wait_rather_than_bypass_an_invalid_proxy_setting() {
    let collector = Collector::start();
    let team = team(
        &[("ALL_PROXY", &format!("gopher://me:{SECRET}@127.0.0.1"))],
        &format!("otlp_endpoint = 'http://{REMOTE}:{}'", collector.port),
    );
    let state = await_error(&team, "ALL_PROXY is not a proxy's address");
    assert!(!state.to_string().contains(SECRET) && collector.requests().is_empty(), "{state}");
}

#[test]
fn otlp_logs_endpoint_is_used_verbatim_and_a_404_suggests_it() {
    let collector = Collector::start();
    collector.respond_to_all(404, "");
    let address = format!("'http://127.0.0.1:{}/ingest/7?a=b'", collector.port);
    let team = team(&[], &format!("otlp_endpoint = {address}"));
    await_error(&team, "otlp_logs_endpoint");
    assert_eq!(collector.last_head()[0], "/ingest/7/v1/logs?a=b");

    team.configure(&format!("[audit]\notlp_logs_endpoint = {address}"));
    until("the new path", || collector.last_head()[0] == "/ingest/7?a=b");
    collector.respond_to_all(200, "");
    await_forwarded(&team);
}

#[test]
fn the_standard_headers_are_sent_and_neither_shown_nor_stored() {
    let collector = Collector::start();
    collector.respond_to_all(401, &format!("{SECRET} has expired"));
    let team = team(
        &[("OTEL_EXPORTER_OTLP_HEADERS", &format!("Authorization=Bearer%20{SECRET},tenant=other"))],
        &format!("otlp_endpoint = 'http://127.0.0.1:{}'\nheaders.tenant = 'own'", collector.port),
    );
    let state = await_error(&team, "has expired");
    let mut sent = collector.last_head();
    sent.retain(|line| line.starts_with("authorization") || line.starts_with("tenant"));
    sent.sort();
    assert_eq!(sent, [format!("authorization: bearer {SECRET}"), "tenant: own".into()]);

    assert!(!state.to_string().contains(SECRET), "{state}");
    let grep = team.command("grep").args(["-rlF", SECRET]).arg(team.home.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&grep.stdout), "");
}

#[test]
fn the_headers_for_another_collector_are_not_sent() {
    let collector = Collector::start();
    collector.respond_to_all(401, "");
    let team = team(
        &[
            ("OTEL_EXPORTER_OTLP_LOGS_HEADERS", &format!("key={SECRET}")),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://other.test"),
        ],
        &format!("otlp_endpoint = 'http://127.0.0.1:{}'", collector.port),
    );
    await_error(&team, "OTEL_EXPORTER_OTLP_ENDPOINT names another collector");
    assert!(!collector.last_head().concat().contains(SECRET));
}
