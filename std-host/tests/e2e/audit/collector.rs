//! A mock OTLP collector whose responses the test controls.

use std::sync::{Arc, Mutex};
use std::thread;

use prost::Message;
use recado_daemon::audit::otlp::{self, AnyValue, ExportLogsServiceRequest};
use serde_json::{Value, json};
use tiny_http::{Response, Server};

/// Maps a request's size and records to the response's status and body. `None` means never to
/// respond.
type Responder = Box<dyn Fn(usize, &[Value]) -> Option<(u16, Vec<u8>)> + Send>;

#[derive(Default)]
struct State {
    responder: Option<Responder>,
    requests: Vec<Vec<u8>>,
    /// The last request's path, followed by its headers in lower case.
    head: Vec<String>,
    /// The records of the requests that got a 200.
    records: Vec<Value>,
}

pub struct Collector {
    pub port: u16,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

impl Collector {
    /// Starts a collector that accepts everything.
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let port = server.server_addr().to_ip().unwrap().port();
        let collector = Self { port, server: server.clone(), state: Arc::default() };
        let state = collector.state.clone();
        thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut request in server.incoming_requests() {
                let mut body = Vec::new();
                // A host that is killed may leave a truncated request.
                let Some(records) = (request.as_reader().read_to_end(&mut body).ok())
                    .and_then(|_| ExportLogsServiceRequest::decode(body.as_slice()).ok())
                    .map(records)
                else {
                    continue;
                };
                let mut state = state.lock().unwrap();
                let responder = state.responder.as_ref();
                let answer = responder
                    .map_or(Some((200, vec![])), |responder| responder(body.len(), &records));
                state.requests.push(body);
                let headers = request.headers().iter().map(|it| it.to_string().to_lowercase());
                state.head = [request.url().to_owned()].into_iter().chain(headers).collect();
                let Some((status, body)) = answer else {
                    unanswered.push(request);
                    continue;
                };
                state.records.extend(records.into_iter().filter(|_| status == 200));
                let _ = request.respond(Response::from_data(body).with_status_code(status));
            }
        });
        collector
    }

    pub fn respond_with(
        &self,
        responder: impl Fn(usize, &[Value]) -> Option<(u16, Vec<u8>)> + Send + 'static,
    ) {
        self.state.lock().unwrap().responder = Some(Box::new(responder));
    }

    pub fn respond_to_all(&self, status: u16, words: &str) {
        let body = otlp::Status { message: words.to_owned() }.encode_to_vec();
        self.respond_with(move |_, _| Some((status, body.clone())));
    }

    pub fn requests(&self) -> Vec<Vec<u8>> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn last_head(&self) -> Vec<String> {
        self.state.lock().unwrap().head.clone()
    }

    /// Returns the attributes and `body` of each accepted record.
    pub fn records(&self) -> Vec<Value> {
        self.state.lock().unwrap().records.clone()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn records(request: ExportLogsServiceRequest) -> Vec<Value> {
    let plain = |value: Option<AnyValue>| match value.and_then(|it| it.value) {
        Some(otlp::Value::String(text)) => json!(text),
        Some(otlp::Value::Int(number)) => json!(number),
        None => Value::Null,
    };
    let scopes = request.resource_logs.into_iter().flat_map(|it| it.scope_logs);
    let records = scopes.flat_map(|it| it.log_records).map(|record| {
        let attributes = record.attributes.into_iter().map(|it| (it.key, plain(it.value)));
        attributes.chain([("body".to_owned(), plain(record.body))]).collect()
    });
    records.collect()
}
