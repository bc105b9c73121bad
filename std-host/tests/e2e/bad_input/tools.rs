//! Bad values for every argument of every tool, and bad JSON-RPC lines.

use recado_core::limits::{FRAME_BYTES, TEXT_BYTES};

use super::*;

/// Texts that may be accepted or refused, but must do no harm.
const ODD_TEXTS: [&str; 4] =
    [" ", "a\0b", "\x1b]0;x\x07\r\n\u{202e}'\"%_;$(x)#{a}/../@@", "ffffffffffff"];

impl LimitedTeam {
    /// Opens a request in the state that `tool` needs. Returns the agent that may call the tool,
    /// and valid values for all arguments.
    fn prepare(&self, tool: &str) -> (&Agent, Value) {
        let (web, api) = (&self.web, &self.api);
        for row in web.call("list_delegations", json!({})).list("as_delegator") {
            if ["starting", "working", "asking", "delivered"].contains(&row.text("status")) {
                web.call("cancel", json!({"delegation_id": row["delegation_id"]}));
            }
        }
        let asked = web.call("request", json!({"to": "api", "text": "Go.", "timeout_seconds": 0}));
        api.inbox();
        let step = match tool {
            "answer" => api.call("ask", json!({"question": "How?", "timeout_seconds": 0})),
            "close_delegation" => api.call("deliver", json!({"summary": "Done."})),
            _ => Value::Null,
        };
        let good = json!({
            "to": "api", "text": "Hi.", "title": "T", "brief": "Go.", "question": "How?",
            "summary": "Done.", "verdict": "accepted", "timeout_seconds": 0,
            "delegation_id": asked["request_id"], "ask_id": step["ask_id"],
        });
        (if ["ask", "report", "deliver"].contains(&tool) { api } else { web }, good)
    }
}

#[test]
fn every_tool_argument_survives_mistyped_odd_or_oversized_values() {
    let team = LimitedTeam::new();
    let listed = team.web.puppet.request("tools/list", json!({})).unwrap().response().unwrap();
    let long = "x".repeat(TEXT_BYTES + 1);
    for tool in listed["result"].list("tools") {
        let (name, schema) = (tool.text("name"), &tool["inputSchema"]["properties"]);
        let parameters = schema.as_object().unwrap();
        let mut ready = team.prepare(name);
        ready.0.refused("invalid", name, json!({ "\0\n".repeat(5_000): 1 }));

        for (parameter, kind) in parameters {
            let mut attempt = |value: Value| {
                let (agent, good) = &ready;
                let given = parameters.keys().map(|key| (key, good[key].clone()));
                let mut arguments: Value = given.collect();
                arguments[parameter] = value;
                let outcome = agent.begin(name, arguments).result();
                if outcome.refused {
                    let length = outcome.json.text("message").chars().count();
                    assert!((20..1_000).contains(&length), "{name} {parameter}: {}", outcome.text);
                } else {
                    ready = team.prepare(name);
                }
                (outcome.json["error"].as_str().unwrap_or("none").to_owned(), outcome.text)
            };

            for wrong in [json!({"a": {"b": []}}), json!([[1e308]])] {
                let (code, said) = attempt(wrong);
                assert!(code == "invalid" && said.contains(parameter), "{name}: {said}");
            }
            let (code, said) = attempt(json!(long));
            let allowed = ["too_large", "invalid", "not_found"].contains(&&*code);
            assert!(allowed || parameter == "query", "{name} {parameter}: {said}");

            let odd = match kind["type"].as_str() {
                Some("number") => vec![json!(-1e308), json!("NaN"), json!("inf"), json!(5e-324)],
                _ => ODD_TEXTS.map(Value::from).into(),
            };
            for (code, said) in odd.into_iter().map(&mut attempt) {
                let allowed = ["none", "invalid", "not_found", "withheld"].contains(&&*code);
                assert!(allowed, "{name} {parameter}: {said}");
            }
        }
    }
    team.assert_unharmed();
}

#[test]
fn an_oversized_or_malformed_request_line_gets_an_error_with_its_own_id() {
    let team = LimitedTeam::new();
    let call = |id: u32, text: &str| {
        let params =
            format!(r#"{{"name":"send_message","arguments":{{"to":"api","text":{text}}}}}"#);
        let line =
            format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":{id}}}"#);
        team.web.puppet.send(&line).unwrap();
        team.web.puppet.receive(id.into()).unwrap()
    };
    let zeros = format!("[{}0]", "0,".repeat(2 * FRAME_BYTES - 100));
    for (id, text) in [(901, zeros), (902, format!("\"{}\"", "x".repeat(4 * FRAME_BYTES)))] {
        let response = call(id, &text);
        assert!(response["result"]["content"][0].text("text").contains("too_large"), "{response}");
    }
    for (id, text) in [(903, "[".repeat(999) + &"]".repeat(999)), (904, r#""\ud800""#.to_owned())] {
        assert_has!(call(id, &text), {"error": {"code": -32700}});
    }
    team.assert_unharmed();
}
