//! How `scanner install` treats credentials, redirects, proxies and a busy server.

use std::env;
use std::time::Duration;

use recado_testkit::{Proxy, Sandbox};

use super::assert_says;
use super::mock_server::{Response, Server};

/// The same user name and password (`me` and `p@ss`), as written in a URL and in a header.
const LOGIN: &str = "me:p%40ss@";
const BASIC: &str = "Basic bWU6cEBzcw==";
const PAGE: &str = "/simple/onnxruntime/";

fn wheel_path() -> String {
    format!("/files/onnxruntime-1.32.0-cp312-cp312-manylinux_2_28_{}.whl", env::consts::ARCH)
}

fn wheel() -> Response {
    Response::Complete(b"a wheel".into())
}

fn page(link: &str) -> Response {
    Response::Complete(format!(r#"<a href="{link}">the wheel</a>"#).into())
}

/// Installs from a private index, and asserts that the wheel was downloaded. Tests do not have the
/// pinned wheel, so a checksum error is the sign of success.
#[track_caller]
fn fetch_from(mut sandbox: Sandbox, index: &str) {
    sandbox.set_env("PIP_INDEX_URL", index.replace("//", &format!("//{LOGIN}")) + "/simple");
    let said = sandbox.recado_fails(&["scanner", "install"]);
    assert_says(&said, &["has the SHA-256"]);
    assert!(!said.contains("p%40ss") && !said.contains("p@ss"), "{said}");
}

/// Returns the `Authorization` header of each request, or `none`.
fn credentials(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|it| it.authorization.unwrap_or("none".into())).collect()
}

#[test]
fn an_absolute_link_to_the_index_itself_gets_its_password() {
    let index = Server::new();
    index.put(PAGE, page(&index.put(&wheel_path(), wheel())));
    fetch_from(Sandbox::new(), &index.url);
    assert_eq!(credentials(&index), [BASIC, BASIC]);
}

#[test]
fn links_and_redirects_do_not_send_the_password_to_another_origin() {
    let (index, other) = (Server::new(), Server::new());
    let elsewhere = other.put(&wheel_path(), wheel());
    index.put(PAGE, page(&elsewhere));
    fetch_from(Sandbox::new(), &index.url);
    index.put(PAGE, page(&wheel_path()));
    index.put(&wheel_path(), Response::Redirect(elsewhere));
    fetch_from(Sandbox::new(), &index.url);
    index.put(PAGE, Response::Redirect(other.put(PAGE, page(&wheel_path()))));
    fetch_from(Sandbox::new(), &index.url);
    assert_eq!(credentials(&index), [BASIC; 4]);
    assert_eq!(credentials(&other), ["none"; 4]);
}

#[test]
fn a_relative_link_resolves_against_the_redirected_url() {
    let index = Server::new();
    index.put(PAGE, Response::Redirect("/mirror/simple/onnxruntime/".into()));
    index.put("/mirror/simple/onnxruntime/", page(&format!("../..{}", wheel_path())));
    index.put(&format!("/mirror{}", wheel_path()), wheel());
    fetch_from(Sandbox::new(), &index.url);
    assert_eq!(credentials(&index), [BASIC; 3]);
}

#[test]
fn a_busy_server_is_retried_after_its_retry_after() {
    let index = Server::new();
    let after = |busy, response| Response::Once(Box::new(busy), Box::new(response));
    index.put(PAGE, after(Response::Status(429, Some(2)), page(&wheel_path())));
    index.put(&wheel_path(), after(Response::Status(503, None), wheel()));
    fetch_from(Sandbox::new(), &index.url);
    let requests = index.requests();
    let paths: Vec<_> = requests.iter().map(|it| it.path.as_str()).collect();
    assert_eq!(paths, [PAGE, PAGE, &wheel_path(), &wheel_path()]);
    assert!(requests[1].time - requests[0].time >= Duration::from_secs(2));
}

#[test]
fn retries_waits_and_redirects_are_bounded() {
    for (response, phrase, requests) in [
        (Response::Status(503, None), "503 Service Unavailable; nothing was installed", 5),
        (Response::Status(429, Some(3600)), "asks to wait 3600 s", 1),
        (Response::Status(403, None), "403", 1),
        (Response::Redirect("/wheel".into()), "redirects more than 10 times", 11),
    ] {
        let server = Server::new();
        let url = server.put("/wheel", response);
        assert_says(
            &Sandbox::new().recado_fails(&["scanner", "install", "--from", &url]),
            &[phrase],
        );
        assert_eq!(server.requests().len(), requests, "{phrase}");
    }
}

#[test]
fn the_proxy_is_chosen_anew_for_each_address() {
    let (mut sandbox, index, proxy) = (Sandbox::new(), Server::new(), Proxy::start());
    sandbox.set_env("ALL_PROXY", format!("socks5h://{}", proxy.address));
    let remote = index.put("/remote", wheel()).replace("127.0.0.1", "files.test");
    index.put(PAGE, page(&wheel_path()));
    index.put(&wheel_path(), Response::Redirect(remote));
    fetch_from(sandbox, &index.url);
    assert_eq!(proxy.hosts(), ["files.test"]);
}
