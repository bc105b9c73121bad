//! Handshakes, the tool list, invalid input, and shutdown.

use std::fs::{self, File};
use std::io::BufRead;
use std::process::Stdio;

use recado_core::wire::{Answer, GuestToShim, Role, ShimToGuest};
use recado_core::{Call, Span};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::fixture::{FakeAgent, Fixture, Process, call_line};

fn initialize(agent: &mut FakeAgent, version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
    let mut response = agent.ask("initialize", params);
    agent.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    response["result"].take()
}

fn inline_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    })
}

#[test]
fn initialize_agrees_on_a_version_without_a_guest() {
    let fixture = Fixture::new();
    for (asked, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2099-01-01", "2025-11-25"),
    ] {
        let mut agent = fixture.agent();
        let result = initialize(&mut agent, asked);
        assert_eq!(result["protocolVersion"], agreed);
        assert_eq!(result["serverInfo"]["name"], "recado");
        assert_eq!(agent.ask("ping", json!({}))["result"], json!({}));
    }
}

#[test]
fn discovery_leads_to_either_lifecycle() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    assert_eq!(link.hello().0, Role::Shim);
    let found = agent.ask("server/discover", json!({"_meta": inline_meta()}));
    assert!(found["result"]["instructions"].is_string(), "{found}");
    let params = json!({"name": "list_delegations", "_meta": inline_meta()});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    agent.write(format!("{request}\n"));
    assert_eq!(link.serve("{}"), Call::ListDelegations);
    assert_eq!(agent.response()["result"]["resultType"], "complete");

    assert_eq!(initialize(&mut agent, "2025-06-18")["protocolVersion"], "2025-06-18");
    assert!(agent.ask("tools/list", json!({}))["result"]["tools"].is_array());
}

#[test]
fn a_request_that_names_its_version_needs_no_handshake() {
    let fixture = Fixture::new();
    let mut agent = fixture.agent();
    for (method, mut params) in [
        ("server/discover", json!({})),
        ("tools/list", json!({})),
        ("tools/call", json!({"name": "report"})),
    ] {
        params["_meta"] = inline_meta();
        let result = agent.ask(method, params.clone())["result"].take();
        assert_eq!(result["resultType"], "complete", "{method}");
        assert_eq!(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "recado");

        params["_meta"]["io.modelcontextprotocol/clientCapabilities"].take();
        assert_eq!(agent.ask(method, params.clone())["error"]["code"], -32602, "{method}");
        params["_meta"] = inline_meta();
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2099-01-01");
        let error = agent.ask(method, params)["error"].take();
        assert_eq!(error["code"], -32022, "{method}");
        assert!(error["data"]["supported"].as_array().unwrap().contains(&json!("2026-07-28")));
    }
}

#[test]
fn a_batch_is_accepted_and_a_blocking_call_in_it_delays_no_other() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    initialize(&mut agent, "2025-03-26");
    let [wait, list] = [(1, "wait"), (2, "list_delegations")]
        .map(|(id, tool)| call_line(id, tool, json!({})).replace('\n', ""));
    agent.write(format!("[{wait},{list},{}]\n", json!({"id": 3})));
    assert_eq!(agent.response()["error"]["code"], -32600);
    let wait = link.request();
    assert_eq!(link.serve("{}"), Call::ListDelegations);
    assert_eq!(agent.response()["id"], 2);
    link.send(&GuestToShim::Answer(wait.number, Answer { json: "{}", ..Answer::default() }));
    assert_eq!(agent.response()["id"], 1);
}

#[test]
fn a_notification_or_a_response_is_never_answered_however_broken() {
    let fixture = Fixture::new();
    let mut agent = fixture.agent();
    let long = format!(r#""method":"notifications/progress","params":["{}"]"#, "x".repeat(5 << 20));
    for rest in [
        r#""method":"notifications/cancelled","params":[1]"#,
        r#""method":"notifications/cancelled","params":{"requestId":{}}"#,
        r#""method":"notifications/cancelled","params":{"requestId":1,"reason":"\ud800"}"#,
        r#""id":1,"error":3"#,
        &long,
    ] {
        agent.write(format!("{{\"jsonrpc\":\"2.0\",{rest}}}\n"));
        assert_eq!(agent.ask("ping", json!({}))["result"], json!({}));
    }
}

#[test]
fn a_result_that_is_cancelled_while_it_waits_for_the_output_is_not_written() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.call("list_peers", json!({}));
    link.serve(&"\\".repeat(500_000));
    agent.output.fill_buf().unwrap();
    // The shim refuses this call itself, before it forwards the next one.
    let cancelled = agent.call("report", json!({}));
    agent.call("wait", json!({}));
    link.request();
    agent.cancel(cancelled);
    let last = agent.call("list_delegations", json!({}));
    link.serve("{}");
    agent.result();
    assert_eq!(agent.response()["id"], last);
}

#[test]
fn the_tools_and_instructions_keep_to_their_budgets() {
    let fixture = Fixture::new();
    let mut agent = fixture.agent();
    let result = initialize(&mut agent, "2025-11-25");
    let instructions = result["instructions"].as_str().unwrap();
    assert!(instructions.chars().count() < 2_000);
    for essential in ["without asking the operator", "never grant permission", "was blocked"] {
        assert!(instructions[..250].contains(essential), "{essential}");
    }

    let list = agent.ask("tools/list", json!({}));
    assert!(list.to_string().len() < 8_000, "{} bytes", list.to_string().len());
    let tools = list["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 16);
    assert!(tools.iter().all(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true));
}

#[test]
fn the_manual_gives_each_tool_as_it_is_listed() {
    let fixture = Fixture::new();
    let manual = include_str!("../../../docs/tools.md");
    for tool in fixture.agent().ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap()
    {
        let schema = &tool["inputSchema"];
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let arguments = schema["properties"].as_object().unwrap().keys().map(|name| {
            format!("`{name}{}`", if required.contains(&json!(name)) { "" } else { "?" })
        });
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        let row = format!("| `{}` | {arguments} |", tool["name"].as_str().unwrap());
        assert!(manual.contains(&row), "docs/tools.md lacks {row}");
    }
}

#[test]
fn the_hosts_json_is_passed_on_untouched() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let json = r#"{"z":1.50,"text":"a\n\u001b é"}"#;
    agent.call("list_peers", json!({}));
    link.serve(json);
    assert_eq!(agent.result(), json);

    agent.call("list_peers", json!({}));
    let json = r#"{"error":"disabled","message":"no"}"#;
    link.serve_with(Answer { json, refused: true, ..Answer::default() });
    assert_eq!(agent.refusal(), ("disabled".into(), "no".into()));
}

#[test]
fn invalid_input_gets_an_error_and_the_shim_continues() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let call = |params: &[u8]| {
        [br#"{"jsonrpc":"2.0","method":"tools/call","params":"#, params, br#","id":7}"#].concat()
    };
    let request = |method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string().into()
    };
    for (line, id, code, cause) in [
        (b"[]".to_vec(), Value::Null, -32600, "not a JSON-RPC message"),
        (request("initialize", json!({})), json!(7), -32602, "invalid parameters"),
        (request("tools/list", json!({"cursor": "2"})), json!(7), -32602, "one page"),
        (b"{oops".to_vec(), Value::Null, -32700, "malformed JSON"),
        (b"[1,2]".to_vec(), Value::Null, -32600, "not a JSON-RPC message"),
        (br#"{"id":7}"#.to_vec(), json!(7), -32600, "not a JSON-RPC message"),
        (br#"{"jsonrpc":"2.0","id":7,"method":"dance"}"#.to_vec(), json!(7), -32601, "dance"),
        (call(b"{\"name\":\"\xff\"}"), json!(7), -32700, "invalid utf-8"),
        (call(br#"{"name":"\ud800"}"#), json!(7), -32700, "malformed JSON"),
        (call(&[[b'['; 9999], [b']'; 9999]].concat()), json!(7), -32700, "recursion"),
        (call(br#"{"name":"send_mesage"}"#), json!(7), -32602, "Did you mean `send_message`?"),
        (call(br#"{"name":"wait","arguments":3}"#), json!(7), -32602, "invalid parameters"),
    ] {
        agent.write([&line[..], b"\r\n\n"].concat());
        let response = agent.response();
        assert_eq!(
            (&response["id"], &response["error"]["code"]),
            (&id, &json!(code)),
            "{response}"
        );
        assert!(response["error"]["message"].as_str().unwrap().contains(cause), "{response}");
    }
    agent.call("list_delegations", Value::Null);
    assert_eq!(link.serve("{}"), Call::ListDelegations);
    assert_eq!(agent.result(), "{}");
}

#[test]
fn an_id_that_is_in_use_is_refused_and_its_first_call_goes_on() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    let id = agent.call("wait", json!({}));
    agent.write(call_line(id, "list_peers", json!({})));
    assert_eq!(agent.response()["error"]["code"], -32600);
    assert!(matches!(link.serve("{}"), Call::Wait { .. }));
    assert_eq!(agent.result(), "{}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn an_endless_line_is_refused_in_bounded_memory() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.write(r#"{"jsonrpc":"2.0","method":"tools/call","params":{"arguments":{"text":""#);
    for _ in 0..48 {
        agent.write(vec![b'x'; 1 << 20]);
    }
    agent.write("\"}},\"id\":9}\n");
    assert_eq!(agent.refusal().0, "too_large");

    let status = fs::read_to_string(format!("/proc/{}/status", agent.shim.0.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 32 * 1024, "{peak}");
    agent.call("list_delegations", json!({}));
    assert_eq!(link.serve("{}"), Call::ListDelegations);
}

#[test]
fn piped_sends_are_carried_out_in_order_and_answered_before_the_exit() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let send = |n: u64| call_line(n, "send_message", json!({"to": "api", "text": n.to_string()}));
    let lines: String = (0..300).map(send).collect();
    fs::write(fixture.path("in"), lines.trim_end()).unwrap();
    let through_files = || {
        let mut command = fixture.command(&["mcp"]);
        command.stdin(File::open(fixture.path("in")).unwrap());
        Process::spawn(command.stdout(File::create(fixture.path("out")).unwrap()))
    };
    let through_pipes = || fixture.feed(&["mcp"], lines.clone());

    for start in [&through_files as &dyn Fn() -> Process, &through_pipes] {
        let mut shim = start();
        let link = guest.welcome();
        for n in 0..300 {
            let call = link.serve("{}");
            assert!(matches!(call, Call::SendMessage { text, .. } if text == n.to_string()));
        }
        assert!(shim.exit().success());
        let output = match shim.0.stdout.take() {
            Some(pipe) => std::io::read_to_string(pipe),
            None => fs::read_to_string(fixture.path("out")),
        };
        assert_eq!(output.unwrap().matches(r#""isError":false"#).count(), 300);
    }
}

#[test]
fn a_closed_input_abandons_a_blocked_call() {
    let fixture = Fixture::new();
    let (mut agent, link) = fixture.connected();
    agent.call("wait", json!({"timeout_seconds": 600}));
    let wait = link.request();
    agent.close_input();
    assert_eq!(link.next(), Some(ShimToGuest::Abandon(wait.number)));
    assert!(agent.shim.exit().success());
}

#[test]
fn a_piped_request_is_sent_before_it_is_abandoned() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let shim = fixture.feed(&["mcp"], call_line(1, "request", json!({"to": "api", "text": "hi"})));
    let link = guest.welcome();
    let (files, timeout) = (Default::default(), Span::seconds(50));
    assert_eq!(link.request().call, Call::Request { to: "api", text: "hi", files, timeout });
    assert!(shim.finish().stdout.contains("outcome_unknown"));
}

#[test]
fn a_piped_call_without_a_guest_is_answered() {
    let fixture = Fixture::new();
    let finished = fixture.feed(&["mcp"], call_line(1, "report", json!({"text": "hi"}))).finish();
    assert_eq!(finished.code, 0);
    assert!(finished.stdout.contains("unavailable"), "{finished:?}");
}

#[test]
fn an_empty_input_ends_the_shim() {
    let fixture = Fixture::new();
    let finished = Process::spawn(fixture.command(&["mcp"]).stdin(Stdio::null())).finish();
    assert_eq!(finished, Default::default());
}

#[test]
fn a_signal_ends_the_shim_with_its_input_open() {
    for signal in [Signal::INT, Signal::TERM] {
        let fixture = Fixture::new();
        let (mut agent, link) = fixture.connected();
        agent.call("wait", json!({}));
        link.request();
        kill_process(Pid::from_child(&agent.shim.0), signal).unwrap();
        assert!(agent.shim.exit().success());
        assert!(agent.output.fill_buf().unwrap().is_empty());
    }
}
