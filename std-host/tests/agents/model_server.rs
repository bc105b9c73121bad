//! A mock model server that leaves each request open until the test supplies the reply.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::model_api::{Conversation, Program, Reply};

/// The model server for all programs. It runs until the test's process ends.
pub struct ModelServer {
    /// The server's base URL.
    pub url: String,
    waiting: Arc<Mutex<Vec<ModelRequest>>>,
}

/// A request that is waiting for the model's reply.
pub struct ModelRequest {
    pub conversation: Conversation,
    request: Request,
}

impl ModelServer {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let waiting = Arc::new(Mutex::new(Vec::new()));
        let queue = Arc::clone(&waiting);
        thread::spawn(move || {
            for pending in server.incoming_requests().filter_map(ModelRequest::read) {
                if pending.conversation.is_housekeeping() {
                    pending.answer(Reply::Text("A title"));
                } else {
                    queue.lock().unwrap().push(pending);
                }
            }
        });
        Self { url, waiting }
    }

    /// Takes the oldest unanswered request of the program that works in `folder`.
    pub fn take(&self, folder: &str) -> Option<ModelRequest> {
        self.take_from(folder, None)
    }

    /// Like [`Self::take`], but tells apart different programs that share the folder.
    pub fn take_from(&self, folder: &str, program: Option<Program>) -> Option<ModelRequest> {
        let mut waiting = self.waiting.lock().unwrap();
        let found = waiting.iter().position(|ModelRequest { conversation, .. }| {
            conversation.folder() == Some(folder)
                && program.is_none_or(|it| it == conversation.program)
        })?;
        Some(waiting.remove(found))
    }

    /// Describes the folder and latest text of each request that the test has not taken.
    pub fn describe_unanswered(&self) -> Vec<String> {
        let describe = |ModelRequest { conversation, .. }: &ModelRequest| {
            format!("{:?}: {:?}", conversation.folder(), conversation.new_text.last())
        };
        self.waiting.lock().unwrap().iter().map(describe).collect()
    }
}

impl ModelRequest {
    fn read(mut request: Request) -> Option<Self> {
        let path = request.url().split('?').next()?.to_owned();
        let known = matches!(&*path, "/v1/messages" | "/v1/responses" | "/v1/chat/completions")
            || path.ends_with(":streamGenerateContent");
        let Some(body) = serde_json::from_reader(request.as_reader()).ok().filter(|_| known) else {
            let _ = request.respond(Response::empty(404));
            return None;
        };
        Some(Self { conversation: Conversation::parse(&path, &body), request })
    }

    /// Returns the API key that the request came with.
    pub fn api_key(&self) -> &str {
        let is_key = |it: &&Header| it.field.equiv("x-api-key") || it.field.equiv("authorization");
        let header = self.request.headers().iter().find(is_key).expect("a key");
        header.value.as_str().trim_start_matches("Bearer ")
    }

    pub fn answer(self, reply: Reply) {
        static ANSWERS: AtomicUsize = AtomicUsize::new(0);
        let events = self.conversation.events(reply, ANSWERS.fetch_add(1, Ordering::Relaxed));
        self.respond(200, "text/event-stream", events);
    }

    /// Replies with an error that the program should not retry.
    pub fn fail(self) {
        self.refuse(400, json!({"type": "invalid_request_error", "message": "scripted failure"}));
    }

    /// Replies with this HTTP status and error.
    pub fn refuse(self, status: u16, error: Value) {
        self.respond(
            status,
            "application/json",
            json!({"type": "error", "error": error}).to_string(),
        );
    }

    fn respond(self, status: u16, kind: &str, body: String) {
        let header = Header::from_bytes("Content-Type", kind).unwrap();
        let response = Response::from_string(body).with_status_code(status).with_header(header);
        // The program may have hung up, which the test's later assertions detect.
        let _ = self.request.respond(response);
    }
}
