//! Carries messages between the standard streams and rmcp, and updates the request tracker as they
//! pass.

use std::io;
use std::sync::Arc;

use recado_sys::stdio::StdStream;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientNotification, ErrorData, JsonRpcMessage,
    JsonRpcRequest, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::{RoleServer, transport};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::Interest;
use tokio::sync::{mpsc, oneshot};

use super::lines::{LINE_BYTES, LINE_VALUES, Line, Lines, Outline};
use super::server::refused;
use super::tracker::RequestTracker;
use crate::client::Refusal;

/// The capacity of the channels to rmcp and to the output.
const QUEUE: usize = 8;
const NOT_JSON_RPC: &str = r#"not a JSON-RPC message of the form {"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}"#;

/// The end of the transport that rmcp uses.
pub struct Transport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Outgoing>,
}

/// The task that reads standard input.
pub struct Input {
    tracker: Arc<RequestTracker>,
    incoming: mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Outgoing>,
}

/// The task that writes standard output.
pub struct Output {
    tracker: Arc<RequestTracker>,
    outgoing: mpsc::Receiver<Outgoing>,
}

enum Outgoing {
    /// A line, and the id of the open request that it answers.
    Line(Vec<u8>, Option<RequestId>),
    /// A marker that is dropped once everything before it has been written.
    Flush(#[expect(dead_code, reason = "it is there to be dropped")] oneshot::Sender<()>),
}

impl Outgoing {
    fn line(message: &ServerJsonRpcMessage, answers: Option<RequestId>) -> Self {
        let mut line = serde_json::to_vec(message).expect("a message's keys are all strings");
        line.push(b'\n');
        Self::Line(line, answers)
    }
}

pub fn open(tracker: &Arc<RequestTracker>) -> (Transport, Input, Output) {
    let (to_rmcp, incoming) = mpsc::channel(QUEUE);
    let (outgoing, to_write) = mpsc::channel(QUEUE);
    (
        Transport { incoming, outgoing: outgoing.clone() },
        Input { tracker: tracker.clone(), incoming: to_rmcp, outgoing },
        Output { tracker: tracker.clone(), outgoing: to_write },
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
    pub async fn read(&self) {
        let mut lines = Lines::new();
        while let Some(line) = lines.next().await {
            match line {
                Line::Whole(line) if line.trim_ascii().is_empty() => {}
                Line::Whole(line) => match parse(&line) {
                    Ok(messages) => {
                        drop(line);
                        for message in messages {
                            self.send_error(self.dispatch(message).await).await;
                        }
                    }
                    Err(error) => self.send_error(reject(&Outline::of(&line).value(), error)).await,
                },
                Line::TooLong(outline) => self.send_error(too_long(&outline.value())).await,
            }
        }
    }

    /// Waits until every request has been answered, and every answer written.
    pub async fn answered(&self) {
        self.tracker.all_answered().await;
        let (mark, reached) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing::Flush(mark)).await;
        let _ = reached.await;
    }

    async fn send_error(&self, error: Option<ServerJsonRpcMessage>) {
        if let Some(error) = error {
            let _ = self.outgoing.send(Outgoing::line(&error, None)).await;
        }
    }

    /// Passes the message to rmcp, or returns the error to send back.
    async fn dispatch(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        // Treat null as absent, as in `"arguments": null`.
        if let Some(Value::Object(params)) = message.get_mut("params") {
            params.retain(|_, value| !value.is_null());
        }
        let Ok(message) = decode(&message) else {
            return reject(&message, ErrorData::invalid_request(NOT_JSON_RPC, None));
        };
        match &message {
            JsonRpcMessage::Request(request) if !self.tracker.open(&request.id).await => {
                let cause = "a request with this id is still open; give each its own";
                let error = ErrorData::invalid_request(cause, None);
                return Some(JsonRpcMessage::error(error, Some(request.id.clone())));
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancel) = &notice.notification
                    && let Some(id) = &cancel.params.request_id
                {
                    self.tracker.cancelled(id);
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
        let stdout = StdStream::new(io::stdout(), Interest::WRITABLE);
        while let Some(outgoing) = self.outgoing.recv().await {
            let Outgoing::Line(line, answers) = outgoing else { continue };
            if answers.as_ref().is_some_and(|id| !self.tracker.is_open(id)) {
                // The request was cancelled while its result was queued.
                continue;
            }
            if stdout.write_all(&line).await.is_err() {
                return;
            }
            // No other task has run since the last byte was written, so the confirmation is queued
            // before any call that the agent makes in response to this result.
            if let Some(id) = answers {
                self.tracker.written(id);
            }
        }
    }
}

/// Parses a line as one message, or as a batch, which MCP revision 2025-03-26 allows. Each message
/// is answered on its own line, so a blocking call does not delay the others.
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

/// Decodes a message. rmcp tries each kind of request in turn, with tool calls fourteenth, so they
/// get a fast path.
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
        _ => reject(outline, ErrorData::invalid_request(refusal.to_string(), None)),
    }
}

/// The error response to an invalid message. A notification never gets one. Nor does a response,
/// because the client would take the id for one of its own requests.
fn reject(message: &Value, error: ErrorData) -> Option<ServerJsonRpcMessage> {
    let has = |key| message.get(key).is_some();
    let is_notification = message["method"].is_string() && !has("id");
    let is_response = !has("method") && (has("result") || has("error"));
    let wants_none = message["jsonrpc"] == "2.0" && (is_notification || is_response);
    (!wants_none).then(|| JsonRpcMessage::error(error, id(message)))
}

fn id(message: &Value) -> Option<RequestId> {
    RequestId::deserialize(&message["id"]).ok()
}
