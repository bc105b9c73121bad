//! A web server on loopback that stands for a package index or a model hub.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

#[derive(Clone)]
pub enum Answer {
    Whole(Vec<u8>),
    /// Promises all of it, and hangs up halfway.
    Cut(Vec<u8>),
    /// Only for the bearer of this token.
    Private(&'static str, Vec<u8>),
    /// A redirect to this location.
    Moved(String),
    /// This status with no body, and perhaps a `Retry-After`.
    Busy(u16, Option<u32>),
    /// The first for one request, and the second from then on.
    Once(Box<Answer>, Box<Answer>),
}

/// A request that the server has had.
#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    pub time: Instant,
}

pub struct Server {
    pub url: String,
    answers: Arc<Mutex<HashMap<String, Answer>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// It has nothing yet.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, answers: Arc::default(), requests: Arc::default() };
        let (answers, requests) = (server.answers.clone(), server.requests.clone());
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| _ = serve(stream, &answers, &requests));
        });
        server
    }

    /// Answers so from now on, and gives the address.
    pub fn put(&self, path: &str, answer: Answer) -> String {
        self.answers.lock().unwrap().insert(path.to_owned(), answer);
        format!("{}{path}", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn clear(&self) {
        self.answers.lock().unwrap().clear();
    }
}

fn serve(
    mut stream: TcpStream,
    answers: &Mutex<HashMap<String, Answer>>,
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
    let mut answers = answers.lock().unwrap();
    let mut answer = answers.get(path).cloned();
    if let Some(Answer::Once(first, later)) = answer {
        answers.insert(path.to_owned(), *later);
        answer = Some(*first);
    }
    let header = match &answer {
        Some(Answer::Moved(location)) => format!("Location: {location}\r\n"),
        Some(Answer::Busy(_, Some(seconds))) => format!("Retry-After: {seconds}\r\n"),
        _ => String::new(),
    };
    let (status, body, share) = match answer {
        Some(Answer::Whole(body)) => (200, body, 1),
        Some(Answer::Cut(body)) => (200, body, 2),
        Some(Answer::Private(token, body)) if bears(token) => (200, body, 1),
        Some(Answer::Private(..)) => (401, Vec::new(), 1),
        Some(Answer::Moved(_)) => (302, Vec::new(), 1),
        Some(Answer::Busy(status, _)) => (status, Vec::new(), 1),
        Some(Answer::Once(..)) | None => (404, Vec::new(), 1),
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
    stream.write_all(&body[..length / share])
}
