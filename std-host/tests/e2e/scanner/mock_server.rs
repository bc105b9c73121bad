//! A mock HTTP server on loopback, which acts as a package index or a model hub.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

#[derive(Clone)]
pub enum Response {
    Complete(Vec<u8>),
    /// Announces the full length, but closes the connection halfway.
    Truncated(Vec<u8>),
    /// Requires this bearer token.
    Private(&'static str, Vec<u8>),
    /// A redirect to this location.
    Redirect(String),
    /// This status with no body, and an optional `Retry-After`.
    Status(u16, Option<u32>),
    /// The first response for one request, and the second from then on.
    Once(Box<Response>, Box<Response>),
}

/// A request that the server has received.
#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    pub time: Instant,
}

pub struct Server {
    pub url: String,
    responses: Arc<Mutex<HashMap<String, Response>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Starts a server that answers 404 to everything.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, responses: Arc::default(), requests: Arc::default() };
        let (responses, requests) = (server.responses.clone(), server.requests.clone());
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| _ = serve(stream, &responses, &requests));
        });
        server
    }

    /// Sets the response for a path, and returns its URL.
    pub fn put(&self, path: &str, response: Response) -> String {
        self.responses.lock().unwrap().insert(path.to_owned(), response);
        format!("{}{path}", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn clear(&self) {
        self.responses.lock().unwrap().clear();
    }
}

fn serve(
    mut stream: TcpStream,
    responses: &Mutex<HashMap<String, Response>>,
    requests: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let authorization = headers
        .filter(|it| it.0.eq_ignore_ascii_case("authorization"))
        .map(|it| it.1.to_owned())
        .next();
    let bears = |token| authorization == Some(format!("Bearer {token}"));
    let mut responses = responses.lock().unwrap();
    let mut response = responses.get(path).cloned();
    if let Some(Response::Once(first, later)) = response {
        responses.insert(path.to_owned(), *later);
        response = Some(*first);
    }
    let header = match &response {
        Some(Response::Redirect(location)) => format!("Location: {location}\r\n"),
        Some(Response::Status(_, Some(seconds))) => format!("Retry-After: {seconds}\r\n"),
        _ => String::new(),
    };
    let (status, body, divisor) = match response {
        Some(Response::Complete(body)) => (200, body, 1),
        Some(Response::Truncated(body)) => (200, body, 2),
        Some(Response::Private(token, body)) if bears(token) => (200, body, 1),
        Some(Response::Private(..)) => (401, Vec::new(), 1),
        Some(Response::Redirect(_)) => (302, Vec::new(), 1),
        Some(Response::Status(status, _)) => (status, Vec::new(), 1),
        Some(Response::Once(..)) | None => (404, Vec::new(), 1),
    };
    requests.lock().unwrap().push(Request {
        path: path.to_owned(),
        authorization,
        time: Instant::now(),
    });
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} -\r\n{header}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    stream.write_all(&body[..length / divisor])
}
