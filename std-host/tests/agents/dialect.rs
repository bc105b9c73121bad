//! The programs, and the model APIs that they speak: Anthropic's, OpenAI's and Google's.

use serde_json::{Value, json};

const NAMESPACE: &str = "mcp__recado";
const GEMINI_PREFIX: &str = "mcp_recado_";
/// From the middle of the server's instructions, well past where a program might cut them.
const INSTRUCTION: &str = "word for word, naming who asks";

/// A real agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Claude,
    Codex,
    Gemini,
}

impl Program {
    /// The name of its profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }
}

/// What a model can answer.
pub enum Reply<'a> {
    /// Words, which end the turn.
    Text(&'a str),
    /// A call of one of Recado's tools.
    Call(&'a str, Value),
    /// A shell command that needs the person's permission.
    Shell(&'a str),
    /// Reading this file, in the program's usual way.
    Read(&'a str),
    /// Writing this file, in the program's usual way.
    Write(&'a str),
    /// A shell command that asks for no more than the program's sandbox allows.
    Sandboxed(&'a str),
}

/// What a program has sent to its model.
pub struct Conversation {
    pub program: Program,
    /// The full name of each tool on offer.
    tools: Vec<String>,
    /// Whether the MCP server's instructions are there.
    pub is_instructed: bool,
    /// Whether the answer has to fit a schema.
    wants_data: bool,
    /// All its text, in order.
    pub history: Vec<String>,
    /// The text since the model last spoke.
    pub news: Vec<String>,
}

impl Conversation {
    pub fn parse(body: &Value) -> Self {
        let (program, items) = match (&body["messages"], &body["contents"]) {
            (Value::Array(messages), _) => (Program::Claude, &messages[..]),
            (_, Value::Array(contents)) => (Program::Gemini, &contents[..]),
            _ => (Program::Codex, list(&body["input"])),
        };
        let offers = items.iter().chain([body]).flat_map(|holder| list(&holder["tools"]));
        let tools = offers.filter(|tool| tool["defer_loading"] != true).flat_map(names).collect();
        let by_model = |item: &Value| {
            matches!(text(&item["role"]), "assistant" | "model") || item["type"] == "function_call"
        };
        let news = items.rsplit(by_model).next().unwrap_or_default();
        let all = |items: &[Value]| items.iter().flat_map(texts).collect();
        let is_instructed = body.to_string().contains(INSTRUCTION);
        let wants_data = body["text"]["format"]["type"] == "json_schema";
        Self { program, tools, is_instructed, wants_data, history: all(items), news: all(news) }
    }

    /// Whether the program asks for something of its own, such as a title.
    pub fn is_aside(&self) -> bool {
        // With an MCP server in its own settings, Codex offers tools even then.
        self.tools.is_empty() || self.wants_data
    }

    /// Recado's tools among those that the model can call at once.
    pub fn recado_tools(&self) -> Vec<&str> {
        let prefix = match self.program {
            Program::Claude | Program::Codex => &format!("{NAMESPACE}__"),
            Program::Gemini => GEMINI_PREFIX,
        };
        self.tools.iter().filter_map(|name| name.strip_prefix(prefix)).collect()
    }

    /// The folder that the program says it works in.
    pub fn folder(&self) -> Option<&str> {
        let (before, after) = match self.program {
            Program::Claude => ("Primary working directory: ", '\n'),
            Program::Codex => ("<cwd>", '<'),
            Program::Gemini => ("**Workspace Directories:**\n  - ", '\n'),
        };
        self.history.iter().rev().find_map(|text| text.split_once(before)?.1.split(after).next())
    }

    /// `reply` as server-sent events, under ids that end in `number`.
    pub fn events(&self, reply: Reply, number: usize) -> String {
        let events = match self.program {
            Program::Claude => messages_events(reply, number),
            Program::Codex => responses_events(reply, number),
            Program::Gemini => return format!("data: {}\n\n", candidates(reply)),
        };
        let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", text(&event["type"]));
        events.iter().map(frame).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The name of a tool, or the names in a namespace of tools.
fn names(tool: &Value) -> Vec<String> {
    if let Some(declarations) = tool["functionDeclarations"].as_array() {
        return declarations.iter().flat_map(names).collect();
    }
    let name = text(&tool["name"]);
    match tool["tools"].as_array() {
        Some(tools) => {
            tools.iter().map(|tool| format!("{name}__{}", text(&tool["name"]))).collect()
        }
        None => vec![name.into()],
    }
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![unwrapped(text).into()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(_) => {
            let keys = ["content", "output", "text", "parts", "functionResponse", "response"];
            keys.iter().flat_map(|key| texts(&value[key])).collect()
        }
        _ => Vec::new(),
    }
}

/// A tool's result, without the tags that Gemini puts around it.
fn unwrapped(text: &str) -> &str {
    let inside = text.strip_prefix("<untrusted_context").and_then(|rest| rest.split_once('\n'));
    inside.and_then(|(_, rest)| rest.strip_suffix("\n</untrusted_context>")).unwrap_or(text)
}

fn candidates(reply: Reply) -> Value {
    let tool = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Call(name, arguments) => tool(&format!("{GEMINI_PREFIX}{name}"), arguments),
        Reply::Shell(command) | Reply::Sandboxed(command) => {
            tool("run_shell_command", json!({"command": command}))
        }
        Reply::Read(path) => tool("read_file", json!({"file_path": path})),
        Reply::Write(path) => tool("write_file", json!({"file_path": path, "content": "x"})),
    };
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})
}

fn messages_events(reply: Reply, number: usize) -> Vec<Value> {
    let tool = |name: &str, input: Value| {
        let block =
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let (block, delta, stop_reason) = match reply {
        Reply::Text(text) => {
            let delta = json!({"type": "text_delta", "text": text});
            (json!({"type": "text", "text": ""}), delta, "end_turn")
        }
        Reply::Call(name, arguments) => tool(&format!("{NAMESPACE}__{name}"), arguments),
        Reply::Shell(command) | Reply::Sandboxed(command) => {
            tool("Bash", json!({"command": command}))
        }
        Reply::Read(path) => tool("Read", json!({"file_path": path})),
        Reply::Write(path) => tool("Write", json!({"file_path": path, "content": "x"})),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {
            "id": format!("msg_{number}"), "type": "message", "role": "assistant",
            "model": "scripted", "content": [], "usage": usage,
        }}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses_events(reply: Reply, number: usize) -> Vec<Value> {
    let tool = |namespace: Option<&str>, name: &str, arguments: Value| {
        json!({
            "type": "function_call", "call_id": format!("call_{number}"),
            "namespace": namespace, "name": name, "arguments": arguments.to_string(),
        })
    };
    let run = |command: &str| tool(None, "exec_command", json!({"cmd": command}));
    let item = match reply {
        Reply::Sandboxed(command) => run(command),
        Reply::Read(path) => run(&format!("cat '{path}'")),
        Reply::Write(path) => run(&format!("echo x > '{path}'")),
        Reply::Text(text) => json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
        Reply::Call(name, arguments) => tool(Some(NAMESPACE), name, arguments),
        Reply::Shell(command) => {
            let arguments = json!({
                "cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?",
            });
            tool(None, "exec_command", arguments)
        }
    };
    let response = json!({"id": format!("resp_{number}")});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}
