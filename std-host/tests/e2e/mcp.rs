//! The shim as an MCP server.

use std::path::Path;

use recado_testkit::{JsonExt, Team, assert_has, stdout_of};
use serde_json::{Value, json};

/// Each tool, and its required arguments.
const TOOLS: [(&str, &[&str]); 16] = [
    ("answer", &["ask_id", "text"]),
    ("ask", &["question"]),
    ("cancel", &["delegation_id"]),
    ("close_delegation", &["delegation_id", "verdict"]),
    ("delegate", &["title", "brief"]),
    ("deliver", &["summary"]),
    ("list_delegations", &[]),
    ("list_peers", &[]),
    ("merge", &[]),
    ("read_inbox", &[]),
    ("report", &["text"]),
    ("request", &["to", "text"]),
    ("review", &[]),
    ("send_message", &["to", "text"]),
    ("steer", &["delegation_id", "text"]),
    ("wait", &[]),
];

#[test]
fn the_instructions_and_tool_list_are_complete_and_short() {
    let team = Team::new();
    let web = team.start("web");

    let handshake = web.info().initialize_result;
    assert_has!(handshake, {"serverInfo": {"name": "recado"}});
    assert!((200..2_000).contains(&handshake.text("instructions").chars().count()));

    let response = web.puppet.request("tools/list", json!({})).unwrap().response().unwrap();
    assert!(response["result"].to_string().len() < 8_000);
    let tools = response["result"].list("tools");
    assert_eq!(tools.len(), TOOLS.len());
    for (name, required) in TOOLS {
        let tool = tools.iter().find(|tool| tool["name"] == name).expect(name);
        let listed = tool["inputSchema"]["required"].as_array().cloned().unwrap_or_default();
        assert_eq!(listed, required, "{name}");
    }
}

#[test]
fn bad_input_gets_a_clear_error_and_the_shim_lives_on() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let shim = web.info().shim_pid;

    web.puppet.send(r#"{"jsonrpc": "2.0", "id": 900, "method": "#).unwrap();
    assert_has!(web.puppet.receive(Value::Null).unwrap(), {"error": {"code": -32700}});

    let response = web.puppet.request("no/such/method", json!({})).unwrap().response().unwrap();
    assert_has!(response, {"error": {"code": -32601}});

    let response = web.puppet.begin("send_mesage", json!({})).unwrap().response().unwrap();
    assert!(response["error"].is_object() || response["result"]["isError"] == true, "{response}");
    assert!(response.to_string().contains("send_mesage"), "{response}");

    for (tool, arguments, culprit) in [
        ("send_message", json!({"to": "api"}), "text"),
        ("send_message", json!({"to": {"name": "api"}, "text": "Hi."}), "to"),
        ("wait", json!({"timeout_seconds": "soon"}), "timeout_seconds"),
        ("close_delegation", json!({"delegation_id": "abcdef", "verdict": "meh"}), "verdict"),
    ] {
        let refusal = web.refused("invalid", tool, arguments);
        assert!(refusal.text("message").contains(culprit), "{refusal}");
    }

    for bytes in [256 * 1024 + 1, 3 << 20] {
        web.refused("too_large", "send_message", json!({"to": "api", "text": "x".repeat(bytes)}));
    }

    web.send("api", "Still here.");
    assert_eq!(api.inbox_texts(), ["Still here."]);
    assert_eq!(web.info().shim_pid, shim);
}

#[test]
fn loosely_typed_arguments_are_accepted() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);

    for timeout in [json!("30"), json!(30.0), json!(null), json!(99_999)] {
        web.call("send_message", json!({"to": "api", "text": timeout.to_string(), "files": null}));
        let result = api.call("wait", json!({"timeout_seconds": timeout, "delegation_id": null}));
        assert_has!(result, {"messages": [{"text": timeout.to_string()}]});
    }
    assert_has!(api.call("wait", json!({"timeout_seconds": -5})), {"messages": []});

    let bare = api.puppet.request("tools/call", json!({"name": "list_delegations"})).unwrap();
    assert_has!(bare.result().unwrap().json, {"as_delegate": []});

    web.call(
        "delegate",
        json!({"title": "Tidy", "brief": "Tidy up.", "scope": "src/", "tool": null}),
    );
    assert_has!(team.next_agent().receive(), {"scope": ["src/"]});
}

#[test]
#[ignore = "needs the Python MCP SDK, which `scripts/test --all` downloads"]
fn a_client_from_the_official_python_sdk_lists_and_calls_the_tools() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = package.join("../target/tools/python/bin/python");
    let team = Team::new();
    let oracle = team.start("oracle");

    let printed = std::thread::scope(|scope| {
        let mut client = team.command(python);
        client.arg(package.join("tests/e2e/sdk_client.py")).current_dir(team.folder("sdk"));
        let client = scope.spawn(move || stdout_of(&mut client));
        assert_has!(oracle.receive(), {"kind": "request", "text": "What is six times seven?"});
        oracle.call("deliver", json!({"summary": "42"}));
        client.join().unwrap()
    });

    assert_has!(serde_json::from_str::<Value>(&printed).unwrap(), {
        "server": "recado",
        "tools": TOOLS.map(|(name, _)| name),
        "wrong_type": {"refused": true, "error": "invalid"},
        "oversized": {"refused": true, "error": "too_large"},
        "peers": {"refused": false, "peers": [{"name": "oracle"}]},
        "request": {"refused": false, "replied": true, "reply": "42"},
    });
}
