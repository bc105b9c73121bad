//! The agent programs, and the model APIs that they use: Anthropic's, OpenAI's and Google's.

use serde_json::{Value, json};

const NAMESPACE: &str = "mcp__recado";
/// A phrase from the middle of the server's instructions, well past where a program might truncate
/// them.
const INSTRUCTION: &str = "word for word, naming who asks";

/// A real agent program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Claude,
    Codex,
    Copilot,
    Gemini,
    OpenCode,
    Pi,
}

impl Program {
    /// Returns the program of a built-in profile.
    pub fn named(profile: &str) -> Option<Self> {
        let all =
            [Self::Claude, Self::Codex, Self::Copilot, Self::Gemini, Self::OpenCode, Self::Pi];
        all.into_iter().find(|it| it.name() == profile)
    }

    /// Returns the name of the program's profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Pi => "pi",
        }
    }

    /// The flags of `recado run` that make the program ask before it acts.
    pub fn asking_flags(self) -> &'static [&'static str] {
        if matches!(self, Self::OpenCode | Self::Pi) { &["--mode", "ask"] } else { &[] }
    }

    /// What the program puts before the name of one of Recado's tools.
    fn tool_prefix(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex | Self::Pi => "mcp__recado__",
            Self::Copilot => "recado-",
            Self::Gemini => "mcp_recado_",
            Self::OpenCode => "recado_",
        }
    }
}

/// What the scripted model can reply.
pub enum Reply<'a> {
    /// Text, which ends the turn.
    Text(&'a str),
    /// A call of one of Recado's tools.
    Call(&'a str, Value),
    /// A shell command that needs the user's permission.
    Shell(&'a str),
    /// Reads this file, with the program's usual tool.
    Read(&'a str),
    /// Writes this file, with the program's usual tool.
    Write(&'a str),
    /// Creates this file with this text, with the program's tool for edits.
    Edit(&'a str, &'a str),
    /// A shell command that stays within the program's sandbox.
    Sandboxed(&'a str),
}

/// The contents of one request to the model.
pub struct Conversation {
    pub program: Program,
    /// The full name of each tool on offer.
    tools: Vec<String>,
    /// Whether the request includes the MCP server's instructions.
    pub has_instructions: bool,
    /// Whether the reply must match a JSON schema.
    has_schema: bool,
    /// All the text in the request, in order.
    pub history: Vec<String>,
    /// The text since the model's last reply.
    pub new_text: Vec<String>,
    /// The model that is asked.
    pub model: String,
    /// The reasoning effort that is asked for, in lower case.
    pub effort: String,
}

impl Conversation {
    pub fn parse(path: &str, body: &Value) -> Self {
        let (program, items) = match (&body["messages"], &body["contents"]) {
            (Value::Array(messages), _) if path.ends_with("/completions") => {
                let system = messages[0].to_string();
                let named = [("GitHub Copilot", Program::Copilot), ("<env>", Program::OpenCode)];
                let found = named.iter().find(|(mark, _)| system.contains(mark));
                (found.map_or(Program::Pi, |it| it.1), &messages[..])
            }
            (Value::Array(messages), _) => (Program::Claude, &messages[..]),
            (_, Value::Array(contents)) => (Program::Gemini, &contents[..]),
            _ => (Program::Codex, list(&body["input"])),
        };
        let offers = items.iter().chain([body]).flat_map(|holder| list(&holder["tools"]));
        // In a resumed conversation, Claude Code adds new tools in a message, which keeps its cache valid.
        let additions = items
            .iter()
            .flat_map(|item| list(&item["content"]))
            .filter(|it| it["type"] == "tool_addition");
        let loaded = offers
            .filter(|tool| tool["defer_loading"] != true)
            .chain(additions.map(|it| &it["tool"]));
        let tools = loaded.flat_map(names).collect();
        let by_model = |item: &Value| {
            matches!(text(&item["role"]), "assistant" | "model")
                || matches!(text(&item["type"]), "function_call" | "custom_tool_call")
        };
        let new_text = items.rsplit(by_model).next().unwrap_or_default();
        let all = |items: &[Value]| items.iter().flat_map(texts).collect();
        let has_instructions = body.to_string().contains(INSTRUCTION);
        let has_schema = body["text"]["format"]["type"] == "json_schema";
        let in_path = path.rsplit(['/', ':']).nth(1).unwrap_or_default();
        let (model, effort) = match program {
            Program::Claude => (text(&body["model"]), "/output_config/effort"),
            Program::Codex => (text(&body["model"]), "/reasoning/effort"),
            Program::Gemini => (in_path, "/generationConfig/thinkingConfig/thinkingLevel"),
            _ => (text(&body["model"]), "/reasoning_effort"),
        };
        Self {
            model: model.into(),
            effort: body.pointer(effort).map(text).unwrap_or_default().to_lowercase(),
            program,
            tools,
            has_instructions,
            has_schema,
            history: all(items),
            new_text: all(new_text),
        }
    }

    /// Whether this is one of the program's housekeeping requests, such as for a title.
    pub fn is_housekeeping(&self) -> bool {
        // Codex offers tools even in those, if its own settings have an MCP server.
        self.tools.is_empty() || self.has_schema
    }

    /// Returns Recado's tools among those that the model can call without loading them first.
    pub fn recado_tools(&self) -> Vec<&str> {
        self.tools.iter().filter_map(|name| name.strip_prefix(self.program.tool_prefix())).collect()
    }

    /// Returns the working folder that the program's prompt names.
    pub fn folder(&self) -> Option<&str> {
        let (before, after) = match self.program {
            Program::Claude => ("Primary working directory: ", '\n'),
            Program::Codex => ("<cwd>", '<'),
            Program::Gemini => ("**Workspace Directories:**\n  - ", '\n'),
            Program::Copilot => ("Current working directory: ", '\n'),
            Program::OpenCode => ("Working directory: ", '\n'),
            Program::Pi => ("<cwd>\n", '\n'),
        };
        self.history.iter().rev().find_map(|text| text.split_once(before)?.1.split(after).next())
    }

    /// Encodes `reply` as server-sent events, with ids that end in `number`. It costs two tokens.
    pub fn events(&self, reply: Reply, number: usize) -> String {
        let events = match self.program {
            Program::Claude => messages_events(reply, number, &self.model),
            Program::Codex => responses_events(reply, number),
            Program::Gemini => return format!("data: {}\n\n", candidates(reply)),
            program => return completion_events(program, reply, number, &self.model),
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

/// Returns the name of a tool, or the names in a namespace of tools.
fn names(tool: &Value) -> Vec<String> {
    if let Some(declarations) = tool["functionDeclarations"].as_array() {
        return declarations.iter().flat_map(names).collect();
    }
    let name = text(tool["function"].get("name").unwrap_or(&tool["name"]));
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

/// Strips the tags that Gemini CLI puts around a tool's result.
fn unwrapped(text: &str) -> &str {
    let inside = text.strip_prefix("<untrusted_context").and_then(|rest| rest.split_once('\n'));
    inside.and_then(|(_, rest)| rest.strip_suffix("\n</untrusted_context>")).unwrap_or(text)
}

fn candidates(reply: Reply) -> Value {
    let tool = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Call(name, arguments) => {
            tool(&format!("{}{name}", Program::Gemini.tool_prefix()), arguments)
        }
        Reply::Shell(command) | Reply::Sandboxed(command) => {
            tool("run_shell_command", json!({"command": command}))
        }
        Reply::Read(path) => tool("read_file", json!({"file_path": path})),
        Reply::Write(path) => return candidates(Reply::Edit(path, "x")),
        Reply::Edit(path, text) => tool("write_file", json!({"file_path": path, "content": text})),
    };
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    })
}

fn completion_events(program: Program, reply: Reply, number: usize, model: &str) -> String {
    let tool = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": 0, "id": format!("call_{number}"), "type": "function", "function": function});
        (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
    };
    let (read, write, path_key, text_key) = match program {
        Program::Copilot => ("view", "create", "path", "file_text"),
        Program::OpenCode => ("read", "write", "filePath", "content"),
        _ => ("read", "write", "path", "content"),
    };
    let (delta, reason) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Call(name, arguments) => {
            tool(&format!("{}{name}", program.tool_prefix()), arguments)
        }
        Reply::Shell(command) | Reply::Sandboxed(command) => {
            tool("bash", json!({"command": command, "description": "A command"}))
        }
        Reply::Read(path) => tool(read, json!({path_key: path})),
        Reply::Write(path) => tool(write, json!({path_key: path, text_key: "x"})),
        Reply::Edit(path, text) => tool(write, json!({path_key: path, text_key: text})),
    };
    let chunk = json!({
        "id": format!("chat_{number}"), "object": "chat.completion.chunk", "created": 1, "model": model,
        "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    });
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}

fn messages_events(reply: Reply, number: usize, model: &str) -> Vec<Value> {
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
        Reply::Write(path) => return messages_events(Reply::Edit(path, "x"), number, model),
        Reply::Edit(path, text) => tool("Write", json!({"file_path": path, "content": text})),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {
            "id": format!("msg_{number}"), "type": "message", "role": "assistant",
            "model": model, "content": [], "usage": usage,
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
        Reply::Edit(path, text) => {
            let lines = text.replace('\n', "\n+");
            json!({
                "type": "custom_tool_call", "call_id": format!("call_{number}"), "name": "apply_patch",
                "input": format!("*** Begin Patch\n*** Add File: {path}\n+{lines}\n*** End Patch"),
            })
        }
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
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    let response = json!({"id": format!("resp_{number}"), "usage": usage});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}
