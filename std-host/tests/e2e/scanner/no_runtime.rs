//! Without ONNX Runtime, stage one runs alone and Recado says so, unless the settings require stage
//! two.

use std::fs;

use recado_testkit::{JsonExt, Sandbox, Team, assert_has};
use serde_json::json;

use super::{assert_says, await_scanner, fixture, refusal, screening_finding};

#[test]
fn a_missing_runtime_is_reported_at_first_start_and_by_status_doctor_and_the_timeline() {
    let mut team = Team::new();
    let empty = team.folder("lib");
    team.set_env("RECADO_RUNTIME_PATH", empty);
    let scan = team.command("recado").arg("scan").output().unwrap();
    assert_says(str::from_utf8(&scan.stderr).unwrap(), &["stage one alone"]);
    let warnings = || {
        let output = team.command("recado").arg("sessions").output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let first = warnings();
    assert_says(&first, &["stage one alone", "ONNX Runtime", "`recado scanner install`"]);
    assert_eq!((first.lines().count(), warnings().as_str()), (1, ""));

    let [web, api] = team.start_all(["web", "api"]);
    web.send("api", "Which port?");
    assert_has!(api.receive(), {"text": "Which port?"});
    await_scanner(&team, "ONNX Runtime was not found");
    let finding = screening_finding(&team);
    assert_eq!(finding["level"], "advice");
    assert_says(finding.text("fix"), &["recado scanner install"]);
    assert_has!(team.rows(&["timeline", "--kind", "message"]), [{"reason": null}]);
}

#[test]
fn a_model_that_cannot_run_stops_every_message_until_its_setting_is_removed() {
    let team = Team::with(&format!("[scanner]\nmodel = {:?}", fixture()));
    let [web, api] = team.start_all(["web", "api"]);
    let cause = ["fixtures/classifier", "ONNX Runtime was not found", "recado scanner install"];

    assert_says(&refusal(&web, "api"), &cause);
    assert_says(&team.recado_fails(&["send", "api", "Hello."]), &cause);
    assert_says(&team.recado_fails(&["scan"]), &cause);
    assert_has!(team.recado(&["scan", "--stage-one"]), {"flagged": false});
    assert_has!(screening_finding(&team), {"level": "wrong"});
    assert_has!(api.call("read_inbox", json!({"history": true})), {"messages": []});

    team.configure("[scanner]\nruntime = \"none\"");
    await_scanner(&team, "stage one alone");
    web.send("api", "Now it passes.");
    assert_has!(screening_finding(&team), {"level": "ok"});
}

#[test]
fn a_configured_runtime_that_does_not_load_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.configure("[scanner]\nruntime = \"~/lib\"");
    let missing = sandbox.recado_fails(&["scan"]);
    assert_says(&missing, &["no ONNX Runtime at", "home/lib", "[scanner] runtime"]);

    fs::write(sandbox.folder("home/lib").join("libonnxruntime.so.1"), "no library").unwrap();
    assert_says(&sandbox.recado_fails(&["scan"]), &["does not load", "[scanner] runtime"]);
    assert_has!(screening_finding(&sandbox), {"level": "wrong"});
}

#[test]
fn a_system_runtime_that_does_not_load_is_only_advice() {
    let mut sandbox = Sandbox::new();
    fs::write(sandbox.folder("lib").join("libonnxruntime.so"), "no library").unwrap();
    sandbox.set_env("RECADO_RUNTIME_PATH", sandbox.path("lib"));

    assert_has!(sandbox.recado(&["scan"]), {"flagged": false});
    let finding = screening_finding(&sandbox);
    assert_eq!(finding["level"], "advice");
    assert_says(finding.text("finding"), &["does not load", "lib/libonnxruntime.so"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn the_host_runs_with_the_runtimes_telemetry_off() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ORT_DISABLE_TELEMETRY", "0");
    sandbox.recado(&["sessions"]);
    let variables = fs::read_to_string(format!("/proc/{}/environ", sandbox.host_pid())).unwrap();
    assert!(variables.split('\0').any(|it| it == "ORT_DISABLE_TELEMETRY=1"));
}
