//! A model server that leaves each request open until the story says what the model answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::dialect::{Conversation, Reply};

/// Serves every program, until the test's process ends.
pub struct Model {
    /// Where it listens.
    pub url: String,
    waiting: Arc<Mutex<Vec<Turn>>>,
}

/// A program waits for its model.
pub struct Turn {
    pub conversation: Conversation,
    request: Request,
}

impl Model {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let waiting = Arc::new(Mutex::new(Vec::new()));
        let queue = Arc::clone(&waiting);
        thread::spawn(move || {
            for turn in server.incoming_requests().filter_map(Turn::read) {
                if turn.conversation.is_aside() {
                    turn.answer(Reply::Text("A title"));
                } else {
                    queue.lock().unwrap().push(turn);
                }
            }
        });
        Self { url, waiting }
    }

    /// The oldest unanswered request of the program that works in `folder`.
    pub fn take(&self, folder: &str) -> Option<Turn> {
        let mut waiting = self.waiting.lock().unwrap();
        let found = waiting.iter().position(|turn| turn.conversation.folder() == Some(folder))?;
        Some(waiting.remove(found))
    }

    /// Where each request that no story has taken came from, and what it says.
    pub fn untaken(&self) -> Vec<String> {
        let describe = |Turn { conversation, .. }: &Turn| {
            format!("{:?}: {:?}", conversation.folder(), conversation.news.last())
        };
        self.waiting.lock().unwrap().iter().map(describe).collect()
    }
}

impl Turn {
    fn read(mut request: Request) -> Option<Self> {
        let path = request.url().split('?').next();
        let known = matches!(path, Some("/v1/messages" | "/v1/responses"))
            || path.is_some_and(|path| path.ends_with(":streamGenerateContent"));
        let Some(body) = serde_json::from_reader(request.as_reader()).ok().filter(|_| known) else {
            let _ = request.respond(Response::empty(404));
            return None;
        };
        Some(Self { conversation: Conversation::parse(&body), request })
    }

    /// The API key that the request came with.
    pub fn key(&self) -> &str {
        let is_key = |it: &&Header| it.field.equiv("x-api-key") || it.field.equiv("authorization");
        let header = self.request.headers().iter().find(is_key).expect("a key");
        header.value.as_str().trim_start_matches("Bearer ")
    }

    pub fn answer(self, reply: Reply) {
        static ANSWERS: AtomicUsize = AtomicUsize::new(0);
        let events = self.conversation.events(reply, ANSWERS.fetch_add(1, Ordering::Relaxed));
        self.respond(200, "text/event-stream", events);
    }

    /// Answers with an error that is not worth a retry.
    pub fn fail(self) {
        self.refuse(400, json!({"type": "invalid_request_error", "message": "scripted failure"}));
    }

    /// Answers with this status and error.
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
        // The program may have hung up, which the story then notices.
        let _ = self.request.respond(response);
    }
}
