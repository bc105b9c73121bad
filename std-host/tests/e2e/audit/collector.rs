//! A collector whose answers a test decides.

use std::sync::{Arc, Mutex};
use std::thread;

use prost::Message;
use recado::audit::otlp::{self, AnyValue, ExportLogsServiceRequest};
use serde_json::{Value, json};
use tiny_http::{Response, Server};

/// From a request's size and records, the answer's status and body; or no answer, ever.
type Rule = Box<dyn Fn(usize, &[Value]) -> Option<(u16, Vec<u8>)> + Send>;

#[derive(Default)]
struct Seen {
    rule: Option<Rule>,
    requests: Vec<Vec<u8>>,
    /// The path of the last request, and its headers in lower case, a line each.
    head: Vec<String>,
    /// Those of the requests that got a 200.
    records: Vec<Value>,
}

pub struct Collector {
    pub port: u16,
    server: Arc<Server>,
    seen: Arc<Mutex<Seen>>,
}

impl Collector {
    /// One that takes everything.
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let port = server.server_addr().to_ip().unwrap().port();
        let collector = Self { port, server: server.clone(), seen: Arc::default() };
        let seen = collector.seen.clone();
        thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut request in server.incoming_requests() {
                let mut body = Vec::new();
                // A host that is killed leaves half a request.
                let Some(records) = (request.as_reader().read_to_end(&mut body).ok())
                    .and_then(|_| ExportLogsServiceRequest::decode(body.as_slice()).ok())
                    .map(records)
                else {
                    continue;
                };
                let mut seen = seen.lock().unwrap();
                let rule = seen.rule.as_ref();
                let answer = rule.map_or(Some((200, vec![])), |rule| rule(body.len(), &records));
                seen.requests.push(body);
                let headers = request.headers().iter().map(|it| it.to_string().to_lowercase());
                seen.head = [request.url().to_owned()].into_iter().chain(headers).collect();
                let Some((status, body)) = answer else {
                    unanswered.push(request);
                    continue;
                };
                seen.records.extend(records.into_iter().filter(|_| status == 200));
                let _ = request.respond(Response::from_data(body).with_status_code(status));
            }
        });
        collector
    }

    pub fn answer(
        &self,
        rule: impl Fn(usize, &[Value]) -> Option<(u16, Vec<u8>)> + Send + 'static,
    ) {
        self.seen.lock().unwrap().rule = Some(Box::new(rule));
    }

    pub fn answer_all(&self, status: u16, words: &str) {
        let body = otlp::Status { message: words.to_owned() }.encode_to_vec();
        self.answer(move |_, _| Some((status, body.clone())));
    }

    pub fn requests(&self) -> Vec<Vec<u8>> {
        self.seen.lock().unwrap().requests.clone()
    }

    pub fn last_head(&self) -> Vec<String> {
        self.seen.lock().unwrap().head.clone()
    }

    /// The attributes and the `body` of each record that it took.
    pub fn records(&self) -> Vec<Value> {
        self.seen.lock().unwrap().records.clone()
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
