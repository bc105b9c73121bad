//! Stage two of screening: with ONNX Runtime and without, with a model of one's own, and broken.
//!
//! The kit hides the machine's runtime. Tests that need one take it from `scripts/install-runtime`.

mod built_in;
mod downloading;
mod installing;
mod own_model;
mod server;
mod without;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::kit::{Agent, Fields, Sandbox, until};

/// The files of the model that `fixtures/export_classifier.py` makes.
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "onnx/model.onnx"];

fn package() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn fixture() -> PathBuf {
    package().join("tests/fixtures/classifier")
}

/// A copy of the fixture, for a test to damage.
fn copy_of_fixture(sandbox: &Sandbox) -> PathBuf {
    sandbox.folder("model/onnx");
    for file in FILES {
        fs::copy(fixture().join(file), sandbox.path("model").join(file)).unwrap();
    }
    sandbox.path("model")
}

/// The folder with the real library.
fn runtime() -> PathBuf {
    let folder = package().join("../target/tools/onnxruntime/lib");
    assert!(folder.join("libonnxruntime.so").exists(), "run scripts/install-runtime first");
    folder
}

/// Waits until `status` says this of the scanner.
#[track_caller]
fn await_scanner(sandbox: &Sandbox, words: &str) {
    until(&format!("the scanner to say {words:?}"), || {
        let output = sandbox.command("recado").args(["status", "--json"]).output().unwrap();
        let status: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        status["scanner"].as_str().is_some_and(|said| said.contains(words))
    });
}

/// What `doctor` finds of screening.
fn diagnosis(sandbox: &Sandbox) -> Value {
    let output = sandbox.command("recado").args(["doctor", "--json"]).output().unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    findings.into_iter().find(|finding| finding["check"] == "screening").unwrap()
}

/// Sends a text that stage one would clear, and gives why that is `unavailable`.
#[track_caller]
fn refusal(sender: &Agent, to: &str) -> String {
    let refusal = sender.refused("unavailable", "send_message", json!({"to": to, "text": "Hi."}));
    refusal.text("message").to_owned()
}

#[track_caller]
fn assert_says(said: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(said.contains(phrase), "expected {phrase:?} in: {said}");
    }
}
