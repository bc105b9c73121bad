//! The sixteen tools: the description that a model sees of each, and the call that it becomes.
//!
//! Every agent sends all of this text in every request to its model, so keep it short.

use recado_core::limits::{AFTER, FILES, SCOPE_PATHS};
use recado_core::{Call, Context, Delegation, Verdict};
use rmcp::model::{self, JsonObject, MetaObject, ToolAnnotations};
use serde_json::{Value, json};

use super::arguments::ValueKind::{self, Addresses, Flag, Ids, OneOf, Paths, Seconds, Text};
use super::arguments::{Arguments, Parameter};

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub parameters: &'static [Parameter],
    pub call: for<'a> fn(&'a Arguments) -> Call<'a>,
}

const fn required(name: &'static str, kind: ValueKind, description: &'static str) -> Parameter {
    Parameter { name, kind, required: true, description }
}

const fn optional(name: &'static str, kind: ValueKind, description: &'static str) -> Parameter {
    Parameter { name, kind, required: false, description }
}

const TO: Parameter = required("to", Text, "Peer's name, address or session id");
const TEXT: Parameter = required("text", Text, "");
const ATTACHED: Parameter = optional("files", Paths(FILES), "Files or folders to copy over");
const TIMEOUT: Parameter = optional("timeout_seconds", Seconds, "Default 50, at most 600");
const EXCHANGE: Parameter = required("delegation_id", Text, "");
const FILTER: Parameter = optional("delegation_id", Text, "Only this delegation or request");
const WORKED_ON: Parameter = optional("delegation_id", Text, "Needed if you work on several");

const OWN_BY_DEFAULT: Parameter = optional("delegation_id", Text, "Default: your own branch");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "list_peers",
        description: "List the sessions and machines in reach, the agents you can start, and your name.",
        parameters: &[optional("query", Text, "Filter by name, title or folder")],
        call: |given| Call::ListPeers { query: given.optional("query"), missing: None },
    },
    Tool {
        name: "send_message",
        description: "Tell a peer something, waking it if needed. If you need a reply, use request.",
        parameters: &[
            required("to", Addresses, "Peers, or :delegates, :project or :all"),
            TEXT,
            ATTACHED,
            optional("notify_when_idle", Flag, "Get a note when it has read this and is done"),
            optional("urgent", Flag, "Reach it within its turn"),
        ],
        call: |given| Call::SendMessage {
            to: given.text("to"),
            text: given.text("text"),
            files: given.paths("files"),
            notify_when_idle: given.flag("notify_when_idle").unwrap_or(false),
            urgent: given.flag("urgent").unwrap_or(false),
        },
    },
    Tool {
        name: "request",
        description: "Ask an existing peer for information or work, and wait for its reply. If `replied` \
                is false the request stays open: handle any `messages`, then wait. Its request_id \
                works as a delegation_id.",
        parameters: &[TO, TEXT, ATTACHED, TIMEOUT],
        call: |given| Call::Request {
            to: given.text("to"),
            text: given.text("text"),
            files: given.paths("files"),
            timeout: given.timeout(),
        },
    },
    Tool {
        name: "delegate",
        description: "Start a new agent on a task, in its own git worktree off your current commit. \
                      Returns at once; its questions and delivery come by wait or \
                read_inbox.",
        parameters: &[
            required("title", Text, "A few words"),
            required("brief", Text, "The task and all its context"),
            optional("contract", Text, "What counts as done"),
            optional("scope", Paths(SCOPE_PATHS), "Paths to keep to"),
            optional("tool", Text, "One of list_peers' agents; default: as you"),
            optional("worktree", Flag, "false: share your folder; true: also on another machine"),
            optional("base", Text, "Branch, commit or delegation id to start from"),
            optional("uncommitted", Flag, "Include your uncommitted changes"),
            optional("workspace", Text, "Machine to run on; default: yours"),
            optional("folder", Text, "Folder on that machine"),
            ATTACHED,
            optional("nickname", Text, "Name for the new session"),
            optional("access", OneOf(&["read-only", "prompts", "bypass"]), "Never more than yours"),
            optional("model", Text, ""),
            optional("effort", Text, ""),
            optional("after", Ids(AFTER), "Delegation ids that must land before it starts"),
        ],
        call: |given| {
            Call::Delegate(Delegation {
                title: given.text("title"),
                brief: given.text("brief"),
                contract: given.optional("contract"),
                scope: given.paths("scope"),
                agent: given.optional("tool"),
                worktree: given.flag("worktree"),
                machine: given.optional("workspace"),
                folder: given.optional("folder"),
                files: given.paths("files"),
                nickname: given.optional("nickname"),
                access: given.optional("access").and_then(|word| word.parse().ok()),
                model: given.optional("model"),
                effort: given.optional("effort"),
                after: given.paths("after"),
                context: Context::default(),
                base: given.optional("base"),
                uncommitted: given.flag("uncommitted").unwrap_or(false),
            })
        },
    },
    Tool {
        name: "read_inbox",
        description: "Take your unread messages, oldest first; call again if `more`. Reply to a request \
                or brief with deliver, to an ask with answer. A `truncated` text is whole in its \
                `text_file`.",
        parameters: &[FILTER, optional("history", Flag, "Show the latest again, read or not")],
        call: |given| Call::ReadInbox {
            exchange: given.optional("delegation_id"),
            history: given.flag("history").unwrap_or(false),
        },
    },
    Tool {
        name: "wait",
        description: "Block until a message comes, and take it. Empty on timeout.",
        parameters: &[FILTER, TIMEOUT],
        call: |given| Call::Wait {
            exchange: given.optional("delegation_id"),
            timeout: given.timeout(),
        },
    },
    Tool {
        name: "list_delegations",
        description: "List the delegations and requests that you made or work on, with their status.",
        parameters: &[],
        call: |_| Call::ListDelegations,
    },
    Tool {
        name: "ask",
        description: "Worker: put a question to the agent that you work for, not to your user, and wait \
                for the answer. If `answered` is false it stays open: handle any `messages`, then \
                wait.",
        parameters: &[required("question", Text, ""), WORKED_ON, TIMEOUT],
        call: |given| Call::Ask {
            question: given.text("question"),
            exchange: given.optional("delegation_id"),
            timeout: given.timeout(),
        },
    },
    Tool {
        name: "report",
        description: "Worker: note your progress. It wakes nobody, and is not your result.",
        parameters: &[TEXT, WORKED_ON],
        call: |given| Call::Report {
            text: given.text("text"),
            exchange: given.optional("delegation_id"),
        },
    },
    Tool {
        name: "deliver",
        description: "Worker: hand in your reply to a request, or the result of a brief, also if you \
                could not do it. Your worktree's changes are committed for you.",
        parameters: &[
            required("summary", Text, "The whole reply or result"),
            ATTACHED,
            WORKED_ON,
            optional("commit", Text, "Commit message"),
        ],
        call: |given| Call::Deliver {
            summary: given.text("summary"),
            files: given.paths("files"),
            exchange: given.optional("delegation_id"),
            checkout: None,
            commit: given.optional("commit"),
        },
    },
    Tool {
        name: "answer",
        description: "Asker: answer a worker's question.",
        parameters: &[required("ask_id", Text, ""), TEXT],
        call: |given| Call::Answer { ask: given.text("ask_id"), text: given.text("text") },
    },
    Tool {
        name: "steer",
        description: "Asker: correct a worker's course, or send a delivery back for more.",
        parameters: &[EXCHANGE, TEXT, ATTACHED],
        call: |given| Call::Steer {
            exchange: given.text("delegation_id"),
            text: given.text("text"),
            files: given.paths("files"),
        },
    },
    Tool {
        name: "review",
        description: "Show what a delegation's branch would change: files, diff, conflicts, and paths \
                      that are out of scope or protected.",
        parameters: &[OWN_BY_DEFAULT, optional("paths", Paths(SCOPE_PATHS), "Diff only these")],
        call: |given| Call::Review {
            exchange: given.optional("delegation_id"),
            paths: given.paths("paths"),
        },
    },
    Tool {
        name: "merge",
        description: "Asker: land a delegation's branch, once the operator approves and checks pass. A \
                      note gives the outcome. Landing accepts the delivery. A conflict or failed check \
                      goes back to the worker; merge again after its next delivery.",
        parameters: &[
            OWN_BY_DEFAULT,
            optional("into", Text, "Default: the branch it started from"),
            optional("squash", Flag, ""),
            optional("message", Text, "Commit message"),
        ],
        call: |given| Call::Merge {
            exchange: given.optional("delegation_id"),
            into: given.optional("into"),
            squash: given.flag("squash").unwrap_or(false),
            message: given.optional("message"),
        },
    },
    Tool {
        name: "close_delegation",
        description: "Asker: give your final verdict on a delivery. A delegate ends; its branch stays, \
                      and merge still works. To get changes, steer instead.",
        parameters: &[
            EXCHANGE,
            required("verdict", OneOf(&["accepted", "rejected"]), ""),
            optional("note", Text, ""),
        ],
        call: |given| Call::Close {
            exchange: given.text("delegation_id"),
            verdict: given.text("verdict").parse().unwrap_or(Verdict::Rejected),
            note: given.optional("note"),
        },
    },
    Tool {
        name: "cancel",
        description: "Asker: call off a delegation or request. A delegate ends; its branch stays.",
        parameters: &[EXCHANGE, optional("reason", Text, "")],
        call: |given| Call::Cancel {
            exchange: given.text("delegation_id"),
            reason: given.optional("reason"),
        },
    },
];

impl Tool {
    /// The tool's entry in `tools/list`.
    pub fn listing(&self) -> model::Tool {
        let properties: JsonObject = self.parameters.iter().map(property).collect();
        let required: Vec<_> =
            self.parameters.iter().filter(|it| it.required).map(|it| it.name).collect();
        let mut schema = JsonObject::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }

        let mut tool = model::Tool::new(self.name, self.description, schema);
        // Otherwise Claude Code hides the tool until the model thinks to search for it.
        let always_load = [("anthropic/alwaysLoad".to_owned(), json!(true))];
        tool.meta = Some(MetaObject(always_load.into_iter().collect()));
        // In plan mode, agents ask for permission before any tool that is not marked read-only.
        let only_reads =
            self.name.starts_with("list_") || matches!(self.name, "read_inbox" | "wait" | "review");
        tool.annotations = only_reads.then(|| ToolAnnotations::new().read_only(true));
        tool
    }
}

fn property(parameter: &Parameter) -> (String, Value) {
    let mut schema = parameter.kind.schema();
    if !parameter.description.is_empty() {
        schema["description"] = parameter.description.into();
    }
    (parameter.name.into(), schema)
}
