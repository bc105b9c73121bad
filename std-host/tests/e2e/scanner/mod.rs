//! Stage two of screening: with and without ONNX Runtime, with a custom model, and with a broken
//! one.
//!
//! The test kit hides the machine's runtime. Tests that need one use that of
//! `scripts/install-runtime`.

mod built_in;
mod custom_model;
mod downloading;
mod installing;
mod mock_server;
mod no_runtime;

use std::fs;
use std::path::{Path, PathBuf};

use recado_testkit::{Agent, JsonExt, Sandbox, assert_says, until};
use serde_json::{Value, json};

/// The files of the model that `fixtures/export_classifier.py` makes.
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "onnx/model.onnx"];

fn package() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn fixture() -> PathBuf {
    package().join("tests/fixtures/classifier")
}

/// Copies the fixture into the sandbox, so that a test can damage it.
fn copy_of_fixture(sandbox: &Sandbox) -> PathBuf {
    sandbox.folder("model/onnx");
    for file in FILES {
        fs::copy(fixture().join(file), sandbox.path("model").join(file)).unwrap();
    }
    sandbox.path("model")
}

/// Returns the folder with the real ONNX Runtime library.
fn runtime() -> PathBuf {
    let folder = package().join("../target/tools/onnxruntime/lib");
    assert!(folder.join("libonnxruntime.so").exists(), "run scripts/install-runtime first");
    folder
}

/// Waits until the `scanner` line of `status` contains these words.
#[track_caller]
fn await_scanner(sandbox: &Sandbox, words: &str) {
    until(&format!("the scanner to say {words:?}"), || {
        let output = sandbox.command("recado").args(["status", "--json"]).output().unwrap();
        let status: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        status["scanner"].as_str().is_some_and(|said| said.contains(words))
    });
}

/// Returns the `screening` finding of `doctor`.
fn screening_finding(sandbox: &Sandbox) -> Value {
    let output = sandbox.command("recado").args(["doctor", "--json"]).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    findings.into_iter().find(|finding| finding["check"] == "screening").unwrap()
}

/// Sends a harmless text, asserts that it is refused as `unavailable`, and returns the explanation.
#[track_caller]
fn refusal(sender: &Agent, to: &str) -> String {
    let refusal = sender.refused("unavailable", "send_message", json!({"to": to, "text": "Hi."}));
    refusal.text("message").to_owned()
}
