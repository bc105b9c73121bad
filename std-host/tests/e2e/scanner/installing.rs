//! `scanner install`, from a local test server.

use std::io::{Cursor, Write};
use std::{env, fs};

use recado_testkit::{Sandbox, Team, assert_has};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::mock_server::{Response, Server};
use super::{assert_says, await_scanner, runtime, screening_finding};

/// Builds a wheel that contains this library, and returns it with its checksum.
fn wheel(library: &[u8]) -> (Vec<u8>, String) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let files = [("_providers_shared.so", &b"another"[..]), (".so.1.32.0", library)];
    for (ending, bytes) in files {
        zip.start_file(format!("onnxruntime/capi/libonnxruntime{ending}"), stored).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let wheel = zip.finish().unwrap().into_inner();
    let checksum = format!("{:x}", Sha256::digest(&wheel));
    (wheel, checksum)
}

fn installed(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.home.path().join("scanner")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_bad_download_installs_nothing_and_leaves_nothing() {
    let (sandbox, server) = (Sandbox::new(), Server::new());
    let (bytes, checksum) = wheel(b"no library");
    let whole = server.put("/whole", Response::Complete(bytes.clone()));
    let cut = server.put("/cut", Response::Truncated(bytes));
    let absent = format!("{}/absent", server.url);

    let abandoned = fs::File::open(sandbox.folder("recado/scanner/.draft1")).unwrap();
    abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();

    let cases: [(&[&str], &[&str]); 5] = [
        (&[&whole], &["SHA-256", &checksum, "nothing was installed"]),
        (&[&cut, "--sha256", &checksum], &["stopped after", "try again"]),
        (&[&absent], &["404"]),
        (&["absent.whl"], &["cannot read absent.whl"]),
        (&[&whole, "--sha256", &checksum], &["does not load", "[scanner] runtime"]),
    ];
    for (arguments, phrases) in cases {
        let said = sandbox.recado_fails(&[&["scanner", "install", "--from"], arguments].concat());
        assert_says(&said, phrases);
        assert_eq!(installed(&sandbox), [""; 0]);
    }
}

#[test]
fn a_mirror_cannot_substitute_another_wheel_for_the_pinned_one() {
    let (mut sandbox, server) = (Sandbox::new(), Server::new());
    sandbox.set_env("PIP_INDEX_URL", format!("{}/simple/", server.url));
    assert_says(&sandbox.recado_fails(&["scanner", "install"]), &["404", "--from"]);

    let name = format!("onnxruntime-1.32.0-cp312-cp312-manylinux_2_28_{}.whl", env::consts::ARCH);
    let (bytes, checksum) = wheel(b"not Microsoft's");
    let page = format!(r#"<a href="../../files/{name}#sha256={checksum}">{name}</a>"#);
    server.put("/simple/onnxruntime/", Response::Complete(page.into()));
    server.put(&format!("/files/{name}"), Response::Complete(bytes));
    let said = sandbox.recado_fails(&["scanner", "install"]);
    assert_says(&said, &["Fetching ONNX Runtime", &checksum, "nothing was installed"]);
}

#[test]
fn an_agent_cannot_install() {
    let sandbox = Sandbox::new();
    let mut install = sandbox.command("recado");
    install.args(["scanner", "install", "--from", "absent.whl"]).env("RECADO_SESSION", "1");
    let said = String::from_utf8(install.output().unwrap().stderr).unwrap();
    assert_says(&said, &["the operator's"]);
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_running_host_picks_up_a_newly_installed_runtime() {
    let (mut team, server) = (Team::new(), Server::new());
    // conda-forge's build needs the C++ library from its own folder.
    team.set_env("LD_LIBRARY_PATH", runtime());
    let [web, _api] = team.start_all(["web", "api"]);
    web.send("api", "Before.");
    await_scanner(&team, "stage one alone");
    let host = team.host_pid();

    let (bytes, checksum) = wheel(&fs::read(runtime().join("libonnxruntime.so")).unwrap());
    let url = server.put("/wheel", Response::Complete(bytes));
    team.recado(&["scanner", "install", "--from", &url, "--sha256", &checksum]);

    assert_eq!(installed(&team), ["libonnxruntime.so"]);
    await_scanner(&team, "both stages, with the built-in model");
    assert_has!(screening_finding(&team), {"level": "ok"});
    web.send("api", "After.");
    assert_eq!(team.host_pid(), host);
}
