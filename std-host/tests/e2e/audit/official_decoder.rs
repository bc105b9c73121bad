//! The official `opentelemetry-proto` package decodes what the exporter sends.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use recado_testkit::{JsonExt, Team, assert_has, until};
use serde_json::{Value, json};

use super::{SECRET, assert_complete, audit_status, await_error, await_forwarded, settings};

#[test]
#[ignore = "needs the Python package opentelemetry-proto, which `scripts/test --all` downloads"]
fn a_receiver_with_the_official_protocol_package_gets_every_row() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let team = Team::new();
    let folder = team.folder("receiver");
    let mut receiver = team.command(package.join("../target/tools/python/bin/python"));
    receiver.arg(package.join("tests/e2e/otlp_receiver.py")).arg(&folder).stdout(Stdio::piped());
    let mut receiver = receiver.spawn().unwrap();
    let port = BufReader::new(receiver.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = port.parse().unwrap();
    let records = || -> Vec<Value> {
        let lines = fs::read_to_string(folder.join("records")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };

    team.configure(&settings(port, ""));
    let [web, api] = team.start_all(["web", "api"]);
    let request = team.request(&web, &api, "A zebra?");
    web.refused("not_found", "send_message", json!({"to": "nobody", "text": "A zebra."}));
    await_forwarded(&team);
    let (row, first) = (team.rows(&["timeline"]).remove(0), records().remove(0));
    assert_has!(records(), [
        {
            "path": "/v1/logs",
            "headers": {
                "authorization": format!("Bearer {SECRET}"),
                "content-type": "application/x-protobuf",
            },
            "resource": {"service.name": "recado"},
            "scope": "recado.timeline",
            "severity": "SEVERITY_NUMBER_INFO", "severity_text": "INFO",
            "body": "request from @web to @api: relayed",
            "recado.to": "@api", "recado.delegation_id": request,
        },
        {"severity": "SEVERITY_NUMBER_WARN", "recado.reason": "not_found"},
    ]);
    let time = UNIX_EPOCH + Duration::from_nanos(first["time"].as_u64().unwrap());
    assert_eq!(humantime::parse_rfc3339(row.text("time")), Ok(time));
    assert!(first["observed"].as_u64() >= first["time"].as_u64());
    assert!(!json!(records()).to_string().contains("zebra"));

    fs::write(folder.join("down"), "").unwrap();
    team.configure(&settings(port, "include_text = true"));
    until("the change to apply", || audit_status(&team)["include_text"] == true);
    web.send("api", "Durante a falha: 障害");
    await_error(&team, "503");
    team.kill_host();
    web.send("api", "After the crash.");
    assert!(api.inbox_texts().contains(&"After the crash.".to_owned()));
    fs::remove_file(folder.join("down")).unwrap();
    await_forwarded(&team);
    assert_complete(&team, &records());
    assert!(records().iter().any(|record| record["body"] == "Durante a falha: 障害"));

    fs::write(folder.join("picky"), "").unwrap();
    web.send("api", "One too many.");
    await_forwarded(&team);
    let rejections = team.rows(&["timeline", "--kind", "audit"]);
    assert_has!(rejections, [{"reason": "the collector: over quota"}]);
    receiver.kill().unwrap();
    receiver.wait().unwrap();
}
