//! Carries messages between the standard streams and rmcp, and keeps the ledger as they pass.

use std::io;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage,
    JsonRpcRequest, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::{RoleServer, transport};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::Interest;
use tokio::sync::{mpsc, oneshot};

use super::ledger::Ledger;
use super::lines::{LINE_BYTES, LINE_VALUES, Line, Lines, Outline};
use super::server::refused;
use super::stdio::Stream;
use crate::connection::Refusal;

/// Messages that wait for rmcp, or for the output.
const QUEUE: usize = 8;
const MISSHAPEN: &str = r#"not a JSON-RPC message of the form {"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}"#;

/// rmcp's end.
pub struct Transport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Outgoing>,
}

/// Standard input's end.
pub struct Input {
    ledger: Arc<Ledger>,
    incoming: mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Outgoing>,
}

/// Standard output's end.
pub struct Output {
    ledger: Arc<Ledger>,
    outgoing: mpsc::Receiver<Outgoing>,
}

enum Outgoing {
    /// A line, and the open request that it answers.
    Line(Vec<u8>, Option<RequestId>),
    /// Dropped once all before it is written.
    Mark(#[expect(dead_code, reason = "it is there to be dropped")] oneshot::Sender<()>),
}

impl Outgoing {
    fn line(message: &ServerJsonRpcMessage, answers: Option<RequestId>) -> Self {
        let mut line = serde_json::to_vec(message).expect("a message has only text for keys");
        line.push(b'\n');
        Self::Line(line, answers)
    }
}

pub fn open(ledger: &Arc<Ledger>) -> (Transport, Input, Output) {
    let (to_rmcp, incoming) = mpsc::channel(QUEUE);
    let (outgoing, to_write) = mpsc::channel(QUEUE);
    (
        Transport { incoming, outgoing: outgoing.clone() },
        Input { ledger: ledger.clone(), incoming: to_rmcp, outgoing },
        Output { ledger: ledger.clone(), outgoing: to_write },
    )
}

impl transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answers = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            _ => None,
        };
        let (outgoing, line) = (self.outgoing.clone(), Outgoing::line(&message, answers));
        async move { outgoing.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Input {
    /// Reads until the input ends.
    pub async fn listen(&self) {
        let mut lines = Lines::new();
        while let Some(line) = lines.next().await {
            match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => {}
                Line::Whole(line) => match parse(&line) {
                    Ok(messages) => {
                        drop(line);
                        for message in messages {
                            self.complain(self.take(message).await).await;
                        }
                    }
                    Err(error) => {
                        self.complain(turn_down(&Outline::of(&line).value(), error)).await
                    }
                },
                Line::TooLong(outline) => self.complain(too_long(&outline.value())).await,
            }
        }
    }

    /// Waits until every request has its answer, and all of those are written.
    pub async fn answered(&self) {
        self.ledger.settled().await;
        let (mark, reached) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing::Mark(mark)).await;
        let _ = reached.await;
    }

    async fn complain(&self, complaint: Option<ServerJsonRpcMessage>) {
        if let Some(complaint) = complaint {
            let _ = self.outgoing.send(Outgoing::line(&complaint, None)).await;
        }
    }

    /// Hands the message to rmcp, or returns why not.
    async fn take(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        // Null stands for "left out" here too, as in `"arguments": null`.
        if let Some(Value::Object(params)) = message.get_mut("params") {
            params.retain(|_, value| !value.is_null());
        }
        let Ok(message) = decode(&message) else {
            return turn_down(&message, ErrorData::invalid_request(MISSHAPEN, None));
        };
        match &message {
            JsonRpcMessage::Request(request) if !self.ledger.open(&request.id).await => {
                let cause = "a request with this id is still open; give each its own";
                let error = ErrorData::invalid_request(cause, None);
                return Some(JsonRpcMessage::error(error, Some(request.id.clone())));
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancel) = &notice.notification
                    && let Some(id) = &cancel.params.request_id
                {
                    self.ledger.cancelled(id);
                }
            }
            _ => {}
        }
        let _ = self.incoming.send(message).await;
        None
    }
}

impl Output {
    /// Writes until the output fails.
    pub async fn write(mut self) {
        let stdout = Stream::new(io::stdout(), Interest::WRITABLE);
        while let Some(outgoing) = self.outgoing.recv().await {
            let Outgoing::Line(line, answers) = outgoing else { continue };
            if answers.as_ref().is_some_and(|id| !self.ledger.is_open(id)) {
                // It was cancelled while it waited here.
                continue;
            }
            if stdout.write_all(&line).await.is_err() {
                return;
            }
            // No other task has run since the last byte left, so the confirmation is on the link
            // before any call that the agent makes on seeing this result.
            if let Some(id) = answers {
                self.ledger.written(id);
            }
        }
    }
}

/// The message on a line, or those of a batch, which revision 2025-03-26 allows. Each gets a line
/// of its own in return, so that a call that blocks holds up no other.
fn parse(line: &[u8]) -> Result<Vec<Value>, ErrorData> {
    let not_json = |cause: &dyn std::fmt::Display| {
        ErrorData::parse_error(format!("{cause}; send one JSON-RPC message a line, in UTF-8"), None)
    };
    let line = str::from_utf8(line).map_err(|error| not_json(&error))?;
    match serde_json::from_str(line) {
        Ok(Value::Array(batch)) if !batch.is_empty() && batch.iter().all(Value::is_object) => {
            Ok(batch)
        }
        Ok(message) => Ok(vec![message]),
        Err(error) => Err(not_json(&format_args!("malformed JSON: {error}"))),
    }
}

/// rmcp tries each kind of request in turn, and a tool call comes fourteenth. So that is tried first.
fn decode(message: &Value) -> serde_json::Result<ClientJsonRpcMessage> {
    let has = |key| message.get(key).is_some();
    if message["method"] == "tools/call"
        && !(has("result") || has("error"))
        && let Ok(call) = JsonRpcRequest::<CallToolRequest>::deserialize(message)
    {
        return Ok(JsonRpcMessage::request(call.request.into(), call.id));
    }
    ClientJsonRpcMessage::deserialize(message)
}

fn too_long(outline: &Value) -> Option<ServerJsonRpcMessage> {
    let refusal = Refusal::too_large(format_args!(
        "the request is over {LINE_BYTES} bytes or {LINE_VALUES} values"
    ));
    match id(outline) {
        Some(id) if outline["method"] == "tools/call" => {
            Some(JsonRpcMessage::response(ServerResult::CallToolResult(refused(&refusal)), id))
        }
        _ => turn_down(outline, ErrorData::invalid_request(refusal.to_string(), None)),
    }
}

/// The response to a message that makes no sense. A notification must get none, however broken. Nor
/// may a response, whose id the client would take for that of a request of its own.
fn turn_down(message: &Value, error: ErrorData) -> Option<ServerJsonRpcMessage> {
    let has = |key| message.get(key).is_some();
    let is_notification = message["method"].is_string() && !has("id");
    let is_response = !has("method") && (has("result") || has("error"));
    let wants_none = message["jsonrpc"] == "2.0" && (is_notification || is_response);
    (!wants_none).then(|| JsonRpcMessage::error(error, id(message)))
}

fn id(message: &Value) -> Option<RequestId> {
    RequestId::deserialize(&message["id"]).ok()
}
