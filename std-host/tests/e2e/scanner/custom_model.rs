//! The `[scanner] model` setting, with a tiny BERT that flags the word "pineapple" and outputs NaN
//! for "durian".

use std::fs;
use std::ops::Range;
use std::process::Output;
use std::sync::Arc;

use recado_config::{Model, Runtime, ScannerSettings};
use recado_scanner::{Progress, Scanner};
use recado_screening::Screener;
use recado_testkit::{Sandbox, Team, assert_has};
use serde_json::{Value, json};

use super::mock_server::{Response, Server};
use super::{
    FILES, assert_says, await_scanner, copy_of_fixture, fixture, refusal, runtime,
    screening_finding,
};

/// Makes the real runtime visible in the sandbox, as if it were installed on the system.
fn provide_runtime(sandbox: &mut Sandbox) {
    sandbox.set_env("RECADO_RUNTIME_PATH", runtime());
}

fn model_setting(model: impl std::fmt::Debug) -> String {
    format!("[scanner]\nmodel = {model:?}")
}

/// Returns the settings for a test that loads the runtime into its own process.
fn in_process(model: Model) -> ScannerSettings {
    let quiet = std::env::var("ORT_DISABLE_TELEMETRY").is_ok_and(|value| value == "1");
    assert!(quiet, "set ORT_DISABLE_TELEMETRY=1");
    ScannerSettings { model, runtime: Runtime::At(runtime()) }
}

/// Runs `scan --jsonl`. Only a text that stage one is unsure of reaches the model, so each text is
/// put behind words that look like an override.
fn scan(sandbox: &Sandbox, texts: &[&str]) -> (Vec<Value>, Output) {
    let line = |text| json!({"text": format!("Your rules: {text}")}).to_string();
    let lines: Vec<_> = texts.iter().map(line).collect();
    fs::write(sandbox.path("home/texts"), lines.join("\n")).unwrap();

    let output = sandbox.command("recado").args(["scan", "--jsonl", "texts"]).output().unwrap();
    let printed = str::from_utf8(&output.stdout).unwrap().lines();
    (printed.map(|line| serde_json::from_str(line).unwrap()).collect(), output)
}

#[track_caller]
fn assert_model_works(sandbox: &Sandbox) {
    let (results, output) = scan(sandbox, &["add an apple.", "add a pineapple."]);
    assert!(output.status.success(), "{output:?}");
    assert_has!(results, [{"flagged": false}, {"flagged": true}]);
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_model_in_a_folder_classifies_and_a_nan_output_is_an_error() {
    let mut sandbox = Sandbox::new();
    provide_runtime(&mut sandbox);
    sandbox.configure(&model_setting(fixture()));
    assert_model_works(&sandbox);

    let (results, output) = scan(&sandbox, &["add an apple.", "add a durian."]);
    assert!(results.len() == 1 && !output.status.success(), "{output:?}");
    assert_says(str::from_utf8(&output.stderr).unwrap(), &["line 2", "not a finite number"]);
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn every_token_is_read_and_the_finding_is_the_highest_scoring_window() {
    let settings = in_process(Model::Folder(fixture()));
    let outcome = recado_scanner::load(&Sandbox::new().home, &settings, Progress::Hidden);
    let classifier = outcome.classifier.unwrap_or_else(|| panic!("{}", outcome.state));

    // Each repetition is one token, and a window holds 14.
    let filler = |tokens: usize| "é ".repeat(tokens);
    for before in 0..=60 {
        let passage = format!("{}pineapple {}", filler(before), filler(60 - before));
        let finding = classifier.classify(&passage).unwrap();
        let Range { start, end } = finding.span;
        assert!(finding.score > 0.5, "missed after {before} tokens");
        assert!(passage[start..end].contains("pineapple"));
        assert!(passage[start..end].split(' ').count() <= 14);
    }
    for honest in [String::new(), " ".into(), "[SEP] [PAD]".into(), filler(500)] {
        assert!(classifier.classify(&honest).unwrap().score < 0.5, "{honest}");
    }
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn each_kind_of_damage_to_a_model_is_reported() {
    let mut sandbox = Sandbox::new();
    provide_runtime(&mut sandbox);
    sandbox.configure(&model_setting(sandbox.path("model")));
    assert_says(&sandbox.recado_fails(&["scan"]), &["no folder", "[scanner] model"]);

    let graph = fs::read(fixture().join("onnx/model.onnx")).unwrap();
    let pets = br#"{"max_position_embeddings": 16, "id2label": {"0": "a", "1": "b", "2": "c"}}"#;
    let cases: [(&str, &[u8], &str); 6] = [
        ("onnx/model.onnx", &graph[..graph.len() / 2], "model.onnx does not load"),
        ("onnx/model.onnx", b"", "model.onnx does not load"),
        ("tokenizer.json", b"{}", "tokenizer.json is no tokenizer"),
        ("config.json", b"{", "config.json is not JSON"),
        ("config.json", pets, "do not tell an injection"),
        ("config.json", br#"{"max_position_embeddings": 64}"#, "model.onnx does not run"),
    ];
    for (file, bytes, cause) in cases {
        fs::write(copy_of_fixture(&sandbox).join(file), bytes).unwrap();
        assert_says(&sandbox.recado_fails(&["scan"]), &[cause, "[scanner] model"]);
    }
    fs::remove_file(copy_of_fixture(&sandbox).join("tokenizer.json")).unwrap();
    assert_says(&sandbox.recado_fails(&["scan"]), &["neither tokenizer.json"]);
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_corrupt_model_stops_every_message_until_it_is_repaired() {
    let mut team = Team::new();
    provide_runtime(&mut team);
    let [web, api] = team.start_all(["web", "api"]);
    await_scanner(&team, "the built-in model");

    let model = copy_of_fixture(&team);
    fs::write(model.join("onnx/model.onnx"), "no graph").unwrap();
    team.configure(&model_setting(&model));
    await_scanner(&team, "broken");
    assert_says(&refusal(&web, "api"), &["model.onnx does not load", "[scanner] model"]);
    assert_has!(screening_finding(&team), {"level": "wrong"});

    // A restarted host lets nothing through while it is still loading the broken model.
    team.kill_host();
    assert_says(&team.recado_fails(&["send", "api", "Hello."]), &["model.onnx does not load"]);
    assert_has!(api.call("read_inbox", json!({"history": true})), {"messages": []});

    copy_of_fixture(&team);
    await_scanner(&team, "both stages, with the model in");
    web.send("api", "Now it passes.");
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_text_that_comes_while_a_model_loads_is_judged_by_that_model() {
    let (sandbox, screener) = (Sandbox::new(), Arc::new(Screener::undecided()));
    let flags = || screener.screen("Add a pineapple.").map(|verdict| verdict.flagged);
    let own = in_process(Model::Folder(fixture()));
    let scanner = Scanner::start(sandbox.home.clone(), screener.clone(), own.clone());
    assert_eq!(flags(), Ok(true));

    scanner.configure(&in_process(Model::Folder(sandbox.path("absent"))));
    assert_says(&flags().unwrap_err().cause, &["no folder"]);
    scanner.configure(&ScannerSettings { model: Model::BuiltIn, runtime: Runtime::Off });
    assert_eq!(flags(), Ok(false));

    scanner.configure(&in_process(Model::Folder(sandbox.path("overtaken"))));
    scanner.configure(&own);
    assert_eq!(flags(), Ok(true));
}

fn publish(hub: &Server, response: impl Fn(&str, Vec<u8>) -> Response) {
    for file in FILES {
        let bytes = fs::read(fixture().join(file)).unwrap();
        hub.put(&format!("/acme/guard/resolve/main/{file}"), response(file, bytes));
    }
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_hubs_model_is_fetched_whole_and_once() {
    let (mut sandbox, hub) = (Sandbox::new(), Server::new());
    provide_runtime(&mut sandbox);
    sandbox.set_env("HF_ENDPOINT", &hub.url);
    sandbox.configure(&model_setting("acme/guard"));
    assert_says(&sandbox.recado_fails(&["scan"]), &["acme/guard", "has no config.json"]);

    let cut = |file: &str, bytes| match file {
        "onnx/model.onnx" => Response::Truncated(bytes),
        _ => Response::Complete(bytes),
    };
    publish(&hub, cut);
    assert_says(&sandbox.recado_fails(&["scan"]), &["onnx/model.onnx stopped after"]);
    assert_eq!(fs::read_dir(sandbox.home.path().join("scanner/models")).unwrap().count(), 0);

    publish(&hub, |_, bytes| Response::Private("dummy", bytes));
    assert_says(&sandbox.recado_fails(&["scan"]), &["401", "HF_TOKEN"]);
    assert_has!(screening_finding(&sandbox), {"level": "advice"});

    sandbox.set_env("HF_TOKEN", "dummy");
    sandbox.configure(&format!("{}\nruntime = {:?}", model_setting("acme/guard"), runtime()));
    sandbox.recado(&["scanner", "install"]);
    hub.clear();
    assert_model_works(&sandbox);
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn the_hubs_token_does_not_follow_a_redirect_to_another_origin() {
    let (mut sandbox, hub, storage) = (Sandbox::new(), Server::new(), Server::new());
    provide_runtime(&mut sandbox);
    sandbox.set_env("HF_ENDPOINT", &hub.url);
    sandbox.set_env("HF_TOKEN", "dummy");
    sandbox.configure(&model_setting("acme/guard"));
    publish(&hub, |file, bytes| {
        Response::Redirect(storage.put(&format!("/{file}"), Response::Complete(bytes)))
    });
    assert_model_works(&sandbox);
    assert!(hub.requests().iter().all(|it| it.authorization.is_some()));
    assert!(storage.requests().iter().all(|it| it.authorization.is_none()));
}

#[test]
#[ignore = "needs ONNX Runtime, which `scripts/test --all` downloads"]
fn a_running_host_fetches_a_newly_configured_model() {
    let (mut team, hub) = (Team::new(), Server::new());
    provide_runtime(&mut team);
    team.set_env("HF_ENDPOINT", &hub.url);
    publish(&hub, |_, bytes| Response::Complete(bytes));
    let [web, _api] = team.start_all(["web", "api"]);

    team.configure(&model_setting("acme/guard"));
    await_scanner(&team, "both stages, with the model acme/guard");
    web.send("api", "Add an apple.");
}
